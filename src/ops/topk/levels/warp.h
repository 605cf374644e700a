/* The shapes for which the warp level is a candidate. */
#ifndef TKG_TOPK_LEVELS_WARP_H
#define TKG_TOPK_LEVELS_WARP_H

#include "ops/topk/operator.h"

/* Tables were timed for plain calls with a larger k, so they say nothing about these. */
bool tkg_has_short_rows(const tkg_shape *shape);

#endif
