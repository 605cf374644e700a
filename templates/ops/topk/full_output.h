/* A full kernel's output, from the ranks that a block holds. */
#ifndef TKG_DEVICE_FULL_OUTPUT_H
#define TKG_DEVICE_FULL_OUTPUT_H

#include "ops/topk/entries.h"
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

TKG_DEVICE void list_marks(const tkg_params *params, const tkg_block *block, const tkg_held *held,
                           const tkg_winners *winners, const tkg_places *places, u32 first_index,
                           u64 *list) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (!simt_ballot(winners->marks >> 8 * vector & 0xFF)) continue;
        u64 *next = list + places->before[vector];
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (!(winners->marks & mark_of(vector, element))) continue;
            const u32 index = index_in_slot(params, winners, slot_of(block, vector, element));
            *next++ = entry_of(params, key_of_number(held_score(held, vector, element)),
                               first_index + index);
        }
    }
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

/* If the winners are not ranked, every held score is one. */
TKG_DEVICE void write_held(const tkg_params *params, tkg_block *block, const tkg_row *row,
                           const tkg_held *held, tkg_winners winners) {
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

    const bool merges = params->pass == TKG_PASS_MERGE;
    u64 *selected = entries(params) + own_ends(block, ends_of(params, row)).first;
    list_marks(params, block, held, &winners, &places,
               merges ? 0 : params->keep_first + row->first_index, selected);
    if (__builtin_expect(merges, 0)) trace_to_window(params, block, row, selected, list.own);
    await_pages(block, params->table != NULL);
    finish_entries(params, block, row, list, &shared()->nearby);
}

#endif
