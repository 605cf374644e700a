/* The sieve's routes by thresholds: whole rows, and rows in pieces. */
#include "ops/topk/levels/policies.h"
#include "ops/topk/levels/sieve.h"

enum {
    SHAPE = TKG_FIRST_OWN_THRESHOLD,
    LONG_SLICE,
    LONG_SHAPE,
    MAX_LOAD,
    MIN_SLICE,
    MIN_FILL,
    MAX_SLICE_WITH_PDL,
    EVICT_ABOVE,
    SIEVE_END
};

static const tkg_threshold sieve_thresholds[] = {
    {"shape", TKG_UNIT_CHOICE, .choices = tkg_ring_shapes},
    {"long_slice", TKG_UNIT_WIDTH, .usual = TKG_NO_BOUND},
    {"long_shape", TKG_UNIT_CHOICE, .choices = tkg_ring_shapes},
    {"max_load", TKG_UNIT_PERCENT, .usual = 100},
    {"min_slice", TKG_UNIT_WIDTH, .usual = 0},
    {"min_fill", TKG_UNIT_PERCENT, .usual = 0},
    {"pdl_slice", TKG_UNIT_WIDTH, .usual = TKG_NO_BOUND},
    {"evict_above", TKG_UNIT_PERCENT, .usual = 100},
};

/* Of the places for blocks, over all the waves that the call takes. */
static int64_t percent_filled(const tkg_route *route, int64_t rows, const tkg_limits *limits) {
    const int64_t places = (int64_t)limits->sm_count * route->occupancy;
    const int64_t blocks = rows * route->blocks;
    return 100 * blocks / ((blocks + places - 1) / places * places);
}

static bool route_whole_rows(int32_t variant, const int32_t *at, const tkg_question *call,
                             tkg_route *route) {
    (void)variant;
    const tkg_shape *shape = &call->shape;
    const tkg_limits *limits = call->limits;
    if (!tkg_ring_route(&tkg_topk_sieve, at[SHAPE], call, route)) return false;
    if (shape->width / tkg_largest_cluster(route, shape, limits) > at[LONG_SLICE] &&
        !tkg_ring_route(&tkg_topk_sieve, at[LONG_SHAPE], call, route))
        return false;
    int32_t blocks = tkg_largest_cluster(route, shape, limits);
    const int64_t at_once = (int64_t)limits->clusters[blocks] * route->occupancy;
    if (100 * shape->rows > at[MAX_LOAD] * at_once || shape->width / blocks < at[MIN_SLICE])
        blocks = tkg_smaller_cluster(route, blocks, shape, limits);
    *route = tkg_with_blocks(*route, blocks);
    route->pdl = shape->width / blocks <= at[MAX_SLICE_WITH_PDL];
    route->evict_first = tkg_outgrows_l2(at[EVICT_ABOVE], call);
    return percent_filled(route, shape->rows, limits) >= at[MIN_FILL];
}

const tkg_policy tkg_sieve_policy = {&tkg_topk_sieve, route_whole_rows, sieve_thresholds,
                                     .own_count = SIEVE_END - TKG_FIRST_OWN_THRESHOLD};

enum { PIECE_BLOCKS = SHAPE + 1, PIECES_EVICT_ABOVE, SPLIT_END };

static const tkg_threshold split_thresholds[] = {
    {"shape", TKG_UNIT_CHOICE, .choices = tkg_ring_shapes},
    {"blocks", TKG_UNIT_BLOCKS, .usual = 4},
    {"evict_above", TKG_UNIT_PERCENT, .usual = 100},
};

static bool route_in_pieces(int32_t variant, const int32_t *at, const tkg_question *call,
                            tkg_route *route) {
    (void)variant;
    if (at[PIECE_BLOCKS] < 1 || at[PIECE_BLOCKS] > TKG_LARGEST_CLUSTER ||
        !tkg_ring_route(&tkg_topk_sieve, at[SHAPE], call, route))
        return false;
    route->pieces = tkg_useful_pieces(at[PIECE_BLOCKS], &call->shape, call->limits);
    *route = tkg_with_blocks(*route, tkg_largest_cluster(route, &call->shape, call->limits));
    route->evict_first = tkg_outgrows_l2(at[PIECES_EVICT_ABOVE], call);
    return route->pieces > 1;
}

const tkg_policy tkg_split_policy = {&tkg_topk_sieve, route_in_pieces, split_thresholds,
                                     .own_count = SPLIT_END - TKG_FIRST_OWN_THRESHOLD};
