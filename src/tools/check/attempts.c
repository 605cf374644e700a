#include "tools/check/attempts.h"

#include "ops/topk/launch.h"

enum { MOST_SMALL_BLOCKS = 3, MOST_SPLIT_BYTES = 64 << 20, VARIATION_TRIES = 8 };

typedef struct listing {
    const tkg_session *session;
    const tkg_problem *problem;
    tkg_random *random;
    tkg_attempt *attempts;
    int32_t count;
} listing;

static tkg_plan_kind any_plan(tkg_random *random) {
    return tkg_random_between(random, TKG_PLAN_FRESH, TKG_PLAN_KIND_COUNT - 1);
}

/* Completes the attempt and lists it, if it can run. */
static bool offer(listing *list, tkg_attempt attempt, bool with_workspace) {
    topkgen_handle *handle = list->session->views[attempt.view].handle;
    const tkg_limits *limits = tkg_handle_limits(handle);
    tkg_shape shape = tkg_shape_of(&list->problem->args);
    shape.planned = attempt.plan != TKG_PLAN_NONE;
    if (attempt.forced) {
        shape.workspace_bytes = MOST_SPLIT_BYTES;
        if (!tkg_route_fits(&attempt.route, &shape, limits)) return false;
        attempt.workspace_bytes = tkg_route_workspace(&attempt.route, &shape);
    } else {
        if (with_workspace && topkgen_workspace_bytes(handle, &list->problem->args,
                                                      &attempt.workspace_bytes) != TOPKGEN_OK)
            return false;
        shape.workspace_bytes = attempt.workspace_bytes;
        if (tkg_handle_route(handle, &tkg_topk, &shape, &attempt.route) != TOPKGEN_OK) return false;
    }
    attempt.kernel = (int32_t)(tkg_route_kernel(&attempt.route, shape.k, limits) - limits->kernels);
    if (list->count < TKG_MOST_ATTEMPTS) list->attempts[list->count++] = attempt;
    return true;
}

static bool offer_route(listing *list, int32_t view, tkg_route route) {
    const tkg_plan_kind plan =
        route.level == &tkg_topk_pool ? any_plan(list->random) : TKG_PLAN_NONE;
    return offer(list, (tkg_attempt){.view = view, .forced = true, .route = route, .plan = plan},
                 true);
}

static void offer_tuned(listing *list, int32_t view) {
    const tkg_plan_kind plan =
        tkg_random_one_in(list->random, 2) ? TKG_PLAN_NONE : any_plan(list->random);
    offer(list, (tkg_attempt){.view = view, .plan = plan}, tkg_random_one_in(list->random, 2));
}

/* Just below, at or just above a live length, or else anything. */
static int32_t random_threshold(const listing *list) {
    const tkg_problem *problem = list->problem;
    if (tkg_random_one_in(list->random, 3)) return tkg_random_scale(list->random, 1, 1 << 24) - 1;
    const int32_t row = tkg_random_between(list->random, 0, problem->of.rows - 1);
    const int32_t threshold = problem->live_lengths[row] + tkg_random_between(list->random, -1, 1);
    return threshold < 0 ? 0 : threshold;
}

/* No value in a table may make a result wrong. */
static void offer_variation(listing *list, const tkg_kernel *kernel, int32_t most_blocks) {
    tkg_random *random = list->random;
    for (int tries = 0; tries < VARIATION_TRIES; tries++) {
        tkg_route route = tkg_route_for_kernel(kernel, tkg_random_scale(random, 1, most_blocks));
        route.stages = tkg_random_scale(random, 1, 4);
        route.occupancy = tkg_random_scale(random, 1, 5);
        route.own[TKG_RESIDENT_MAX] = random_threshold(list);
        route.own[TKG_SOLO_MAX] = random_threshold(list);
        route.own[TKG_MARGIN] = tkg_random_scale(random, 1, 201) - 1;
        route.own[TKG_ROW_COST] = tkg_random_scale(random, 1, 1 << 24) - 1;
        if (kernel->level == &tkg_topk_sieve && tkg_random_one_in(random, 4))
            route.pieces = tkg_random_scale(random, 2, most_blocks);
        if (offer_route(list, tkg_random_between(random, 0, list->session->view_count - 1), route))
            return;
    }
}

static void offer_kernel(listing *list, const tkg_kernel *kernel) {
    tkg_random *random = list->random;
    const int32_t most = list->session->options->small ? MOST_SMALL_BLOCKS : TKG_LARGEST_CLUSTER;
    int32_t fewest = 1;
    while (fewest <= most && !offer_route(list, 0, tkg_route_for_kernel(kernel, fewest)))
        fewest++;
    if (fewest >= most) return;
    offer_route(list, 0, tkg_route_for_kernel(kernel, tkg_random_scale(random, fewest + 1, most)));
    if (!kernel->level->free_fields) return;
    offer_variation(list, kernel, most);
    if (kernel->level != &tkg_topk_sieve) return;
    tkg_route split = tkg_route_for_kernel(kernel, tkg_random_between(random, 1, 2));
    split.pieces = tkg_random_scale(random, 2, most);
    offer_route(list, 0, split);
}

static void offer_every_kernel(listing *list) {
    const tkg_limits *limits = tkg_handle_limits(list->session->views[0].handle);
    int32_t built_k = 0;
    for (int32_t i = 0; i < limits->kernel_count; i++)
        if (limits->kernels[i].k == list->problem->of.k) built_k = limits->kernels[i].k;
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const tkg_kernel *kernel = &limits->kernels[i];
        /* A checker takes its time over each new kernel, so small runs leave out half of them. */
        if (list->session->options->small && kernel->pdl != limits->pdl) continue;
        if (kernel->k == built_k && kernel->level->fits) offer_kernel(list, kernel);
    }
}

static void offer_chosen_route(listing *list, const tkg_route *route) {
    const bool planned = route->level == &tkg_topk_pool;
    for (int32_t view = 0; view < list->session->view_count; view++)
        for (int plan = planned; plan < (planned ? TKG_PLAN_KIND_COUNT : 1); plan++)
            for (int in_graph = 0; in_graph <= 1; in_graph++)
                offer(list,
                      (tkg_attempt){.view = view,
                                    .forced = true,
                                    .route = *route,
                                    .plan = plan,
                                    .in_graph = in_graph},
                      true);
}

int32_t tkg_list_attempts(const tkg_session *session, const tkg_problem *problem,
                          tkg_random *random, tkg_attempt attempts[TKG_MOST_ATTEMPTS]) {
    listing list = {session, problem, random, attempts, 0};
    const tkg_case *of = &problem->of;
    if (session->options->route) {
        offer_chosen_route(&list, session->options->route);
        return list.count;
    }
    if (of->has_route) offer_route(&list, 0, of->route);
    /* Where few attempts will run, the first must vary too. */
    const bool sampled = session->options->routes != TKG_EVERY_ROUTE || of->kind == TKG_KIND_RANDOM;
    if (sampled && of->kind != TKG_KIND_TABLE)
        offer_tuned(&list, tkg_random_one_in(random, 2)
                               ? 0
                               : tkg_random_between(random, 0, session->view_count - 1));
    offer(&list, (tkg_attempt){0}, true);
    offer(&list, (tkg_attempt){.plan = TKG_PLAN_FRESH, .in_graph = true}, true);
    for (int32_t view = 0; view < session->view_count; view++)
        offer_tuned(&list, view);
    if (!of->tuned_only) offer_every_kernel(&list);
    return list.count;
}

void tkg_prefer_least_run(const tkg_session *session, tkg_random *random, tkg_attempt *attempts,
                          int32_t count) {
    int64_t least = INT64_MAX;
    int32_t chosen = 0;
    int32_t tied = 0;
    for (int32_t i = 0; i < count; i++) {
        const int64_t *runs = session->kernel_runs[attempts[i].kernel];
        if (runs[0] + runs[1] > least) continue;
        if (runs[0] + runs[1] < least) tied = 0;
        least = runs[0] + runs[1];
        if (tkg_random_one_in(random, ++tied)) chosen = i;
    }
    const tkg_attempt first = attempts[0];
    attempts[0] = attempts[chosen];
    attempts[chosen] = first;
}

const char *tkg_attempt_text(const tkg_session *session, const tkg_attempt *attempt,
                             char text[TKG_ATTEMPT_TEXT_SIZE]) {
    static const char *const plans[] = {"", ", fresh plan", ", stale plan", ", damaged plan",
                                        ", garbage plan"};
    char route[TKG_ROUTE_TEXT_SIZE];
    (void)snprintf(text, TKG_ATTEMPT_TEXT_SIZE, "%s, %s route '%s'%s%s%s",
                   session->views[attempt->view].name, attempt->forced ? "forced" : "the table's",
                   tkg_route_text(&attempt->route, route), plans[attempt->plan],
                   attempt->workspace_bytes ? ", workspace" : "",
                   attempt->in_graph ? ", in a graph" : "");
    return text;
}
