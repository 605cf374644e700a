/* The resident level with fewer registers, so that half as many blocks again hide each other's
 * waits. */
#include "ops/topk/levels/held.h"
#include "ops/topk/levels/policies.h"

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    return route->blocks <= 1 && tkg_held_fits(route, kernel, shape, limits);
}

/* Fewer rows would fill some SMs and leave others idle. */
static bool has_many_rows(int32_t threads, const tkg_shape *shape, const tkg_limits *limits) {
    return shape->rows * threads > (int64_t)limits->sm_count * TKG_HELD_THREADS_AN_SM;
}

static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    if (has_many_rows(kernel->threads, offers->shape, offers->limits))
        tkg_held_candidates(kernel, offers);
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    return 0.9 * tkg_held_time(route, shape, limits);
}

const tkg_level tkg_topk_packed = {
    .name = "packed",
    .op = &tkg_topk,
    .fits = fits,
    .launches = tkg_held_launches,
    .candidates = candidates,
    .rough_time = rough_time,
};

static bool route_by_thresholds(int32_t capacity, const int32_t *at, const tkg_question *call,
                                tkg_route *route) {
    (void)at;
    *route = tkg_held_route(&tkg_topk_packed, capacity, &call->shape);
    return route->blocks == 1 && has_many_rows(route->threads, &call->shape, call->limits);
}

const tkg_policy tkg_packed_policy = {.level = &tkg_topk_packed, .route = route_by_thresholds};
