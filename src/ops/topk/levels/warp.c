/* Rows that the registers of some lanes of one warp hold. A lane has `vectors` runs of 32 bytes,
 * and a row the fewest lanes that hold both the width and `resident_max`, up to the whole warp. */
#include "ops/topk/levels/warp.h"

#include "ops/topk/args.h"
#include "ops/topk/launch.h"
#include "templates/ops/topk/warp_layout.h"

enum { LEAST_TIMED_K = 511 };

bool tkg_has_short_rows(const tkg_shape *shape) {
    return shape->width <= TKG_TILE && (shape->full || shape->k < LEAST_TIMED_K);
}

static int32_t lane_scores(const tkg_route *route, const tkg_shape *shape) {
    return route->vectors * TKG_WARP_RUN_BYTES / (int32_t)tkg_score_bytes(shape->dtype);
}

static int32_t row_lanes(const tkg_route *route, const tkg_shape *shape) {
    const int32_t least = route->own[TKG_RESIDENT_MAX];
    const int32_t scores = shape->width > least ? shape->width : least;
    int32_t lanes = 1;
    while (lanes < SIMT_LANES && lanes * lane_scores(route, shape) < scores)
        lanes *= 2;
    return lanes;
}

/* In whole quads, and at least one. */
static int32_t most_winners(const tkg_shape *shape) {
    const int32_t most = tkg_most_winners(shape);
    return most > 0 ? (most + 3) / 4 * 4 : 4;
}

static int32_t shared_bytes(const tkg_route *route, const tkg_shape *shape) {
    return route->threads / SIMT_LANES *
           TKG_WARP_BYTES(SIMT_LANES / row_lanes(route, shape), most_winners(shape),
                          shape->own[TKG_SORTS]);
}

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    (void)kernel;
    return route->blocks <= 1 && shape->width <= SIMT_LANES * lane_scores(route, shape) &&
           shared_bytes(route, shape) <= limits->shared_per_block;
}

static uint32_t out_form(const tkg_params *params) {
    if (params->table || params->offsets || params->out_indices || params->out_counts ||
        params->pool_size > 1)
        return TKG_AS_TOKENS;
    const uint64_t words = (uint64_t)params->out_pitch | params->columns << params->out_is_wide;
    return (uintptr_t)params->out % 16 == 0 && words % 4 == 0 ? TKG_AS_VECTORS : TKG_AS_INDICES;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_shape *shape = call->shape;
    const tkg_geometry geometry = {.shared_bytes = (uint32_t)shared_bytes(call->route, shape)};
    const int32_t lanes = row_lanes(call->route, shape), block_rows = call->route->threads / lanes;
    tkg_params params = tkg_start_launch(call, &geometry, launches);
    launches->grid_x = (uint32_t)((shape->rows + block_rows - 1) / block_rows);
    params.group_shift = (uint32_t)__builtin_ctz((unsigned)lanes);
    params.most_winners = (uint32_t)most_winners(shape);
    params.out_form = out_form(&params);
    tkg_set_params(launches, &params);
    return 1;
}

/* With the fewest lanes, and with a warp a row, which finishes few rows sooner. */
static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    if (!tkg_has_short_rows(offers->shape)) return;
    tkg_route route = tkg_route_for_kernel(kernel, 1);
    if (!tkg_offer(offers, &route) || row_lanes(&route, offers->shape) == SIMT_LANES) return;
    route.own[TKG_RESIDENT_MAX] = SIMT_LANES * lane_scores(&route, offers->shape);
    tkg_offer(offers, &route);
}

/* A pass is a turn of a warp's lanes over the columns of its rows. */
static double passes(int32_t columns, int32_t lanes, const tkg_shape *shape) {
    const int64_t room = SIMT_LANES / lanes, rows = shape->rows < room ? shape->rows : room;
    return (double)rows * columns / SIMT_LANES;
}

/* One warp's way from start to end, and then what each warp adds to the load of its SM, in the
 * unit of rough_time.h. */
static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const int32_t lanes = row_lanes(route, shape), winners = most_winners(shape);
    const int32_t listed =
        winners < lane_scores(route, shape) ? winners : lane_scores(route, shape);
    const double writing = passes(shape->k, lanes, shape) * (shape->full ? 3 : 1);
    double alone = 9600 + (100 * listed) + (400 * writing);
    double load = 500 + (90 * route->vectors) + (30 * writing);
    if (shape->width > shape->k)
        alone += 6100 + (lanes < SIMT_LANES ? 1400 * __builtin_ctz((unsigned)lanes) : 0);
    if (shape->own[TKG_SORTS]) {
        alone += 3500 + (passes(winners, lanes, shape) * (2600 + (21 * winners)));
        load += passes(winners, lanes, shape) * (70 + (4 * winners));
    }
    return alone + (load * (double)shape->rows * lanes / SIMT_LANES / limits->sm_count);
}

const tkg_level tkg_topk_warp = {
    .name = "warp",
    .op = &tkg_topk,
    .fits = fits,
    .launches = make_launches,
    .candidates = candidates,
    .rough_time = rough_time,
    .free_fields = TKG_FREE(resident_max),
};
