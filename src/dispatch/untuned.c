/* The route for a GPU without a table: the candidate that a rough model of time likes best. */
#include "dispatch/geometry.h"

/* Costs in scores that one SM streams in the same time, as seen on Hopper. */
enum {
    HELD_START = 16000,
    HELD_WEIGHT = 2, /* a held score costs more than a streamed one */
    SIEVE_START = 34000,
    TEAM_START = 8000,
    MEMORY_SHARE = 2, /* the streaming rate of all SMs together, over that of memory */
};

static double modelled_time(const tkg_route *route, const tkg_shape *shape,
                            const tkg_limits *limits) {
    const int32_t pieces = tkg_route_pieces(route);
    const double blocks_a_row = tkg_route_blocks(route) * pieces;
    const bool sieved = tkg_level_sieves(route->level);
    const double slice = shape->width / blocks_a_row * (sieved ? 1 : HELD_WEIGHT);
    const double start = (sieved ? SIEVE_START : HELD_START) + (route->blocks > 1 ? TEAM_START : 0);
    const double load = (double)shape->rows * blocks_a_row / limits->sm_count;
    const double per_sm = load > 1 ? load : 1;
    /* Blocks that share an SM hide each other's fixed costs. */
    const double sharing = sieved ? route->occupancy : 1024.0 / route->threads;
    const double waves = per_sm > sharing ? per_sm / sharing : 1;
    const double streaming = load * MEMORY_SHARE > per_sm ? load * MEMORY_SHARE : per_sm;
    double time = waves * start + (sieved ? streaming : per_sm) * slice;
    if (pieces > 1) time += start + (double)pieces * shape->k / tkg_route_blocks(route);
    /* A plan is given because rows are unequal, which only the pool evens out. */
    return route->level == TKG_LEVEL_POOL ? time / 2 : time;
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
