/* The routes that are worth timing for a shape. */
#include "ops/topk/geometry.h"
#include "templates/ops/topk/layout.h"

enum {
    DEFAULT_MARGIN = 60,
    DEFAULT_ROW_COST = 32768,
    DEFAULT_SOLO_MAX = 6144,
    LEAST_SLICE = 2048,          /* scores that are worth a block of their own */
    LEAST_SPLIT_SLICE = 1 << 14, /* the same, when a second launch has to be paid for */
    SPARSEST_RATE_NEEDED = 8,    /* a sieve that must sample more than 1 in 8 is no sieve */
};

typedef struct listing {
    const tkg_shape *shape;
    const tkg_limits *limits;
    tkg_route *routes;
    int count;
} listing;

tkg_route tkg_route_for_kernel(const tkg_kernel *kernel, int32_t blocks) {
    tkg_route route = {.level = kernel->level,
                       .threads = kernel->threads,
                       .vectors = kernel->vectors,
                       .blocks = blocks,
                       .pdl = kernel->pdl};
    if (!tkg_level_sieves(kernel->level)) return route;
    route.stages = 1;
    route.occupancy = 1;
    route.resident_max = tkg_route_capacity(&route);
    route.margin = DEFAULT_MARGIN;
    if (blocks > 1) {
        const int32_t held_alone = tkg_block_capacity(&route);
        route.solo_max = held_alone < DEFAULT_SOLO_MAX ? held_alone : DEFAULT_SOLO_MAX;
    }
    if (kernel->level == TKG_LEVEL_POOL) route.row_cost = DEFAULT_ROW_COST;
    return route;
}

static void offer(listing *list, const tkg_route *route) {
    const tkg_shape *shape = list->shape;
    if (list->count + 2 > TKG_MAX_CANDIDATES || !tkg_route_fits(route, shape, list->limits)) return;
    list->routes[list->count++] = *route;
    /* Scores that cannot stay in L2 anyway should not push the samples out of it. */
    const int64_t bytes = shape->rows * shape->width * (shape->dtype == TOPKGEN_F32 ? 4 : 2);
    if (route->level == TKG_LEVEL_SIEVE && bytes > list->limits->l2_bytes) {
        list->routes[list->count] = *route;
        list->routes[list->count++].evict_first = 1;
    }
}

static bool sieves_well(const listing *list, const tkg_route *route) {
    tkg_geometry geometry;
    return tkg_route_geometry(route, list->shape->k, list->limits, &geometry) &&
           tkg_sample_rate(route, list->shape->k, geometry.kept_capacity) * SPARSEST_RATE_NEEDED <=
               1;
}

static void offer_held(listing *list, const tkg_kernel *kernel) {
    const tkg_route solo = tkg_route_for_kernel(kernel, 1);
    const int32_t capacity = tkg_block_capacity(&solo);
    const int32_t blocks = (list->shape->width + capacity - 1) / capacity;
    const tkg_route route = blocks > 1 ? tkg_route_for_kernel(kernel, blocks) : solo;
    const int64_t waves =
        list->shape->rows * blocks / ((int64_t)list->limits->sm_count * kernel->occupancy);
    const bool oversized = capacity >= 4 * list->shape->width && capacity > 2 * LEAST_SLICE;
    if (!oversized && (blocks <= 1 || waves < 2)) offer(list, &route);
}

/* Ways to give each of `units` rows or pieces a cluster: the largest sizes that run at once. */
static void offer_clusters(listing *list, const tkg_kernel *kernel, tkg_route route) {
    const tkg_shape *shape = list->shape;
    const int32_t pieces = tkg_route_pieces(&route);
    const int32_t least_slice = pieces > 1 ? LEAST_SPLIT_SLICE : LEAST_SLICE;
    int32_t offered = 0;
    for (int32_t blocks = TKG_MAX_BLOCKS; blocks >= 1; blocks--) {
        /* Clusters that share SMs also fill the gaps that one cluster an SM leaves. */
        const int64_t at_once = (int64_t)list->limits->clusters[blocks] * route.occupancy *
                                (route.occupancy > 1 ? 11 : 10) / 10;
        if (blocks > 1 &&
            (shape->rows * pieces > at_once || shape->width / pieces / blocks < least_slice))
            continue;
        if (offered != 0 && blocks > offered * 2 / 3) continue;
        tkg_route sized = tkg_route_for_kernel(kernel, blocks);
        sized.stages = route.stages;
        sized.occupancy = route.occupancy;
        sized.pieces = route.pieces;
        offer(list, &sized);
        if (offered != 0 || pieces > 1) return;
        offered = blocks;
    }
}

static void offer_sieves(listing *list, const tkg_kernel *kernel, tkg_route route) {
    const tkg_shape *shape = list->shape;
    const tkg_limits *limits = list->limits;
    offer_clusters(list, kernel, route);
    if (route.occupancy > 1) return;
    /* Pieces bring in the SMs that one cluster a row cannot reach. */
    for (int32_t blocks = 1; blocks <= TKG_MAX_BLOCKS; blocks *= 4) {
        int64_t pieces = limits->clusters[blocks] / shape->rows;
        while (pieces * blocks * LEAST_SPLIT_SLICE > shape->width)
            pieces /= 2;
        const bool gains_sms = blocks > 1 || limits->clusters[2] == 0;
        if (pieces < 2 || !gains_sms) continue;
        route.pieces = (int32_t)pieces;
        offer_clusters(list, kernel, route);
    }
}

static void offer_pools(listing *list, const tkg_kernel *kernel, tkg_route route) {
    for (int32_t blocks = 1; blocks <= TKG_MAX_BLOCKS; blocks *= 2) {
        const int64_t at_once = (int64_t)list->limits->clusters[blocks] * route.occupancy;
        const int64_t rows = list->shape->rows;
        /* Skip clusters too small to fill the GPU, and those far too large for the batch. */
        if (at_once >= 2 * rows || (blocks > 2 && at_once * 6 < rows)) continue;
        tkg_route sized = tkg_route_for_kernel(kernel, blocks);
        sized.stages = route.stages;
        sized.occupancy = route.occupancy;
        offer(list, &sized);
    }
}

/* For each occupancy, the deepest ring that leaves the survivors enough room. */
static void offer_streaming(listing *list, const tkg_kernel *kernel) {
    const int32_t most_stages = 3;
    tkg_route route = tkg_route_for_kernel(kernel, 1);
    if (list->shape->width <= 2 * LEAST_SLICE) return;
    route.occupancy = kernel->occupancy;
    for (int32_t offered = 0; route.occupancy >= 1 && offered < 2; route.occupancy--) {
        for (route.stages = most_stages; route.stages >= 1; route.stages--) {
            if (!sieves_well(list, &route)) continue;
            if (kernel->level == TKG_LEVEL_POOL)
                offer_pools(list, kernel, route);
            else
                offer_sieves(list, kernel, route);
            offered++;
            break;
        }
    }
}

int tkg_candidate_routes(const tkg_shape *shape, const tkg_limits *limits,
                         tkg_route routes[TKG_MAX_CANDIDATES]) {
    listing list = {shape, limits, routes, 0};
    int32_t built_k = 0;
    for (int32_t at = 0; at < limits->kernel_count; at++)
        if (limits->kernels[at].k == shape->k) built_k = shape->k;
    for (int32_t at = 0; at < limits->kernel_count; at++) {
        const tkg_kernel *kernel = &limits->kernels[at];
        if (kernel->pdl || kernel->k != built_k) continue;
        if (kernel->level == TKG_LEVEL_TRIVIAL) {
            const tkg_route route = tkg_route_for_kernel(kernel, 1);
            offer(&list, &route);
        } else if (shape->width <= shape->k || kernel->level == TKG_LEVEL_PLAN) {
            continue;
        } else if (tkg_level_sieves(kernel->level)) {
            offer_streaming(&list, kernel);
        } else {
            offer_held(&list, kernel);
        }
    }
    /* Where no sieve has much room, any that fits must do. */
    for (int32_t at = 0; at < limits->kernel_count && list.count == 0; at++) {
        const tkg_kernel *kernel = &limits->kernels[at];
        if (!kernel->pdl && kernel->k == built_k && kernel->level == TKG_LEVEL_SIEVE)
            offer_sieves(&list, kernel, tkg_route_for_kernel(kernel, 1));
    }
    return list.count;
}
