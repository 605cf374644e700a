/* The linear map from scores to bins. Any range is correct, as the map never reorders; a good
 * guess leaves few scores in the bin that holds the cut. */
#ifndef TKG_DEVICE_RANGE_H
#define TKG_DEVICE_RANGE_H

#include "ops/topk/sample_layout.h"
#include "ops/topk/scores.h"

/* Masks and infinities lie beyond this, and would flatten a range that included them. */
#define TKG_ORDINARY 1e30F
/* A bin is a float, 2 + bin steps: rounding puts it in the low bits, and times 4 is its offset. */
#define TKG_BIN_ZERO_BITS 0x40000000U
#define TKG_BIN_STEP (1.0F / (1 << 22))

TKG_DEVICE float magnitude(float value) {
    return simt_float(simt_bits(value) & 0x7FFFFFFFU);
}

/* It keeps scale and bias finite. */
TKG_DEVICE float least_span(float low) {
    return simt_fma(magnitude(low), 1e-6F, 1 / TKG_ORDINARY);
}

/* `low` is ordinary. */
TKG_DEVICE tkg_range range_from(float low, float span) {
    span = simt_fmax(span, least_span(low));
    const float scale = simt_divide(1, span);
    const tkg_range range = {scale, -low * scale, low, span};
    return range;
}

/* NaN shares the last bin with -inf. */
TKG_DEVICE float float_bin(tkg_range range, float score) {
    const float height = simt_saturate(simt_fma(score, range.scale, range.bias));
    return simt_fma(height, (1 - TKG_BINS) * TKG_BIN_STEP, 2 + (TKG_BINS - 1) * TKG_BIN_STEP);
}
TKG_DEVICE u32 bin_of(tkg_range range, float score) {
    return simt_bits(float_bin(range, score)) - TKG_BIN_ZERO_BITS;
}
TKG_DEVICE void count_in_bin(float bin) {
    simt_shared_add((u32 *)((u8 *)shared()->bins + (simt_bits(bin) << 2)), 1);
}
/* Roughly the score at the middle of a bin; `bin` may be fractional. */
TKG_DEVICE float score_of_bin(tkg_range range, float bin) {
    return simt_fma(simt_fma(bin, -1.0F / (TKG_BINS - 1), 1), range.span, range.low);
}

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
TKG_DEVICE void share_probed_range(u32 dtype, u32 k, tkg_probe probe, u32 length) {
    widen_quads(dtype, &probe.quad, 1);
    share_range(k, probe.quad, probe.end <= length, length, 8 * k < length ? 1.25F : 0.25F, true);
}

#endif
