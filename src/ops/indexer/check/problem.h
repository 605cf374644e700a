/* A case of the indexer made real, with the reference's answer.
 *
 * Where sums round, the reference has no bits to offer. There a plain call also scores the palette
 * itself: dense, whole, and on one route of the level. Those scores must be within the bound, and
 * the case's own calls must give the bytes that follow from them. */
#ifndef TKG_INDEXER_CHECK_PROBLEM_H
#define TKG_INDEXER_CHECK_PROBLEM_H

#include "ops/indexer/check/cases.h"
#include "ops/indexer/check/palette.h"
#include "ops/topk/check/problem.h"

/* Top-k's arrays come first, and its scores are an output here. */
enum {
    TKG_Q_ARRAY = TKG_SCORES_ARRAY + 1,
    TKG_WEIGHTS_ARRAY,
    TKG_KEYS_ARRAY,
    TKG_KEY_SCALES_ARRAY,
    TKG_KEY_TABLE_ARRAY,
    TKG_PLAIN_Q_ARRAY,
    TKG_PLAIN_WEIGHTS_ARRAY,
    TKG_PLAIN_KEYS_ARRAY,
    TKG_PLAIN_KEY_SCALES_ARRAY,
    TKG_PLAIN_SCORES_ARRAY,
    TKG_INDEX_ARRAY_COUNT
};

typedef struct tkg_index_calls {
    topkgen_args select;             /* first, where top-k's arrays look for their pointers */
    topkgen_index_args scores, topk; /* the caller sets topk.select and the workspace */
    topkgen_index_args plain;        /* without rows where no sum's rounding is the back end's */
} tkg_index_calls;

typedef struct tkg_index_problem {
    tkg_topk_problem selection; /* its args are the selection from the right scores */
    tkg_index_case of;
    topkgen_index_args args; /* without pointers */
    tkg_palette palette;
} tkg_index_problem;

/* Takes zeroed memory. Release its base even if this fails. */
topkgen_status tkg_index_problem_create(const tkg_index_case *of, uint64_t seed,
                                        tkg_index_problem *problem);

tkg_index_calls tkg_index_problem_calls(const tkg_problem *base, const tkg_memory *memory);

/* For tkg_checker.is_solved. */
bool tkg_index_problem_is_solved(const tkg_problem *base, char difference[TKG_DIFFERENCE_SIZE]);

#endif
