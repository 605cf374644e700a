#include "ops/topk/levels/plan.h"

#include "ops/topk/launch.h"
#include "templates/ops/topk/layout.h"

enum { SATURATING_THREADS_AN_SM = 256 }; /* their rings keep memory busy */

uint32_t tkg_planned_clusters(const tkg_route *route, int64_t rows, const tkg_limits *limits) {
    const int64_t fit = (int64_t)limits->clusters[tkg_route_blocks(route)] * route->occupancy;
    return (uint32_t)(rows < fit ? rows : fit);
}

void tkg_set_schedule(tkg_params *params, const tkg_route *route, const tkg_limits *limits) {
    params->pool_clusters = tkg_planned_clusters(route, params->rows, limits);
    params->pool_blocks = (uint32_t)tkg_route_blocks(route);
    params->solo_max = (uint32_t)route->own[TKG_SOLO_MAX];
    params->row_cost = (uint32_t)route->own[TKG_ROW_COST];
    /* With more rows than that, no schedule avoids crowding. */
    const int64_t saturating =
        (int64_t)limits->sm_count * SATURATING_THREADS_AN_SM / route->threads;
    params->saturated_share = params->rows <= saturating ? 1 / (float)saturating : 0;
}

tkg_launch tkg_plan_launch(const tkg_route *route, const topkgen_args *args,
                           const tkg_limits *limits, int32_t *plan) {
    tkg_launch launch = {.kernel = tkg_level_kernel(&tkg_topk_plan, limits),
                         .grid_x = 1,
                         .grid_y = 1,
                         .threads = TKG_BINS,
                         .shared_bytes = TKG_PLAN_SHARED_BYTES};
    tkg_params params = tkg_window_params(args);
    params.plan_out = plan;
    if (route->level->takes_plan) tkg_set_schedule(&params, route, limits);
    tkg_set_params(&launch, &params);
    return launch;
}

const tkg_level tkg_topk_plan = {.name = "plan", .op = &tkg_topk};
