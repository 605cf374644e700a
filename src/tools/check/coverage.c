#include "tools/check/coverage.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

static size_t counter_bytes(const tkg_session *session) {
    return (size_t)session->checker->rare_path_count * sizeof *session->rare_counts;
}

topkgen_status tkg_coverage_open(tkg_session *session) {
    const tkg_limits *limits = tkg_handle_limits(session->options->gpu);
    session->kernel_runs = calloc((size_t)limits->kernel_count, sizeof *session->kernel_runs);
    if (!session->kernel_runs) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    const size_t bytes = (size_t)session->report->level_count * counter_bytes(session);
    if (bytes == 0) return TOPKGEN_OK;
    TKG_TRY(session->runtime->allocate((void **)&session->rare_counts, bytes));
    TKG_TRY(session->runtime->fill(session->rare_counts, 0, 1, bytes, session->stream));
    return session->runtime->await_stream(session->stream);
}

static bool makes_plans(const tkg_session *session, const tkg_kernel *kernel) {
    return session->checker->plans && kernel->level == session->checker->plans->level;
}

void tkg_count_run(tkg_session *session, const tkg_attempt *attempt) {
    const tkg_limits *limits = tkg_handle_limits(session->options->gpu);
    tkg_verify_report *report = session->report;
    session->kernel_runs[attempt->kernel][attempt->in_graph]++;
    tkg_report_of_level(report, attempt->route.level)->runs++;
    *(attempt->in_graph ? &report->graph_runs : &report->eager_runs) += 1;
    report->masked_runs += attempt->view > 0;
    if (attempt->plan != TKG_PLAN_FRESH) return;
    tkg_report_of_level(report, session->checker->plans->level)->runs++;
    for (int32_t i = 0; i < limits->kernel_count; i++)
        if (makes_plans(session, &limits->kernels[i])) session->kernel_runs[i][attempt->in_graph]++;
}

/* Whether this GPU has room for it, on a row of some width. */
static bool can_run_with(const tkg_kernel *kernel, const tkg_limits *limits,
                         const int32_t own[TKG_OWN_SIZES]) {
    tkg_shape shape = {.rows = 1,
                       .k = kernel->k ? kernel->k : 1,
                       .planned = true,
                       .full = kernel->serves == TKG_FULL_CALLS,
                       .workspace_bytes = SIZE_MAX};
    memcpy(shape.own, own, sizeof shape.own);
    for (int32_t blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks++) {
        const tkg_route route = tkg_route_for_kernel(kernel, blocks);
        for (shape.width = 1; shape.width <= TOPKGEN_MAX_WIDTH; shape.width *= 2)
            if (tkg_route_fits(&route, &shape, limits)) return true;
    }
    return false;
}

static bool can_run(const tkg_checker *checker, const tkg_kernel *kernel,
                    const tkg_limits *limits) {
    if (!checker->own_sizes) return can_run_with(kernel, limits, (int32_t[TKG_OWN_SIZES]){0});
    for (int32_t i = 0; i < checker->own_size_count; i++)
        if (can_run_with(kernel, limits, checker->own_sizes[i])) return true;
    return false;
}

static void count_kernels(const tkg_session *session) {
    const tkg_limits *limits = tkg_handle_limits(session->options->gpu);
    tkg_verify_report *report = session->report;
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        const tkg_kernel *kernel = &limits->kernels[i];
        const int64_t *runs = session->kernel_runs[i];
        const bool ran = runs[0] > 0 || runs[1] > 0;
        if (kernel->level->op != session->checker->op ||
            !(ran || makes_plans(session, kernel) || can_run(session->checker, kernel, limits)))
            continue;
        report->kernels++;
        report->kernels_run += ran;
        if (runs[0] > 0 && runs[1] > 0)
            report->kernels_run_both_ways++;
        else
            report->missed_kernel = kernel->name;
    }
}

static topkgen_status fetch_rare_counts(const tkg_session *session) {
    for (int32_t i = 0; i < session->report->level_count; i++) {
        const tkg_level_report *entry = &session->report->levels[i];
        TKG_TRY(session->runtime->copy(entry->rare_counts,
                                       tkg_session_counters(session, entry->level),
                                       counter_bytes(session), TKG_TO_HOST, session->stream));
    }
    return session->runtime->await_stream(session->stream);
}

topkgen_status tkg_coverage_close(tkg_session *session) {
    if (session->kernel_runs) count_kernels(session);
    const topkgen_status status = session->rare_counts ? fetch_rare_counts(session) : TOPKGEN_OK;
    session->runtime->release(session->rare_counts);
    free((void *)session->kernel_runs);
    return status;
}
