/* Guessing the range of the bins from a few scores. Any range is correct; a good guess leaves few
 * scores in the bin that holds the cut. */
#ifndef TKG_DEVICE_RANGE_H
#define TKG_DEVICE_RANGE_H

#include "ops/topk/held.h"
#include "ops/topk/sample_layout.h"

/* Quads spread over the row, one for each lane of the probing warp. Every block of
 * a team loads the same ones, and so agrees on a range without an exchange. */
typedef struct tkg_probe {
    const u8 *address;
    u32 end; /* the index after the lane's quad; UINT32_MAX if there is none */
    u32x4 quad;
} tkg_probe;

TKG_DEVICE tkg_probe probe_of(const tkg_params *params, const tkg_row *row, u32 end) {
    const u32 first = (0 - misalignment(params, row, 4)) % 4;
    const u32 quads = minus_or_zero(end, first) / 4;
    const u32 index = first + 4 * tkg_probe_quad(lane_id(), quads);
    const tkg_probe probe = {score_address(params, row->offset + index),
                             quads != 0 ? index + 4 : UINT32_MAX,
                             {{0, 0, 0, 0}}};
    return probe;
}

TKG_DEVICE void request_probe(u32 dtype, tkg_probe *probe) {
    if (probe->end != UINT32_MAX) load_quad(scores_are_wide(dtype), probe->address, &probe->quad);
}

/* A range with about `bins_below` bins below `least`, which ends a bin. A plateau there, as of
 * ReLU's zeros, then shares its bin with nothing above it. */
TKG_DEVICE tkg_range range_above(float least, float span, float bins_below) {
    return range_from(simt_fma(span, (bins_below + 0.4999F) * (1.0F / (1 - TKG_BINS)), least),
                      span);
}

/* The same for the keys of ordinary scores; `keys.high` is 0 if there were none. */
TKG_DEVICE tkg_range range_of_keys(tkg_bounds keys, float stretch, float bins_below) {
    const float least = keys.high != 0 ? number_of_key(keys.low) : -4;
    const float spread = number_of_key(keys.high) - least;
    return range_above(least, spread > 0 ? spread * stretch : 16 * simt_fmax(magnitude(least), 1),
                       bins_below);
}

/* Of the quad's best score; 0 if that is not ordinary. */
TKG_DEVICE u32 key_of_best(u32x4 quad) {
    const float best = simt_fmax(simt_fmax(simt_float(quad.at[0]), simt_float(quad.at[1])),
                                 simt_fmax(simt_float(quad.at[2]), simt_float(quad.at[3])));
    return magnitude(best) < TKG_ORDINARY ? key_of_number(best) : 0;
}

#define TKG_FEW_BINS 8.0F

static_assert(SIMT_LANES == 32, "share_range() has shuffles and odds for 32 quads");

/* Shares a range around the k-th best of `length` scores. The probing warp calls it with a widened
 * quad in each `usable` lane, and a barrier must follow. The cut may lie outside what 128 scores
 * saw, so the range reaches `headroom` times their spread above them. A range for scores that are
 * `held` starts higher, for finer bins. */
TKG_DEVICE void share_range(u32 k, u32x4 quad, bool usable, u32 length, float headroom, bool held) {
    const float first = simt_float(quad.at[0]);
    const u32 high = usable ? key_of_best(quad) : 0;
    /* Scores below a group without a winner need no bins, and the fewer the winners, the larger
     * the groups of which one surely has none. */
    const u32 far = simt_shuffle_xor(high, 16);
    const u32 others = max_u32(simt_shuffle_xor(high, 8), simt_shuffle_xor(high, 24));
    const bool has_few_winners = held && 48 * k <= length;
    u32 low = max_u32(high, max_u32(16 * k <= length ? far : 0, has_few_winners ? others : 0));
    if (has_few_winners) headroom *= 2;
    if ((4 * k > length) & (high != 0) & (magnitude(first) < TKG_ORDINARY))
        low = key_of_number(first);
    const tkg_bounds keys = {simt_min(low - 1) + 1, simt_max(high)};

    const bool most_win = 4 * k > 3 * length;
    /* Among masks, or on a plateau, the few lanes that saw more say little about a high cut. */
    const bool saw_little = simt_popcount(simt_ballot(high > keys.low)) < 4;
    tkg_range range = range_of_keys(keys, saw_little ? 12 : headroom + (most_win ? 1.75F : 1),
                                    most_win ? (float)TKG_BINS / 4 : TKG_FEW_BINS);
    if (saw_little && (!held || 32 * k <= length)) range.scale = 0;
    if (lane_id() == 0) shared()->range = range;
}

/* Whether the probe gave up. The range must then come from range_of_all(). */
TKG_DEVICE bool is_blind(tkg_range range) {
    return __builtin_expect(range.scale == 0, 0);
}

/* From the first `count` scores of every thread's quads, as slots count them. */
TKG_DEVICE tkg_range range_of_all(const tkg_block *block, tkg_team *team, const u32x4 *quads,
                                  u32 count) {
    tkg_bounds keys = {UINT32_MAX, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 key = slot_of(block, vector, 0) < count ? key_of_best(quads[vector]) : 0;
        keys.low = min_u32(keys.low, key - 1);
        keys.high = max_u32(keys.high, key);
    }
    keys = team_bounds(bounder_of(block), team, keys);
    keys.low++;
    return range_of_keys(keys, 1.25F, TKG_FEW_BINS);
}

/* The range for held scores, from the probes that lie inside the live length. */
TKG_DEVICE void share_probed_range(const tkg_params *params, tkg_probe probe, u32 length) {
    const u32 k = k_of(params);
    prepare_quads(params, &probe.quad, 1);
    share_range(k, probe.quad, probe.end <= length, length, 8 * k < length ? 1.25F : 0.25F, true);
}

#endif
