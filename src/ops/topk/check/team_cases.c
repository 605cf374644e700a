/* Full calls on chosen routes, for the paths that only a team of blocks takes. */
#include "ops/topk/args.h"
#include "ops/topk/check/listing.h"
#include "ops/topk/launch.h"

enum { SMALL_TEAM = 3 };

#define ON(chosen)                                                                                 \
    .base = {.tuned_only = true, .has_route = true, .route = (chosen), .fresh_plan = true}

/* No row takes one block, for being short or because a plan finds that cheaper. */
static tkg_route team_route(const tkg_kernel *kernel, int32_t blocks) {
    tkg_route route = tkg_route_for_kernel(kernel, blocks);
    route.own[TKG_SOLO_MAX] = route.own[TKG_ROW_COST] = 0;
    return route;
}

/* A sort that the team shares and one that its first block does, both too crowded for even bins. */
static void add_sorts(tkg_case_list *list, tkg_route route) {
    ADD(TEAMS, SIZE(2, 12000, 2400), TKG_LENGTHS(12000, 5000), PATTERN(INFINITIES, 300), SORTED,
        KEEPING(2, 3), .out_values = true, .out_counts = true, ON(route));
    route.own[TKG_RESIDENT_MAX] = 0;
    ADD(TEAMS, SIZE(2, 12000, 300), PATTERN(FEW_FINITE, 200), SORTED, .smallest = true,
        .drop_masked = true, KEEPING(1, 1), .dtype = TOPKGEN_F16, .pool_size = 2,
        .token_lens = true, .out_indices = true, .out_values = true, .out_counts = true, ON(route));
}

/* Masked winners of a piece are dropped only by the merge. */
static void add_pieces(tkg_case_list *list, tkg_route route) {
    route.pieces = 2;
    ADD(TEAMS, SIZE(1, 34000, 2400), PATTERN(FEW_FINITE, 2350), SORTED, .drop_masked = true,
        KEEPING(3, 2), .out_values = true, .out_counts = true, ON(route));
}

/* More rows than teams, so that each takes shared sorts, unshared ones and short rows in turn. */
static void add_turns(tkg_case_list *list, tkg_route route) {
    ADD(TEAMS, SIZE(16, 20000, 1700), SORTED, PATTERN(FLOOD, 900), .drop_masked = true,
        TKG_LENGTHS(20000, 19999, 19998, 19997, 19996, 19995, 19994, 19993, 19992, 19991, 19990,
                    19989, 19988, 19987, 1701, 9),
        .out_counts = true, ON(route));
}

/* For a level whose list of winners takes all of shared memory: k at its capacity, with every
 * survivor in the last block, and then a sort that passes it. */
static void add_overflows(tkg_case_list *list, const tkg_limits *limits, tkg_route route) {
    const topkgen_args given = {.size = sizeof given, .rows = 1, .k = TOPKGEN_MAX_WIDTH};
    topkgen_args args;
    if (tkg_check_shape_args(&given, &args) != TOPKGEN_OK) return;
    args.width = TOPKGEN_MAX_WIDTH;
    const tkg_shape shape = tkg_shape_of(&args);
    if (!tkg_route_fits(&route, &shape, limits)) return;
    tkg_launch launches[TKG_MAX_LAUNCHES];
    tkg_route_launches(&route, &args, limits, NULL, launches);
    const int32_t room = (int32_t)tkg_params_of(launches).entries_capacity;
    ADD(TEAMS, SIZE(1, 3 * room, room), SCORES(RAMP), ON(route));
    ADD(TEAMS, SIZE(1, room + 99, room), PATTERN(SPRINKLED, 2000), SORTED, .drop_masked = true,
        KEEPING(2, 1), .pool_size = 2, .out_counts = true, ON(route));
}

void tkg_add_team_cases(tkg_case_list *list, const tkg_limits *limits, bool small) {
    const bool has_teams = limits->clusters[SMALL_TEAM] > 0;
    const tkg_level *done = NULL;
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const tkg_kernel *kernel = &limits->kernels[i];
        const tkg_level *level = kernel->level;
        const tkg_route route = team_route(kernel, has_teams ? SMALL_TEAM : 1);
        const tkg_shape shape = {.rows = 2,
                                 .width = 12000,
                                 .k = 2400,
                                 .planned = true,
                                 .full = true,
                                 .own = {[TKG_SORTS] = true}};
        if (level->op != &tkg_topk || level == done || kernel->serves == TKG_PLAIN_CALLS ||
            !tkg_route_fits(&route, &shape, limits))
            continue;
        done = level;
        if (has_teams) add_sorts(list, route);
        if (level->free_fields & TKG_FREE(pieces)) add_pieces(list, route);
        if (level->takes_plan && has_teams && !small)
            add_turns(list, team_route(kernel, TKG_LARGEST_CLUSTER));
        add_overflows(list, limits, team_route(kernel, has_teams ? 2 : 1));
    }
}
