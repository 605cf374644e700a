/* Vectors of 32-bit lanes. This and block.h hold all that differs between instruction sets; the
 * rest is plain C, which the compiler vectorises for the same set. */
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
#elif defined(TKG_CPU_AVX2)
#include <immintrin.h>
enum { LANES = 8 };
#elif defined(TKG_CPU_NEON)
#include <arm_neon.h>
enum { LANES = 4 };
#else
enum { LANES = 4 };
#endif

/* A comparison of these gives -1 for true. */
typedef int32_t int32_lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

TKG_CPU_INLINE int32_lanes all_lanes(int32_t value) {
    return (int32_lanes){0} + value;
}

TKG_CPU_INLINE int32_lanes load_lanes(const int32_t *from) {
    int32_lanes lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

TKG_CPU_INLINE void store_lanes(int32_t *to, int32_lanes lanes) {
    memcpy(to, &lanes, sizeof lanes);
}

TKG_CPU_INLINE int32_lanes lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_lanes(numbers);
}

TKG_CPU_INLINE int32_lanes pick(int32_lanes truths, int32_lanes if_true, int32_lanes if_false) {
    return if_false ^ (truths & (if_true ^ if_false));
}

static inline void reverse(int32_t *values, size_t count) {
    if (count > TOPKGEN_MAX_WIDTH) __builtin_unreachable();
    for (size_t i = 0; i < count / 2; i++) {
        int32_t front = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = front;
    }
}

static inline void reverse_candidates(tkg_cpu_scratch scratch, int32_t count) {
    reverse(scratch.keys, (uint32_t)count);
    reverse(scratch.indices, (uint32_t)count);
}

/* load_scores(), for sets that cannot mask a load. */
TKG_CPU_INLINE int32_lanes load_singly(size_t size, const char *scores, int32_t count) {
    int32_lanes bits = {0};
    for (int32_t lane = 0; lane < LANES; lane++) {
        const char *score = scores + (size_t)(lane < count ? lane : 0) * size;
        int32_t wide;
        int16_t narrow;
        memcpy(size == 4 ? (void *)&wide : &narrow, score, size);
        bits[lane] = size == 4 ? wide : narrow;
    }
    return bits;
}

/* Each set defines:
 *
 * load_scores()  the first `count` scores of `size` bytes, from 1 to LANES, sign-extended.
 *                It reads no more, and the other lanes hold anything.
 * larger()       the maximum in each lane.
 * tally_above()  `sums`, plus 1 where a key is above its bar.
 * store_above()  packs the values whose key is above its bar, and returns how many. It may write
 *                LANES. */

#if defined(TKG_CPU_AVX512)

TKG_CPU_INLINE int32_lanes load_scores(size_t size, const char *scores, int32_t count) {
    const __mmask16 live = (__mmask16)((1U << count) - 1);
    if (size == 4) return (int32_lanes)_mm512_maskz_loadu_epi32(live, scores);
    return (int32_lanes)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(live, scores));
}

TKG_CPU_INLINE int32_lanes tally_above(int32_lanes sums, int32_lanes keys, int32_lanes bars) {
    const __mmask16 above = _mm512_cmpgt_epi32_mask((__m512i)keys, (__m512i)bars);
    return (int32_lanes)_mm512_mask_sub_epi32((__m512i)sums, above, (__m512i)sums,
                                              _mm512_set1_epi32(-1));
}

TKG_CPU_INLINE int32_lanes larger(int32_lanes a, int32_lanes b) {
    return (int32_lanes)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

/* Packing straight into memory is many times slower on some processors. */
TKG_CPU_INLINE int32_t store_above(int32_t *to, int32_lanes values, int32_lanes keys,
                                   int32_lanes bars) {
    const __mmask16 above = _mm512_cmpgt_epi32_mask((__m512i)keys, (__m512i)bars);
    store_lanes(to,
                (int32_lanes)_mm512_mask_compress_epi32((__m512i)values, above, (__m512i)values));
    return __builtin_popcount(above);
}

#else

TKG_CPU_INLINE int32_lanes tally_above(int32_lanes sums, int32_lanes keys, int32_lanes bars) {
    return sums - (keys > bars);
}

#if defined(TKG_CPU_AVX2)

TKG_CPU_INLINE int32_lanes larger(int32_lanes a, int32_lanes b) {
    return (int32_lanes)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

TKG_CPU_INLINE int32_lanes load_scores(size_t size, const char *scores, int32_t count) {
    if (count == LANES && size == 4)
        return (int32_lanes)_mm256_loadu_si256((const __m256i_u *)scores);
    if (count == LANES)
        return (int32_lanes)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i_u *)scores));
    if (size == 4)
        return (int32_lanes)_mm256_maskload_epi32((const int *)scores,
                                                  (__m256i)(lane_numbers() < count));
    /* Only pairs can be masked, so the last score comes by itself. */
    const __m128i pairs = _mm256_castsi256_si128((__m256i)(lane_numbers() < count / 2));
    const __m256i paired = _mm256_cvtepi16_epi32(_mm_maskload_epi32((const int *)scores, pairs));
    int16_t last;
    memcpy(&last, scores + (size_t)(count - 1) * size, sizeof last);
    return (int32_lanes)_mm256_blendv_epi8(paired, _mm256_set1_epi32(last),
                                           (__m256i)(lane_numbers() == count - 1));
}

TKG_CPU_INLINE int32_t store_above(int32_t *to, int32_lanes values, int32_lanes keys,
                                   int32_lanes bars) {
    /* The places of a nibble's set bits, a hexadecimal digit each. */
    static const uint16_t set_bits[16] = {0x0, 0x0,  0x1,  0x10,  0x2,  0x20,  0x21,  0x210,
                                          0x3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    const uint32_t above = (uint32_t)_mm256_movemask_ps((__m256)(keys > bars));
    const uint32_t low = above % 16, high = above / 16;
    const uint32_t sources = set_bits[low] | (set_bits[high] + 0x4444U)
                                                 << 4 * __builtin_popcount(low);
    const __m256i order =
        _mm256_srlv_epi32(_mm256_set1_epi32((int)sources), (__m256i)(4 * lane_numbers()));
    store_lanes(to, (int32_lanes)_mm256_permutevar8x32_epi32((__m256i)values, order));
    return __builtin_popcount(above);
}

#elif defined(TKG_CPU_NEON)

TKG_CPU_INLINE int32_lanes larger(int32_lanes a, int32_lanes b) {
    return vmaxq_s32(a, b);
}

TKG_CPU_INLINE int32_lanes load_scores(size_t size, const char *scores, int32_t count) {
    if (count < LANES) return load_singly(size, scores, count);
    if (size == 4) return (int32_lanes)vld1q_u8((const uint8_t *)scores);
    return vmovl_s16((int16x4_t)vld1_u8((const uint8_t *)scores));
}

TKG_CPU_INLINE int32_t store_above(int32_t *to, int32_lanes values, int32_lanes keys,
                                   int32_lanes bars) {
    /* For each set of lanes, the places of their bytes. */
    enum { A = 0x03020100, B = 0x07060504, C = 0x0B0A0908, D = 0x0F0E0D0C };
    static const int32_lanes orders[16] = {
        {0}, {A},    {B},    {A, B},    {C},    {A, C},    {B, C},    {A, B, C},
        {D}, {A, D}, {B, D}, {A, B, D}, {C, D}, {A, C, D}, {B, C, D}, {A, B, C, D}};
    /* One sum gives both the set, in its low digit, and its size. */
    const int32_t above = vaddvq_s32((keys > bars) & (int32_lanes){0x11, 0x12, 0x14, 0x18});
    store_lanes(to, (int32_lanes)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)orders[above & 0xF]));
    return above >> 4;
}

#else

TKG_CPU_INLINE int32_lanes larger(int32_lanes a, int32_lanes b) {
    return pick(a > b, a, b);
}

TKG_CPU_INLINE int32_lanes load_scores(size_t size, const char *scores, int32_t count) {
    return load_singly(size, scores, count);
}

TKG_CPU_INLINE int32_t store_above(int32_t *to, int32_lanes values, int32_lanes keys,
                                   int32_lanes bars) {
    const int32_lanes above = keys > bars;
    ptrdiff_t count = 0;
    for (int32_t lane = 0; lane < LANES; lane++) {
        to[count] = values[lane];
        count -= above[lane];
    }
    return (int32_t)count;
}

#endif
#endif

#endif
