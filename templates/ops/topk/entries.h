/* A full kernel's blocks list their winners as entries, in index order. */
#ifndef TKG_DEVICE_ENTRIES_H
#define TKG_DEVICE_ENTRIES_H

#include "blocks/sort.h"
#include "ops/topk/columns.h"
#include "ops/topk/place.h"

/* An entry is a full key: the key of a rank, and then the index in the caller's window. */
TKG_DEVICE u64 entry_of(const tkg_params *params, u32 key, u32 index) {
    return (u64)key << 32 | (index ^ params->tie_flip);
}
TKG_DEVICE u32 index_of_entry(const tkg_params *params, u64 entry) {
    return (u32)entry ^ params->tie_flip;
}
TKG_DEVICE u64 *entries(const tkg_params *params) {
    return (u64 *)shared_at(params->entries_offset);
}

/* Lists the marked keys. Their indices are `first_index` past their slots, or past what `indices`
 * has for those. */
TKG_DEVICE void list_marks(const tkg_params *params, const tkg_block *block, const tkg_held *keys,
                           u32 marks, const tkg_places *places, const u32 *indices, u32 first_index,
                           u64 *list) {
    /* A shuffle keeps it in a register, or each entry would load the parameter anew. */
    const u32 tie_flip = simt_shuffle(lane_id() == 0 ? params->tie_flip : 0, 0);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 own = marks >> 8 * vector & 0xFF, slot = slot_of(block, vector, 0);
        if (!simt_ballot(own)) continue;
        u32x4 four = {{slot, slot + 1, slot + 2, slot + 3}};
        if (indices && own) four = *(const u32x4 *)(indices + slot);
        u32x2 *next = (u32x2 *)list + places->before[vector];
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32x2 entry = {
                {(first_index + four.at[element]) ^ tie_flip, keys->quads[vector].at[element]}};
            if (own & mark_of(0, element)) *next++ = entry;
        }
    }
}

TKG_DEVICE u64 read_entry(const tkg_params *params, const tkg_row *row, u32 index) {
    return entry_of(params, given_key(params, row, index), index);
}

/* The kept scores at each end of the window. A piece leaves them to the merge. */
typedef struct tkg_ends {
    u32 first, last;
} tkg_ends;

TKG_DEVICE tkg_ends ends_of(const tkg_params *params, const tkg_row *row) {
    const u32 length = params->pass == TKG_PASS_PIECES ? 0 : row->live_length;
    const u32 first = min_u32(params->keep_first, length);
    const tkg_ends ends = {first, min_u32(params->keep_last, length - first)};
    return ends;
}

/* Those that this block lists. */
TKG_DEVICE tkg_ends own_ends(const tkg_block *block, tkg_ends ends) {
    const tkg_ends own = {block->team.rank == 0 ? ends.first : 0,
                          block->team.rank == block->team.size - 1 ? ends.last : 0};
    return own;
}

TKG_DEVICE void list_kept(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                          u64 *list, u32 first_index, u32 count) {
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        list[n] = read_entry(params, row, first_index + n);
}

/* Adds up a count of each block. Two calls need a barrier between them. */
TKG_DEVICE tkg_tally tally_team(tkg_block *block, u32 count) {
    const tkg_tally alone = {count, 0, count, count};
#if TKG_CLUSTERS
    if (!is_team(block)) return alone;
    if (block->warp == 0) {
        const u32x4 message = {{count, 0, 0, 0}};
        const u32 each = word_of_each(&block->team, team_exchange(&block->team, message), 0);
        const tkg_tally tally = {count, simt_sum(lane_id() < block->team.rank ? each : 0),
                                 simt_sum(each), simt_max(each)};
        if (lane_id() == 0) shared()->tally = tally;
    }
    simt_sync_block();
    return shared()->tally;
#else
    (void)block;
    return alone;
#endif
}

static_assert((int)TKG_EDGE_CAPACITY >= TKG_SORT_SCRATCH_WORDS, "a sort takes the edge's room");

/* The bins take the stage, which is that large in a full kernel. */
TKG_DEVICE tkg_sort sort_of(const tkg_params *params, const tkg_block *block, const tkg_row *row) {
    const u32 narrow_gap = params->dtype == TKG_SCORES_BF16 ? 16 : 13;
    const tkg_sort sort = {.bounder = bounder_of(block),
                           .words = params->entries_offset,
                           .bins = TKG_STAGE_OFFSET(block->threads),
                           .scratch = offsetof(tkg_shared, edge),
                           .sums = offsetof(tkg_shared, bin_groups),
                           .high_gap = scores_are_wide(params->dtype) ? 0 : narrow_gap,
                           .low_gap = 31 - simt_top_bit((row->live_length - 1) | 1)};
    return sort;
}

#endif
