/* The route for a GPU without a table: the candidate that a rough model of time likes best. */
#include "ops/topk/geometry.h"

/* Costs, in scores that one SM streams in the same time. Fitted to timings on Hopper. */
static const double held_start = 12000;
static const double sieve_start = 40000;
static const double team_start = 9000;
static const double held_score = 2.7;
static const double sampled_score = 2.2;
static const double overlapped_start = 0.1; /* what is left of a start that another block hides */
static const double memory_bound = 1.1;     /* how much slower SMs stream when all of them do */

static double rounded_up(double count, double per_group) {
    return (double)(int64_t)((count + per_group - 1) / per_group);
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

static double block_work(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const double piece = (double)shape->width / tkg_route_pieces(route);
    const double slice = piece / tkg_route_blocks(route);
    tkg_geometry geometry;
    if (!tkg_level_sieves(route->level) || !tkg_route_geometry(route, shape->k, limits, &geometry))
        return held_score * slice;
    return slice + sampled_score * piece * tkg_team_sample_rate(route, shape->k, &geometry);
}

static double modelled_time(const tkg_route *route, const tkg_shape *shape,
                            const tkg_limits *limits) {
    const bool sieved = tkg_level_sieves(route->level);
    const int32_t blocks = tkg_route_blocks(route);
    const double clusters = (double)shape->rows * tkg_route_pieces(route);
    const double sharing = sieved ? route->occupancy : 1024.0 / route->threads;
    const double waves = rounded_up(clusters, sharing * limits->clusters[blocks]);
    const double per_sm = rounded_up(clusters * blocks, limits->sm_count);
    const double streams = sieved ? memory_bound * clusters * blocks / limits->sm_count : 0;

    const double start = (sieved ? sieve_start : held_start) + (blocks > 1 ? team_start : 0);
    double time = start * (waves + overlapped_start * larger(per_sm - waves, 0)) +
                  larger(per_sm, streams) * block_work(route, shape, limits);
    if (route->pieces > 1) time += start + (double)route->pieces * shape->k / blocks;
    /* A plan is given because rows are unequal, which only the pool evens out. */
    const bool evens_out = route->level == TKG_LEVEL_POOL && 8 * shape->rows > limits->sm_count;
    return evens_out ? time / 2 : time;
}

bool tkg_untuned_route(const tkg_shape *shape, const tkg_limits *limits, tkg_route *route) {
    tkg_route candidates[TKG_MAX_CANDIDATES];
    const int count = tkg_candidate_routes(shape, limits, candidates);
    double least = 0;
    for (int at = 0; at < count; at++) {
        const double time = modelled_time(&candidates[at], shape, limits);
        if (at > 0 && time >= least) continue;
        least = time;
        *route = candidates[at];
    }
    if (count > 0) route->pdl = limits->pdl;
    return count > 0;
}
