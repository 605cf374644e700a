/* One query's scores of a strip of keys. Each lane adds in the order that every back end keeps. */
#ifndef TKG_INDEXER_CPU_SCORE_H
#define TKG_INDEXER_CPU_SCORE_H

#include "ops/indexer/cpu/decode.h"

/* Head h goes to sum h % SUMS. */
enum { SUMS = 8, NAN_SCORE = 0x7FFFFFFF };

static inline void add_tile(const decoded_query *query, uint32_t first_head, const key_strip *strip,
                            floats sums[TILE_HEADS][TILE_VECTORS]) {
    const float (*heads)[TKG_HEAD_DIM] = query->dims + first_head;
    floats dots[TILE_HEADS][TILE_VECTORS] = {0};
#pragma GCC unroll 4
    for (int dim = 0; dim < TKG_HEAD_DIM; dim++)
        for (int head = 0; head < TILE_HEADS; head++)
            for (int vector = 0; vector < TILE_VECTORS; vector++)
                dots[head][vector] =
                    add_product(dots[head][vector], strip->dims[dim][vector], heads[head][dim]);
    for (int head = 0; head < TILE_HEADS; head++) {
        for (int vector = 0; vector < TILE_VECTORS; vector++) {
            const floats dot = dots[head][vector];
            const floats twice_relu = dot + (floats)((words)dot & 0x7FFFFFFF);
            sums[head][vector] += twice_relu * query->half_weights[first_head + head];
        }
    }
}

static inline void score_strip(const decoded_query *query, uint32_t heads, const key_strip *strip,
                               words scores[TILE_VECTORS]) {
    /* Adding -0 changes nothing. A sum that has a padding head has that head's +0. */
    const uint32_t padded_heads = heads > TKG_FEW_HEADS ? 2 * TKG_FEW_HEADS : TKG_FEW_HEADS;
    floats sums[SUMS][TILE_VECTORS];
    for (uint32_t sum = 0; sum < SUMS; sum++)
        for (int vector = 0; vector < TILE_VECTORS; vector++)
            sums[sum][vector] = padded_heads - SUMS + sum < heads ? -(floats){0} : (floats){0};
    for (uint32_t head = 0; head < heads; head += TILE_HEADS)
        add_tile(query, head, strip, sums + head % SUMS);

    for (int vector = 0; vector < TILE_VECTORS; vector++) {
        floats pairs[SUMS / 2];
        for (size_t pair = 0; pair < SUMS / 2; pair++)
            pairs[pair] =
                (sums[2 * pair][vector] + sums[2 * pair + 1][vector]) * strip->scales[vector];
        const words score = (words)((pairs[0] + pairs[1]) + (pairs[2] + pairs[3]));
        const words is_nan = (words)((score & 0x7FFFFFFF) > 0x7F800000);
        scores[vector] = (score & ~is_nan) | (is_nan & NAN_SCORE);
    }
}

#endif
