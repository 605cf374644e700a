/* Counting scores in bins, the best first. Any range is correct, as its map never reorders. */
#ifndef TKG_BLOCKS_HISTOGRAM_H
#define TKG_BLOCKS_HISTOGRAM_H

#include "blocks/basics.h"

/* The linear map from scores to bins. */
typedef struct __attribute__((aligned(16))) tkg_range {
    float scale, bias;
    float low, span;
} tkg_range;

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
/* Roughly the score at the middle of a bin; `bin` may be fractional. */
TKG_DEVICE float score_of_bin(tkg_range range, float bin) {
    return simt_fma(simt_fma(bin, -1.0F / (TKG_BINS - 1), 1), range.span, range.low);
}

/* TKG_BINS counters in shared memory, all zero between searches. */
typedef struct tkg_histogram {
    u32 offset;
} tkg_histogram;

/* The first threads of a block own four bins each. */
enum { TKG_BIN_OWNERS = TKG_BINS / 4 };

TKG_DEVICE u32x4 *bin_quads(tkg_histogram histogram) {
    return (u32x4 *)shared_at(histogram.offset);
}

/* A barrier must follow. */
TKG_DEVICE void clear_bins(tkg_histogram histogram) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    if (simt_thread() < TKG_BIN_OWNERS) bin_quads(histogram)[simt_thread()] = zeros;
}

TKG_DEVICE void add_to_bin(tkg_histogram histogram, u32 bin, u32 count) {
    simt_shared_add((u32 *)bin_quads(histogram) + bin, count);
}
/* `bin` comes from float_bin(). */
TKG_DEVICE void count_in_bin(tkg_histogram histogram, float bin) {
    simt_shared_add((u32 *)((u8 *)bin_quads(histogram) + (simt_bits(bin) << 2)), 1);
}

/* Takes the thread's four bins, as running sums. */
TKG_DEVICE u32x4 take_bins(tkg_histogram histogram) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    u32x4 sums = bin_quads(histogram)[simt_thread()];
    bin_quads(histogram)[simt_thread()] = zeros;
    TKG_UNROLL
    for (u32 bin = 1; bin < 4; bin++)
        sums.at[bin] += sums.at[bin - 1];
    return sums;
}

#endif
