/* Reads queries and keys, and widens them to the fp16 that simt_warp_multiply() takes.
 *
 * Four lanes read a vector, 16 bytes at a time. That shuffles its elements, but those of queries
 * and keys alike, so the products are the same. */
#ifndef TKG_INDEXER_MMA_OPERANDS_H
#define TKG_INDEXER_MMA_OPERANDS_H

#include "blocks/basics.h"
#include "ops/indexer/mma_sizes.h"
#include "ops/indexer/window.h"
#include "simt/matrix.h"

static_assert((int)TKG_MMA_TILE_KEYS == (int)SIMT_PRODUCT_ROWS && SIMT_LANES == 32,
              "four lanes hold two keys of a tile");

/* A lane's part of a vector: a word of four e4m3 for each step of a product. */
typedef struct tkg_quarter {
    u32x4 halves[2];
} tkg_quarter;

/* Zeros if the vector is not `present`, and then nothing is read. */
TKG_DEVICE tkg_quarter load_quarter(const u8 *array, int64_t offset, bool present) {
    tkg_quarter quarter = {{{{0, 0, 0, 0}}, {{0, 0, 0, 0}}}};
    if (present) {
        const u32x4 *own = (const u32x4 *)(array + offset) + (lane_id() % 4);
        quarter.halves[0] = own[0];
        quarter.halves[1] = own[4];
    }
    return quarter;
}

/* Pair 0 or 1 of a step's word, exactly. */
TKG_DEVICE u32 widen_pair(const tkg_quarter *quarter, u32 step, u32 pair) {
    const u32 word = quarter->halves[step / 4].at[step % 4];
#if __CUDA_ARCH__ >= 890
    return simt_widen_e4m3(word >> (16 * pair));
#else
    /* Moved into an fp16's fields, an e4m3 has 2^-8 of its value, even if it is subnormal. Only a
     * NaN has all seven bits set, and so carries into the bit that makes the fp16 one too. */
    const u32 spread = simt_pick_bytes(word, pair ? 0x3322 : 0x1100);
    const u32 sizes = (spread >> 1) & 0x3F803F80U;
    const u32 nans = (sizes + 0x00800080U) & 0x40004000U;
    return simt_scale_halves((spread & 0x80008000U) | nans | sizes, 8);
#endif
}

/* ---- A row's query, which a warp holds in registers. */

enum { MOST_HEADS = 2 * TKG_FEW_HEADS };

typedef struct tkg_query {
    u32x2 columns[MOST_HEADS / 8 * SIMT_PRODUCT_STEPS];
    float half_weights[MOST_HEADS / 4];
} tkg_query;

TKG_DEVICE void load_query(const tkg_index_params *params, u32 row, u32 padded_heads,
                           tkg_query *query) {
    tkg_quarter quarters[MOST_HEADS / 8];
    TKG_UNROLL
    for (u32 n = 0; n < padded_heads / 8; n++) {
        const u32 head = (8 * n) + (lane_id() / 4);
        quarters[n] =
            load_quarter(params->q, (row * params->q_pitch) + ((int64_t)head * TKG_HEAD_DIM),
                         head < params->heads);
    }
    const float *weights = params->weights + (row * params->weights_pitch);
    TKG_UNROLL
    for (u32 at = 0; at < padded_heads / 4; at++) {
        const u32 head = (at / 2 * 8) + (lane_id() % 4 * 2) + (at % 2);
        query->half_weights[at] = simt_multiply(head < params->heads ? weights[head] : 0, 0.5F);
    }
    TKG_UNROLL
    for (u32 n = 0; n < padded_heads / 8; n++) {
        TKG_UNROLL
        for (u32 step = 0; step < SIMT_PRODUCT_STEPS; step++) {
            const u32x2 pairs = {
                {widen_pair(&quarters[n], step, 0), widen_pair(&quarters[n], step, 1)}};
            query->columns[(SIMT_PRODUCT_STEPS * n) + step] = pairs;
        }
    }
}

/* ---- A tile of keys, which one warp takes through its registers to shared memory. */

typedef struct tkg_loaded_tile {
    tkg_quarter keys[2];
    float scales[2];
} tkg_loaded_tile;

typedef struct tkg_wide_tile {
    u32x4 rows[SIMT_PRODUCT_STEPS][SIMT_LANES];
    float scales[TKG_MMA_TILE_KEYS / 2][2];
} tkg_wide_tile;

/* From the window's end on, there is none. */
TKG_DEVICE u32 page_of_tile(const tkg_index_params *params, tkg_window window, u32 first_key) {
    if (first_key >= window.end) return params->pages;
    return tkg_page_of(params, window.request, first_key / TKG_PAGE_KEYS);
}

TKG_DEVICE int64_t offset_of_key(const tkg_index_params *params, u32 page, u32 key) {
    return (page * params->keys_pitch) + ((int64_t)(key % TKG_PAGE_KEYS) * TKG_HEAD_DIM);
}

TKG_DEVICE const float *scale_of_key(const tkg_index_params *params, u32 page, u32 key) {
    return (const float *)(params->scales + (page * params->scales_pitch)) + (key % TKG_PAGE_KEYS);
}

TKG_DEVICE void prefetch_tile(const tkg_index_params *params, u32 end, u32 page, u32 first_key) {
    const u32 key = first_key + (lane_id() / 2);
    if (page >= params->pages || key >= end) return;
    simt_prefetch(params->keys + offset_of_key(params, page, key) +
                  (lane_id() % 2 ? TKG_HEAD_DIM / 2 : 0));
    if (lane_id() == 0) simt_prefetch(scale_of_key(params, page, key));
}

/* A key of a missing page, or from `end` on, is not read. Its scale makes its score NaN. */
TKG_DEVICE tkg_loaded_tile load_tile(const tkg_index_params *params, u32 end, u32 page,
                                     u32 first_key) {
    tkg_loaded_tile tile;
    TKG_UNROLL
    for (u32 i = 0; i < 2; i++) {
        const u32 key = first_key + (8 * i) + (lane_id() / 4);
        const bool present = page < params->pages && key < end;
        tile.keys[i] =
            load_quarter(params->keys, present ? offset_of_key(params, page, key) : 0, present);
        tile.scales[i] = present ? *scale_of_key(params, page, key) : simt_float(0x7FFFFFFFU);
    }
    return tile;
}

TKG_DEVICE void widen_tile(const tkg_loaded_tile *tile, tkg_wide_tile *wide) {
    TKG_UNROLL
    for (u32 step = 0; step < SIMT_PRODUCT_STEPS; step++) {
        const u32x4 pairs = {
            {widen_pair(&tile->keys[0], step, 0), widen_pair(&tile->keys[1], step, 0),
             widen_pair(&tile->keys[0], step, 1), widen_pair(&tile->keys[1], step, 1)}};
        wide->rows[step][lane_id()] = pairs;
    }
    if (lane_id() % 4 != 0) return;
    wide->scales[lane_id() / 4][0] = tile->scales[0];
    wide->scales[lane_id() / 4][1] = tile->scales[1];
}

#endif
