/* The sieve's one pass: it keeps, in index order, every score of a slice that reaches a cut. */
#ifndef TKG_DEVICE_FILTER_H
#define TKG_DEVICE_FILTER_H

#include "blocks/cut.h"
#include "ops/topk/output.h"
#include "ops/topk/slice.h"

/* Above this many survivors in one lane, copying whole vectors beats visiting them one by one. */
enum { TKG_SPARSE_SURVIVORS = 20 };

/* NaN exceeds no limit. Where it wins, the filter asks which scores fall short of the cut. */
TKG_DEVICE bool nan_wins(const tkg_params *params) {
    return TKG_FULL && (int32_t)params->ranking.nan_rank > 0;
}

TKG_DEVICE u32 limit_of_key(u32 key, u32 dtype, bool inverted) {
    float limit = limit_above(key);
    if (inverted) limit = number_of_key(~(key_of_number(limit) + 1));
    if (__builtin_expect(scores_are_wide(dtype), 1)) return simt_bits(limit);
    return narrow_limits(limit, dtype == TKG_SCORES_BF16);
}

/* A cut, with its key where no limit can stand for that, and else 0. */
typedef struct tkg_filter {
    tkg_cut cut;
    u32 extreme_key, zero_key;
    u32 plain_from; /* lanes before this position take a second look at their mask */
} tkg_filter;

TKG_DEVICE tkg_filter filter_at(const tkg_params *params, const tkg_slice *slice, u64 full) {
    const u32 dtype = params->dtype, key = (u32)(full >> 32);
    const bool inverted = nan_wins(params);
    const bool smallest = TKG_FULL && params->ranking.sign < 0;
    const bool is_extreme =
        key < TKG_LOWEST_KEY || key >= TKG_INFINITY_KEY ||
        (smallest && (key == TKG_LOWEST_KEY || params->ranking.dropped_key != 0));
    const bool parts_zeros = is_ordered_zero(key, params->zero);
    const tkg_filter filter = {
        {limit_of_key(key - 1, dtype, inverted), limit_of_key(key, dtype, inverted), (u32)full,
         key == TKG_LOWEST_KEY ? UINT32_MAX : 0, inverted != smallest, inverted ? UINT32_MAX : 0},
        is_extreme ? max_u32(key, 1) : 0,
        parts_zeros ? key : 0,
        parts_zeros ? UINT32_MAX : slice->begin};
    return filter;
}

/* Lanes start at different scores, so that their reads fall in different banks. */
TKG_DEVICE u32 mask_by_keys(const tkg_params *params, u32 mine, u32 key, bool keeps_ties) {
    u32 mask = 0;
    TKG_UNROLL_BY(2)
    for (u32 step = 0; step < TKG_LANE_SCORES; step++) {
        const u32 n = step ^ lane_id();
        if (rank_key(params, score_at(params->dtype, shared_at(mine), n)) > key - keeps_ties)
            mask |= 0x80000000U >> n;
    }
    return mask;
}

/* Each call has constants, so that no score pays for the choice. */
TKG_DEVICE u32 wide_mask(const tkg_cut *cut, u32 mine, u32 limit) {
    return cut->negates ? wide_mask_above(true, mine, simt_float(limit))
                        : wide_mask_above(false, mine, simt_float(limit));
}
TKG_DEVICE u32 narrow_mask(bool brain, const tkg_cut *cut, u32 mine, u32 limits) {
    return cut->negates ? narrow_mask_above(brain, true, mine, limits)
                        : narrow_mask_above(brain, false, mine, limits);
}

TKG_DEVICE u32 survivor_mask(const tkg_params *params, const tkg_slice *slice,
                             const tkg_filter *filter, u32 mine, u32 position) {
    const tkg_cut *cut = &filter->cut;
    const bool keeps_ties = lane_keeps_ties(cut, position, params->tie_flip);
    const u32 limit = keeps_ties ? cut->with_ties : cut->without_ties;
    u32 mask = keeps_ties ? cut->ties_mask : 0;
    if (TKG_FULL && __builtin_expect(filter->extreme_key != 0, 0))
        mask = mask_by_keys(params, mine, filter->extreme_key, keeps_ties);
    else if (__builtin_expect(scores_are_wide(params->dtype), 1))
        mask |= cut->inverts ^ wide_mask(cut, mine, limit);
    else if (params->dtype == TKG_SCORES_BF16)
        mask |= cut->inverts ^ narrow_mask(true, cut, mine, limit);
    else
        mask |= cut->inverts ^ narrow_mask(false, cut, mine, limit);
    if (__builtin_expect(position < filter->plain_from || position + TKG_LANE_SCORES > slice->end,
                         0)) {
        /* No limit lies between the zeros. */
        if (filter->zero_key - keeps_ties == TKG_MINUS_ZERO_KEY)
            mask = mask_by_keys(params, mine, filter->zero_key, keeps_ties);
        mask &= first_scores(minus_or_zero(slice->end, position)) &
                ~first_scores(minus_or_zero(slice->begin, position));
    }
    return mask;
}

TKG_DEVICE u32 *kept_scores(const tkg_params *params) {
    return (u32 *)shared_at(params->kept_offset);
}

/* The lane's survivors, and where they go. */
typedef struct tkg_survivors {
    const u8 *scores; /* its 32 */
    u32 mask;
    u32 index; /* of the first of the 32 */
    u32 *kept; /* for the first survivor's score; its index goes `to_index` words on */
    u32 to_index;
} tkg_survivors;

TKG_DEVICE u32 score_of_bit(u32 dtype, const tkg_survivors *own, u32 bit) {
    if (dtype == TKG_SCORES_F32) return *((const u32 *)own->scores + TKG_LAST_SCORE - bit);
    return simt_bits(widen_low(dtype, *((const u16 *)own->scores + TKG_LAST_SCORE - bit)));
}

/* From both ends at once, as each step waits for a load. The middle one may be kept twice. */
TKG_DEVICE void keep_sparse(u32 dtype, tkg_survivors own, u32 count) {
    u32 *front = own.kept, *back = own.kept + count - 1;
    TKG_UNROLL_BY(1)
    for (; own.mask != 0; front++, back--) {
        const u32 rest = own.mask & (own.mask - 1);
        const u32 first = simt_top_bit(own.mask), last = simt_top_bit(own.mask ^ rest);
        const u32 scores[2] = {score_of_bit(dtype, &own, first), score_of_bit(dtype, &own, last)};
        own.mask = rest & ~(1U << first);
        front[own.to_index] = own.index + TKG_LAST_SCORE - first;
        back[own.to_index] = own.index + TKG_LAST_SCORE - last;
        *front = scores[0];
        *back = scores[1];
    }
}

TKG_DEVICE void keep_dense(u32 dtype, u32 score_shift, tkg_survivors own) {
    TKG_UNROLL_BY(1)
    for (u32 half = 0; half < 8; half += 4) {
        u32x4 quads[4] = {{{0}}};
        TKG_UNROLL
        for (u32 step = 0; step < 4; step++) {
            const u32 first = (lane_id() % 8 ^ half ^ step) * 4;
            load_quad(scores_are_wide(dtype), own.scores + (first << score_shift), &quads[step]);
        }
        widen_quads(dtype, quads, 4);
        TKG_UNROLL
        for (u32 step = 0; step < 4; step++) {
            const u32 first = (lane_id() % 8 ^ half ^ step) * 4;
            u32 *next = own.kept + simt_popcount(simt_funnel_left(own.mask, 0, first));
            TKG_UNROLL
            for (u32 element = 0; element < 4; element++) {
                if (!(own.mask << first & 0x80000000U >> element)) continue;
                next[own.to_index] = own.index + first + element;
                *next++ = quads[step].at[element];
            }
        }
    }
}

/* With the ring filled. Returns how many scores reach the cut; all are kept if that many fit. It
 * ends with a barrier. */
TKG_DEVICE u32 filter_slice(const tkg_params *params, tkg_block *block, const tkg_slice *slice,
                            tkg_filter filter) {
    const u32 lead = params->ring_slots * round_scores(warps_of(block));
    /* A shuffle keeps it in a register, or each store would load the parameter anew. */
    const u32 capacity = simt_shuffle(lane_id() == 0 ? params->kept_capacity : 0, 0);
    u32 total = 0, slot = 0, turn = 0;
    TKG_UNROLL_BY(1)
    for (u32 round = slice->first; round < slice->end; round += round_scores(warps_of(block))) {
        const u32 position = round + TKG_LANE_SCORES * simt_thread();
        const u32 mine = ring_slot(ring_of(params, block), slot) +
                         (TKG_LANE_SCORES * simt_thread() << params->score_shift);
        u32 *counts = counts_of_round(turn++);
        u32 mask = 0;
        await_round(ring_of(params, block), &block->ring_phases, slot);
        if (round + block->warp * TKG_TILE < slice->end)
            mask = survivor_mask(params, slice, &filter, mine, position);
        const u32 count = simt_popcount(mask);
        publish_sum(warps_of(block), counts, count);
        u32 place = total + simt_scan(count, SIMT_LANES) - count;
        simt_sync_block();

        const u32 of_warp = sum_of_each_warp(warps_of(block), counts), added = simt_sum(of_warp);
        place += simt_sum(lane_id() < block->warp ? of_warp : 0);
        if ((simt_thread() == 0) & (total == 0)) shared()->fruitful.low = round;
        if ((simt_thread() == 0) & (added != 0)) shared()->fruitful.high = round;
        total += added;
        /* Where the first of equal scores wins, no tie that comes after k survivors can. */
        if (total >= k_of(params)) filter.cut.tie_order |= params->tie_flip;
        const tkg_survivors own = {(const u8 *)shared_at(mine), total > capacity ? 0 : mask,
                                   position - slice->skew, kept_scores(params) + place, capacity};
        if (__builtin_expect(simt_ballot(count > TKG_SPARSE_SURVIVORS) != 0, 0))
            keep_dense(params->dtype, params->score_shift, own);
        else if (__builtin_expect(scores_are_wide(params->dtype), 1))
            keep_sparse(TKG_SCORES_F32, own, count);
        else
            keep_sparse(params->dtype == TKG_SCORES_BF16 ? TKG_SCORES_BF16 : TKG_SCORES_F16, own,
                        count);

        if (round + lead < slice->end) {
            simt_sync_block();
            if (fetches(warps_of(block)))
                fetch_round(ring_of(params, block), slice, round + lead, slot);
            if (__builtin_expect(slice->peels, 0)) simt_sync_block();
        }
        slot = slot + 1 == params->ring_slots ? 0 : slot + 1;
    }
    simt_sync_block();
    return total;
}

/* After more than k survived: the slice's k best lie in the rounds that had survivors. */
TKG_DEVICE void narrow_slice(const tkg_block *block, tkg_slice *slice) {
    slice->first = simt_shuffle(shared()->fruitful.low, 0);
    slice->begin = max_u32(slice->begin, slice->first);
    slice->end = min_u32(slice->end,
                         simt_shuffle(shared()->fruitful.high, 0) + round_scores(warps_of(block)));
}

TKG_DEVICE void hold_survivors(const tkg_block *block, u32 count, tkg_held *held,
                               const u32 *scores) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    held->count = count;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 slot = slot_of(block, vector, 0);
        held->quads[vector] = zeros;
        if (slot < count) held->quads[vector] = *(const u32x4 *)(scores + slot);
    }
}

#endif
