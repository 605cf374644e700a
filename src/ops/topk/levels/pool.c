/* Unequal rows, which persistent clusters share by a plan or by their lengths. */
#include "ops/topk/levels/plan.h"
#include "ops/topk/levels/policies.h"
#include "ops/topk/levels/streamed.h"
#include "templates/ops/topk/layout.h"

enum { DEFAULT_ROW_COST = 32768 };

static void set_defaults(tkg_route *route) {
    tkg_streamed_defaults(route);
    route->own[TKG_ROW_COST] = DEFAULT_ROW_COST;
}

/* Without a plan, a block has a thread for each row, and lists all its jobs at once. */
static bool can_share(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const int64_t most_jobs =
        (int64_t)TKG_LISTED_ROUNDS * tkg_planned_clusters(route, shape->rows, limits);
    return shape->planned || (shape->rows <= route->threads && shape->rows <= most_jobs);
}

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    return can_share(route, shape, limits) && tkg_streamed_fits(route, kernel, shape, limits);
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const topkgen_args *args = call->args;
    tkg_params params = tkg_streamed_launch(call, launches);
    params.plan = args->plan;
    tkg_set_schedule(&params, call->route, call->limits);
    launches->grid_x = params.pool_clusters;
    tkg_set_params(launches, &params);
    return 1;
}

static void offer_ring(tkg_route route, tkg_offers *offers) {
    const int64_t rows = offers->shape->rows;
    for (int32_t blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks *= 2) {
        const int64_t at_once = (int64_t)offers->limits->clusters[blocks] * route.occupancy;
        /* Skip clusters too small to fill the GPU, and those far too large for the batch. */
        if (at_once >= 2 * rows || (blocks > 2 && at_once * 6 < rows)) continue;
        tkg_offer_with_and_without_eviction(tkg_with_blocks(route, blocks), offers);
    }
}

static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    tkg_offer_rings(kernel, offers, offer_ring);
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const tkg_costs costs = tkg_streamed_costs(route, 1, shape, limits);
    const double time = tkg_launch_time(route, &costs, limits);
    if (!shape->planned) return 2 * time;
    /* A plan is given because rows are unequal, which only this level evens out. */
    return 8 * shape->rows > limits->sm_count && !tkg_is_narrow(shape) ? time / 2 : time;
}

const tkg_level tkg_topk_pool = {
    .name = "pool",
    .op = &tkg_topk,
    .takes_plan = true,
    .fits = fits,
    .suits_k = tkg_streamed_suits_k,
    .launches = make_launches,
    .candidates = candidates,
    .blocks_per_sm = tkg_streamed_blocks_per_sm,
    .set_defaults = set_defaults,
    .rough_time = rough_time,
    .free_fields = TKG_STREAMED_FREE_FIELDS | TKG_FREE(row_cost),
};

enum {
    SHAPE = TKG_FIRST_OWN_THRESHOLD,
    MIN_BLOCKS,
    MAX_BLOCKS,
    MAX_LOAD,
    EVICT_ABOVE,
    THRESHOLDS_END
};

static const tkg_threshold thresholds[] = {
    {"shape", TKG_UNIT_CHOICE, .choices = tkg_ring_shapes},
    {"min_blocks", TKG_UNIT_BLOCKS, .usual = 1},
    {"max_blocks", TKG_UNIT_BLOCKS, .usual = TKG_LARGEST_CLUSTER},
    {"max_load", TKG_UNIT_PERCENT, .usual = 300},
    {"evict_above", TKG_UNIT_PERCENT, .usual = TKG_NO_BOUND},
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
    route->evict_first = tkg_outgrows_l2(at[EVICT_ABOVE], call);
    return can_share(route, &call->shape, call->limits);
}

const tkg_policy tkg_pool_policy = {&tkg_topk_pool, route_by_thresholds, thresholds,
                                    THRESHOLDS_END - TKG_FIRST_OWN_THRESHOLD, .needs_plan = true};
const tkg_policy tkg_balance_policy = {&tkg_topk_pool, route_by_thresholds, thresholds,
                                       THRESHOLDS_END - TKG_FIRST_OWN_THRESHOLD,
                                       .needs_plan = false};
