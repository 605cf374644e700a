/* The contents of a problem's input arrays. */
#ifndef TKG_CHECK_INPUTS_H
#define TKG_CHECK_INPUTS_H

#include "ops/topk/check/problem.h"

enum { TKG_MOST_TABLE_START = 5 };

/* Fills the host arrays and live_lengths; false if memory ran out. Everything outside a row's
 * window is +inf or NaN. */
bool tkg_fill_inputs(tkg_topk_problem *problem);

#endif
