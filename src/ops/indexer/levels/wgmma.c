#include "ops/indexer/levels/wgmma.h"

#include <string.h>

#include "templates/ops/indexer/wgmma_params.h"
#include "templates/simt/lanes.h"

enum {
    TILINGS = 2,
    LEAST_STAGES = 2,
    ROWS_READ_ONCE = 8, /* of a request: a promise */
    LEAST_SHARED_BYTES = TKG_KEYS_OFFSET + LEAST_STAGES * TKG_STAGE_KEY_BYTES +
                         TKG_QUERY_SLOTS * TKG_MOST_COLUMNS * TKG_HEAD_DIM
};

/* It decides a score's bits, so it asks nothing that differs between a GPU's contexts. */
bool tkg_has_warp_groups(const tkg_limits *limits) {
    return !limits->poses_as_older && limits->shared_per_block >= LEAST_SHARED_BYTES &&
           tkg_level_kernel(&tkg_indexer_wgmma, limits);
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int32_t group_rows(const tkg_route *route, const tkg_shape *shape) {
    return route->vectors * TKG_VECTOR_COLUMNS / shape->own[TKG_PADDED_HEADS];
}

/* The most rows that read a page of keys together, as a power of two. */
static int32_t capacity(const tkg_route *route, const tkg_shape *shape) {
    int32_t rows = 1;
    while (rows < shape->own[TKG_SHARING_ROWS] && rows <= group_rows(route, shape))
        rows *= 2;
    return rows;
}

static int32_t slot_bytes(const tkg_route *route, const tkg_shape *shape) {
    return capacity(route, shape) * shape->own[TKG_PADDED_HEADS] * TKG_HEAD_DIM;
}

static int32_t queries_offset(const tkg_route *route) {
    return TKG_KEYS_OFFSET + route->stages / TKG_STAGE_PAGES * TKG_STAGE_KEY_BYTES;
}

static int32_t shared_bytes(const tkg_route *route, const tkg_shape *shape) {
    return queries_offset(route) + TKG_QUERY_SLOTS * slot_bytes(route, shape);
}

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    const int32_t stages = route->stages / TKG_STAGE_PAGES, bytes = shared_bytes(route, shape);
    return tkg_has_warp_groups(limits) &&
           capacity(route, shape) >= least(shape->own[TKG_SHARING_ROWS], ROWS_READ_ONCE) &&
           stages >= LEAST_STAGES && stages <= TKG_MOST_STAGES && route->occupancy >= 1 &&
           route->occupancy <= kernel->occupancy && bytes <= limits->shared_per_block &&
           route->occupancy * (bytes + limits->shared_reserved) <= limits->shared_per_sm;
}

/* Sheets end between requests, where those are small enough. */
static void set_sheets(tkg_wgmma_launch *launch) {
    const uint32_t next_n = launch->call.next_n, rows = launch->call.rows;
    launch->sheet_rows = next_n <= SIMT_LANES ? SIMT_LANES / next_n * next_n : SIMT_LANES;
    launch->bin_rows = ((rows - 1) / (launch->sheet_rows * TKG_MOST_BINS) + 1) * launch->sheet_rows;
    launch->bins = (rows - 1) / launch->bin_rows + 1;
}

/* The bytes that some rows span, if they are few enough to prefetch whole, or else 0. */
static uint32_t small_span(int64_t rows, int64_t pitch, int64_t length) {
    enum { MOST = 512 << 10 };
    const int64_t span = (rows - 1) * pitch + length;
    return rows > 0 && span <= MOST ? (uint32_t)span : 0;
}

/* Only for a call's first chunk: a call with several is long enough without. */
static void set_prefetches(tkg_wgmma_launch *launch, int64_t sm_count) {
    enum { WORD = 4, PAGES_AN_SM = 3 }; /* more would delay the loads that they run ahead of */
    const tkg_index_params *call = &launch->call;
    if (call->first_row > 0) return;
    const int64_t requests = call->rows / call->next_n, heads = call->heads;
    const int64_t columns = (call->width + TKG_PAGE_KEYS - 1) / TKG_PAGE_KEYS;
    launch->row_bytes = small_span(call->rows, WORD, WORD);
    launch->count_bytes =
        call->counts_requests ? small_span(requests, WORD, WORD) : launch->row_bytes;
    launch->q_bytes = small_span(call->rows, call->q_pitch, heads * TKG_HEAD_DIM);
    launch->weight_bytes = small_span(call->rows, call->weights_pitch * WORD, heads * WORD);

    launch->requests = call->row_to_batch ? 0 : (uint32_t)least(requests, call->table_rows);
    if (launch->requests == 0) return;
    launch->table_bytes = small_span(launch->requests, call->table_pitch * WORD, columns * WORD);
    launch->early_pages = (uint32_t)least(launch->requests * columns, sm_count * PAGES_AN_SM);
    launch->by_requests = tkg_divisor_of(launch->requests);
}

static void set_tilings(const tkg_index_params *call, tkg_launch *launch) {
    const uint64_t keys = call->table ? TKG_PAGE_KEYS : call->width;
    const uint64_t outer = call->table ? call->pages : 1;
    const uint64_t pitch = call->table ? (uint64_t)call->keys_pitch : keys * TKG_HEAD_DIM;
    const tkg_tiling tilings[TILINGS] = {
        {call->keys,
         {TKG_HEAD_DIM, keys, outer},
         {TKG_HEAD_DIM, pitch},
         {TKG_HEAD_DIM, TKG_PAGE_KEYS, 1},
         .of_floats = false},
        {call->scales, {keys, 1, outer}, {pitch, pitch}, {TKG_PAGE_KEYS, 1, 1}, .of_floats = true}};
    launch->tilings = TILINGS;
    for (size_t at = 0; at < TILINGS; at++)
        memcpy(launch->params + at * TKG_TILE_MAP_BYTES, &tilings[at], sizeof *tilings);
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_scoring *scoring = call->args;
    const tkg_route *route = call->route;
    const int64_t pages =
        (int64_t)scoring->params.rows * (scoring->params.width / TKG_PAGE_KEYS + 2);
    const int64_t blocks = least(pages, (int64_t)call->limits->sm_count * route->occupancy);
    const uint32_t query_bytes = (uint32_t)slot_bytes(route, &scoring->shape);
    tkg_wgmma_launch own = {.call = scoring->params,
                            .block_step = UINT32_MAX / (uint32_t)blocks,
                            .capacity = (uint32_t)capacity(route, &scoring->shape),
                            .group_rows = (uint32_t)group_rows(route, &scoring->shape),
                            .stages = (uint32_t)route->stages / TKG_STAGE_PAGES,
                            .evict_first = (uint32_t)route->evict_first,
                            .queries_offset = (uint32_t)queries_offset(route),
                            .slot_bytes = query_bytes,
                            .query_cost = 1 + query_bytes / TKG_STAGE_KEY_BYTES};
    set_sheets(&own);
    set_prefetches(&own, call->limits->sm_count);
    *launches = (tkg_launch){.kernel = call->kernel,
                             .grid_x = (uint32_t)blocks,
                             .grid_y = 1,
                             .threads = (uint32_t)route->threads,
                             .shared_bytes = (uint32_t)shared_bytes(route, &scoring->shape),
                             .pdl = route->pdl != 0};
    enum { OWN_OFFSET = TILINGS * TKG_TILE_MAP_BYTES };
    _Static_assert(OWN_OFFSET + sizeof own <= sizeof launches->params,
                   "raise TKG_MAX_PARAMS_BYTES");
    memcpy(launches->params + OWN_OFFSET, &own, sizeof own);
    set_tilings(&own.call, launches);
    return 1;
}

static void set_defaults(tkg_route *route) {
    route->stages = LEAST_STAGES * TKG_STAGE_PAGES;
    route->occupancy = 1;
}

static void candidates(const tkg_kernel *kernel, tkg_offers *offers) {
    static const int32_t pages_in_flight[] = {4, 6, 10, 16};
    tkg_route route = tkg_route_for_kernel(kernel, 1);
    for (route.occupancy = 1; route.occupancy <= kernel->occupancy; route.occupancy++) {
        for (size_t at = 0; at < sizeof pages_in_flight / sizeof *pages_in_flight; at++) {
            route.stages = pages_in_flight[at];
            for (route.evict_first = 0; route.evict_first <= 1; route.evict_first++)
                tkg_offer(offers, &route);
        }
    }
}

/* The distance from the route that is usually best. Light blocks start beside the kernel before
 * them, so take the narrowest that reads the keys least. Two may then land on one SM while another
 * has none, so all but a small call fill every place. */
static double rough_time(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    enum { SMALL_CALL_PAGES_AN_SM = 8, LONG_CALL_PAGES_AN_SM = 256 };
    const int64_t sharing = shape->own[TKG_SHARING_ROWS];
    const bool reads_once = sharing <= capacity(route, shape);
    const int64_t pages = shape->rows / sharing * shape->width / TKG_PAGE_KEYS;
    const bool is_small = pages <= (int64_t)SMALL_CALL_PAGES_AN_SM * limits->sm_count;
    const int32_t places = tkg_route_kernel(route, shape, limits)->occupancy;
    const int32_t occupancy = is_small ? 1 : places;
    const bool is_long = pages > (int64_t)LONG_CALL_PAGES_AN_SM * limits->sm_count;
    const int32_t stages = occupancy > 1 && !is_long ? 4 : 6;
    const int misses = (route->occupancy != occupancy) +
                       (route->stages != (reads_once ? stages : 10)) +
                       (route->evict_first != reads_once);
    return (reads_once ? route->vectors : 32 - route->vectors) + misses / 4.0;
}

const tkg_level tkg_indexer_wgmma = {
    .name = "wgmma",
    .op = &tkg_indexer,
    .fits = fits,
    .launches = make_launches,
    .candidates = candidates,
    .set_defaults = set_defaults,
    .rough_time = rough_time,
    .free_fields = 1U << TKG_INDEX_FIELD_stages | 1U << TKG_INDEX_FIELD_occupancy |
                   1U << TKG_INDEX_FIELD_evict_first,
};
