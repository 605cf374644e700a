/* Prints the launches of every candidate route for fixed calls, on a made-up GPU of each built
 * architecture. `ninja digests` hashes them. */
#include <stdio.h>

#include "core/route_text.h"
#include "ops/topk/args.h"
#include "ops/topk/levels/plan.h"
#include "tools/bench/index_example.h"

static tkg_limits made_up_limits(const tkg_arch *arch) {
    tkg_limits limits = {.sm_count = 132,
                         .shared_per_block = arch->shared_per_block,
                         .shared_per_sm = arch->shared_per_block + 1024,
                         .shared_reserved = 1024,
                         .l2_bytes = 50 << 20,
                         .pdl = arch->pdl,
                         .kernels = arch->kernels,
                         .kernel_count = arch->kernel_count};
    for (int32_t blocks = 1; blocks <= (arch->clusters ? TKG_LARGEST_CLUSTER : 1); blocks++)
        limits.clusters[blocks] = 6 * (16 / blocks) + 2 * (18 / blocks);
    return limits;
}

static bool pads_a_tiling(const tkg_launch *launch, size_t at) {
    return at / TKG_TILE_MAP_BYTES < (size_t)launch->tilings &&
           at % TKG_TILE_MAP_BYTES >= TKG_END_OF(tkg_tiling, of_floats);
}

static void print_launch(const char *group, const char *how, const tkg_launch *launch) {
    printf("%s: %s: %s, %u x %u x %u, %u bytes, pdl %d,", group, how, launch->kernel->name,
           launch->grid_x, launch->grid_y, launch->threads, launch->shared_bytes, launch->pdl);
    for (size_t at = 0; at < sizeof launch->params; at++)
        if (launch->params[at] && !pads_a_tiling(launch, at))
            printf(" %zu=%u", at, launch->params[at]);
    printf("\n");
}

static void print_call(const tkg_arch *arch, const tkg_operator *op, const void *args) {
    const tkg_limits limits = made_up_limits(arch);
    const tkg_shape shape = op->shape(args);
    tkg_route routes[TKG_MAX_CANDIDATES];
    char group[64];
    char text[TKG_ROUTE_TEXT_SIZE];
    const int count = tkg_candidate_routes(op, &shape, &limits, routes);
    for (const tkg_route *route = routes; route < routes + count; route++) {
        (void)snprintf(group, sizeof group, "%s %s launches", arch->name, route->level->name);
        tkg_route_text(route, text);
        tkg_launch launches[TKG_MAX_LAUNCHES + 1] = {0};
        int made = tkg_route_launches(route, args, &limits, NULL, launches);
        if (shape.planned) launches[made++] = tkg_plan_launch(route, args, &limits, (int32_t *)64);
        for (int i = 0; i < made; i++)
            print_launch(group, text, &launches[i]);
    }
    if (tkg_untuned_route(op, &shape, &limits, routes))
        printf("%s %suntuned routes: %s\n", arch->name, op == &tkg_topk ? "" : "indexer's ",
               tkg_route_text(routes, text));
}

/* The addresses are never read. */
static topkgen_args fixed_call(int turn) {
    static const int64_t rows[] = {1, 8, 30, 132, 4096};
    static const int64_t widths[] = {300, 4096, 16001, 65536, 1 << 18, 1 << 22};
    static const int32_t ks[] = {100, 512, 1024, 2048, 4096};
    topkgen_args args = {.size = sizeof args,
                         .rows = rows[turn % 5],
                         .width = widths[turn / 5 % 6],
                         .k = ks[turn / 30 % 5],
                         .dtype = turn % 3,
                         .ties = turn % 2,
                         .scores = (const void *)(1ULL << 40),
                         .lengths = (const int32_t *)(2ULL << 40),
                         .out = (int32_t *)(3ULL << 40),
                         .workspace = (void *)(4ULL << 40),
                         .workspace_bytes = 1 << 30};
    if (turn < 150) return args;
    args.plan = (const int32_t *)(5ULL << 40);
    args.page_table = (const int32_t *)(6ULL << 40);
    args.table_rows = args.rows;
    args.table_width = args.width;
    args.page_size = 64;
    args.pool_size = turn % 7 == 0 ? 4 : 0;
    return args;
}

/* The same shapes for the full kernels, with a small and a large k too. */
static topkgen_args full_call(int turn) {
    static const int32_t ks[] = {8, 100, 1024, 8192, 40000};
    topkgen_args args = fixed_call(turn);
    args.k = ks[turn / 30 % 5];
    args.order = turn / 7 % 2;
    args.smallest = turn % 11 < 4;
    args.nan = turn % 13 < 6;
    args.drop_masked = turn % 17 < 6;
    args.keep_first = turn % 4;
    args.keep_last = 1;
    return args;
}

static topkgen_status print_calls(const tkg_arch *arch) {
    for (int turn = 0; turn < 600; turn++) {
        topkgen_args args = turn < 300 ? fixed_call(turn) : full_call(turn - 300);
        TKG_TRY(tkg_check_args(&args, &args));
        print_call(arch, &tkg_topk, &args);
    }
    static const int32_t heads[] = {20, 32, 64};
    static const int64_t requests[] = {1, 8, 132, 2048};
    static const int32_t widths[] = {300, 8192, 100001, 1 << 20};
    static const int32_t next_ns[] = {1, 2, 3, 4, 8};
    for (int turn = 0; turn < 144; turn++) {
        const tkg_phase phase = (tkg_phase)(turn / 48);
        const int32_t next_n = phase == TKG_PHASE_DECODE ? next_ns[turn % 5] : 1;
        topkgen_index_args args;
        TKG_TRY(tkg_index_example(phase, heads[turn % 3], requests[turn / 3 % 4] * next_n,
                                  widths[turn / 12 % 4], next_n, &args));
        const tkg_scoring scoring = tkg_scoring_of(&args);
        print_call(arch, &tkg_indexer, &scoring);
    }
    return TOPKGEN_OK;
}

int main(void) {
    for (const tkg_arch *arch = tkg_targets[TOPKGEN_BACKEND_CUDA].built; arch->name; arch++) {
        if (print_calls(arch) == TOPKGEN_OK) continue;
        (void)fprintf(stderr, "%s\n", topkgen_last_error());
        return 1;
    }
    return 0;
}
