/* The contents of a problem's input arrays. */
#ifndef TKG_CHECK_INPUTS_H
#define TKG_CHECK_INPUTS_H

#include "ops/topk/check/problem.h"

enum { TKG_MOST_TABLE_START = 5 };

/* Fills the host arrays and live_lengths; false if memory ran out. Everything outside the
 * windows is NaN or the best score, unless the rows share their scores. */
bool tkg_fill_inputs(tkg_topk_problem *problem);

/* The same without the scores. */
void tkg_fill_options(tkg_topk_problem *problem, tkg_random *random);

/* In a wild case, a third of the values are replaced by ones that no caller should pass. */
int32_t tkg_maybe_wild(const tkg_topk_case *of, tkg_random *random, int32_t value);

#endif
