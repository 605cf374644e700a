/* Unequal rows, which persistent clusters share by a plan. */
#include "ops/topk/levels/plan.h"
#include "ops/topk/levels/policies.h"
#include "ops/topk/levels/streamed.h"

enum { DEFAULT_ROW_COST = 32768 };

static void set_defaults(tkg_route *route) {
    tkg_streamed_defaults(route);
    route->own[TKG_ROW_COST] = DEFAULT_ROW_COST;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const topkgen_args *args = call->args;
    tkg_params params = tkg_streamed_launch(call, launches);
    params.plan = args->plan;
    launches->grid_x = tkg_planned_clusters(call->route, args->rows, call->limits);
    tkg_set_params(launches, &params);
    return 1;
}

static void offer_ring(tkg_route route, tkg_offers *offers) {
    const int64_t rows = offers->shape->rows;
    for (int32_t blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks *= 2) {
        const int64_t at_once = (int64_t)offers->limits->clusters[blocks] * route.occupancy;
        /* Skip clusters too small to fill the GPU, and those far too large for the batch. */
        if (at_once >= 2 * rows || (blocks > 2 && at_once * 6 < rows)) continue;
        const tkg_route sized = tkg_with_blocks(route, blocks);
        tkg_offer(offers, &sized);
    }
}

static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    tkg_offer_rings(kernel, offers, offer_ring);
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const tkg_costs costs = tkg_streamed_costs(route, 1, shape, limits);
    const double time = tkg_launch_time(route, &costs, limits);
    /* A plan is given because rows are unequal, which only this level evens out. */
    return 8 * shape->rows > limits->sm_count && !tkg_is_narrow(shape) ? time / 2 : time;
}

const tkg_level tkg_topk_pool = {
    .name = "pool",
    .op = &tkg_topk,
    .needs_plan = true,
    .fits = tkg_streamed_fits,
    .launches = make_launches,
    .candidates = candidates,
    .blocks_per_sm = tkg_streamed_blocks_per_sm,
    .set_defaults = set_defaults,
    .rough_time = rough_time,
    .free_fields = TKG_STREAMED_FREE_FIELDS | TKG_FREE(row_cost),
};

enum { SHAPE = TKG_FIRST_OWN_THRESHOLD, MIN_BLOCKS, MAX_BLOCKS, MAX_LOAD, THRESHOLDS_END };

static const tkg_threshold thresholds[] = {
    {"shape", TKG_UNIT_CHOICE, .choices = tkg_ring_shapes},
    {"min_blocks", TKG_UNIT_BLOCKS, .usual = 1},
    {"max_blocks", TKG_UNIT_BLOCKS, .usual = TKG_LARGEST_CLUSTER},
    {"max_load", TKG_UNIT_PERCENT, .usual = 300},
};

static bool route_by_thresholds(int32_t variant, const int32_t *at, const tkg_question *call,
                                tkg_route *route) {
    (void)variant;
    if (!tkg_ring_route(&tkg_topk_pool, at[SHAPE], call, route)) return false;
    int32_t blocks = TKG_LARGEST_CLUSTER;
    while (blocks > tkg_most_blocks(call->limits, route->occupancy))
        blocks /= 2;
    for (; blocks > 1 && blocks / 2 >= at[MIN_BLOCKS]; blocks /= 2) {
        const int64_t at_once = (int64_t)call->limits->clusters[blocks] * route->occupancy;
        if (blocks <= at[MAX_BLOCKS] && 100 * call->shape.rows <= at[MAX_LOAD] * at_once) break;
    }
    *route = tkg_with_blocks(*route, blocks);
    return true;
}

const tkg_policy tkg_pool_policy = {&tkg_topk_pool, route_by_thresholds, thresholds,
                                    THRESHOLDS_END - TKG_FIRST_OWN_THRESHOLD};
