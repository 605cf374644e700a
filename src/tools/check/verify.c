/* Chooses the cases, and shares them among threads. */
#include "tools/check/verify.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/error.h"
#include "core/threads.h"
#include "tools/check/checkers.h"
#include "tools/check/cpu.h"
#include "tools/check/gpu.h"
#include "tools/check/sharing.h"

enum { MOST_THREADS = 32, MOST_FAILURES = 20 };

typedef struct work {
    tkg_session session;
    tkg_case_list list;
    /* Under the session's lock. */
    int32_t next, done, workers;
    pthread_cond_t worker_left;
    topkgen_status status;
    char error[TKG_MESSAGE_SIZE];
} work;

static void add_stream_cases(const tkg_checker *checker, const tkg_case_request *request,
                             tkg_case_list *list) {
    const int32_t first = checker->kind_count;
    checker->add_stream_case(list, first + TKG_STREAM_REPLAYS, request);
    if (tkg_handle_limits(request->gpu)->pdl)
        checker->add_stream_case(list, first + TKG_STREAM_PDL, request);
    if (!request->small) checker->add_stream_case(list, first + TKG_STREAM_BUSY, request);
}

static void add_sharing_cases(const tkg_session *session, const tkg_case_request *request,
                              tkg_case_list *list) {
    if (request->small || !session->checker->add_sharing_cases) return;
    /* The point of the other two is the route that the library chooses. */
    const int first = session->options->route ? TKG_STREAM_RELEASE : TKG_STREAM_GREEN;
    for (int kind = first; kind <= TKG_STREAM_RELEASE; kind++)
        session->checker->add_sharing_cases(list, kind, request);
}

static bool is_wanted(const tkg_session *session, tkg_case *item) {
    const tkg_verify_options *options = session->options;
    return (options->kinds == 0 || (options->kinds >> item->kind & 1)) &&
           (options->number == 0 || options->number == item->number) &&
           (options->most_scores == 0 || session->checker->trim_case(item, options->most_scores)) &&
           (options->gpu || !item->gpu_only);
}

static void list_cases(const tkg_session *session, tkg_case_list *list) {
    const tkg_verify_options *options = session->options;
    const tkg_case_request request = {.gpu = options->gpu,
                                      .small = options->small,
                                      .seed = options->seed,
                                      .random_rows = options->random_rows,
                                      .most_scores =
                                          options->most_scores ? options->most_scores : INT32_MAX};
    session->checker->add_cases(list, &request);
    if (options->gpu && options->replays > 0) {
        add_stream_cases(session->checker, &request, list);
        add_sharing_cases(session, &request, list);
    }
    int32_t kept = 0;
    for (int32_t i = 0; i < list->count; i++) {
        if (is_wanted(session, list->items[i]))
            list->items[kept++] = list->items[i];
        else
            free(list->items[i]);
    }
    list->count = kept;
}

static topkgen_status check_problem(tkg_session *session, tkg_problem *problem,
                                    tkg_outcome *outcome) {
    *outcome = (tkg_outcome){.rows = problem->shape.rows, .ran = !session->options->gpu};
    if (problem->of->kind >= session->checker->kind_count)
        return tkg_check_sharing(session, problem, outcome);
    if (session->options->on_cpu && !problem->of->gpu_only)
        TKG_TRY(tkg_check_on_cpu(session, problem));
    return session->options->gpu ? tkg_check_on_gpu(session, problem, outcome) : TOPKGEN_OK;
}

static topkgen_status check_case(tkg_session *session, const tkg_case *of, tkg_outcome *outcome) {
    const uint64_t salt = ((uint64_t)of->kind << 32) | (uint32_t)of->number;
    const uint64_t seed = tkg_random_for(session->options->seed, salt).state;
    const int32_t stream_kind = of->kind - session->checker->kind_count;
    if (stream_kind >= 0 && stream_kind < TKG_STREAM_GREEN)
        return tkg_check_on_streams(session, of, seed, outcome);
    tkg_problem *problem = NULL;
    topkgen_status status =
        tkg_session_create_problem(session, of, (tkg_variant){.seed = seed}, &problem);
    if (status == TOPKGEN_OK) status = check_problem(session, problem, outcome);
    tkg_session_destroy_problem(problem);
    return status;
}

static void note_result(work *shared, const tkg_case *of, topkgen_status status,
                        tkg_outcome outcome) {
    tkg_verify_report *report = shared->session.report;
    shared->done++;
    report->cases++;
    report->rows += outcome.rows;
    report->skipped += status == TOPKGEN_OK && !outcome.ran;
    if (status == TOPKGEN_OK || shared->status != TOPKGEN_OK) return;
    shared->status = status;
    (void)snprintf(shared->error, sizeof shared->error, "%s:%d: %s",
                   tkg_kind_name(shared->session.checker, of->kind), of->number,
                   topkgen_last_error());
}

static void *worker(void *argument) {
    work *shared = argument;
    tkg_session *session = &shared->session;
    const topkgen_handle *gpu = session->options->gpu;
    const int most_failures = session->options->stops_at_failure ? 1 : MOST_FAILURES;
    if (gpu) session->runtime->enter(tkg_handle_device(gpu));
    pthread_mutex_lock(&session->lock);
    while (shared->next < shared->list.count && shared->status == TOPKGEN_OK &&
           session->report->failures < most_failures) {
        const tkg_case *of = shared->list.items[shared->next++];
        pthread_mutex_unlock(&session->lock);
        tkg_outcome outcome = {0};
        const topkgen_status status = check_case(session, of, &outcome);
        pthread_mutex_lock(&session->lock);
        note_result(shared, of, status, outcome);
    }
    if (gpu) session->runtime->leave();
    shared->workers--;
    pthread_cond_signal(&shared->worker_left);
    pthread_mutex_unlock(&session->lock);
    return NULL;
}

/* With the lock held. A kernel that hangs cannot be stopped, except by ending the process. */
static void watch_workers(work *shared) {
    const tkg_session *session = &shared->session;
    const tkg_verify_options *options = session->options;
    while (shared->workers > 0) {
        const time_t now = time(NULL);
        if (options->progress)
            (void)fprintf(options->log, "\r%d of %d cases", shared->done, shared->list.count);
        if (options->timeout_seconds > 0 && session->running_since != 0 &&
            now - session->running_since > options->timeout_seconds) {
            (void)fprintf(options->log, "\nFAILED %s\n  still running after %d seconds\n",
                          session->running, options->timeout_seconds);
            (void)fflush(NULL);
            _exit(EXIT_FAILURE);
        }
        struct timespec until;
        (void)timespec_get(&until, TIME_UTC);
        until.tv_sec++;
        pthread_cond_timedwait(&shared->worker_left, &shared->session.lock, &until);
    }
    if (options->progress) (void)fputs("\r\033[K", options->log);
}

static topkgen_status run_workers(work *shared) {
    const int32_t wanted = shared->session.options->threads;
    tkg_threads threads;
    pthread_mutex_lock(&shared->session.lock);
    tkg_threads_start(&threads,
                      wanted < 1              ? 1
                      : wanted < MOST_THREADS ? wanted
                                              : MOST_THREADS,
                      worker, shared);
    const int started = threads.count;
    shared->workers = started;
    watch_workers(shared);
    pthread_mutex_unlock(&shared->session.lock);
    tkg_threads_join(&threads);
    if (started == 0) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot start a thread");
    return shared->status ? tkg_fail(shared->status, "%s", shared->error) : TOPKGEN_OK;
}

static topkgen_status run_with_gpu(work *shared) {
    tkg_session *session = &shared->session;
    const tkg_device *device = tkg_handle_device(session->options->gpu);
    session->runtime = device->backend->runtime;
    TKG_TRY(session->runtime->enter(device));
    topkgen_status status = tkg_session_open_gpu(session);
    if (status == TOPKGEN_OK) status = run_workers(shared);
    (void)snprintf(shared->error, sizeof shared->error, "%s", topkgen_last_error());
    const topkgen_status closed = tkg_session_close_gpu(session);
    session->runtime->leave();
    return status == TOPKGEN_OK ? closed : tkg_fail(status, "%s", shared->error);
}

topkgen_status tkg_verify(const tkg_checker *checker, const tkg_verify_options *options,
                          tkg_verify_report *report) {
    work shared = {.session = {.checker = checker,
                               .options = options,
                               .report = report,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .gpu_lock = PTHREAD_MUTEX_INITIALIZER},
                   .worker_left = PTHREAD_COND_INITIALIZER};
    list_cases(&shared.session, &shared.list);
    topkgen_status status = TOPKGEN_OK;
    if (!tkg_report_create(checker, report) || shared.list.out_of_memory)
        status = tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    else
        status = options->gpu ? run_with_gpu(&shared) : run_workers(&shared);
    tkg_case_list_free(&shared.list);
    return status;
}
