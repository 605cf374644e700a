/* Solves one problem on the GPU in many ways. */
#include "tools/check/gpu.h"

#include "core/error.h"
#include "tools/check/coverage.h"
#include "tools/check/device.h"

enum { KB = 1024, FEW_ROUTES = 5, GRAPH_ODDS = 8, MOST_FAILURES_A_CASE = 3 };

topkgen_status tkg_session_open_gpu(tkg_session *session) {
    static const struct {
        const char *name;
        tkg_mask mask;
    } masks[TKG_MOST_VIEWS - 1] = {
        {"the GPU masked to 99 KB, no clusters and no PDL", {true, true, 99 * KB, 0, NULL}},
        {"the GPU masked to 99 KB and 48 SMs", {false, false, 99 * KB, 48, NULL}},
        {"the GPU masked to 10 SMs", {false, false, 0, 10, NULL}},
    };
    topkgen_handle *handle = session->options->gpu;
    const topkgen_options options = {.size = sizeof options,
                                     .device = tkg_handle_device(handle)->ordinal};
    session->views[session->view_count++] = (tkg_view){"the GPU", handle};
    for (int32_t i = 0; i < TKG_COUNT_OF(masks) && !session->options->small; i++) {
        tkg_view *view = &session->views[session->view_count++];
        view->name = masks[i].name;
        TKG_TRY(tkg_create(&options, &masks[i].mask, &view->handle));
    }
    TKG_TRY(session->runtime->create_stream(&session->stream));
    return tkg_coverage_open(session);
}

topkgen_status tkg_session_open_neighbours_view(tkg_session *session) {
    const bool unshared = session->options->unshared;
    const topkgen_options options = {.size = sizeof options,
                                     .device = tkg_handle_device(session->options->gpu)->ordinal,
                                     .table_path = session->options->table_path,
                                     .shared_gpu =
                                         unshared ? TOPKGEN_SHARED_GPU_OFF : TOPKGEN_SHARED_GPU_ON};
    tkg_view *view = &session->views[TKG_NEIGHBOURS_VIEW];
    view->name = unshared ? "the GPU without shared_gpu" : "the GPU with shared_gpu";
    return topkgen_create(&options, &view->handle);
}

topkgen_status tkg_session_close_gpu(tkg_session *session) {
    const topkgen_status status = tkg_coverage_close(session);
    session->runtime->destroy_stream(session->stream);
    for (int32_t i = 1; i < TKG_COUNT_OF(session->views); i++)
        topkgen_destroy(session->views[i].handle);
    return status;
}

static topkgen_status run_attempt(tkg_session *session, tkg_device_problem *device,
                                  const tkg_attempt *attempt, tkg_random *random, int *failures) {
    const tkg_case *of = device->problem->of;
    char how[TKG_ATTEMPT_TEXT_SIZE];
    char difference[TKG_DIFFERENCE_SIZE];
    const char *fault = NULL;
    const tkg_route *route = attempt->route.level ? &attempt->route : NULL;
    tkg_session_running(session, of, tkg_attempt_text(session, attempt, how));
    topkgen_status status = tkg_device_solve(device, attempt, random);
    if (status == TOPKGEN_OK && route && route->level->takes_plan &&
        attempt->plan == TKG_PLAN_FRESH)
        status = tkg_device_check_plan(device, &fault);
    tkg_session_running(session, of, NULL);
    device->problem->gpu_level = attempt->route.level;
    if (route) tkg_count_run(session, attempt);
    if (status != TOPKGEN_OK)
        fault = topkgen_last_error();
    else if (!session->checker->is_solved(device->problem, difference))
        fault = difference;
    if (!fault) return TOPKGEN_OK;
    tkg_session_failed(session, of, how, route, fault);
    ++*failures;
    return status;
}

/* Instantiating a graph is slow, so each kernel gets one early and few after that. */
static bool wants_graph(const tkg_session *session, const tkg_attempt *attempt,
                        tkg_random *random) {
    const int64_t *runs = session->kernel_runs[attempt->kernel];
    const bool by_chance = tkg_random_one_in(random, GRAPH_ODDS);
    return runs[0] > 0 && (runs[1] == 0 || by_chance);
}

static topkgen_status run_attempts(tkg_session *session, tkg_device_problem *device,
                                   tkg_attempt *attempts, int32_t count, tkg_random *random) {
    const tkg_verify_options *options = session->options;
    const tkg_case *of = device->problem->of;
    int32_t more = options->routes;
    if (more == TKG_EVERY_ROUTE && of->few_routes && options->number == 0) more = FEW_ROUTES;
    if (more != TKG_EVERY_ROUTE && of->tuned_only) more = 0;
    if (more == TKG_EVERY_ROUTE || options->route) more = count;
    int failures = 0;
    for (int32_t i = 0; i < count && i <= more && failures < MOST_FAILURES_A_CASE; i++) {
        if (i > 0 && more < count) tkg_prefer_least_run(session, random, attempts + i, count - i);
        if (!options->route) attempts[i].in_graph |= wants_graph(session, &attempts[i], random);
        TKG_TRY(run_attempt(session, device, &attempts[i], random, &failures));
    }
    return TOPKGEN_OK;
}

/* It has no route, and must write nothing. */
static topkgen_status run_empty_batch(tkg_session *session, tkg_device_problem *device,
                                      tkg_random *random) {
    int failures = 0;
    TKG_TRY(run_attempt(session, device, &(tkg_attempt){0}, random, &failures));
    return run_attempt(session, device, &(tkg_attempt){.in_graph = true}, random, &failures);
}

topkgen_status tkg_check_on_gpu(tkg_session *session, tkg_problem *problem, tkg_outcome *outcome) {
    tkg_random random = tkg_random_for(problem->seed, 1);
    tkg_attempt attempts[TKG_MOST_ATTEMPTS];
    const bool empty = problem->shape.rows == 0;
    const int32_t count = empty ? 0 : tkg_list_attempts(session, problem, &random, attempts);
    if (empty ? session->options->route != NULL : count == 0) return TOPKGEN_OK;

    pthread_mutex_lock(&session->gpu_lock);
    tkg_device_problem device;
    topkgen_status status = tkg_device_problem_open(session, problem, session->stream, &device);
    /* A sparse problem may span more memory than the GPU has. */
    outcome->ran = status != TOPKGEN_OUT_OF_MEMORY || !tkg_problem_is_sparse(problem);
    if (status == TOPKGEN_OK)
        status = empty ? run_empty_batch(session, &device, &random)
                       : run_attempts(session, &device, attempts, count, &random);
    tkg_device_problem_close(&device);
    pthread_mutex_unlock(&session->gpu_lock);
    return outcome->ran ? status : TOPKGEN_OK;
}
