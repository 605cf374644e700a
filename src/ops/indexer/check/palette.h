/* The few queries and keys that a problem repeats, so that any size has a cheap reference. */
#ifndef TKG_INDEXER_PALETTE_H
#define TKG_INDEXER_PALETTE_H

#include "ops/indexer/check/operands.h"
#include "tools/common/problem.h"
#include "topkgen.h"

enum {
    TKG_PALETTE_QUERIES = 7,
    TKG_PALETTE_VECTORS = 31, /* keys share these, and differ in their scales */
    TKG_PALETTE_KEYS = 4 * TKG_PALETTE_VECTORS
};

typedef struct tkg_palette {
    uint8_t q[TKG_PALETTE_QUERIES][TOPKGEN_MAX_HEADS * TKG_KEY_DIM];
    float weights[TKG_PALETTE_QUERIES][TOPKGEN_MAX_HEADS];
    uint8_t keys[TKG_PALETTE_KEYS][TKG_KEY_DIM];
    float scales[TKG_PALETTE_KEYS];
    tkg_true_score truths[TKG_PALETTE_QUERIES][TKG_PALETTE_KEYS];
} tkg_palette;

/* With `nans`, a query, a weight, a vector and a scale each get one. */
void tkg_draw_palette(tkg_operands kind, int32_t heads, bool nans, tkg_random *random,
                      tkg_palette *palette);

/* Whether scores[query][key] are each within the bound, and together far closer. If not, says why.
 */
bool tkg_palette_accepts(const tkg_palette *palette, const float *scores, double epsilon,
                         char difference[TKG_DIFFERENCE_SIZE]);

#endif
