/* Seeded queries, weights, keys and scales. */
#ifndef TKG_INDEXER_OPERANDS_H
#define TKG_INDEXER_OPERANDS_H

#include "ops/indexer/check/reference.h"
#include "tools/common/random.h"

/* On all but the last, every back end gives the bits of tkg_true_score.ordered: dot products are
 * below 2^11 of their unit, and weights are 0 or powers of two, of either sign. */
typedef enum tkg_operands {
    TKG_OPERANDS_EXACT,   /* no sum is rounded */
    TKG_OPERANDS_TIED,    /* the same, with few distinct scores and many zeros of both signs */
    TKG_OPERANDS_ORDERED, /* heads far apart in size, and any scales: the sums' order shows */
    TKG_OPERANDS_NORMAL,  /* normal draws, quantised as engines do it */
    TKG_OPERANDS_COUNT
} tkg_operands;

/* One row: q[heads][TKG_KEY_DIM] and weights[heads]. */
void tkg_draw_query(tkg_operands kind, tkg_random *random, int32_t heads, uint8_t *q,
                    float *weights);
/* Returns the key's scale. */
float tkg_draw_key(tkg_operands kind, tkg_random *random, uint8_t key[TKG_KEY_DIM]);
/* Another scale for such a key. */
float tkg_draw_scale(tkg_operands kind, tkg_random *random);

#endif
