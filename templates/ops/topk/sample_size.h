/* How large the sieve's sample must be, and how far past its winners to aim. Both depend on how
 * alike neighbours are: a run of equal scores tells no more than one. */
#ifndef TKG_DEVICE_SAMPLE_SIZE_H
#define TKG_DEVICE_SAMPLE_SIZE_H

#include "ops/topk/range.h"

enum { TKG_SAMPLE_BATCH = 4 };

typedef struct __attribute__((aligned(16))) tkg_aim {
    u32 size;  /* scores in the sample */
    u32 need;  /* of those, that are to reach the cut */
    u32 slack; /* how many more may, where they share the cut's bin */
} tkg_aim;

/* One for each of SIMT_LANES degrees of likeness, where the edge will be. */
TKG_DEVICE tkg_aim *aims(void) {
    return (tkg_aim *)shared()->edge;
}

/* The scores of a sample that are requested before their likeness is known. */
TKG_DEVICE u32 first_batch(const tkg_block *block, u32 size) {
    return min_u32(size, TKG_SAMPLE_BATCH * 4 * block->threads);
}

/* Of a sample's count of winners, over that for scores like a model's, which the margins are meant
 * for. Their likeness is about 0.4; at 1, the 8 scores of a run win or lose together. */
TKG_DEVICE float variance_of(float likeness) {
    return simt_fma(simt_fma(likeness, 3.1F, 0.45F), likeness, 0.45F);
}

/* A sample that is much smaller than usual would keep too many too often, even of independent
 * scores. Winners that come in runs also bunch in one block of a team. Every block reads the whole
 * sample, so it grows only to a fifth of a slice. */
TKG_DEVICE float sample_rate_for(const tkg_params *params, const tkg_block *block, float variance) {
    const float usual = is_team(block) ? params->team_sample_rate : params->solo_sample_rate;
    const float wanted =
        simt_fmax(variance, 0.75F) * (variance < 2 ? usual : params->solo_sample_rate);
    const float most = simt_fmax(simt_divide(0.2F, (float)block->team.size), usual);
    return wanted < most ? wanted : most;
}

/* By one warp, while the sample loads. A retry has its own, wide margin whatever the likeness. */
TKG_DEVICE void share_aims(const tkg_params *params, const tkg_block *block, u32 length, u32 size,
                           bool is_first) {
    float variance = 1;
    if (is_first) {
        variance = variance_of((float)lane_id() * (1.0F / SIMT_LAST_LANE));
        if (variance > params->most_variance) variance = params->most_variance;
        const u32 picks =
            tkg_sample_picks(length, sample_rate_for(params, block, variance), block->threads);
        size = max_u32(first_batch(block, size), picks * TKG_SAMPLE_RUN);
    }
    const float expected = simt_divide((float)k_of(params) * (float)size, (float)length);
    const float need = simt_fma(is_first ? params->margin : params->retry_margin,
                                simt_sqrt(expected * variance), expected + 3 + variance);
    const float slack = simt_fma(need, 1.0F / 6, 10 * simt_fmax(variance, 1) - 6);
    const tkg_aim aim = {size, min_u32((u32)need, size), (u32)slack};
    aims()[lane_id()] = aim;
}

/* Three counts share a word, and the last may be negative. */
enum { TKG_FALLS = 1, TKG_RISES = 1 << 10, TKG_AGREES = 1 << 20 };

/* By all warps but the probing one. Each lane compares the first score of its quad with that of the
 * warp's next run, and sees whether their last scores agree with that, or contradict it. */
TKG_DEVICE void publish_likeness(const tkg_block *block, u32x4 quad) {
    const u32 next = lane_id() < SIMT_LANES - 2 ? lane_id() + 2 : lane_id();
    float falls[2], rises[2];
    TKG_UNROLL
    for (u32 end = 0; end < 2; end++) {
        const float own = simt_float(quad.at[3 * end]);
        const float later = simt_float(simt_shuffle(quad.at[3 * end], next));
        falls[end] = simt_one_if_above(own, later);
        rises[end] = simt_one_if_above(later, own);
    }
    const float zero = 0x1.8p23F; /* its low bits count */
    const float agrees = (falls[0] - rises[0]) * (falls[1] - rises[1]);
    const float counts = simt_fma(
        agrees, TKG_AGREES, simt_fma(rises[0], TKG_RISES, simt_fma(falls[0], TKG_FALLS, zero)));
    publish_sum(warps_of(block), shared()->warp_sums, simt_bits(counts) - simt_bits(zero));
}

/* After a barrier that follows both. A row that rises for every warp and falls for none, or the
 * reverse, is sampled well by its strata, however alike its neighbours are. */
TKG_DEVICE tkg_aim aim_for_likeness(const tkg_block *block) {
    const u32 sum = simt_sum(
        lane_id() == TKG_PROBING_WARP ? 0 : sum_of_each_warp(warps_of(block), shared()->warp_sums));
    const u32 falls = sum % TKG_RISES, rises = sum % TKG_AGREES / TKG_RISES;
    const int32_t agrees = (int32_t)sum >> 20;
    const bool is_passed = (int32_t)((lane_id() + 1) * (falls + rises)) < SIMT_LANES * agrees;
    const bool is_sorted =
        min_u32(falls, rises) == 0 && falls + rises >= 2 * (warp_count(warps_of(block)) - 1);
    return aims()[simt_popcount(simt_ballot(is_passed & !is_sorted))];
}

#endif
