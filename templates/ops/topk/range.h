/* Guessing the range of the bins from a few scores. Any range is correct; a good guess leaves few
 * scores in the bin that holds the cut. */
#ifndef TKG_DEVICE_RANGE_H
#define TKG_DEVICE_RANGE_H

#include "ops/topk/sample_layout.h"
#include "ops/topk/scores.h"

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

static_assert(SIMT_LANES == 32, "share_range() has shuffles and odds for 32 quads");

/* Shares a range around the k-th best of `length` scores. The probing warp calls it with a widened
 * quad in each `usable` lane, and a barrier must follow. The cut may lie outside what 128 scores
 * saw, so the range reaches `headroom` times their spread above them. A range that `sharpens`
 * starts higher, for finer bins. */
TKG_DEVICE void share_range(u32 k, u32x4 quad, bool usable, u32 length, float headroom,
                            bool sharpens) {
    const float first = simt_float(quad.at[0]);
    const float best = simt_fmax(simt_fmax(first, simt_float(quad.at[1])),
                                 simt_fmax(simt_float(quad.at[2]), simt_float(quad.at[3])));
    const u32 high = (usable & (magnitude(best) < TKG_ORDINARY)) ? key_of_number(best) : 0;
    /* Scores below a group without a winner need no bins, and the fewer the winners, the larger
     * the groups of which one surely has none. */
    const u32 far = simt_shuffle_xor(high, 16);
    const u32 others = max_u32(simt_shuffle_xor(high, 8), simt_shuffle_xor(high, 24));
    const bool has_few_winners = sharpens && 48 * k <= length;
    u32 low = max_u32(high, max_u32(16 * k <= length ? far : 0, has_few_winners ? others : 0));
    if (has_few_winners) headroom *= 2;
    if ((4 * k > length) & (high != 0) & (magnitude(first) < TKG_ORDINARY))
        low = key_of_number(first);
    const u32 high_key = simt_max(high), low_key = simt_min(low - 1) + 1;

    const float below = 4 * k > 3 * length ? 0.5F : 1.0F / 64;
    const float spread = number_of_key(high_key) - number_of_key(low_key);
    /* Without any spread, the score that was seen still needs a bin apart from the lower ones. */
    const float least = number_of_key(low_key);
    const float bottom = simt_fma(spread, -below, simt_fma(least_span(least), -0.4F, least));
    const bool seen = high_key != 0;
    const tkg_range range =
        range_from(seen ? bottom : -4, seen ? spread * (1 + below + headroom) : 8);
    if (lane_id() == 0) shared()->range = range;
}

/* The range for held scores, from the probes that lie inside the live length. */
TKG_DEVICE void share_probed_range(const tkg_params *params, tkg_probe probe, u32 length) {
    const u32 k = k_of(params);
    prepare_quads(params, &probe.quad, 1);
    share_range(k, probe.quad, probe.end <= length, length, 8 * k < length ? 1.25F : 0.25F, true);
}

#endif
