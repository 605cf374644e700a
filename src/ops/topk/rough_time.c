#include "ops/topk/rough_time.h"

#include "ops/topk/operator.h"
#include "templates/ops/topk/layout.h"

static const double team_start = 9000;
static const double overlapped_start = 0.1; /* what is left of a start that another block hides */
static const double memory_bound = 1.1;     /* how much slower SMs stream when all of them do */

static double rounded_up(double count, double per_group) {
    return (double)(int64_t)((count + per_group - 1) / per_group);
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

void tkg_add_full_costs(const tkg_route *route, const tkg_shape *shape, tkg_costs *costs) {
    if (!shape->full) return;
    const double blocks = tkg_route_blocks(route), winners = tkg_most_winners(shape);
    const bool sorts = shape->own[TKG_SORTS], shares = sorts && TKG_SHARES_SORT(winners, blocks);
    const double listed = sorts && !shares ? winners : winners / blocks;
    const double columns = listed + shape->k - winners;
    costs->start += 630 * columns / route->threads;
    costs->block_work += columns;
    if (sorts) {
        costs->start += 7100 + (780 * listed / route->threads);
        costs->block_work += 2.9 * listed;
    }
    if (shares) costs->start += 12000 + (3.7 * winners);
}

double tkg_start_time(const tkg_route *route, const tkg_costs *costs) {
    return costs->start + (route->blocks > 1 ? team_start : 0);
}

double tkg_launch_time(const tkg_route *route, const tkg_costs *costs, const tkg_limits *limits) {
    const int32_t blocks = tkg_route_blocks(route);
    const double waves = rounded_up(costs->clusters, costs->sharing * limits->clusters[blocks]);
    const double per_sm = rounded_up(costs->clusters * blocks, limits->sm_count);
    const double streams =
        costs->streams ? memory_bound * costs->clusters * blocks / limits->sm_count : 0;
    return tkg_start_time(route, costs) * (waves + overlapped_start * larger(per_sm - waves, 0)) +
           larger(per_sm, streams) * costs->block_work;
}
