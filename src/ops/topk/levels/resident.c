/* Rows that the registers of one block hold. */
#include "ops/topk/levels/held.h"
#include "ops/topk/levels/policies.h"

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    return route->blocks <= 1 && tkg_held_fits(route, kernel, shape, limits);
}

const tkg_level tkg_topk_resident = {
    .name = "resident",
    .op = &tkg_topk,
    .fits = fits,
    .launches = tkg_held_launches,
    .candidates = tkg_held_candidates,
    .rough_time = tkg_held_time,
};

static bool route_by_thresholds(int32_t capacity, const int32_t *at, const tkg_question *call,
                                tkg_route *route) {
    (void)at;
    *route = tkg_held_route(&tkg_topk_resident, capacity, &call->shape);
    return route->blocks == 1;
}

const tkg_policy tkg_resident_policy = {.level = &tkg_topk_resident, .route = route_by_thresholds};
