/* The instruction-set layer. A tile of TILE_HEADS by TILE_VECTORS dot products fills the registers.
 *
 * A product of two e4m3 numbers is exact in fp32, so add_product() gives the same bits whether it
 * is fused or not. Nothing else may be fused. */
#ifndef TKG_INDEXER_CPU_VECTOR_H
#define TKG_INDEXER_CPU_VECTOR_H

#include <stdint.h>

#if defined(TKG_CPU_AVX512)
#include <immintrin.h>
enum { LANES = 16, TILE_HEADS = 8, TILE_VECTORS = 2 };
#elif defined(TKG_CPU_AVX2)
#include <immintrin.h>
enum { LANES = 8, TILE_HEADS = 4, TILE_VECTORS = 2 };
#elif defined(TKG_CPU_NEON)
#include <arm_neon.h>
enum { LANES = 4, TILE_HEADS = 4, TILE_VECTORS = 4 };
#else
enum { LANES = 4, TILE_HEADS = 2, TILE_VECTORS = 4 };
#endif

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t words __attribute__((vector_size(LANES * sizeof(uint32_t))));

static inline floats add_product(floats sum, floats keys, float query) {
#if defined(TKG_CPU_AVX512)
    return _mm512_fmadd_ps(keys, _mm512_set1_ps(query), sum);
#elif defined(TKG_CPU_AVX2)
    return _mm256_fmadd_ps(keys, _mm256_set1_ps(query), sum);
#elif defined(TKG_CPU_NEON)
    return vfmaq_n_f32(sum, keys, query);
#else
    return sum + keys * query;
#endif
}

#endif
