/* The instruction-set layer: which of a block's 64 scores have bits in [first, first + span].
 * Everything else in the back end is plain C, which the compiler vectorises for the same set. */
#ifndef TKG_CPU_VECTOR_H
#define TKG_CPU_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "ops/topk/cpu/row.h"

#define TKG_CPU_INLINE static inline __attribute__((always_inline))

#if defined(TKG_CPU_AVX512)
#include <immintrin.h>

enum { LANES = 16 };

TKG_CPU_INLINE uint64_t within32(const char *block, uint32_t first, uint32_t span) {
    __m512i firsts = _mm512_set1_epi32((int)first), spans = _mm512_set1_epi32((int)span);
    uint64_t mask = 0;
    for (size_t i = 0; i < 4; i++) {
        __m512i distance = _mm512_sub_epi32(_mm512_loadu_si512(block + 64 * i), firsts);
        mask |= (uint64_t)_mm512_cmple_epu32_mask(distance, spans) << (16 * i);
    }
    return mask;
}

TKG_CPU_INLINE uint64_t within16(const char *block, uint16_t first, uint16_t span) {
    __m512i firsts = _mm512_set1_epi16((short)first), spans = _mm512_set1_epi16((short)span);
    uint64_t mask = 0;
    for (size_t i = 0; i < 2; i++) {
        __m512i distance = _mm512_sub_epi16(_mm512_loadu_si512(block + 64 * i), firsts);
        mask |= (uint64_t)_mm512_cmple_epu16_mask(distance, spans) << (32 * i);
    }
    return mask;
}

#elif defined(TKG_CPU_AVX2)
#include <immintrin.h>

enum { LANES = 8 };

/* AVX2 compares only signed numbers, so both sides get their sign bit flipped. */
TKG_CPU_INLINE __m256i outside32(const char *scores, uint32_t first, uint32_t span) {
    __m256i bits = _mm256_loadu_si256((const __m256i_u *)scores);
    __m256i distance = _mm256_add_epi32(bits, _mm256_set1_epi32((int)(0x80000000U - first)));
    return _mm256_cmpgt_epi32(distance, _mm256_set1_epi32((int)(span ^ 0x80000000U)));
}

TKG_CPU_INLINE __m256i outside16(const char *scores, uint16_t first, uint16_t span) {
    __m256i bits = _mm256_loadu_si256((const __m256i_u *)scores);
    __m256i distance = _mm256_add_epi16(bits, _mm256_set1_epi16((short)(0x8000U - first)));
    return _mm256_cmpgt_epi16(distance, _mm256_set1_epi16((short)(span ^ 0x8000U)));
}

/* Packing works within 128-bit halves; the permutes below restore the scores' order. */
TKG_CPU_INLINE uint64_t within32(const char *block, uint32_t first, uint32_t span) {
    uint64_t outside = 0;
    for (size_t i = 0; i < 2; i++) {
        const char *at = block + 128 * i;
        __m256i bytes = _mm256_packs_epi16(
            _mm256_packs_epi32(outside32(at, first, span), outside32(at + 32, first, span)),
            _mm256_packs_epi32(outside32(at + 64, first, span), outside32(at + 96, first, span)));
        bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        outside |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << (32 * i);
    }
    return ~outside;
}

TKG_CPU_INLINE uint64_t within16(const char *block, uint16_t first, uint16_t span) {
    uint64_t outside = 0;
    for (size_t i = 0; i < 2; i++) {
        const char *at = block + 64 * i;
        __m256i bytes =
            _mm256_packs_epi16(outside16(at, first, span), outside16(at + 32, first, span));
        bytes = _mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
        outside |= (uint64_t)(uint32_t)_mm256_movemask_epi8(bytes) << (32 * i);
    }
    return ~outside;
}

#else

enum { LANES = 4 };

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

TKG_CPU_INLINE uint64_t within32(const char *block, uint32_t first, uint32_t span) {
    uint8_t flags[TKG_CPU_BLOCK];
    for (size_t i = 0; i < TKG_CPU_BLOCK; i++) {
        uint32_t bits;
        memcpy(&bits, block + i * sizeof bits, sizeof bits);
        flags[i] = bits - first <= span;
    }
    return mask_of(flags);
}

TKG_CPU_INLINE uint64_t within16(const char *block, uint16_t first, uint16_t span) {
    uint8_t flags[TKG_CPU_BLOCK];
    for (size_t i = 0; i < TKG_CPU_BLOCK; i++) {
        uint16_t bits;
        memcpy(&bits, block + i * sizeof bits, sizeof bits);
        flags[i] = (uint16_t)(bits - first) <= span;
    }
    return mask_of(flags);
}

#endif

typedef int32_t int32_lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

#endif
