/* What engines send, on chosen routes: the usual call on scores like a model's, and unequal rows
 * with no plan. */
#include "ops/topk/check/listing.h"
#include "ops/topk/operator.h"

#define ON(chosen) .base = {.tuned_only = true, .has_route = true, .route = (chosen)}
#define UNPLANNED_ON(chosen)                                                                       \
    .base = {.tuned_only = true, .has_route = true, .route = (chosen), .without_plan = true}

enum { K = 512, SMALL_TEAM = 3, NARROW_MARGIN = 40 };

static tkg_route always_sampling(const tkg_kernel *kernel, int32_t blocks) {
    tkg_route route = tkg_route_for_kernel(kernel, blocks);
    route.own[TKG_RESIDENT_MAX] = route.own[TKG_SOLO_MAX] = 0;
    return route;
}

/* Runs that mislead a sample which takes them for independent scores, and cuts in ReLU's zeros. */
static void add_model_rows(tkg_case_list *list, const tkg_kernel *kernel, int32_t team,
                           bool small) {
    tkg_route alone = always_sampling(kernel, 1);
    alone.own[TKG_MARGIN] = NARROW_MARGIN;
    ADD(MODEL, SIZE(small ? 1 : 24, 24576, K), SCORES(RECENT_RUNS), PAGED, ON(alone));
    EACH_TIES(ties) {
        ADD(MODEL, SIZE(small ? 1 : 4, 24576, K), PATTERN(POSITIVES, 100), .ties = ties, ON(alone));
        ADD(MODEL, SIZE(small ? 1 : 4, 24576, K), SCORES(ZEROS_RUNS), .ties = ties, PAGED,
            ON(always_sampling(kernel, team)));
    }
    /* Too many survive, and only some rounds are read again. */
    tkg_route too_wide = always_sampling(kernel, team);
    too_wide.own[TKG_MARGIN] = 200;
    ADD(SAMPLER, SIZE(1, 131072, K), SCORES(RAMP), PAGED, ON(too_wide));
    if (!small) ADD(SAMPLER, SIZE(1, 131072, K), SCORES(DESCENDING), ON(too_wide));
}

/* Lengths of every class, in up to as many rows as a block has threads. */
static void add_unequal_rows(tkg_case_list *list, const tkg_kernel *kernel, int32_t team,
                             bool small) {
    tkg_route route = tkg_route_for_kernel(kernel, team);
    route.own[TKG_ROW_COST] = 2048;
    ADD(BALANCE, SIZE(small ? 7 : 40, 40000, K),
        TKG_LENGTHS(600, 40000, -1, 9000, 20000, K, 3000, 1500), PAGED, UNPLANNED_ON(route));
    if (small) return;
    ADD(BALANCE, SIZE(kernel->threads, 3000, K), .random_lengths = true, UNPLANNED_ON(route));
    ADD(BALANCE, SIZE(33, 9000, 100), .random_lengths = true, .form = TKG_FORM_SEQ_LENS,
        .next_n = 3, .dtype = TOPKGEN_BF16, NAN_HIGH, UNPLANNED_ON(route));
}

void tkg_add_serving_cases(tkg_case_list *list, const tkg_limits *limits, bool small) {
    const int32_t team = limits->clusters[SMALL_TEAM] > 0 ? SMALL_TEAM : 1;
    const tkg_shape shape = {.rows = 1, .width = 40000, .k = K};
    const tkg_level *done = NULL;
    for (const tkg_kernel *kernel = limits->kernels;
         kernel < limits->kernels + limits->kernel_count; kernel++) {
        const tkg_route route = tkg_route_for_kernel(kernel, 1);
        if (kernel->pdl != limits->pdl ||
            (kernel->level != &tkg_topk_sieve && kernel->level != &tkg_topk_pool) ||
            tkg_route_kernel(&route, &shape, limits) != kernel)
            continue;
        if (kernel->level != done) add_model_rows(list, kernel, team, small);
        if (kernel->level == &tkg_topk_pool && (!small || kernel->level != done))
            add_unequal_rows(list, kernel, team, small);
        done = kernel->level;
    }
}
