/* Guessing a cut that a little more than k scores reach. The guess is never trusted: the filter
 * counts what it keeps. Each block samples alone; those that take the same sample agree. */
#ifndef TKG_DEVICE_SAMPLE_H
#define TKG_DEVICE_SAMPLE_H

#include "ops/topk/filter.h"

enum { TKG_SAMPLE_BATCH = 4 };

typedef struct tkg_sample {
    u32 begin, end; /* the positions that it stands for: at least two runs */
    u32 size;       /* scores in it */
    u32 seed;
    float ceiling; /* of a later sample's bins: the top of the range that came before */
    bool is_first;
    bool is_stashed;  /* where the survivors will go */
    bool is_complete; /* it is every score, so its cut is certain */
} tkg_sample;

TKG_DEVICE tkg_sample sample_of(const tkg_block *block, u32 begin, u32 end, float rate) {
    const u32 picks = tkg_sample_picks(end - begin, rate, block->threads);
    const tkg_sample sample = {.begin = begin,
                               .end = end,
                               .size = picks * TKG_SAMPLE_RUN,
                               .seed = 0,
                               .ceiling = 0,
                               .is_first = true,
                               .is_stashed = false,
                               .is_complete = false};
    return sample;
}

/* Where the thread's quad of one step starts. */
TKG_DEVICE u32 sampled_position(const tkg_block *block, const tkg_sample *sample, u32 step) {
    const u32 first_run = (sample->begin + TKG_SAMPLE_RUN - 1) / TKG_SAMPLE_RUN;
    const u32 runs = sample->end / TKG_SAMPLE_RUN - first_run;
    const u32 run = tkg_pair_run(simt_thread() / 2, step, block->threads, runs, sample->seed);
    return (first_run + run) * TKG_SAMPLE_RUN + simt_thread() % 2 * 4;
}

TKG_DEVICE void request_steps(const tkg_block *block, bool wide, const u8 *base,
                              const tkg_sample *sample, u32 step, u32x4 *quads) {
    TKG_UNROLL
    for (u32 at = 0; at < TKG_SAMPLE_BATCH; at++) {
        if (at != 0 && (step + at) * block->threads * 4 >= sample->size) break;
        load_quad(wide, base + (size_t)sampled_position(block, sample, step + at) * (wide ? 4 : 2),
                  &quads[at]);
    }
}

TKG_DEVICE void request_sample(const tkg_block *block, const tkg_slice *slice,
                               const tkg_sample *sample, u32 step, u32x4 *quads, u32 dtype) {
    if (__builtin_expect(scores_are_wide(dtype), 1))
        request_steps(block, true, slice->base, sample, step, quads);
    else
        request_steps(block, false, slice->base, sample, step, quads);
}

/* `quads` holds the first batch, prepared. */
TKG_DEVICE void bin_sample(const tkg_params *params, const tkg_block *block, const tkg_slice *slice,
                           const tkg_sample *sample, tkg_range range, u32x4 *quads) {
    const u32 dtype = params->dtype;
    for (u32 step = 0;;) {
        TKG_UNROLL
        for (u32 at = 0; at < TKG_SAMPLE_BATCH; at++) {
            TKG_UNROLL
            for (u32 element = 0; element < 4; element++)
                count_in_bin(histogram(),
                             float_bin(range, binned(simt_float(quads[at].at[element]))));
            if (++step * block->threads * 4 >= sample->size) return;
        }
        request_sample(block, slice, sample, step, quads, dtype);
        widen_quads(dtype, quads, TKG_SAMPLE_BATCH);
        rank_quads(params, quads, TKG_SAMPLE_BATCH);
    }
}

/* The sampled scores of one bin whose full keys lie in [low, high]. */
typedef struct tkg_crowd {
    tkg_range range;
    u32 bin;
    u64 low, high;
} tkg_crowd;

/* Keeps a sample that is still in registers at hand, if there is room. Each thread reads back only
 * its own part. */
TKG_DEVICE void stash_sample(const tkg_params *params, const tkg_block *block, tkg_sample *sample,
                             const u32x4 *quads) {
    sample->is_stashed =
        !sample->is_complete &&
        sample->size <= min_u32(TKG_SAMPLE_BATCH * 4 * block->threads, 2 * params->kept_capacity);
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

typedef struct tkg_guess {
    u64 cut;
    tkg_range range; /* for binning the survivors */
} tkg_guess;

/* Fills the ring too: one slot right behind the sample's loads, and the rest once those are back,
 * as they would otherwise queue behind it all. */
TKG_DEVICE tkg_guess guess_cut(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                               const tkg_slice *slice, tkg_sample sample) {
    const u32 length = sample.end - sample.begin;
    u32x4 quads[TKG_SAMPLE_BATCH] = {{{0}}};
    request_sample(block, slice, &sample, 0, quads, params->dtype);
    if (fetches(warps_of(block))) fill_ring(params, block, slice, 0, 1);
    prepare_quads(params, quads, TKG_SAMPLE_BATCH);
    if (block->warp == TKG_PROBING_WARP) {
        /* Aim so far past the winners expected in the sample that too few survivors are rare. */
        const float expected = simt_divide((float)k_of(params) * (float)sample.size, (float)length);
        const float aim = simt_fma(sample.is_first ? params->margin : params->retry_margin,
                                   simt_sqrt(expected), expected + 3);
        if (lane_id() == 0) shared()->sample_need = min_u32((u32)aim, sample.size);
        share_range(k_of(params), quads[0], true, length / 4, 2.5F, false);
    } else if (block->warp == TKG_ADDRESSING_WARP && sample.is_first) {
        request_pages(params, sieve_destination(params, block, row), slice->begin - slice->skew,
                      slice->end - slice->skew);
    }
    simt_sync_block();
    if (fetches(warps_of(block))) fill_ring(params, block, slice, 1, params->ring_slots);

    tkg_range range = shared()->range;
    if (__builtin_expect(!sample.is_first && magnitude(sample.ceiling) < TKG_ORDINARY, 0))
        range = range_from(range.low, simt_fmax(range.span, sample.ceiling - range.low));
    u32 need = shared()->sample_need, slack = need / 6 + 4;
    bin_sample(params, block, slice, &sample, range, quads);
    const tkg_found found = search_solo(search_of(block), need, true);

    const float low = score_of_bin(range, (float)found.bin + 0.5F);
    const float top = score_of_bin(range, (float)found.best_bin);
    tkg_guess guess = {
        (u64)key_of_score(low, order_of(params)) << 32,
        range_from(low, simt_fma(top - low, 1.5F, range.span * (4.0F / (float)TKG_BINS)))};
    if (__builtin_expect(found.population - found.need <= slack && found.bin < TKG_BINS - 1 &&
                             !sample.is_complete,
                         1))
        return guess;

    stash_sample(params, block, &sample, quads);
    tkg_crowd crowd = {range, found.bin, 0, UINT64_MAX};
    need = found.need;
    if (sample.is_complete) {
        const tkg_crowd everything = {{0, 0, 0, 0}, TKG_BINS - 1, 0, UINT64_MAX};
        crowd = everything;
        sample.size = length;
        need = k_of(params);
        slack = params->kept_capacity - need - TKG_LANE_SCORES;
    }
    count_rare_path(params, sample.is_complete ? TKG_RARE_FULL_COUNT : TKG_RARE_CROWDED_SAMPLE);
    guess.cut = narrow_crowd(params, block, slice, &sample, crowd, need, slack);
    /* The outer bins are open-ended, so the cut may lie far from them. */
    const float score = number_of_key((u32)(guess.cut >> 32));
    if (found.bin == 0 && magnitude(score) < TKG_ORDINARY)
        guess.range = range_from(score, simt_fmax(score - low, range.span));
    return guess;
}

#endif
