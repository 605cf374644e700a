/* Rows of any width, each on a cluster of its own, or in pieces on several. */
#include "ops/topk/levels/sieve.h"

enum {
    LEAST_PIECE = 16384,         /* more than any k that fits */
    LEAST_SPLIT_SLICE = 1 << 14, /* scores that are worth a block, and a second launch */
};

static int32_t pieces_of(const tkg_route *route) {
    return route->pieces > 1 ? route->pieces : 1;
}

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    return shape->rows * pieces_of(route) <= INT32_MAX &&
           tkg_streamed_fits(route, kernel, shape, limits);
}

/* The winners of a split row's pieces, padded so that every row of them is aligned. */
static int64_t winner_bytes(const tkg_route *route, int64_t rows, int32_t k) {
    return (rows * route->pieces * k * 4 + 15) / 16 * 16;
}

static size_t workspace(const tkg_route *route, const tkg_shape *shape) {
    return route->pieces > 1 ? 2 * (size_t)winner_bytes(route, shape->rows, shape->k) : 0;
}

/* Turns one launch into two: each piece's winners go to the workspace, and are selected among. */
static void split(const tkg_routed_call *call, tkg_params params, tkg_launch launches[2]) {
    const topkgen_args *args = call->args;
    const int32_t k = (int32_t)params.k;
    int32_t *indices = args->workspace;
    void *scores = (char *)args->workspace + winner_bytes(call->route, args->rows, args->k);
    params.pieces = (uint32_t)call->route->pieces;
    params.is_usual = params.regular = params.starts_on_lines = false;
    params.least_piece = LEAST_PIECE;
    tkg_params merge = params;
    launches[1] = launches[0];

    const topkgen_args winners = {.size = sizeof winners,
                                  .k = k,
                                  .pool_size = 1,
                                  .out = indices,
                                  .out_pitch = k,
                                  .out_values = scores,
                                  .out_values_pitch = k};
    launches[0].grid_x *= params.pieces;
    params.pass = TKG_PASS_PIECES;
    params.releases_early = launches[0].pdl; /* the merge waits for it */
    tkg_set_outputs(&params, &winners);
    tkg_set_params(&launches[0], &params);

    merge.pass = TKG_PASS_MERGE;
    merge.plain_output = false;
    merge.piece_indices = indices;
    merge.scores = scores;
    merge.scores_pitch = (int64_t)merge.pieces * k;
    merge.scores_extent = args->rows * merge.scores_pitch;
    tkg_set_params(&launches[1], &merge);
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_params params = tkg_streamed_launch(call, launches);
    if (call->route->pieces > 1 && params.k > 0) {
        split(call, params, launches);
        return 2;
    }
    tkg_set_params(launches, &params);
    return 1;
}

static int32_t cluster_up_to(const tkg_route *route, int32_t most, const tkg_shape *shape,
                             const tkg_limits *limits) {
    const int32_t pieces = pieces_of(route);
    const int32_t least_slice = pieces > 1 ? LEAST_SPLIT_SLICE : TKG_LEAST_SLICE;
    for (int32_t blocks = most; blocks > 1; blocks--) {
        /* Clusters that share SMs also fill the gaps that one cluster an SM leaves. */
        const int64_t at_once = (int64_t)limits->clusters[blocks] * route->occupancy *
                                (route->occupancy > 1 ? 11 : 10) / 10;
        if (shape->rows * pieces <= at_once && shape->width / pieces / blocks >= least_slice)
            return blocks;
    }
    return 1;
}

int32_t tkg_largest_cluster(const tkg_route *route, const tkg_shape *shape,
                            const tkg_limits *limits) {
    return cluster_up_to(route, tkg_most_blocks(limits, route->occupancy), shape, limits);
}

int32_t tkg_smaller_cluster(const tkg_route *route, int32_t blocks, const tkg_shape *shape,
                            const tkg_limits *limits) {
    return cluster_up_to(route, blocks * 2 / 3, shape, limits);
}

/* The largest cluster, and for whole rows a clearly smaller one too. */
static void offer_clusters(tkg_route route, tkg_offers *offers) {
    int32_t blocks = tkg_largest_cluster(&route, offers->shape, offers->limits);
    tkg_offer_with_and_without_eviction(tkg_with_blocks(route, blocks), offers);
    if (blocks == 1 || route.pieces > 1) return;
    blocks = tkg_smaller_cluster(&route, blocks, offers->shape, offers->limits);
    tkg_offer_with_and_without_eviction(tkg_with_blocks(route, blocks), offers);
}

int32_t tkg_useful_pieces(int32_t blocks, const tkg_shape *shape, const tkg_limits *limits) {
    int64_t pieces = limits->clusters[blocks] / shape->rows;
    while (pieces * blocks * LEAST_SPLIT_SLICE > shape->width)
        pieces /= 2;
    return (int32_t)pieces;
}

static void offer_ring(tkg_route route, tkg_offers *offers) {
    offer_clusters(route, offers);
    if (route.occupancy > 1) return;
    /* Pieces bring in the SMs that one cluster a row cannot reach. */
    for (int32_t blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks *= 4) {
        const bool gains_sms = blocks > 1 || offers->limits->clusters[2] == 0;
        const int32_t most = tkg_most_blocks(offers->limits, 1);
        route.pieces =
            tkg_useful_pieces(blocks < most ? blocks : most, offers->shape, offers->limits);
        if (route.pieces > 1 && gains_sms) offer_clusters(route, offers);
    }
}

static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    if (offers->last_call)
        offer_ring(tkg_route_for_kernel(kernel, 1), offers);
    else
        tkg_offer_rings(kernel, offers, offer_ring);
}

static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const tkg_costs costs = tkg_streamed_costs(route, pieces_of(route), shape, limits);
    const double time = tkg_launch_time(route, &costs, limits);
    if (route->pieces <= 1) return time;
    const double merge = (double)route->pieces * shape->k / tkg_route_blocks(route);
    return time + (tkg_start_time(route, &costs) + merge);
}

const tkg_level tkg_topk_sieve = {
    .name = "sieve",
    .op = &tkg_topk,
    .fits = fits,
    .suits_k = tkg_streamed_suits_k,
    .launches = make_launches,
    .candidates = candidates,
    .blocks_per_sm = tkg_streamed_blocks_per_sm,
    .set_defaults = tkg_streamed_defaults,
    .workspace = workspace,
    .rough_time = rough_time,
    .free_fields = TKG_STREAMED_FREE_FIELDS | TKG_FREE(pieces),
};
