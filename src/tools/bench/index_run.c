/* Runs lists of the indexer's cases and reports them. */
#include <stdlib.h>

#include "core/error.h"
#include "tools/bench/figures.h"
#include "tools/bench/index_report.h"
#include "tools/bench/progress.h"

typedef struct bench {
    const tkg_bench_request *request;
    const tkg_limits *limits;
    char gpu[TKG_GPU_LABEL_SIZE];
    tkg_index_timer *timer;
    tkg_bench_counts *counts;
    tkg_index_result *results; /* with room for all */
    size_t result_count;
} bench;

static topkgen_status measure(bench *run, tkg_index_call call, const tkg_trial *trial,
                              tkg_timing *timing) {
    TKG_TRY(tkg_index_timer_measure(run->timer, call, trial, timing));
    run->counts->timed++;
    run->counts->wrong += !timing->right;
    return TOPKGEN_OK;
}

static topkgen_status measure_too(bench *run, tkg_index_call call, const tkg_trial *trial,
                                  tkg_index_result *result, double *us) {
    tkg_timing timing;
    TKG_TRY(measure(run, call, trial, &timing));
    *us = timing.us;
    result->timing.right = result->timing.right && timing.right;
    return TOPKGEN_OK;
}

/* Many cases have as many keys as an earlier one. */
static topkgen_status measure_floor(bench *run, const tkg_trial *trial, tkg_index_result *result) {
    for (const tkg_index_result *earlier = run->results; earlier < result; earlier++)
        if (earlier->work.key_bytes == result->work.key_bytes && earlier->cold == result->cold &&
            earlier->floor_us > 0)
            result->floor_us = earlier->floor_us;
    if (result->floor_us > 0) return TOPKGEN_OK;
    return tkg_index_timer_floor(run->timer, trial, &result->floor_us);
}

static topkgen_status measure_all(bench *run, const tkg_trial *trial, tkg_index_result *result) {
    const tkg_bench_request *request = run->request;
    TKG_TRY(measure(run, TKG_INDEX_TOPK, trial, &result->timing));
    if (request->only_topk) return TOPKGEN_OK;
    if (result->work.scores_fit)
        TKG_TRY(measure_too(run, TKG_INDEX_SCORES, trial, result, &result->scores_us));
    if (result->of.phase != TKG_PHASE_DECODE)
        return measure_too(run, TKG_INDEX_SMALL_TOPK, trial, result, &result->small_us);
    return request->index_floor ? measure_floor(run, trial, result) : TOPKGEN_OK;
}

static void write_csv(const bench *run, const tkg_index_result *result, const char *picked_by) {
    if (run->request->csv) tkg_print_index_csv_line(run->request->csv, run->gpu, result, picked_by);
}

static int compare_timings(const void *a, const void *b) {
    const double difference = ((const tkg_timing *)a)->us - ((const tkg_timing *)b)->us;
    return (difference > 0) - (difference < 0);
}

static topkgen_status sweep_routes(bench *run, tkg_trial trial, tkg_index_result *result) {
    tkg_route routes[TKG_MAX_SWEPT_ROUTES];
    tkg_timing timings[TKG_MAX_SWEPT_ROUTES] = {0};
    const int count =
        tkg_routes_to_sweep(&result->timing.route, &result->work.shape, run->limits, routes);
    trial.brief = true;
    for (int i = 0; i < count; i++) {
        trial.route = &routes[i];
        TKG_TRY(measure(run, TKG_INDEX_TOPK, &trial, &timings[i]));
        tkg_index_result line = *result;
        line.timing = timings[i];
        line.scores_us = line.small_us = 0;
        write_csv(run, &line, "sweep");
    }
    const double own_us = timings[0].us;
    qsort(timings, (size_t)count, sizeof *timings, compare_timings);
    int best = 0;
    while (best < count - 1 && !timings[best].right)
        best++;
    result->best_gain = tkg_ratio(own_us, timings[best].us);
    for (int i = 0; i < count; i++)
        if (run->request->table || !timings[i].right)
            tkg_print_index_route(run->request->summary, &timings[i], timings[best].us);
    return TOPKGEN_OK;
}

/* Times the loaded case on each requested route. `blank` has all but the measurements. */
static topkgen_status run_routes(bench *run, const tkg_index_result *blank) {
    const tkg_bench_request *request = run->request;
    tkg_trial trial = {
        .cold = blank->cold, .replays = request->replays, .launches = request->launches};
    for (int i = 0; i == 0 || i < request->route_count; i++) {
        trial.route = request->route_count ? &request->routes[i] : NULL;
        if (trial.route && !tkg_route_fits(trial.route, &blank->work.shape, run->limits)) {
            run->counts->skipped++;
            continue;
        }
        tkg_index_result *result = &run->results[run->result_count];
        *result = *blank;
        TKG_TRY(measure_all(run, &trial, result));
        run->result_count++;
        write_csv(run, result, trial.route ? "forced" : "table");
        if (request->table || !result->timing.right) tkg_print_index_line(request->summary, result);
        if (request->all_routes && !blank->work.is_huge) TKG_TRY(sweep_routes(run, trial, result));
    }
    return TOPKGEN_OK;
}

static topkgen_status run_case(bench *run, const char *suite, const tkg_index_case *of) {
    const tkg_bench_request *request = run->request;
    for (int i = 0; i < request->k_count; i++) {
        tkg_index_result blank = {.suite = suite, .of = *of, .k = request->ks[i]};
        TKG_TRY(tkg_index_timer_load(run->timer, of, blank.k, &blank.work));
        for (int cold = !request->warm; cold <= request->cold; cold++) {
            const tkg_baseline *baseline =
                tkg_index_baselines_find(&request->baselines, of, blank.k, cold);
            blank.cold = cold;
            blank.pair_us = baseline ? baseline->peer_us : 0;
            blank.deepgemm_us = baseline ? baseline->scorer_us : 0;
            TKG_TRY(run_routes(run, &blank));
        }
    }
    return TOPKGEN_OK;
}

static topkgen_status run_lists(bench *run, tkg_progress *progress) {
    const tkg_bench_request *request = run->request;
    for (int at = 0; at < request->index_list_count; at++) {
        const tkg_index_list *list = &request->index_lists[at];
        tkg_begin_list(progress, list->suite, list->cases.count, tkg_print_index_header);
        for (int i = 0; i < list->cases.count; i++) {
            tkg_begin_case(progress, i == 0);
            TKG_TRY(run_case(run, list->suite, &list->cases.at[i]));
            tkg_end_case(progress);
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_index_bench_run(topkgen_handle *handle, const tkg_bench_request *request,
                                   tkg_bench_counts *counts) {
    *counts = (tkg_bench_counts){0};
    bench run = {.request = request, .limits = tkg_handle_limits(handle), .counts = counts};
    tkg_gpu_label(tkg_handle_device(handle)->name, run.gpu);
    tkg_progress progress = {.request = request};
    for (int i = 0; i < request->index_list_count; i++)
        progress.count += request->index_lists[i].cases.count;
    const int each = 2 * request->k_count * (request->route_count + 1);
    run.results = calloc((size_t)progress.count * (size_t)each + 1, sizeof *run.results);
    if (!run.results) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate the results");

    if (request->csv) tkg_print_index_csv_header(request->csv);
    topkgen_status status = tkg_index_timer_create(handle, &run.timer);
    if (status == TOPKGEN_OK) status = run_lists(&run, &progress);
    if (run.result_count > 0) {
        fputc('\n', request->summary);
        tkg_print_index_summary(request->summary, run.results, run.result_count);
    }
    free(run.results);
    tkg_index_timer_destroy(run.timer);
    return status;
}
