/* A key is an integer that orders as its score ranks. No score is ever handled as a float, so the
 * caller's flush-to-zero mode cannot matter. */
#ifndef TKG_CPU_KEYS_H
#define TKG_CPU_KEYS_H

#include "ops/topk/cpu/vector.h"

typedef struct score_format {
    size_t size;      /* a constant wherever it is used, so each loop is compiled for one size */
    int32_t infinity; /* its bits, which are also its key */
    int32_t ordered;  /* 1 moves every negative key down by one, and so -0 below +0 */
} score_format;

/* The bit patterns from first to first + span. */
typedef struct bit_range {
    uint32_t first, span;
} bit_range;

TKG_CPU_INLINE uint32_t sign_bit(score_format format) {
    return 1U << (8 * format.size - 1);
}

/* The key of -inf and of NaN. */
TKG_CPU_INLINE int32_t lowest_key(score_format format) {
    return -format.infinity - format.ordered;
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
    int32_t key = bits < 0 ? -format.ordered - magnitude : magnitude;
    return magnitude > format.infinity ? lowest_key(format) : key;
}

/* The scores whose key is at least `least`, which is at most infinity's. When least <= 0 the
 * range cannot help holding the positive NaNs too. */
TKG_CPU_INLINE bit_range range_from(score_format format, int32_t least) {
    if (least > 0) return (bit_range){(uint32_t)least, (uint32_t)(format.infinity - least)};
    if (least <= lowest_key(format)) return (bit_range){0, UINT32_MAX};
    return (bit_range){0, sign_bit(format) + (uint32_t)(-least - format.ordered)};
}

TKG_CPU_INLINE bit_range positive_nans(score_format format) {
    uint32_t first = (uint32_t)format.infinity + 1;
    return (bit_range){first, sign_bit(format) - 1 - first};
}

TKG_CPU_INLINE uint64_t within(score_format format, const char *block, bit_range range) {
    return format.size == 4 ? within32(block, range.first, range.span)
                            : within16(block, (uint16_t)range.first, (uint16_t)range.span);
}

#endif
