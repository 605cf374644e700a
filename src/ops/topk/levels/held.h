/* What the levels that hold a whole row in registers share. */
#ifndef TKG_TOPK_LEVELS_HELD_H
#define TKG_TOPK_LEVELS_HELD_H

#include "ops/topk/launch.h"

enum { TKG_HELD_THREADS_AN_SM = 1024 }; /* by the kernels' launch bounds */

bool tkg_held_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                   const tkg_limits *limits);
int32_t tkg_held_blocks_per_sm(const tkg_route *route, const tkg_kernel *kernel,
                               const tkg_shape *shape, const tkg_limits *limits);
int tkg_held_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]);
void tkg_held_candidates(const tkg_kernel *kernel, tkg_offers *offers);
double tkg_held_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);

/* The route with the fewest blocks of `capacity` scores that hold a row of the shape. */
tkg_route tkg_held_route(const tkg_level *level, int32_t capacity, const tkg_shape *shape);

#endif
