/* The deep level's lists of entries: a sample, those that reach a cut, and fewer of those. */
#ifndef TKG_DEVICE_DEEP_LIST_H
#define TKG_DEVICE_DEEP_LIST_H

#include "ops/topk/deep_cut.h"
#include "ops/topk/sample_layout.h"

/* Where entries go. They are counted even when they have no room. */
typedef struct tkg_room {
    u64 *list;
    u32 capacity;
} tkg_room;

/* Takes runs from equal strata of the row, `size` scores for each block of the team. */
TKG_DEVICE void list_sample(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            u64 *list, u32 size) {
    const u32 runs = row->length / TKG_SAMPLE_RUN;
    const u32 stratum = UINT32_MAX / (size / TKG_SAMPLE_RUN * block->team.size);
    TKG_UNROLL_BY(4)
    for (u32 n = simt_thread(); n < size; n += block->threads) {
        const u32 pick = (block->team.rank * size + n) / TKG_SAMPLE_RUN;
        const u32 jitter = simt_multiply_high(pick * (pick ^ 0x5BD1E995U) * 0x9E3779B9U, stratum);
        const u32 index =
            simt_multiply_high(pick * stratum + jitter, runs) * TKG_SAMPLE_RUN + n % TKG_SAMPLE_RUN;
        const float score = score_at(params->dtype, params->scores, row->offset + index);
        list[n] = entry_of(params, rank_key(params, score), params->keep_first + index);
    }
}

TKG_DEVICE u32 marks_that_reach(const tkg_params *params, const tkg_block *block,
                                const tkg_held *keys, u32 origin, u64 cut) {
    const u32 first = params->keep_first + origin, last = first + block_capacity(block) - 1;
    const bool keeps_ties = (first ^ params->tie_flip) >= (u32)cut;
    u32 marks = 0;
    /* In all chunks but one, either every tie with the cut reaches it or none does. */
    if (__builtin_expect(keeps_ties == ((last ^ params->tie_flip) >= (u32)cut), 1)) {
        const u32 limit = (u32)(cut >> 32) - keeps_ties;
        TKG_UNROLL
        for (u32 at = 0; at < 4 * block->vectors; at++)
            if (keys->quads[at / 4].at[at % 4] > limit) marks |= mark_of(at / 4, at % 4);
    } else {
        TKG_UNROLL
        for (u32 at = 0; at < 4 * block->vectors; at++)
            if (held_entry(params, block, keys, origin, at / 4, at % 4) >= cut)
                marks |= mark_of(at / 4, at % 4);
    }
    return keys->count == block_capacity(block) ? marks : marks & live_marks(block, keys);
}

/* Lists, in index order, the scores of a stretch that reach the cut, and returns their number. It
 * ends with a barrier. */
TKG_DEVICE u32 list_stretch(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            tkg_stretch stretch, u64 cut, tkg_room room) {
    u32 count = 0;
    tkg_held ahead;
    request_chunk(params, block, row, stretch, stretch.begin, &ahead);
    TKG_UNROLL_BY(1)
    for (u32 round = 0, origin = stretch.begin; origin < stretch.end;
         round++, origin += block_capacity(block)) {
        tkg_held held = ahead;
        if (origin + block_capacity(block) < stretch.end)
            request_chunk(params, block, row, stretch, origin + block_capacity(block), &ahead);
        hold_rank_keys(params, block, &held);
        const u32 marks = marks_that_reach(params, block, &held, origin, cut);
        publish_marks(warps_of(block), counts_of_round(round), marks);
        simt_sync_block();
        const tkg_places places =
            place_marks(warps_of(block), block->vectors, counts_of_round(round), marks, true);
        if (count + places.total <= room.capacity)
            list_marks(params, block, &held, marks, &places, NULL, params->keep_first + origin,
                       room.list + count);
        count += places.total;
    }
    simt_sync_block();
    return count;
}

enum { TKG_THINNED_AT_ONCE = 8 };

/* Keeps, in their order, the entries that reach the cut, and returns their number. It ends with a
 * barrier. */
TKG_DEVICE u32 thin_list(const tkg_block *block, u64 *list, u32 count, u64 cut) {
    const simt_mask earlier_lanes = (1U << lane_id()) - 1;
    u32 kept = 0;
    TKG_UNROLL_BY(1)
    for (u32 round = 0; round * TKG_THINNED_AT_ONCE * block->threads < count; round++) {
        const u32 first = (round * block->threads + block->warp * SIMT_LANES) * TKG_THINNED_AT_ONCE;
        u64 own[TKG_THINNED_AT_ONCE];
        u32 reaching = 0;
        TKG_UNROLL
        for (u32 at = 0; at < TKG_THINNED_AT_ONCE; at++) {
            const u32 n = first + at * SIMT_LANES + lane_id();
            own[at] = n < count ? list[n] : 0;
            reaching += own[at] >= cut;
        }
        publish_sum(warps_of(block), counts_of_round(round), reaching);
        simt_sync_block();
        u64 *next = list + kept + sum_before_warp(block->warp, counts_of_round(round));
        kept += simt_sum(sum_of_each_warp(warps_of(block), counts_of_round(round)));
        TKG_UNROLL
        for (u32 at = 0; at < TKG_THINNED_AT_ONCE; at++) {
            const simt_mask lanes = simt_ballot(own[at] >= cut);
            if (own[at] >= cut) next[simt_popcount(lanes & earlier_lanes)] = own[at];
            next += simt_popcount(lanes);
        }
    }
    simt_sync_block();
    return kept;
}

#endif
