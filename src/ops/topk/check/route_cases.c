/* Cases that are built against a GPU's own routes. */
#include "core/handle.h"
#include "ops/topk/args.h"
#include "ops/topk/check/cases.h"
#include "ops/topk/launch.h"

enum { WIDEST_PROBE = 1 << 20, MOST_PROBED_ROWS = 1100, MOST_TABLE_SCORES = 1 << 22 };

/* ---- The dispatch table's edges. */

static bool route_of(const topkgen_handle *handle, tkg_shape shape, tkg_route *route) {
    *route = (tkg_route){0};
    return tkg_handle_route(handle, &tkg_topk, &shape, route) == TOPKGEN_OK;
}

/* One full row, rows at the route's own thresholds, and then short ones. */
static void add_table_case(tkg_case_list *list, const topkgen_handle *handle, tkg_shape shape) {
    tkg_route route;
    if (shape.rows < 1 || shape.width < 1 || shape.rows * shape.width > MOST_TABLE_SCORES ||
        !route_of(handle, shape, &route))
        return;
    tkg_topk_case item = {.rows = (int32_t)shape.rows,
                          .width = shape.width,
                          .k = shape.k,
                          .dtype = shape.dtype,
                          TKG_LENGTHS(shape.width),
                          .translation = TKG_TRANSLATE_PAGES,
                          .base = {.tuned_only = true, .for_table = true}};
    for (int i = tkg_topk.field_count - 1; i >= 0; i--) {
        const int32_t threshold = tkg_route_value(&route, &tkg_topk.fields[i]);
        if (!tkg_topk.fields[i].counts_scores || threshold <= 0 || threshold >= shape.width)
            continue;
        for (int32_t step = -1; step <= 1 && item.length_count < TKG_LISTED_LENGTHS - 1; step++)
            item.lengths[item.length_count++] = threshold + step;
    }
    item.lengths[item.length_count++] = shape.k + 1;
    tkg_add_topk_case(list, TKG_KIND_TABLE, item);
}

static tkg_shape moved(tkg_shape shape, bool along_rows, int32_t to) {
    if (along_rows)
        shape.rows = to;
    else
        shape.width = to;
    return shape;
}

/* Bisects for the places where the route changes, and adds the shapes around each. */
static void add_edges_along(tkg_case_list *list, const topkgen_handle *handle, tkg_shape shape,
                            bool along_rows) {
    const int32_t end = along_rows ? MOST_PROBED_ROWS : WIDEST_PROBE;
    for (int32_t low = 1; low < end;) {
        tkg_route here;
        tkg_route there;
        int32_t high = low + (low / 4) + 1;
        route_of(handle, moved(shape, along_rows, low), &here);
        route_of(handle, moved(shape, along_rows, high), &there);
        if (!tkg_route_equal(&here, &there)) {
            while (high - low > 1) {
                const int32_t middle = low + ((high - low) / 2);
                route_of(handle, moved(shape, along_rows, middle), &there);
                *(tkg_route_equal(&here, &there) ? &low : &high) = middle;
            }
            for (int32_t at = low - 1; at <= high; at++)
                add_table_case(list, handle, moved(shape, along_rows, at));
        }
        low = high;
    }
}

void tkg_add_table_cases(tkg_case_list *list, const topkgen_handle *handle) {
    static const tkg_shape lines[] = {
        {.rows = 1, .width = 32768, .k = 512, .workspace_bytes = SIZE_MAX},
        {.rows = 8, .width = 16384, .k = 2048, .workspace_bytes = SIZE_MAX},
        {.rows = 32, .width = 65536, .k = 1024, .dtype = TOPKGEN_BF16},
        {.rows = 128, .width = 4096, .k = 100},
    };
    for (int32_t i = 0; i < TKG_COUNT_OF(lines); i++) {
        add_edges_along(list, handle, lines[i], false);
        add_edges_along(list, handle, lines[i], true);
    }
}

/* ---- The sampler. */

/* Only a sample has a margin. */
static bool takes_samples(const tkg_level *level) {
    return level->op == &tkg_topk && (level->free_fields & TKG_FREE(margin));
}

/* Asks the launch itself how much of a row it will sample. */
static bool aim_at_route(tkg_topk_case *item, const tkg_limits *limits) {
    const topkgen_args given = {.size = sizeof given,
                                .rows = item->rows,
                                .width = item->width,
                                .k = item->k,
                                .dtype = item->dtype};
    topkgen_args args;
    if (tkg_check_shape_args(&given, &args) != TOPKGEN_OK) return false;
    args.order = item->order;
    args.nan = item->nan;
    tkg_shape shape = tkg_shape_of(&args);
    shape.planned = true;
    if (!tkg_route_fits(&item->base.route, &shape, limits)) return false;
    tkg_launch launches[TKG_MAX_LAUNCHES];
    tkg_route_launches(&item->base.route, &args, limits, NULL, launches);
    const tkg_params params = tkg_params_of(launches);
    item->pattern.sample_threads = item->base.route.threads;
    item->pattern.sample_rate =
        item->base.route.blocks > 1 ? params.team_sample_rate : params.solo_sample_rate;
    return true;
}

static void add_misleading(tkg_case_list *list, const tkg_limits *limits, tkg_topk_case item) {
    if (!aim_at_route(&item, limits)) return;
    item.pattern.shape = TKG_PATTERN_SAMPLED;
    tkg_add_topk_case(list, TKG_KIND_SAMPLER, item);
    item.pattern.shape = TKG_PATTERN_UNSAMPLED;
    tkg_add_topk_case(list, TKG_KIND_SAMPLER, item);
}

/* With no margin and little room for survivors, samples fail until the row is counted in full. */
static void add_cramped(tkg_case_list *list, const tkg_limits *limits, tkg_topk_case item,
                        int32_t most_k) {
    item.base.route.own[TKG_MARGIN] = 0;
    for (item.base.route.occupancy = 8; item.base.route.occupancy > 0;
         item.base.route.occupancy--) {
        if (!aim_at_route(&item, limits)) continue;
        for (int32_t step = 256; step > 0; step /= 2) {
            tkg_topk_case larger = item;
            while (larger.k <= most_k && aim_at_route(&larger, limits)) {
                item = larger;
                larger.k += step;
            }
        }
        tkg_add_topk_case(list, TKG_KIND_SAMPLER, item);
        return;
    }
}

/* A route on which no row is short enough to be held, or to take one block. */
static tkg_case always_sampling(const tkg_kernel *kernel, int32_t blocks) {
    tkg_route route = tkg_route_for_kernel(kernel, blocks);
    route.own[TKG_RESIDENT_MAX] = route.own[TKG_SOLO_MAX] = 0;
    return (tkg_case){.tuned_only = true, .has_route = true, .route = route};
}

void tkg_add_sampler_cases(tkg_case_list *list, const tkg_limits *limits, bool small) {
    int32_t turns[TKG_FULL_CALLS + 1] = {0}; /* by what a kernel serves */
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const tkg_kernel *kernel = &limits->kernels[i];
        const bool full = kernel->serves != TKG_PLAIN_CALLS;
        if (!takes_samples(kernel->level) || kernel->pdl || (small && turns[kernel->serves] > 0))
            continue;
        for (int32_t blocks = 1; blocks <= 2; blocks++) {
            const int32_t turn = turns[kernel->serves]++;
            tkg_topk_case item = {.rows = small ? 1 : 2,
                                  .width = small ? 40000 : 100000 + (1001 * turn),
                                  .k = kernel->k ? kernel->k : 700,
                                  .dtype = turn % 3,
                                  .ties = turn / 3 % 2,
                                  .nan = full ? TOPKGEN_NAN_HIGH : TOPKGEN_NAN_LOW,
                                  .order = full && turn % 4 == 1,
                                  .smallest = full && turn % 3 == 1,
                                  .scores_shift = turn % 5,
                                  .base = always_sampling(kernel, blocks)};
            add_misleading(list, limits, item);
            item.rows = small ? 2 : 6;
            item.width = small ? 20000 : 40000;
            item.dtype = TOPKGEN_F32;
            add_cramped(list, limits, item, full ? item.width / 4 : TOPKGEN_MAX_K);
        }
    }
}
