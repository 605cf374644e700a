/* Which of a block's 64 scores have bits in either of two ranges, on each instruction set. */
#ifndef TKG_CPU_BLOCK_H
#define TKG_CPU_BLOCK_H

#include "ops/topk/cpu/vector.h"

/* The bit patterns from first to first + span, in as many low bits as a score has. */
typedef struct bit_range {
    uint32_t first, span;
} bit_range;

#if defined(TKG_CPU_AVX512)

TKG_CPU_INLINE __mmask16 inside32(const char *scores, bit_range range) {
    __m512i distance =
        _mm512_sub_epi32(_mm512_loadu_si512(scores), _mm512_set1_epi32((int)range.first));
    return _mm512_cmple_epu32_mask(distance, _mm512_set1_epi32((int)range.span));
}

TKG_CPU_INLINE __mmask32 inside16(const char *scores, bit_range range) {
    __m512i distance =
        _mm512_sub_epi16(_mm512_loadu_si512(scores), _mm512_set1_epi16((short)range.first));
    return _mm512_cmple_epu16_mask(distance, _mm512_set1_epi16((short)range.span));
}

TKG_CPU_INLINE uint64_t within32(const char *block, bit_range one, bit_range other) {
    uint64_t mask = 0;
    for (size_t i = 0; i < 4; i++)
        mask |= (uint64_t)(inside32(block + 64 * i, one) | inside32(block + 64 * i, other))
                << (16 * i);
    return mask;
}

TKG_CPU_INLINE uint64_t within16(const char *block, bit_range one, bit_range other) {
    uint64_t mask = 0;
    for (size_t i = 0; i < 2; i++)
        mask |= (uint64_t)(inside16(block + 64 * i, one) | inside16(block + 64 * i, other))
                << (32 * i);
    return mask;
}

#elif defined(TKG_CPU_AVX2)

/* AVX2 compares only signed numbers, so both sides get their sign bit flipped. */
TKG_CPU_INLINE __m256i beyond32(__m256i bits, bit_range range) {
    __m256i distance = _mm256_add_epi32(bits, _mm256_set1_epi32((int)(0x80000000U - range.first)));
    return _mm256_cmpgt_epi32(distance, _mm256_set1_epi32((int)(range.span ^ 0x80000000U)));
}

TKG_CPU_INLINE __m256i beyond16(__m256i bits, bit_range range) {
    __m256i distance = _mm256_add_epi16(bits, _mm256_set1_epi16((short)(0x8000U - range.first)));
    return _mm256_cmpgt_epi16(distance, _mm256_set1_epi16((short)(range.span ^ 0x8000U)));
}

TKG_CPU_INLINE __m256i outside32(const char *scores, bit_range one, bit_range other) {
    __m256i bits = _mm256_loadu_si256((const __m256i_u *)scores);
    return _mm256_and_si256(beyond32(bits, one), beyond32(bits, other));
}

TKG_CPU_INLINE __m256i outside16(const char *scores, bit_range one, bit_range other) {
    __m256i bits = _mm256_loadu_si256((const __m256i_u *)scores);
    return _mm256_and_si256(beyond16(bits, one), beyond16(bits, other));
}

/* Packing works within 128-bit halves; the permutes below restore the scores' order. */
TKG_CPU_INLINE uint64_t within32(const char *block, bit_range one, bit_range other) {
    uint64_t outside = 0;
    for (size_t i = 0; i < 2; i++) {
        const char *at = block + 128 * i;
        __m256i bytes = _mm256_packs_epi16(
            _mm256_packs_epi32(outside32(at, one, other), outside32(at + 32, one, other)),
            _mm256_packs_epi32(outside32(at + 64, one, other), outside32(at + 96, one, other)));
        bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        outside |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << (32 * i);
    }
    return ~outside;
}

TKG_CPU_INLINE uint64_t within16(const char *block, bit_range one, bit_range other) {
    uint64_t outside = 0;
    for (size_t i = 0; i < 2; i++) {
        const char *at = block + 64 * i;
        __m256i bytes =
            _mm256_packs_epi16(outside16(at, one, other), outside16(at + 32, one, other));
        bytes = _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
        outside |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << (32 * i);
    }
    return ~outside;
}

#elif defined(TKG_CPU_NEON)

TKG_CPU_INLINE uint16x8_t inside32(const char *scores, bit_range one, bit_range other) {
    const uint32x4_t bits = (uint32x4_t)vld1q_u8((const uint8_t *)scores);
    return (uint16x8_t)((bits - one.first <= one.span) | (bits - other.first <= other.span));
}

TKG_CPU_INLINE uint16x8_t inside16(const char *scores, bit_range one, bit_range other) {
    const uint16x8_t bits = (uint16x8_t)vld1q_u8((const uint8_t *)scores);
    return (uint16x8_t)((bits - (uint16_t)one.first <= (uint16_t)one.span) |
                        (bits - (uint16_t)other.first <= (uint16_t)other.span));
}

/* NEON cannot move a mask to an integer. So each truth is narrowed to a byte and keeps one bit, and
 * three rounds of adding neighbours bring each eight together. */
TKG_CPU_INLINE uint64_t mask_of(const uint16x8_t truths[8]) {
    const uint8x16_t own_bit = (uint8x16_t)vdupq_n_u64(0x8040201008040201U);
    uint8x16_t bits[4];
    for (size_t i = 0; i < 4; i++)
        bits[i] = vuzp1q_u8((uint8x16_t)truths[2 * i], (uint8x16_t)truths[2 * i + 1]) & own_bit;
    const uint8x16_t fours = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64((uint64x2_t)vpaddq_u8(fours, fours), 0);
}

TKG_CPU_INLINE uint64_t within32(const char *block, bit_range one, bit_range other) {
    uint16x8_t truths[8];
    for (size_t i = 0; i < 8; i++)
        truths[i] = vuzp1q_u16(inside32(block + 32 * i, one, other),
                               inside32(block + 32 * i + 16, one, other));
    return mask_of(truths);
}

TKG_CPU_INLINE uint64_t within16(const char *block, bit_range one, bit_range other) {
    uint16x8_t truths[8];
    for (size_t i = 0; i < 8; i++)
        truths[i] = inside16(block + 16 * i, one, other);
    return mask_of(truths);
}

#else

/* One multiplication moves eight bytes of 0 or 1 into the eight bits of the top byte. */
TKG_CPU_INLINE uint64_t mask_of(const uint8_t flags[TKG_CPU_BLOCK]) {
    const uint64_t gather =
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0x0102040810204080U : 0x8040201008040201U;
    uint64_t mask = 0;
    for (size_t i = 0; i < TKG_CPU_BLOCK; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        mask |= (eight * gather >> 56) << i;
    }
    return mask;
}

TKG_CPU_INLINE uint64_t within32(const char *block, bit_range one, bit_range other) {
    uint8_t flags[TKG_CPU_BLOCK];
    for (size_t i = 0; i < TKG_CPU_BLOCK; i++) {
        uint32_t bits;
        memcpy(&bits, block + i * sizeof bits, sizeof bits);
        flags[i] = (bits - one.first <= one.span) | (bits - other.first <= other.span);
    }
    return mask_of(flags);
}

TKG_CPU_INLINE uint64_t within16(const char *block, bit_range one, bit_range other) {
    uint8_t flags[TKG_CPU_BLOCK];
    for (size_t i = 0; i < TKG_CPU_BLOCK; i++) {
        uint16_t bits;
        memcpy(&bits, block + i * sizeof bits, sizeof bits);
        flags[i] = ((uint16_t)(bits - one.first) <= (uint16_t)one.span) |
                   ((uint16_t)(bits - other.first) <= (uint16_t)other.span);
    }
    return mask_of(flags);
}

#endif

#endif
