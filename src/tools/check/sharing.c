#include "tools/check/sharing.h"

#include <stdarg.h>
#include <string.h>

#include "core/error.h"
#include "tools/check/gpu.h"

void tkg_sharing_begin(tkg_sharing *run, const tkg_attempt *attempt, const char *format, ...) {
    const size_t used = strlen(tkg_attempt_text(run->session, attempt, run->how));
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(run->how + used, sizeof run->how - used, format, arguments);
    va_end(arguments);
    tkg_session_running(run->session, run->device.problem->of, run->how);
}

void tkg_sharing_judge(tkg_sharing *run, const tkg_attempt *attempt, const char *fault) {
    const tkg_problem *problem = run->device.problem;
    char difference[TKG_DIFFERENCE_SIZE];
    run->session->report->stream_runs[run->kind]++;
    if (!fault && !run->session->checker->is_solved(problem, difference)) fault = difference;
    if (!fault) return;
    run->failed = true;
    tkg_session_failed(run->session, problem->of, run->how,
                       attempt->forced ? &attempt->route : NULL, fault);
}

void tkg_sharing_skip(const tkg_sharing *run, const char *format, ...) {
    char *reason = run->session->report->left_out[run->kind];
    va_list arguments;
    va_start(arguments, format);
    if (!*reason) (void)vsnprintf(reason, TKG_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
}

/* Draws as many attempts as --routes allows, and runs every other one in a graph. */
static void thin_out_attempts(tkg_sharing *run) {
    const int32_t more = run->session->options->routes;
    if (more == TKG_EVERY_ROUTE || more >= run->attempt_count - 1) return;
    for (int32_t i = 0; i <= more; i++) {
        const int32_t drawn = tkg_random_between(&run->random, i, run->attempt_count - 1);
        const tkg_attempt attempt = run->attempts[drawn];
        run->attempts[drawn] = run->attempts[i];
        run->attempts[i] = attempt;
        run->attempts[i].in_graph = i % 2;
    }
    run->attempt_count = more + 1;
}

static topkgen_status list_attempts(tkg_sharing *run, const tkg_problem *problem) {
    tkg_session *session = run->session;
    if (run->kind == TKG_STREAM_RELEASE) {
        run->attempt_count = tkg_list_pdl_attempts(session, problem, &run->random, run->attempts);
    } else {
        const int32_t view = run->kind == TKG_STREAM_NEIGHBOUR ? TKG_NEIGHBOURS_VIEW : 0;
        if (!session->views[view].handle) TKG_TRY(tkg_session_open_neighbours_view(session));
        run->attempt_count = tkg_list_public_attempts(session, problem, view, run->attempts);
    }
    thin_out_attempts(run);
    return TOPKGEN_OK;
}

static topkgen_status run_case(tkg_sharing *run, tkg_problem *problem, bool *ran) {
    if (run->kind == TKG_STREAM_RELEASE && !tkg_handle_limits(run->session->options->gpu)->pdl) {
        tkg_sharing_skip(run, "this GPU has no PDL");
        return TOPKGEN_OK;
    }
    TKG_TRY(list_attempts(run, problem));
    *ran = run->attempt_count > 0;
    if (!*ran) return TOPKGEN_OK;
    TKG_TRY(tkg_device_problem_open(run->session, problem, run->session->stream, &run->device));
    TKG_TRY(run->session->runtime->await_stream(run->session->stream));
    if (run->kind == TKG_STREAM_GREEN) return tkg_check_in_green_contexts(run);
    if (run->kind == TKG_STREAM_NEIGHBOUR) return tkg_check_beside_neighbour(run);
    return tkg_check_release(run);
}

topkgen_status tkg_check_sharing(tkg_session *session, tkg_problem *problem, tkg_outcome *outcome) {
    tkg_sharing run = {.session = session,
                       .kind = problem->of->kind - session->checker->kind_count,
                       .random = tkg_random_for(problem->seed, 1)};
    outcome->ran = true;
    pthread_mutex_lock(&session->gpu_lock);
    const topkgen_status status = run_case(&run, problem, &outcome->ran);
    if (status != TOPKGEN_OK && *run.how)
        tkg_session_failed(session, problem->of, run.how, NULL, topkgen_last_error());
    tkg_device_problem_close(&run.device);
    tkg_session_running(session, problem->of, NULL);
    pthread_mutex_unlock(&session->gpu_lock);
    return status;
}
