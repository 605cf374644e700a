/* Finding a cut inside a bin of the sample that holds too many scores to keep them all. */
#ifndef TKG_DEVICE_CROWD_H
#define TKG_DEVICE_CROWD_H

#include "ops/topk/sample.h"

/* The sampled scores of one bin whose full keys lie in [low, high]. */
typedef struct tkg_crowd {
    tkg_range range;
    u32 bin;
    u64 low, high;
} tkg_crowd;

/* Keeps a sample that is still in registers at hand, if there is room. Each thread reads back only
 * its own part. */
TKG_DEVICE void stash_sample(const tkg_params *params, const tkg_block *block, tkg_sample *sample,
                             u32 requested, const u32x4 *quads) {
    sample->is_stashed =
        !sample->is_complete && sample->size <= min_u32(requested, 2 * params->kept_capacity);
    TKG_UNROLL
    for (u32 step = 0; step < TKG_SAMPLE_BATCH; step++) {
        const u32 first = slot_of(block, step, 0);
        if (sample->is_stashed && first < sample->size)
            *(u32x4 *)(kept_scores(params) + first) = quads[step];
    }
}

/* The sample's scores from the `first`, which lies at `position`. */
TKG_DEVICE u32x4 reread_quad(const tkg_params *params, const tkg_slice *slice,
                             const tkg_sample *sample, u32 first, u32 position) {
    if (sample->is_stashed) return *(const u32x4 *)(kept_scores(params) + first);
    u32x4 quad;
    TKG_UNROLL
    for (u32 element = 0; element < 4; element++) {
        const u32 inside = min_u32(position + element, sample->end - 1);
        quad.at[element] = simt_bits(score_at(params->dtype, slice->base, inside));
    }
    rank_quads(params, &quad, 1);
    return quad;
}

/* Reads the sample again. Bins the crowd's members by (high - key) >> shift if `binning`, and
 * returns the bounds of the thread's members' score keys. */
TKG_DEVICE tkg_bounds visit_crowd(const tkg_params *params, const tkg_block *block,
                                  const tkg_slice *slice, const tkg_sample *sample,
                                  const tkg_crowd *crowd, bool binning, u32 shift) {
    tkg_bounds bounds = {UINT32_MAX, 0};
    TKG_UNROLL_BY(1)
    for (u32 step = 0, first = 4 * simt_thread(); first < sample->size;
         step++, first += 4 * block->threads) {
        const u32 position =
            sample->is_complete ? sample->begin + first : sampled_position(block, sample, step);
        const u32x4 quad = reread_quad(params, slice, sample, first, position);
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const float score = simt_float(quad.at[element]);
            const u64 key = full_key(score, position + element, order_of(params));
            if (first + element >= sample->size || key < crowd->low || key > crowd->high ||
                bin_of(crowd->range, binned(score)) != crowd->bin)
                continue;
            if (binning) add_to_bin(histogram(), (u32)((crowd->high - key) >> shift), 1);
            bounds.low = min_u32(bounds.low, (u32)(key >> 32));
            bounds.high = max_u32(bounds.high, (u32)(key >> 32));
        }
    }
    return bounds;
}

/* A full key that the crowd's best `need` members reach, and at most `slack` others. */
TKG_DEVICE u64 narrow_crowd(const tkg_params *params, const tkg_block *block,
                            const tkg_slice *slice, const tkg_sample *sample, tkg_crowd crowd,
                            u32 need, u32 slack) {
    const u32 begin_order = sample->begin ^ params->tie_flip;
    const u32 last_order = (sample->end - 1) ^ params->tie_flip;
    for (;;) {
        const tkg_bounds keys = block_bounds(
            bounder_of(block), visit_crowd(params, block, slice, sample, &crowd, false, 0));
        const u64 low = (u64)keys.low << 32 | min_u32(begin_order, last_order);
        const u64 high = (u64)keys.high << 32 | max_u32(begin_order, last_order);
        if (low > crowd.low) crowd.low = low;
        if (high < crowd.high) crowd.high = high;

        const u64 width = crowd.high - crowd.low;
        const u32 top_bit =
            width >> 32 ? 32 + simt_top_bit((u32)(width >> 32)) : simt_top_bit((u32)width | 1);
        const u32 shift = minus_or_zero(top_bit, 9);
        visit_crowd(params, block, slice, sample, &crowd, true, shift);
        const tkg_found found = search_solo(search_of(block), need, false);

        const u64 bin_width = ((u64)1 << shift) - 1;
        crowd.high -= (u64)found.bin << shift;
        if (crowd.high - crowd.low > bin_width) crowd.low = crowd.high - bin_width;
        if (found.population - found.need <= slack || shift == 0) return crowd.low;
        need = found.need;
    }
}

/* The cut within the found bin; for a complete sample, among all scores. */
TKG_DEVICE u64 cut_in_crowd(const tkg_params *params, const tkg_block *block,
                            const tkg_slice *slice, tkg_sample sample, tkg_range range,
                            tkg_found found, u32 slack) {
    tkg_crowd crowd = {range, found.bin, 0, UINT64_MAX};
    if (sample.is_complete) {
        const tkg_crowd everything = {{0, 0, 0, 0}, TKG_BINS - 1, 0, UINT64_MAX};
        crowd = everything;
        sample.size = sample.end - sample.begin;
        found.need = k_of(params);
        slack = params->kept_capacity - found.need - TKG_LANE_SCORES;
    }
    count_rare_path(params, sample.is_complete ? TKG_RARE_FULL_COUNT : TKG_RARE_CROWDED_SAMPLE);
    return narrow_crowd(params, block, slice, &sample, crowd, found.need, slack);
}

/* If the found bin is a plateau with nothing below it, as of masks or ReLU's zeros, any k scores
 * reach its key. So this cut keeps the ties among the first or last k or so; else it is 0. */
TKG_DEVICE u64 cut_in_floor(const tkg_params *params, const tkg_block *block,
                            const tkg_sample *sample, tkg_range range, tkg_found found, u32 need,
                            u32x4 quad) {
    tkg_bounds keys = {UINT32_MAX, 0};
    TKG_UNROLL
    for (u32 element = 0; element < 4; element++) {
        const float score = simt_float(quad.at[element]);
        const u32 key = key_of_score(score, order_of(params));
        keys.low = min_u32(keys.low, key);
        if (bin_of(range, binned(score)) == found.bin) keys.high = max_u32(keys.high, key);
    }
    keys = block_bounds(bounder_of(block), keys);
    if (keys.low != keys.high) {
        simt_sync_block();
        return 0;
    }
    count_rare_path(params, TKG_RARE_FLOOR);
    /* Where many scores are better, there is only room for the ties that the sample asks for. */
    const u32 length = sample->end - sample->begin;
    const float gap = simt_divide((float)length, (float)sample->size);
    const u32 room = minus_or_zero(
        params->kept_capacity, (u32)(1.5F * gap * (float)(need - found.need)) + TKG_LANE_SCORES);
    const u32 sure = k_of(params) + k_of(params) / 16 + TKG_LANE_SCORES;
    const u32 ties = min_u32(min_u32(sure, length), max_u32(room, (u32)(gap * (float)found.need)));
    return (u64)keys.low << 32 | (params->tie_flip ? ~(sample->begin + ties) : sample->end - ties);
}

#endif
