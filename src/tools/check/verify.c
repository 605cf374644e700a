/* Chooses the cases, and shares them among threads. */
#include "tools/check/verify.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/error.h"
#include "core/threads.h"
#include "tools/check/gpu.h"

enum { MOST_THREADS = 32, MOST_FAILURES = 20, CPU_THREADS = 3 };

typedef struct work {
    tkg_session session;
    tkg_case_list list;
    /* Under the session's lock. */
    int32_t next, done, workers;
    pthread_cond_t worker_left;
    topkgen_status status;
    char error[TKG_MESSAGE_SIZE];
} work;

uint64_t tkg_rare_total(const tkg_verify_report *report, int path) {
    uint64_t total = 0;
    for (int level = 0; level < TKG_LEVEL_COUNT; level++)
        total += report->rare_counts[level][path];
    return total;
}

static void add_stream_cases(tkg_case_list *list, const tkg_limits *limits, bool small) {
    int32_t k = 0;
    for (int32_t i = 0; i < limits->kernel_count && k == 0; i++)
        k = limits->kernels[i].k;
    const tkg_case item = {.rows = small ? 2 : 6,
                           .width = small ? 20000 : 65536,
                           .k = k ? k : 500,
                           .pattern = {.distribution = TKG_SCORES_INDEXER},
                           .random_lengths = true,
                           .translation = TKG_TRANSLATE_PAGES};
    tkg_add_case(list, TKG_KIND_REPLAYS, item);
    if (limits->pdl) tkg_add_case(list, TKG_KIND_PDL, item);
    if (!small) tkg_add_case(list, TKG_KIND_BUSY, item);
}

static bool is_wanted(const tkg_verify_options *options, tkg_case *item) {
    return (options->kinds == 0 || (options->kinds >> item->kind & 1)) &&
           (options->number == 0 || options->number == item->number) &&
           (options->most_scores == 0 || tkg_trim_case(item, options->most_scores));
}

static void list_cases(const tkg_verify_options *options, tkg_case_list *list) {
    (options->small ? tkg_add_small_cases : tkg_add_fault_cases)(list);
    if (options->gpu) {
        const tkg_limits *limits = tkg_handle_limits(options->gpu);
        tkg_add_sampler_cases(list, limits, options->small);
        if (!options->small) tkg_add_table_cases(list, options->gpu);
        if (options->replays > 0) add_stream_cases(list, limits, options->small);
    }
    tkg_add_random_cases(list, options->seed, options->random_rows,
                         options->most_scores ? options->most_scores : INT32_MAX);
    int32_t kept = 0;
    for (int32_t i = 0; i < list->count; i++)
        if (is_wanted(options, &list->items[i])) list->items[kept++] = list->items[i];
    list->count = kept;
}

static topkgen_status check_on_cpu(tkg_session *session, tkg_problem *problem) {
    const topkgen_args args = tkg_problem_args(problem, &problem->actual);
    for (int isa = 0; tkg_built_isas()[isa].name; isa++) {
        if (!tkg_built_isas()[isa].runs_here()) continue;
        const int threads = (problem->of.number + isa) % 2 ? 1 : CPU_THREADS;
        char difference[TKG_DIFFERENCE_SIZE];
        tkg_problem_poison_actual(problem);
        TKG_TRY(tkg_cpu_select(&args, tkg_built_isas()[isa].name, threads));
        if (!tkg_problem_is_solved(problem, difference)) {
            char how[64];
            (void)snprintf(how, sizeof how, "the CPU, %s, threads=%d", tkg_built_isas()[isa].name,
                           threads);
            tkg_session_failed(session, &problem->of, how, NULL, difference);
        }
        pthread_mutex_lock(&session->lock);
        session->report->cpu_runs[isa]++;
        pthread_mutex_unlock(&session->lock);
    }
    return TOPKGEN_OK;
}

static topkgen_status check_case(tkg_session *session, const tkg_case *of, bool *ran) {
    const tkg_verify_options *options = session->options;
    const uint64_t seed =
        tkg_random_for(options->seed, ((uint64_t)of->kind << 32) | (uint32_t)of->number).state;
    if (of->kind >= TKG_KIND_REPLAYS) return tkg_check_on_streams(session, of, seed, ran);
    tkg_problem problem;
    topkgen_status status = tkg_problem_create(of, seed, &problem);
    if (status == TOPKGEN_OK && options->on_cpu) status = check_on_cpu(session, &problem);
    *ran = !options->gpu;
    if (status == TOPKGEN_OK && options->gpu) status = tkg_check_on_gpu(session, &problem, ran);
    tkg_problem_destroy(&problem);
    return status;
}

static void note_result(work *shared, const tkg_case *of, topkgen_status status, bool ran) {
    tkg_verify_report *report = shared->session.report;
    shared->done++;
    report->cases++;
    report->rows += of->rows;
    report->skipped += status == TOPKGEN_OK && !ran;
    if (status == TOPKGEN_OK || shared->status != TOPKGEN_OK) return;
    shared->status = status;
    (void)snprintf(shared->error, sizeof shared->error, "%s:%d: %s", tkg_kind_names[of->kind],
                   of->number, topkgen_last_error());
}

static void *worker(void *argument) {
    work *shared = argument;
    tkg_session *session = &shared->session;
    const topkgen_handle *gpu = session->options->gpu;
    if (gpu) session->runtime->enter(tkg_handle_device(gpu));
    pthread_mutex_lock(&session->lock);
    while (shared->next < shared->list.count && shared->status == TOPKGEN_OK &&
           session->report->failures < MOST_FAILURES) {
        const tkg_case *of = &shared->list.items[shared->next++];
        pthread_mutex_unlock(&session->lock);
        bool ran = false;
        const topkgen_status status = check_case(session, of, &ran);
        pthread_mutex_lock(&session->lock);
        note_result(shared, of, status, ran);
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

topkgen_status tkg_verify(const tkg_verify_options *options, tkg_verify_report *report) {
    *report = (tkg_verify_report){0};
    work shared = {.session = {.options = options,
                               .report = report,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .gpu_lock = PTHREAD_MUTEX_INITIALIZER},
                   .worker_left = PTHREAD_COND_INITIALIZER};
    list_cases(options, &shared.list);
    topkgen_status status = TOPKGEN_OK;
    if (shared.list.out_of_memory)
        status = tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    else
        status = options->gpu ? run_with_gpu(&shared) : run_workers(&shared);
    free(shared.list.items);
    return status;
}
