#include "ops/topk/levels/held.h"

#include "ops/topk/rough_time.h"

enum {
    SMALL_PAGE = 16,
    SMALL_BLOCK = 4096, /* scores; such a block is worth timing for any narrower row */
};

/* The winners that one block may have to list. */
static int32_t most_entries(const tkg_route *route, const tkg_shape *shape) {
    const int32_t winners = tkg_most_winners(shape);
    const int32_t own = tkg_block_capacity(route) + shape->own[TKG_KEPT];
    return shape->own[TKG_SORTS] || winners < own ? winners : own;
}

static tkg_geometry geometry_of(const tkg_route *route, const tkg_kernel *kernel,
                                const tkg_shape *shape) {
    tkg_geometry geometry = tkg_selection_geometry(route, kernel->k);
    tkg_add_pages(&geometry, tkg_block_capacity(route) / SMALL_PAGE + TKG_PAGE_OVERHANG);
    const int32_t entries = most_entries(route, shape);
    if (kernel->serves != TKG_PLAIN_CALLS)
        tkg_add_entries(&geometry, shape->own[TKG_SORTS] ? TKG_SORT_BYTES(entries) : 8 * entries);
    return geometry;
}

bool tkg_held_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                   const tkg_limits *limits) {
    return shape->width <= tkg_route_capacity(route) &&
           (!shape->own[TKG_SORTS] ||
            most_entries(route, shape) <= TKG_MAX_SORT_ITEMS * route->threads) &&
           geometry_of(route, kernel, shape).shared_bytes <= (uint32_t)limits->shared_per_block;
}

int32_t tkg_held_blocks_per_sm(const tkg_route *route, const tkg_kernel *kernel,
                               const tkg_shape *shape, const tkg_limits *limits) {
    const uint32_t bytes = tkg_whole_grains(geometry_of(route, kernel, shape).shared_bytes);
    const int32_t fitting = limits->shared_per_sm / ((int32_t)bytes + limits->shared_reserved);
    return fitting < kernel->occupancy ? fitting : kernel->occupancy;
}

int tkg_held_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_geometry geometry = geometry_of(call->route, call->kernel, call->shape);
    tkg_params params = tkg_start_launch(call, &geometry, launches);
    params.rows_at_once =
        (uint32_t)(call->limits->sm_count *
                   tkg_held_blocks_per_sm(call->route, call->kernel, call->shape, call->limits));
    tkg_set_params(launches, &params);
    return 1;
}

void tkg_held_candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    const tkg_shape *shape = offers->shape;
    tkg_route route = tkg_route_for_kernel(kernel, 1);
    const int32_t capacity = tkg_block_capacity(&route);
    route.blocks = (shape->width + capacity - 1) / capacity;
    const int64_t waves =
        shape->rows * route.blocks / ((int64_t)offers->limits->sm_count * kernel->occupancy);
    const bool oversized = capacity >= 4 * shape->width && capacity > SMALL_BLOCK;
    if ((shape->full || shape->width > shape->k) && !oversized && (route.blocks == 1 || waves < 2))
        tkg_offer(offers, &route);
}

double tkg_held_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    tkg_costs costs = {.clusters = (double)shape->rows,
                       .start = 12000,
                       .block_work = 2.7 * ((double)shape->width / tkg_route_blocks(route)),
                       .sharing = (double)TKG_HELD_THREADS_AN_SM / route->threads};
    if (shape->full)
        costs.sharing =
            tkg_held_blocks_per_sm(route, tkg_route_kernel(route, shape, limits), shape, limits);
    tkg_add_full_costs(route, shape, &costs);
    return tkg_launch_time(route, &costs, limits);
}

tkg_route tkg_held_route(const tkg_level *level, int32_t capacity, const tkg_shape *shape) {
    const int32_t vectors = capacity < SMALL_BLOCK ? 2 : 4;
    return (tkg_route){.level = level,
                       .threads = capacity / vectors / 4,
                       .vectors = vectors,
                       .blocks = (shape->width + capacity - 1) / capacity,
                       .pdl = 1};
}
