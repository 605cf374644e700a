#include "tools/check/session.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "tools/check/checkers.h"

topkgen_status tkg_session_create_problem(const tkg_session *session, const tkg_case *of,
                                          tkg_variant variant, tkg_problem **problem) {
    *problem = calloc(1, session->checker->problem_bytes);
    if (!*problem) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    return session->checker->create_problem(of, variant, *problem);
}

void tkg_session_destroy_problem(tkg_problem *problem) {
    if (problem) tkg_problem_release(problem);
    free(problem);
}

uint32_t *tkg_session_counters(const tkg_session *session, const tkg_level *level) {
    if (!session->rare_counts) return NULL;
    const ptrdiff_t place = tkg_report_of_level(session->report, level) - session->report->levels;
    return session->rare_counts + (place * session->checker->rare_path_count);
}

topkgen_status tkg_session_launch(const tkg_session *session, const tkg_level *level,
                                  tkg_launch launch, const void *params, size_t bytes,
                                  void *stream) {
    const tkg_device *device = tkg_handle_device(session->options->gpu);
    launch.kernel = tkg_level_kernel(level, &device->limits);
    launch.grid_y = 1;
    memcpy(launch.params, params, bytes);
    return tkg_launch_on(device, &launch, stream);
}

/* Returns `text`. */
static const char *run_text(const tkg_session *session, const tkg_case *of, const char *how,
                            char text[TKG_RUN_TEXT_SIZE]) {
    char call[TKG_CASE_TEXT_SIZE];
    session->checker->describe_case(of, call);
    (void)snprintf(text, TKG_RUN_TEXT_SIZE, "%s:%d, %s\n  on %s",
                   tkg_kind_name(session->checker, of->kind), of->number, call, how);
    return text;
}

void tkg_session_running(tkg_session *session, const tkg_case *of, const char *how) {
    pthread_mutex_lock(&session->lock);
    session->running_since = how ? time(NULL) : 0;
    if (how) {
        run_text(session, of, how, session->running);
        if (session->options->verbose)
            (void)fprintf(session->options->log, "%s\n", session->running);
    }
    pthread_mutex_unlock(&session->lock);
}

void tkg_session_failed(tkg_session *session, const tkg_case *of, const char *how,
                        const tkg_route *route, const char *why) {
    const tkg_verify_options *options = session->options;
    char text[TKG_RUN_TEXT_SIZE];
    pthread_mutex_lock(&session->lock);
    session->report->failures++;
    (void)fprintf(options->log, "%sFAILED %s\n  %s\n", options->progress ? "\n" : "",
                  run_text(session, of, how, text), why);
    if (options->rerun) {
        (void)fprintf(options->log, "  rerun: %s --only %s:%d", options->rerun,
                      tkg_kind_name(session->checker, of->kind), of->number);
        if (route) (void)fprintf(options->log, " --route '%s'", tkg_route_text(route, text));
        (void)fputc('\n', options->log);
    }
    pthread_mutex_unlock(&session->lock);
}
