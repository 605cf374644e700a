/* Rows that the registers of a cluster hold. */
#include "ops/topk/levels/held.h"
#include "ops/topk/levels/policies.h"

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    return route->blocks > 1 && tkg_held_fits(route, kernel, shape, limits);
}

const tkg_level tkg_topk_cluster = {
    .name = "cluster",
    .op = &tkg_topk,
    .fits = fits,
    .launches = tkg_held_launches,
    .candidates = tkg_held_candidates,
    .blocks_per_sm = tkg_held_blocks_per_sm,
    .rough_time = tkg_held_time,
};

enum { MAX_BLOCKS = TKG_FIRST_OWN_THRESHOLD, MAX_LOAD, FEW_ROWS, THRESHOLDS_END };

static const tkg_threshold thresholds[] = {
    {"max_blocks", TKG_UNIT_BLOCKS, .usual = TKG_LARGEST_CLUSTER},
    {"max_load", TKG_UNIT_PERCENT, .usual = 100},
    {"few_rows", TKG_UNIT_ROWS, .usual = 0},
};

static bool route_by_thresholds(int32_t capacity, const int32_t *at, const tkg_question *call,
                                tkg_route *route) {
    *route = tkg_held_route(&tkg_topk_cluster, capacity, &call->shape);
    const int64_t rows = call->shape.rows;
    return route->blocks > 1 &&
           route->blocks <=
               tkg_most_blocks(call->limits, TKG_HELD_THREADS_AN_SM / route->threads) &&
           (route->blocks <= at[MAX_BLOCKS] || rows <= at[FEW_ROWS]) &&
           100 * rows <= (int64_t)at[MAX_LOAD] * call->limits->clusters[route->blocks];
}

const tkg_policy tkg_cluster_policy = {&tkg_topk_cluster, route_by_thresholds, thresholds,
                                       .own_count = THRESHOLDS_END - TKG_FIRST_OWN_THRESHOLD};
