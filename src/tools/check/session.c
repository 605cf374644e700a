#include "tools/check/session.h"

void tkg_session_running(tkg_session *session, const tkg_case *of, const char *how) {
    char text[TKG_CASE_TEXT_SIZE];
    pthread_mutex_lock(&session->lock);
    session->running_since = how ? time(NULL) : 0;
    if (how) {
        (void)snprintf(session->running, sizeof session->running, "%s\n  on %s",
                       tkg_case_text(of, text), how);
        if (session->options->verbose)
            (void)fprintf(session->options->log, "%s\n", session->running);
    }
    pthread_mutex_unlock(&session->lock);
}

void tkg_session_failed(tkg_session *session, const tkg_case *of, const char *how,
                        const tkg_route *route, const char *why) {
    const tkg_verify_options *options = session->options;
    char text[TKG_CASE_TEXT_SIZE];
    pthread_mutex_lock(&session->lock);
    session->report->failures++;
    (void)fprintf(options->log, "%sFAILED %s\n  on %s\n  %s\n", options->progress ? "\n" : "",
                  tkg_case_text(of, text), how, why);
    if (options->rerun) {
        (void)fprintf(options->log, "  rerun: %s --only %s:%d", options->rerun,
                      tkg_kind_names[of->kind], of->number);
        if (route) (void)fprintf(options->log, " --route '%s'", tkg_route_text(route, text));
        (void)fputc('\n', options->log);
    }
    pthread_mutex_unlock(&session->lock);
}
