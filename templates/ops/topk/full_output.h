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

TKG_DEVICE void list_marks(const tkg_params *params, const tkg_block *block, const tkg_held *held,
                           const tkg_winners *winners, const tkg_places *places, u32 first_index,
                           u64 *list) {
    /* A shuffle keeps it in a register, or each entry would load the parameter anew. */
    const u32 tie_flip = simt_shuffle(lane_id() == 0 ? params->tie_flip : 0, 0);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 marks = winners->marks >> 8 * vector & 0xFF, slot = slot_of(block, vector, 0);
        if (!simt_ballot(marks)) continue;
        u32x4 indices = {{slot, slot + 1, slot + 2, slot + 3}};
        if (winners->sieved && marks) indices = *(const u32x4 *)(kept_indices(params) + slot);
        u32 *next = (u32 *)(list + places->before[vector]);
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32 key = key_of_number(held_score(held, vector, element));
            const u32 order = (first_index + winners->origin + indices.at[element]) ^ tie_flip;
            const u32x2 entry = {{order, key}};
            if (marks & mark_of(0, element)) *(u32x2 *)next = entry;
            next += (marks >> 2 * element & 1) * 2;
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
