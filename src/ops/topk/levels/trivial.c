/* Rows in which every score wins. */
#include "ops/topk/launch.h"
#include "ops/topk/rough_time.h"

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    (void)kernel, (void)limits;
    return route->blocks <= 1 && shape->width <= shape->k;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_params params = tkg_start_launch(call, &(const tkg_geometry){0}, launches);
    tkg_set_params(launches, &params);
    return 1;
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const tkg_costs costs = {
        .clusters = (double)shape->rows, .start = 6000, .block_work = shape->k, .sharing = 6};
    return tkg_launch_time(route, &costs, limits);
}

const tkg_level tkg_topk_trivial = {
    .name = "trivial",
    .op = &tkg_topk,
    .fits = fits,
    .launches = make_launches,
    .candidates = tkg_offer_plain_route,
    .rough_time = rough_time,
};
