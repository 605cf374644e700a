/* Reading a window into the registers of a group of lanes. */
#ifndef TKG_DEVICE_WARP_READ_H
#define TKG_DEVICE_WARP_READ_H

#include "blocks/group.h"
#include "ops/topk/scores.h"
#include "ops/topk/warp_layout.h"

enum { TKG_MAX_RUNS = 4 };

/* Scores as they lie in memory, two vectors a run. That of index i is dealt to place i + skew.
 * Other places hold anything. */
typedef struct tkg_dealt {
    u32x4 vectors[2 * TKG_MAX_RUNS];
    u32 skew;
} tkg_dealt;

TKG_DEVICE tkg_group group_of(const tkg_params *params, u32 runs, bool wide) {
    const tkg_group group = {params->group_shift, runs, wide ? 3U : 4U};
    return group;
}
TKG_DEVICE u32 score_bytes(tkg_group group) {
    return TKG_WARP_RUN_BYTES >> group.run_shift;
}
TKG_DEVICE bool holds_wide(tkg_group group) {
    return score_bytes(group) == 4;
}

TKG_DEVICE u32 *dealt_word(tkg_dealt *dealt, u32 word) {
    return &dealt->vectors[word / 4].at[word % 4];
}

/* `first` is the address of place 0, and `end` the place after the last score. */
TKG_DEVICE void deal_vectors(tkg_group group, const u8 *first, u32 end, tkg_dealt *dealt) {
    const u32 turn = run_places(group) * group_lanes(group);
    const u8 *mine = first + (size_t)dealt_place(group, 0) * score_bytes(group);
    int32_t left = (int32_t)(end - dealt_place(group, 0));
    TKG_UNROLL
    for (u32 run = 0; run < group.runs; run++) {
        if (left > 0) dealt->vectors[2 * run] = ((const u32x4 *)mine)[0];
        if (left > (int32_t)run_places(group) / 2)
            dealt->vectors[2 * run + 1] = ((const u32x4 *)mine)[1];
        mine += (size_t)turn * score_bytes(group);
        left -= (int32_t)turn;
    }
}

TKG_DEVICE void deal_one_by_one(tkg_group group, const u8 *first, u32 end, tkg_dealt *dealt) {
    const tkg_marks live = dealt_below(group, end);
    TKG_UNROLL
    for (u32 run = 0; run < group.runs; run++) {
        const u8 *mine = first + (size_t)dealt_place(group, run) * score_bytes(group);
        TKG_UNROLL
        for (u32 at = 0; at < run_places(group); at++) {
            const u32 place = run * run_places(group) + at;
            const bool is_live = mark_word(group, live, place / 32) & 1U << place % 32;
            if (holds_wide(group))
                *dealt_word(dealt, place) = is_live ? ((const u32 *)mine)[at] : 0;
            else
                *dealt_word(dealt, place / 2) |= (is_live ? ((const u16 *)mine)[at] : 0U)
                                                 << 16 * (at % 2);
        }
    }
}

/* Starts the loads of the window's first `count` scores; finish_dealt() must follow. */
TKG_DEVICE void request_dealt(const tkg_params *params, tkg_group group, tkg_row row, u32 count,
                              tkg_dealt *dealt) {
    row.offset = row.id * params->scores_pitch + row.start; /* with the kept ends */
    bool in_vectors = true;
    dealt->skew = 0;
    if (!params->regular) {
        /* Whole vectors may overhang the window, but neither the tensor nor the group's places. */
        const u32 vector = run_places(group) / 2;
        const u32 skew = count ? misalignment(params, &row, vector) : 0;
        const u32 padded = (skew + count + vector - 1) / vector * vector;
        in_vectors =
            !simt_ballot((padded > lane_places(group) << group.shift) | (row.offset < skew) |
                         (row.offset - skew + padded > params->scores_extent));
        if (in_vectors) dealt->skew = skew;
    }
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 at = 0; at < 2 * group.runs; at++)
        dealt->vectors[at] = zeros;
    const u8 *first = (const u8 *)params->scores + (row.offset - dealt->skew) * score_bytes(group);
    if (__builtin_expect(in_vectors, 1))
        deal_vectors(group, first, dealt->skew + count, dealt);
    else
        deal_one_by_one(group, first, count, dealt);
}

TKG_DEVICE bool nan_is_low(const tkg_params *params) {
    return params->ranking.nan_rank == params->ranking.masked_rank;
}

TKG_DEVICE void finish_floats(const tkg_params *params, u32 words, tkg_dealt *dealt) {
    float mixed = 0; /* NaN if a score is */
    TKG_UNROLL
    for (u32 at = 0; at < words; at += 2) {
        u32 *pair = dealt_word(dealt, at);
        mixed = simt_fma(simt_float(pair[0]), simt_float(pair[1]), mixed);
        pair[0] = simt_bits(simt_fma(simt_float(pair[0]), 1, params->zero));
        pair[1] = simt_bits(simt_fma(simt_float(pair[1]), 1, params->zero));
    }
    if (!simt_ballot(mixed != mixed)) return;
    const u32 for_nan = nan_is_low(params) ? TKG_MINUS_INFINITY_BITS : INT32_MAX;
    TKG_UNROLL
    for (u32 at = 0; at < words; at++) {
        u32 *score = dealt_word(dealt, at);
        const float value = simt_float(*score);
        if (value != value) *score = for_nan;
    }
}

/* The top bit of each half that is NaN. `infinities` is +inf twice. */
TKG_DEVICE u32 nans_of_pair(u32 pair, u32 infinities) {
    return ((pair & 0x7FFF7FFFU) + (0x7FFF7FFFU - infinities)) & 0x80008000U;
}

TKG_DEVICE void finish_halves(const tkg_params *params, bool brain, u32 words, tkg_dealt *dealt) {
    const u32 infinities = brain ? 0x7F807F80U : 0x7C007C00U;
    u32 mixed = 0;
    TKG_UNROLL
    for (u32 at = 0; at < words; at += 2) {
        u32 *pairs = dealt_word(dealt, at);
        mixed = simt_mix_pairs(brain, pairs[0], pairs[1], mixed);
        pairs[0] = simt_pair_plus_zero(brain, pairs[0], params->zero);
        pairs[1] = simt_pair_plus_zero(brain, pairs[1], params->zero);
    }
    if (!simt_ballot(nans_of_pair(mixed, infinities) != 0)) return;
    const u32 for_nan = nan_is_low(params) ? infinities | 0x80008000U : 0x7FFF7FFFU;
    TKG_UNROLL
    for (u32 at = 0; at < words; at++) {
        u32 *pair = dealt_word(dealt, at);
        *pair = simt_blend((nans_of_pair(*pair, infinities) >> 15) * 0xFFFF, for_nan, *pair);
    }
}

/* Gives the scores that count as equal the same bits. A high NaN then lies above +inf. This is
 * cheaper than ranks, as planes can be judged in either direction. */
TKG_DEVICE void finish_dealt(const tkg_params *params, tkg_group group, tkg_dealt *dealt) {
    const u32 words = group.runs * TKG_WARP_RUN_BYTES / 4;
    if (holds_wide(group))
        finish_floats(params, words, dealt);
    else if (params->dtype == TKG_SCORES_BF16)
        finish_halves(params, true, words, dealt);
    else
        finish_halves(params, false, words, dealt);
}

TKG_DEVICE u32 dealt_bits(tkg_group group, const tkg_dealt *dealt, u32 place) {
    if (holds_wide(group)) return dealt->vectors[place / 4].at[place % 4];
    return dealt->vectors[place / 8].at[place / 2 % 4] >> 16 * (place % 2) & 0xFFFF;
}

#endif
