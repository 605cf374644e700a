/* Solves one problem on the GPU in many ways, and keeps count of the kernels that have run. */
#include "tools/check/gpu.h"

#include <stdlib.h>

#include "core/error.h"
#include "tools/check/device.h"

enum { KB = 1024, RANDOM_CASE_ROUTES = 5, GRAPH_ODDS = 8, MOST_FAILURES_A_CASE = 3 };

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
    session->kernel_runs =
        calloc((size_t)tkg_handle_limits(handle)->kernel_count, sizeof *session->kernel_runs);
    if (!session->kernel_runs) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    const size_t rare_bytes = sizeof session->report->rare_counts;
    TKG_TRY(session->runtime->create_stream(&session->stream));
    TKG_TRY(session->runtime->allocate((void **)&session->rare_counts, rare_bytes));
    TKG_TRY(session->runtime->fill(session->rare_counts, 0, 1, rare_bytes, session->stream));
    return session->runtime->await_stream(session->stream);
}

static bool can_run(const tkg_kernel *kernel, const tkg_limits *limits) {
    if (!kernel->level->op) return false;
    const tkg_shape least = {
        .rows = 1, .width = 1, .k = kernel->k ? kernel->k : 1, .planned = true};
    const tkg_route route =
        tkg_route_for_kernel(kernel, kernel->level == &tkg_topk_cluster ? 2 : 1);
    return kernel->level == &tkg_topk_plan || tkg_route_fits(&route, &least, limits);
}

static void count_kernels(const tkg_session *session) {
    const tkg_limits *limits = tkg_handle_limits(session->options->gpu);
    tkg_verify_report *report = session->report;
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const int64_t *runs = session->kernel_runs[i];
        if (!can_run(&limits->kernels[i], limits)) continue;
        report->kernels++;
        report->kernels_run += runs[0] > 0 || runs[1] > 0;
        if (runs[0] > 0 && runs[1] > 0)
            report->kernels_run_both_ways++;
        else
            report->missed_kernel = limits->kernels[i].name;
    }
}

topkgen_status tkg_session_close_gpu(tkg_session *session) {
    topkgen_status status = TOPKGEN_OK;
    if (session->kernel_runs) count_kernels(session);
    if (session->rare_counts)
        status = session->runtime->copy(session->report->rare_counts, session->rare_counts,
                                        sizeof session->report->rare_counts, TKG_TO_HOST,
                                        session->stream);
    if (session->rare_counts && status == TOPKGEN_OK)
        status = session->runtime->await_stream(session->stream);
    session->runtime->release(session->rare_counts);
    session->runtime->destroy_stream(session->stream);
    for (int32_t i = 1; i < session->view_count; i++)
        topkgen_destroy(session->views[i].handle);
    free((void *)session->kernel_runs);
    return status;
}

static void count_run(tkg_session *session, const tkg_attempt *attempt) {
    const tkg_limits *limits = tkg_handle_limits(session->options->gpu);
    tkg_verify_report *report = session->report;
    session->kernel_runs[attempt->kernel][attempt->in_graph]++;
    report->level_runs[tkg_level_index(attempt->route.level)]++;
    *(attempt->in_graph ? &report->graph_runs : &report->eager_runs) += 1;
    report->masked_runs += attempt->view > 0;
    if (attempt->plan != TKG_PLAN_FRESH) return;
    report->level_runs[tkg_level_index(&tkg_topk_plan)]++;
    for (int32_t i = 0; i < limits->kernel_count; i++)
        if (limits->kernels[i].level == &tkg_topk_plan)
            session->kernel_runs[i][attempt->in_graph]++;
}

static topkgen_status solve(const tkg_session *session, tkg_device_problem *device,
                            const tkg_attempt *attempt, tkg_random *random) {
    TKG_TRY(tkg_device_prepare(session, device, attempt, random));
    TKG_TRY(tkg_device_poison_outputs(device));
    if (!attempt->in_graph) {
        TKG_TRY(tkg_device_call(session, device, attempt));
        return tkg_device_fetch_outputs(device);
    }
    void *graph = NULL;
    TKG_TRY(session->runtime->begin_capture(device->stream));
    TKG_TRY(session->runtime->end_capture(device->stream, tkg_device_call(session, device, attempt),
                                          &graph));
    topkgen_status status = session->runtime->replay(graph, device->stream);
    if (status == TOPKGEN_OK) status = tkg_device_fetch_outputs(device);
    session->runtime->destroy_graph(graph);
    return status;
}

static topkgen_status run_attempt(tkg_session *session, tkg_device_problem *device,
                                  const tkg_attempt *attempt, tkg_random *random, int *failures) {
    const tkg_case *of = &device->problem->of;
    char how[TKG_ATTEMPT_TEXT_SIZE];
    char difference[TKG_DIFFERENCE_SIZE] = "the plan does not list each row once, longest first";
    bool plan_is_sound = true;
    tkg_session_running(session, of, tkg_attempt_text(session, attempt, how));
    topkgen_status status = solve(session, device, attempt, random);
    if (status == TOPKGEN_OK && attempt->plan == TKG_PLAN_FRESH &&
        attempt->route.level == &tkg_topk_pool)
        status = tkg_device_check_plan(device, &plan_is_sound);
    tkg_session_running(session, of, NULL);
    if (of->rows > 0) count_run(session, attempt);
    if (status == TOPKGEN_OK && tkg_problem_is_solved(device->problem, difference) && plan_is_sound)
        return status;
    tkg_session_failed(session, of, how, of->rows > 0 ? &attempt->route : NULL,
                       status == TOPKGEN_OK ? difference : topkgen_last_error());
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
    const tkg_case *of = &device->problem->of;
    int32_t more = options->routes;
    if (more == TKG_EVERY_ROUTE && of->kind == TKG_KIND_RANDOM && options->number == 0)
        more = RANDOM_CASE_ROUTES;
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

topkgen_status tkg_check_on_gpu(tkg_session *session, tkg_problem *problem, bool *ran) {
    tkg_random random = tkg_random_for(problem->seed, 1);
    tkg_attempt attempts[TKG_MOST_ATTEMPTS];
    attempts[0] = (tkg_attempt){.route.level = &tkg_topk_trivial}; /* an empty batch has no route */
    const int32_t count = problem->of.rows > 0
                              ? tkg_list_attempts(session, problem, &random, attempts)
                              : !session->options->route;
    if (count == 0) return TOPKGEN_OK;

    pthread_mutex_lock(&session->gpu_lock);
    tkg_device_problem device;
    topkgen_status status =
        tkg_device_problem_open(session->runtime, problem, session->stream, &device);
    /* Some cases span 17 GB, which not every GPU has. */
    *ran = status != TOPKGEN_OUT_OF_MEMORY || problem->of.kind != TKG_KIND_OFFSETS;
    if (status == TOPKGEN_OK) status = run_attempts(session, &device, attempts, count, &random);
    tkg_device_problem_close(&device);
    pthread_mutex_unlock(&session->gpu_lock);
    return *ran ? status : TOPKGEN_OK;
}
