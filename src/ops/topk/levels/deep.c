/* Any k: a block's survivors take all its shared memory. */
#include "ops/topk/launch.h"
#include "ops/topk/rough_time.h"

enum {
    DEFAULT_MARGIN = 50,
    DEFAULT_UNSAMPLED = 16384,
    DEFAULT_SOLO_MAX = 8192,
    LEAST_STRETCH = 4096, /* scores that are worth a block of their own */
};

static tkg_geometry geometry_of(const tkg_route *route, const tkg_limits *limits) {
    tkg_geometry geometry = tkg_selection_geometry(route, TKG_ANY_K);
    const int32_t bytes = limits->shared_per_block - (int32_t)geometry.shared_bytes;
    tkg_add_entries(&geometry, bytes > 0 ? bytes : 0);
    return geometry;
}

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    (void)kernel, (void)shape;
    return geometry_of(route, limits).entries_capacity >= (uint32_t)route->threads;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_route *route = call->route;
    const tkg_geometry geometry = geometry_of(route, call->limits);
    tkg_params params = tkg_start_launch(call, &geometry, launches);
    params.solo_max = (uint32_t)route->own[TKG_SOLO_MAX];
    params.resident_max = (uint32_t)route->own[TKG_RESIDENT_MAX];
    params.margin = (float)route->own[TKG_MARGIN] / 10;
    tkg_set_params(launches, &params);
    return 1;
}

static void set_defaults(tkg_route *route) {
    route->own[TKG_MARGIN] = DEFAULT_MARGIN;
    route->own[TKG_RESIDENT_MAX] = DEFAULT_UNSAMPLED;
    route->own[TKG_SOLO_MAX] = route->blocks > 1 ? DEFAULT_SOLO_MAX : 0;
}

/* The largest cluster with which every row runs at once. */
static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    const tkg_shape *shape = offers->shape;
    int32_t blocks = tkg_most_blocks(offers->limits, 1);
    while (blocks > 1 && (shape->rows > offers->limits->clusters[blocks] ||
                          shape->width < blocks * LEAST_STRETCH))
        blocks--;
    const tkg_route route = tkg_route_for_kernel(kernel, blocks);
    /* With clusters and 99 KiB, no other level has room for a k near 4096 on wide rows. */
    if (shape->full || offers->last_call) tkg_offer(offers, &route);
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const double blocks = tkg_route_blocks(route);
    tkg_costs costs = {.clusters = (double)shape->rows,
                       .start = blocks > 1 ? 60000 : 36000 /* a team has six exchanges or so */,
                       .block_work = (1.6 * shape->width + 3.1 * tkg_most_winners(shape)) / blocks,
                       .sharing = 1,
                       .streams = true};
    tkg_add_full_costs(route, shape, &costs);
    return tkg_launch_time(route, &costs, limits);
}

const tkg_level tkg_topk_deep = {
    .name = "deep",
    .op = &tkg_topk,
    .fits = fits,
    .launches = make_launches,
    .candidates = candidates,
    .set_defaults = set_defaults,
    .rough_time = rough_time,
    .free_fields = TKG_FREE(resident_max) | TKG_FREE(solo_max) | TKG_FREE(margin),
};
