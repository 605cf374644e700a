/* The linear map from scores to bins. Any range is correct, as the map never reorders; a good
 * guess leaves few scores in the bin that holds the cut. */
#ifndef TKG_DEVICE_RANGE_H
#define TKG_DEVICE_RANGE_H

#include "device/sample_layout.h"
#include "device/scores.h"

/* Masks and infinities lie beyond this, and would flatten a range that included them. */
#define TKG_ORDINARY 1e30F
/* Floats from 2^23 count in ones, so adding it rounds to an integer in the low bits. */
#define TKG_ROUNDER 8388608.0F
#define TKG_ROUNDER_BITS 0x4B000000U

typedef struct tkg_range {
    float low, span;
    float scale, bias;
} tkg_range;

TKG_DEVICE float magnitude(float value) {
    return simt_float(simt_bits(value) & 0x7FFFFFFFU);
}

/* `low` is ordinary. The least span keeps scale and bias finite. */
TKG_DEVICE tkg_range range_from(float low, float span) {
    span = simt_fmax(span, simt_fma(magnitude(low), 1e-6F, 1 / TKG_ORDINARY));
    const float scale = simt_divide(1, span);
    const tkg_range range = {low, span, scale, -low * scale};
    return range;
}

/* TKG_ROUNDER + the score's bin. NaN shares the last bin with -inf. */
TKG_DEVICE float rounded_bin(tkg_range range, float score) {
    const float height = simt_saturate(simt_fma(score, range.scale, range.bias));
    return simt_fma(height, 1 - TKG_BINS, TKG_ROUNDER + (TKG_BINS - 1));
}
TKG_DEVICE u32 bin_of(tkg_range range, float score) {
    return simt_bits(rounded_bin(range, score)) - TKG_ROUNDER_BITS;
}
/* Roughly the score at the middle of a bin; `bin` may be fractional. */
TKG_DEVICE float score_of_bin(tkg_range range, float bin) {
    return simt_fma(simt_fma(bin, -1.0F / (TKG_BINS - 1), 1), range.span, range.low);
}

/* 32 quads spread over a stretch of the row. Every warp of a team loads the same ones, and so
 * agrees on a range without a barrier. */
typedef struct tkg_probe {
    u32x4 quad;
    u32 end; /* the index after the lane's quad; UINT32_MAX if it has none */
} tkg_probe;

TKG_DEVICE tkg_probe request_probe(const tkg_params *params, const tkg_row *row, u32 begin,
                                   u32 end) {
    const u32 first = begin + (0 - begin - misalignment(params, row, 4)) % 4;
    const u32 quads = minus_or_zero(end, first) / 4;
    const u32 index = first + 4 * tkg_probe_quad(lane_id(), quads);
    tkg_probe probe = {{{0, 0, 0, 0}}, UINT32_MAX};
    if (quads == 0) return probe;
    probe.end = index + 4;
    load_quad(scores_are_wide(params), score_address(params, row->offset + index), &probe.quad);
    return probe;
}

/* A range around the k-th best of `length` scores, from the probes that end by `live_end`. */
TKG_DEVICE tkg_range guess_range(const tkg_params *params, tkg_probe probe, u32 live_end,
                                 u32 length) {
    const u32 k = k_of(params);
    widen_quads(params, &probe.quad, 1);
    const float first = simt_float(probe.quad.at[0]);
    const float best =
        simt_fmax(simt_fmax(first, simt_float(probe.quad.at[1])),
                  simt_fmax(simt_float(probe.quad.at[2]), simt_float(probe.quad.at[3])));
    /* With few winners some quad surely has none, and the scores below it need no bins. */
    const float floor = 4 * k > length && magnitude(first) < TKG_ORDINARY ? first : best;
    const bool usable = probe.end <= live_end && magnitude(best) < TKG_ORDINARY;
    const u32 low_key = simt_min(usable ? key_of_number(floor) : UINT32_MAX);
    const u32 high_key = simt_max(usable ? key_of_number(best) : 0);
    const float low = high_key ? number_of_key(low_key) : -4;
    const float spread = high_key ? number_of_key(high_key) - low : 8;
    /* The cut may lie outside what 128 scores saw: above if k is a small share, below if large. */
    const float below = 4 * k > 3 * length ? 0.5F : 1.0F / 64;
    const float above = 8 * k < length ? 1 : 0.25F;
    return range_from(simt_fma(spread, -below, low), spread * (1 + below + above));
}

#endif
