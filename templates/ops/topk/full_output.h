/* A full kernel's output, from the ranks that a block holds. */
#ifndef TKG_DEVICE_FULL_OUTPUT_H
#define TKG_DEVICE_FULL_OUTPUT_H

#include "ops/topk/finish.h"
#include "ops/topk/output.h"

TKG_DEVICE u32 dropped_marks(const tkg_params *params, const tkg_block *block,
                             const tkg_held *held) {
    u32 marks = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            if (held->quads[vector].at[element] == params->ranking.masked_rank)
                marks |= mark_of(vector, element);
    }
    return marks;
}

/* A merge has listed places among the pieces' winners. */
TKG_DEVICE void trace_to_window(const tkg_params *params, const tkg_block *block,
                                const tkg_row *row, u64 *list, u32 count) {
    const int32_t *indices = params->piece_indices + row->offset;
    simt_sync_block();
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        list[n] =
            entry_of(params, (u32)(list[n] >> 32), (u32)indices[index_of_entry(params, list[n])]);
}

/* A call that differs only in who wins needs no entries. */
TKG_DEVICE void write_as_plain(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                               tkg_winners winners, const tkg_places *places, tkg_tally list) {
    const tkg_destination to = shared()->nearby;
    winners.ranked = true;
    winners.before = list.before;
    winners.count = list.own;
    stage_marks(block, places, winners.marks);
    simt_assume_global(to.out);
    write_plain(params, block, to, &winners, 2);
    if (block->team.rank == 0) write_after_entries(params, block, row, list.total);
}

/* If the winners are not ranked, every held score is one. */
TKG_DEVICE void write_held(const tkg_params *params, tkg_block *block, const tkg_row *row,
                           tkg_held *held, tkg_winners winners) {
    const bool drops = params->ranking.dropped_key != 0 && params->pass != TKG_PASS_PIECES;
    if (drops || !winners.ranked) {
        if (!winners.ranked) {
            winners.marks = live_marks(block, held);
            winners.before = winners.origin;
        }
        if (drops) winners.marks &= ~dropped_marks(params, block, held);
        publish_marks(warps_of(block), shared()->winners, winners.marks);
        simt_sync_block();
    }
    const tkg_places places =
        place_marks(warps_of(block), block->vectors, shared()->winners, winners.marks, true);
    tkg_tally list = {places.total, winners.before, min_u32(row->length, k_of(params)), 0};
    if (drops) list = tally_team(block, places.total);

    await_pages(block, params->table != NULL);
    if (row->length - 1 < shared()->nearby.plain_length) {
        write_as_plain(params, block, row, winners, &places, list);
        return;
    }

    const bool merges = params->pass == TKG_PASS_MERGE;
    u64 *selected = entries(params) + own_ends(block, ends_of(params, row)).first;
    hold_keys(order_of(params), block, held, true);
    list_marks(params, block, held, winners.marks, &places,
               winners.sieved ? kept_indices(params) : NULL,
               winners.origin + (merges ? 0 : params->keep_first + row->first_index), selected);
    if (__builtin_expect(merges, 0)) trace_to_window(params, block, row, selected, list.own);
    finish_entries(params, block, row, list, &shared()->nearby);
}

#endif
