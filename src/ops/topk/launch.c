/* Whether a route can serve a call, and the kernel launches that it then makes. */
#include "ops/topk/geometry.h"
#include "templates/ops/topk/layout.h"

_Static_assert((int)TKG_SCORES_F32 == TOPKGEN_F32 && (int)TKG_SCORES_BF16 == TOPKGEN_BF16 &&
                   (int)TKG_SCORES_F16 == TOPKGEN_F16,
               "kernels take the caller's dtype as it is");

enum {
    LEAST_RESIDENT_MAX = 256, /* a sample needs a few whole runs */
    LEAST_PIECE = 4 * TOPKGEN_MAX_K,
};

tkg_shape tkg_shape_of(const topkgen_args *args) {
    return (tkg_shape){.rows = args->rows,
                       .width = (int32_t)args->width,
                       .k = args->k,
                       .dtype = args->dtype,
                       .planned = args->plan != NULL,
                       .workspace_bytes = args->workspace ? args->workspace_bytes : 0};
}

static bool fields_in_range(const tkg_route *route) {
#define OUT_OF_RANGE(name, least, most) route->name<(least) || route->name>(most) ||
    return !(TKG_ROUTE_FIELDS(OUT_OF_RANGE) false);
#undef OUT_OF_RANGE
}

static bool level_serves(const tkg_route *route, const tkg_shape *shape) {
    const bool streams = route->stages > 0 && route->occupancy > 0;
    switch (route->level) {
    case TKG_LEVEL_TRIVIAL:
        return route->blocks <= 1 && shape->width <= shape->k;
    case TKG_LEVEL_RESIDENT:
        return route->blocks <= 1 && shape->width <= tkg_route_capacity(route);
    case TKG_LEVEL_CLUSTER:
        return route->blocks > 1 && shape->width <= tkg_route_capacity(route);
    case TKG_LEVEL_SIEVE:
        return streams && shape->rows * tkg_route_pieces(route) <= INT32_MAX &&
               tkg_route_workspace(route, shape) <= shape->workspace_bytes;
    case TKG_LEVEL_POOL:
        return streams && shape->planned;
    default:
        return false;
    }
}

bool tkg_route_fits(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    tkg_geometry geometry;
    return fields_in_range(route) && level_serves(route, shape) && (limits->pdl || !route->pdl) &&
           limits->clusters[tkg_route_blocks(route)] > 0 &&
           tkg_route_geometry(route, shape->k, limits, &geometry);
}

/* Candidates of a split row, padded so that every row of them is aligned. */
static int64_t candidate_bytes(const tkg_route *route, int64_t rows, int32_t k) {
    return (rows * tkg_route_pieces(route) * k * 4 + 15) / 16 * 16;
}

size_t tkg_route_workspace(const tkg_route *route, const tkg_shape *shape) {
    if (tkg_route_pieces(route) == 1) return 0;
    return 2 * (size_t)candidate_bytes(route, shape->rows, shape->k);
}

static tkg_params window_params(const topkgen_args *args) {
    tkg_params params = {.scores = args->scores,
                         .scores_pitch = args->scores_pitch,
                         .scores_extent = (args->rows - 1) * args->scores_pitch + args->width,
                         .counts = args->lengths,
                         .row_starts = args->row_starts,
                         .rows = (uint32_t)args->rows,
                         .width = (uint32_t)args->width,
                         .k = (uint32_t)args->k,
                         .dtype = (uint32_t)args->dtype,
                         .tie_flip = args->ties == TOPKGEN_TIES_LOW ? UINT32_MAX : 0,
                         .zero = args->zeros == TOPKGEN_ZEROS_EQUAL ? 0.0F : -0.0F,
                         .next_n = 1,
                         .pool_size = 1};
    params.score_shift = args->dtype == TOPKGEN_F32 ? 2 : 1;
    const uint64_t pitch_bytes = (uint64_t)args->scores_pitch << params.score_shift;
    const uint64_t width_bytes = (uint64_t)args->width << params.score_shift;
    const uint64_t start_bits = (uintptr_t)args->scores | pitch_bytes;
    params.regular = !args->row_starts && (start_bits | width_bytes) % 16 == 0;
    params.starts_on_lines = params.regular && start_bits % TKG_LINE_BYTES == 0;
    if (args->row_ends) {
        params.counts = args->row_ends;
        params.counts_form = TKG_COUNTS_ENDS;
    } else if (args->seq_lens) {
        params.counts = args->seq_lens;
        params.counts_form = TKG_COUNTS_SEQUENCES;
        params.next_n = (uint32_t)args->next_n;
        params.compress_ratio = (uint32_t)args->compress_ratio;
    }
    return params;
}

static void set_outputs(tkg_params *params, const topkgen_args *args) {
    params->out = args->out;
    params->out_pitch = args->out_pitch;
    params->out_indices = args->out_indices;
    params->out_indices_pitch = args->out_indices_pitch;
    params->out_values = args->out_values;
    params->out_values_pitch = args->out_values_pitch;
    params->offsets = args->offsets;
    params->table = args->page_table;
    params->table_pitch = args->table_pitch;
    params->table_rows = (uint32_t)args->table_rows;
    params->table_width = (uint32_t)args->table_width;
    params->row_to_batch = args->row_to_batch;
    params->table_starts = args->table_starts;
    params->page_shift =
        args->page_table ? (uint32_t)__builtin_ctzll((uint64_t)args->page_size) : 0;
    params->pool_size = (uint32_t)args->pool_size;
    params->tail_is_fixed = args->tail == TOPKGEN_TAIL_FIXED;
    params->token_lens = args->token_lens;
    params->columns = (uint32_t)topkgen_columns(args);
    params->plain_output = args->pool_size == 1 && !args->out_indices && !args->out_values;
}

static void set_sieve(tkg_params *params, const tkg_route *route, const tkg_geometry *geometry) {
    const int32_t k = (int32_t)params->k;
    params->solo_max = (uint32_t)route->solo_max;
    params->rank_step = UINT32_MAX / (uint32_t)tkg_route_blocks(route);
    params->resident_max =
        (uint32_t)(route->resident_max > LEAST_RESIDENT_MAX ? route->resident_max
                                                            : LEAST_RESIDENT_MAX);
    params->ring_offset = geometry->ring_offset;
    params->ring_slots = (uint32_t)route->stages * (params->dtype == TKG_SCORES_F32 ? 1 : 2);
    params->evict_first = (uint32_t)route->evict_first;
    params->kept_offset = geometry->kept_offset;
    params->kept_capacity = geometry->kept_capacity;
    params->margin = (float)route->margin / 10;
    params->solo_sample_rate = tkg_sample_rate(route, k, geometry->kept_capacity);
    /* Scores that misled one sample may come in runs. Four times the sample, with twice the margin,
     * aims at as many survivors and allows for that. */
    const float growth = params->solo_sample_rate <= 0.125F ? 2.0F : 1.0F;
    params->retry_sample_rate = params->solo_sample_rate * growth * growth;
    params->retry_margin = params->margin * growth;
    if (route->blocks > 1) params->team_sample_rate = tkg_team_sample_rate(route, k, geometry);
}

static uint32_t pool_clusters(const tkg_route *route, int64_t rows, const tkg_limits *limits) {
    const int64_t fit = (int64_t)limits->clusters[tkg_route_blocks(route)] * route->occupancy;
    return (uint32_t)(rows < fit ? rows : fit);
}

/* Turns one launch into two: each piece's winners go to the workspace, and are selected among. */
static void split(const tkg_route *route, const topkgen_args *args, tkg_launch launches[2]) {
    const uint32_t pieces = (uint32_t)route->pieces;
    int32_t *indices = args->workspace;
    void *scores = (char *)args->workspace + candidate_bytes(route, args->rows, args->k);
    launches[0].params.pieces = pieces;
    launches[0].params.regular = launches[0].params.starts_on_lines = false;
    launches[0].params.least_piece = LEAST_PIECE;
    launches[1] = launches[0];

    const topkgen_args candidates = {.size = sizeof candidates,
                                     .k = args->k,
                                     .pool_size = 1,
                                     .out = indices,
                                     .out_pitch = args->k,
                                     .out_values = scores,
                                     .out_values_pitch = args->k};
    launches[0].grid_x *= pieces;
    launches[0].params.pass = TKG_PASS_PIECES;
    set_outputs(&launches[0].params, &candidates);

    tkg_params *merge = &launches[1].params;
    merge->pass = TKG_PASS_MERGE;
    merge->plain_output = false;
    merge->piece_indices = indices;
    merge->scores = scores;
    merge->scores_pitch = (int64_t)pieces * args->k;
    merge->scores_extent = args->rows * merge->scores_pitch;
}

int tkg_route_launches(const tkg_route *route, const topkgen_args *args, const tkg_limits *limits,
                       uint32_t *rare_counts, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    tkg_geometry geometry;
    tkg_route_geometry(route, args->k, limits, &geometry);
    tkg_launch *launch = &launches[0];
    *launch = (tkg_launch){.kernel = geometry.kernel,
                           .grid_x = (uint32_t)args->rows,
                           .grid_y = (uint32_t)tkg_route_blocks(route),
                           .threads = (uint32_t)route->threads,
                           .shared_bytes = geometry.shared_bytes,
                           .pdl = route->pdl != 0,
                           .params = window_params(args)};
    launch->params.rare_counts = rare_counts;
    launch->params.first_columns = (uint32_t)limits->sm_count / launch->grid_y + 1;
    launch->params.pages_offset = geometry.pages_offset;
    launch->params.pages_capacity = geometry.pages_capacity;
    set_outputs(&launch->params, args);
    if (tkg_level_sieves(route->level)) set_sieve(&launch->params, route, &geometry);
    if (route->level == TKG_LEVEL_POOL) {
        launch->grid_x = pool_clusters(route, args->rows, limits);
        launch->params.plan = args->plan;
    }
    if (tkg_route_pieces(route) == 1) return 1;
    split(route, args, launches);
    return 2;
}

tkg_launch tkg_plan_launch(const tkg_route *route, const topkgen_args *args,
                           const tkg_limits *limits, int32_t *plan) {
    tkg_launch launch = {.grid_x = 1,
                         .grid_y = 1,
                         .threads = TKG_BINS,
                         .shared_bytes = TKG_PLAN_SHARED_BYTES,
                         .params = window_params(args)};
    while (limits->kernels[launch.kernel].level != TKG_LEVEL_PLAN)
        launch.kernel++;
    launch.params.plan_out = plan;
    if (route->level == TKG_LEVEL_POOL) {
        launch.params.pool_clusters = pool_clusters(route, args->rows, limits);
        launch.params.pool_blocks = (uint32_t)tkg_route_blocks(route);
        launch.params.solo_max = (uint32_t)route->solo_max;
        launch.params.row_cost = (uint32_t)route->row_cost;
    }
    return launch;
}
