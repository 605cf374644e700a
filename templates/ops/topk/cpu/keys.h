/* A key is an integer that orders as its score ranks. No score is ever handled as a float, so the
 * caller's flush-to-zero mode cannot matter. */
#ifndef TKG_CPU_KEYS_H
#define TKG_CPU_KEYS_H

#include "ops/topk/cpu/vector.h"

typedef struct score_format {
    size_t size;      /* a constant wherever it is used, so each loop is compiled for one size */
    int32_t infinity; /* its bits, which are also its key */
    int32_t ordered;  /* 1 moves every negative key down by one, and so -0 below +0 */
    bool smallest;    /* every score counts with its sign flipped */
    bool nan_high, drops;
} score_format;

/* Below every score that may win, and above the INT32_MIN that pads keys. */
enum { DROPPED_KEY = INT32_MIN + 1 };

TKG_CPU_INLINE score_format format_of(const tkg_cpu_row *row, size_t size) {
    const int32_t narrow_infinity = row->dtype == TOPKGEN_BF16 ? 0x7F80 : 0x7C00;
    return (score_format){size,
                          size == 4 ? 0x7F800000 : narrow_infinity,
                          row->zeros_ordered,
                          row->smallest,
                          row->nan_high,
                          row->drop_masked};
}

TKG_CPU_INLINE uint32_t sign_bit(score_format format) {
    return 1U << (8 * format.size - 1);
}

/* The least key of a number. */
TKG_CPU_INLINE int32_t lowest_key(score_format format) {
    return -format.infinity - format.ordered;
}

/* The key of -inf, unless it is dropped. */
TKG_CPU_INLINE int32_t masked_key(score_format format) {
    return format.smallest ? format.infinity : lowest_key(format);
}

TKG_CPU_INLINE int32_t nan_key(score_format format) {
    if (format.nan_high) return format.smallest ? lowest_key(format) - 1 : format.infinity + 1;
    return format.drops ? DROPPED_KEY : masked_key(format);
}

/* The least key that may win. */
TKG_CPU_INLINE int32_t floor_key(score_format format) {
    return lowest_key(format) + (format.smallest ? -format.nan_high : format.drops);
}

TKG_CPU_INLINE int32_t at_least_floor(score_format format, int32_t key) {
    return key < floor_key(format) ? floor_key(format) : key;
}

/* The greatest key of a number that may win. */
TKG_CPU_INLINE int32_t top_number(score_format format) {
    return format.infinity - (format.smallest && format.drops);
}

/* The greatest key of any score. */
TKG_CPU_INLINE int32_t top_key(score_format format) {
    return nan_key(format) > top_number(format) ? nan_key(format) : top_number(format);
}

TKG_CPU_INLINE const char *score_at(score_format format, const char *scores, int32_t index) {
    return scores + (size_t)index * format.size;
}

/* Sign-extended, so that either size is negative when its score is. */
TKG_CPU_INLINE int32_t bits_at(score_format format, const char *scores, int32_t index) {
    if (format.size == 4) {
        int32_t bits;
        memcpy(&bits, score_at(format, scores, index), sizeof bits);
        return bits;
    }
    int16_t bits;
    memcpy(&bits, score_at(format, scores, index), sizeof bits);
    return bits;
}

TKG_CPU_INLINE int32_t key_of(score_format format, int32_t bits) {
    int32_t magnitude = bits & (int32_t)(sign_bit(format) - 1);
    int32_t key = (bits ^ -format.smallest) < 0 ? -format.ordered - magnitude : magnitude;
    key = (format.drops & (key == masked_key(format))) ? DROPPED_KEY : key;
    return magnitude > format.infinity ? nan_key(format) : key;
}

/* key_of() in each lane, for loops too short for the compiler to vectorise. */
TKG_CPU_INLINE int32_lanes keys_of(score_format format, int32_lanes bits) {
    const int32_lanes magnitudes = bits & (int32_t)(sign_bit(format) - 1);
    const int32_lanes negative = (bits ^ -format.smallest) >> 31;
    int32_lanes keys = (magnitudes ^ negative) + (negative & (1 - format.ordered));
    if (format.drops) keys = pick(keys == masked_key(format), all_lanes(DROPPED_KEY), keys);
    return pick(magnitudes > format.infinity, all_lanes(nan_key(format)), keys);
}

#endif
