/* Random values for the fields that a level leaves free. No table may make a result wrong. */
#ifndef TKG_CHECK_VARIATIONS_H
#define TKG_CHECK_VARIATIONS_H

#include "core/routing.h"
#include "tools/common/random.h"

typedef struct tkg_variation {
    tkg_shape shape;
    const tkg_limits *limits;
    const int32_t *live_lengths;
    int32_t most_pieces;
} tkg_variation;

/* Changes each free field to a value with which the route still fits. False if it never did. */
bool tkg_vary_route(const tkg_variation *variation, tkg_random *random, tkg_route *route);

/* Whether `pieces` is one of its free fields. */
bool tkg_level_splits_rows(const tkg_level *level);

#endif
