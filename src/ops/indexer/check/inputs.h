/* The contents of a problem's input arrays, and which query and key each score has. */
#ifndef TKG_INDEXER_CHECK_INPUTS_H
#define TKG_INDEXER_CHECK_INPUTS_H

#include "ops/indexer/check/problem.h"

/* A page is its keys, and then their scales. */
enum { TKG_KEYS_A_PAGE = 64, TKG_BYTES_A_PAGE = TKG_KEYS_A_PAGE * (TKG_KEY_DIM + sizeof(float)) };

int32_t tkg_request_count(const tkg_index_case *of);

/* Fills the palette, the host's inputs and live_lengths; false if memory ran out. A key that is in
 * no window is NaN or huge, and so is its scale. */
bool tkg_fill_index_inputs(tkg_index_problem *problem);

/* Fills each window of the host's scores from palette_scores[query][key]. */
void tkg_spread_scores(const tkg_index_problem *problem, const float *palette_scores);

#endif
