/* e4m3 queries and keys as floats, laid out for the tiles. */
#ifndef TKG_INDEXER_CPU_DECODE_H
#define TKG_INDEXER_CPU_DECODE_H

#include <stddef.h>
#include <string.h>

#include "ops/indexer/cpu/vector.h"
#include "ops/indexer/params.h"

enum {
    STRIP_KEYS = TILE_VECTORS * LANES,
    PAGE_STRIPS = TKG_PAGE_KEYS / STRIP_KEYS,
    WORD_BYTES = sizeof(uint32_t),
    DIM_WORDS = TKG_HEAD_DIM / WORD_BYTES
};

/* A key in each lane. */
typedef struct key_strip {
    floats dims[TKG_HEAD_DIM][TILE_VECTORS];
    floats scales[TILE_VECTORS];
} key_strip;

/* Heads are padded to whole tiles, and weights to the end. */
typedef struct decoded_query {
    _Alignas(floats) float dims[2 * TKG_FEW_HEADS][TKG_HEAD_DIM];
    float half_weights[2 * TKG_FEW_HEADS];
} decoded_query;

/* The number in the top byte of each word. No step has a subnormal, which would be slow. */
static inline floats from_e4m3(words top_bytes) {
    const words fields = top_bytes >> 4 & 0x07F00000;
    const floats if_normal = (floats)(fields + ((127 - 7) << 23));
    const words is_subnormal = (words)(if_normal < 0x1p-6F), is_nan = (words)(fields == 0x07F00000);
    const floats size = if_normal + (floats)(is_subnormal & (words)(if_normal - 0x1p-6F));
    return (floats)((words)size | (top_bytes & 0x80000000) | is_nan);
}

/* Of each word, the byte that is `byte`-th in memory. */
static inline floats byte_as_float(words packed, int byte) {
    const int below = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? WORD_BYTES - 1 - byte : byte;
    return from_e4m3(packed << 8 * below);
}

/* Where a dimension is kept. Dot products add in the order of the places, so that is the same for
 * every instruction set: bytes 0 of all words, then bytes 1, and so on. */
static inline size_t place_of(size_t dim) {
    return dim % WORD_BYTES * DIM_WORDS + dim / WORD_BYTES;
}

static inline void decode_query(const tkg_index_params *params, uint32_t row,
                                decoded_query *query) {
    const uint8_t *from = params->q + row * params->q_pitch;
    for (size_t head = 0; head < params->heads; head++) {
        for (size_t dim = 0; dim < TKG_HEAD_DIM; dim += sizeof(words)) {
            words packed;
            memcpy(&packed, from + head * TKG_HEAD_DIM + dim, sizeof packed);
            for (int byte = 0; byte < WORD_BYTES; byte++) {
                const floats values = byte_as_float(packed, byte);
                memcpy(&query->dims[head][place_of(dim + (size_t)byte)], &values, sizeof values);
            }
        }
        query->half_weights[head] = 0.5F * params->weights[row * params->weights_pitch + head];
    }
}

static inline void pad_query(uint32_t heads, decoded_query *query) {
    for (uint32_t head = heads; head % TILE_HEADS != 0; head++)
        memset(query->dims[head], 0, sizeof query->dims[head]);
    memset(query->half_weights, 0, sizeof query->half_weights);
}

/* Reads the first `count` keys; the other lanes get zeros. */
static inline void decode_strip(const uint8_t *keys, const uint8_t *scales, size_t count,
                                key_strip *strip) {
    memset(strip->scales, 0, sizeof strip->scales);
    memcpy(strip->scales, scales, count * sizeof(float));
    words packed[DIM_WORDS][TILE_VECTORS];
    if (count < STRIP_KEYS) memset(packed, 0, sizeof packed);
    for (size_t key = 0; key < count; key++)
#pragma GCC unroll 32
        for (size_t word = 0; word < DIM_WORDS; word++)
            memcpy((char *)packed[word] + key * WORD_BYTES,
                   keys + key * TKG_HEAD_DIM + word * WORD_BYTES, WORD_BYTES);
    for (size_t word = 0; word < DIM_WORDS; word++)
        for (int vector = 0; vector < TILE_VECTORS; vector++)
            for (int byte = 0; byte < WORD_BYTES; byte++)
                strip->dims[place_of(word * WORD_BYTES + (size_t)byte)][vector] =
                    byte_as_float(packed[word][vector], byte);
}

#endif
