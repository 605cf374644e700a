#include "tools/check/attempts.h"

#include "tools/check/variations.h"

enum { MOST_SMALL_BLOCKS = 3, MOST_FORCED_WORKSPACE = 64 << 20, VARIATION_TRIES = 8 };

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

static const tkg_limits *limits_of(const listing *list, int32_t view) {
    return tkg_handle_limits(list->session->views[view].handle);
}

/* A forced route is given the plan and the workspace that it needs. */
static tkg_shape forced_shape(const listing *list) {
    tkg_shape shape = list->problem->shape;
    shape.planned = list->session->checker->plans != NULL;
    shape.workspace_bytes = MOST_FORCED_WORKSPACE;
    return shape;
}

static void append(listing *list, tkg_attempt attempt) {
    const tkg_limits *limits = limits_of(list, attempt.view);
    const tkg_kernel *kernel = tkg_route_kernel(&attempt.route, &list->problem->shape, limits);
    attempt.kernel = (int32_t)(kernel - limits->kernels);
    if (list->count < TKG_MOST_ATTEMPTS) list->attempts[list->count++] = attempt;
}

/* Gives the attempt what the public calls ask for. False if they cannot serve the problem. */
static bool ask_for_workspace(const listing *list, tkg_attempt *attempt) {
    const tkg_checker *checker = list->session->checker;
    topkgen_handle *handle = list->session->views[attempt->view].handle;
    return !checker->workspace_bytes ||
           checker->workspace_bytes(handle, list->problem, &attempt->workspace_bytes) == TOPKGEN_OK;
}

/* Lists the attempt if its route fits, and says whether it did. */
static bool offer_forced(listing *list, tkg_attempt attempt) {
    tkg_shape shape = forced_shape(list);
    if (!shape.planned) attempt.plan = TKG_PLAN_NONE;
    shape.planned = attempt.plan != TKG_PLAN_NONE;
    if (!tkg_route_fits(&attempt.route, &shape, limits_of(list, attempt.view))) return false;
    attempt.forced = true;
    attempt.workspace_bytes = tkg_route_workspace(&attempt.route, &shape);
    if (list->session->checker->needs_workspace && !ask_for_workspace(list, &attempt)) return false;
    append(list, attempt);
    return true;
}

static bool offer_route(listing *list, int32_t view, tkg_route route) {
    if (route.level->takes_plan && tkg_random_one_in(list->random, 3) &&
        offer_forced(list, (tkg_attempt){.view = view, .route = route}))
        return true;
    const tkg_plan_kind plan = route.level->takes_plan ? any_plan(list->random) : TKG_PLAN_NONE;
    return offer_forced(list, (tkg_attempt){.view = view, .route = route, .plan = plan});
}

/* Lists the attempt on the route that the public calls will take, if there is one. */
static void offer_tuned(listing *list, tkg_attempt attempt, bool with_workspace) {
    const tkg_checker *checker = list->session->checker;
    topkgen_handle *handle = list->session->views[attempt.view].handle;
    if (!checker->plans) attempt.plan = TKG_PLAN_NONE;
    if ((with_workspace || checker->needs_workspace) && !ask_for_workspace(list, &attempt)) return;
    tkg_shape shape = list->problem->shape;
    shape.planned = attempt.plan != TKG_PLAN_NONE;
    shape.workspace_bytes = attempt.workspace_bytes;
    if (tkg_handle_route(handle, checker->op, &shape, &attempt.route) == TOPKGEN_OK)
        append(list, attempt);
}

static void offer_any_tuned(listing *list, int32_t view) {
    const tkg_plan_kind plan =
        tkg_random_one_in(list->random, 2) ? TKG_PLAN_NONE : any_plan(list->random);
    offer_tuned(list, (tkg_attempt){.view = view, .plan = plan},
                tkg_random_one_in(list->random, 2));
}

static void offer_variation(listing *list, const tkg_kernel *kernel, int32_t fewest_blocks,
                            int32_t most_blocks) {
    tkg_random *random = list->random;
    for (int tries = 0; tries < VARIATION_TRIES; tries++) {
        const int32_t view = tkg_random_between(random, 0, list->session->view_count - 1);
        const tkg_variation variation = {.shape = forced_shape(list),
                                         .limits = limits_of(list, view),
                                         .live_lengths = list->problem->live_lengths,
                                         .most_pieces = most_blocks};
        tkg_route route =
            tkg_route_for_kernel(kernel, tkg_random_scale(random, fewest_blocks, most_blocks));
        if (tkg_vary_route(&variation, random, &route) && offer_route(list, view, route)) return;
    }
}

static void offer_kernel(listing *list, const tkg_kernel *kernel) {
    tkg_random *random = list->random;
    const int32_t most = list->session->options->small ? MOST_SMALL_BLOCKS : TKG_LARGEST_CLUSTER;
    int32_t fewest = 1;
    while (fewest <= most && !offer_route(list, 0, tkg_route_for_kernel(kernel, fewest)))
        fewest++;
    if (fewest > most) return;
    if (fewest < most)
        offer_route(list, 0,
                    tkg_route_for_kernel(kernel, tkg_random_scale(random, fewest + 1, most)));
    if (kernel->level->free_fields) offer_variation(list, kernel, fewest, most);
    if (!tkg_level_splits_rows(kernel->level)) return;
    tkg_route split = tkg_route_for_kernel(kernel, tkg_random_between(random, fewest, fewest + 1));
    split.pieces = tkg_random_scale(random, 2, most);
    offer_route(list, 0, split);
}

static void offer_every_kernel(listing *list) {
    const tkg_limits *limits = limits_of(list, 0);
    const tkg_shape *shape = &list->problem->shape;
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const tkg_kernel *kernel = &limits->kernels[i];
        if (kernel->level->op != list->session->checker->op || !kernel->level->fits) continue;
        tkg_route route = tkg_route_for_kernel(kernel, 1);
        if (tkg_route_kernel(&route, shape, limits) != kernel) continue;
        /* A sanitizer takes its time over each new kernel, so of twins with and without PDL a small
         * run takes one. */
        route.pdl = limits->pdl;
        const tkg_kernel *twin = tkg_route_kernel(&route, shape, limits);
        if (!list->session->options->small || !twin || twin == kernel) offer_kernel(list, kernel);
    }
}

static void offer_chosen_route(listing *list, const tkg_route *route) {
    const bool planned = route->level->takes_plan;
    for (int32_t view = 0; view < list->session->view_count; view++)
        for (int plan = 0; plan < (planned ? TKG_PLAN_KIND_COUNT : 1); plan++)
            for (int in_graph = 0; in_graph <= 1; in_graph++)
                offer_forced(
                    list, (tkg_attempt){
                              .view = view, .route = *route, .plan = plan, .in_graph = in_graph});
}

int32_t tkg_list_attempts(const tkg_session *session, const tkg_problem *problem,
                          tkg_random *random, tkg_attempt attempts[TKG_MOST_ATTEMPTS]) {
    listing list = {session, problem, random, attempts, 0};
    const tkg_case *of = problem->of;
    if (session->options->route) {
        offer_chosen_route(&list, session->options->route);
        return list.count;
    }
    if (of->without_plan)
        offer_forced(&list, (tkg_attempt){.route = of->route});
    else if (of->has_route && offer_route(&list, 0, of->route) && of->fresh_plan &&
             of->route.level->takes_plan && session->checker->plans)
        attempts[0].plan = TKG_PLAN_FRESH;
    /* Where few attempts will run, the first must vary too. */
    const bool sampled = session->options->routes != TKG_EVERY_ROUTE || of->few_routes;
    if (sampled && !of->for_table)
        offer_any_tuned(&list, tkg_random_one_in(random, 2)
                                   ? 0
                                   : tkg_random_between(random, 0, session->view_count - 1));
    offer_tuned(&list, (tkg_attempt){0}, true);
    offer_tuned(&list, (tkg_attempt){.plan = TKG_PLAN_FRESH, .in_graph = true}, true);
    for (int32_t view = 0; view < session->view_count; view++)
        offer_any_tuned(&list, view);
    if (!of->tuned_only) offer_every_kernel(&list);
    return list.count;
}

int32_t tkg_list_pdl_attempts(const tkg_session *session, const tkg_problem *problem,
                              tkg_random *random, tkg_attempt attempts[TKG_MOST_ATTEMPTS]) {
    const int32_t listed = tkg_list_attempts(session, problem, random, attempts);
    int32_t count = 0;
    for (int32_t i = 0; i < listed; i++)
        if (attempts[i].route.pdl) attempts[count++] = attempts[i];
    return count;
}

int32_t tkg_list_public_attempts(const tkg_session *session, const tkg_problem *problem,
                                 int32_t view, tkg_attempt attempts[TKG_MOST_ATTEMPTS]) {
    listing list = {.session = session, .problem = problem, .attempts = attempts};
    const tkg_checker *checker = session->checker;
    for (int plan = TKG_PLAN_NONE; plan <= (checker->plans ? TKG_PLAN_FRESH : TKG_PLAN_NONE);
         plan++)
        for (int workspace = checker->needs_workspace; workspace <= 1; workspace++)
            for (int in_graph = 0; in_graph <= 1; in_graph++)
                offer_tuned(&list, (tkg_attempt){.view = view, .plan = plan, .in_graph = in_graph},
                            workspace);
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
    const char *view = session->views[attempt->view].name;
    const char *graph = attempt->in_graph ? ", in a graph" : "";
    const char *workspace = attempt->workspace_bytes ? ", workspace" : "";
    char route[TKG_ROUTE_TEXT_SIZE];
    if (!attempt->route.level)
        (void)snprintf(text, TKG_ATTEMPT_TEXT_SIZE, "%s%s%s%s", view, plans[attempt->plan],
                       workspace, graph);
    else
        (void)snprintf(text, TKG_ATTEMPT_TEXT_SIZE, "%s, %s route '%s'%s%s%s", view,
                       attempt->forced ? "forced" : "the table's",
                       tkg_route_text(&attempt->route, route), plans[attempt->plan], workspace,
                       graph);
    return text;
}
