#include "tools/bench/run.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/handle.h"
#include "tools/bench/progress.h"

/* A time that later cases are compared with. */
typedef struct anchor {
    double us;
    int64_t live_bytes;
} anchor;

typedef struct bench {
    const tkg_bench_request *request;
    const tkg_limits *limits;
    char gpu[TKG_GPU_LABEL_SIZE];
    tkg_timer *timer;
    tkg_bench_counts *counts;
    tkg_result *results;
    size_t result_count;
    anchor anchors[TKG_MAX_BENCH_KS][2][TKG_MAX_FORCED_ROUTES]; /* by k, cold and route */
} bench;

static topkgen_status measure(bench *run, const tkg_trial *trial, tkg_timing *timing) {
    TKG_TRY(tkg_timer_measure(run->timer, trial, timing));
    run->counts->timed++;
    run->counts->wrong += !timing->right;
    return TOPKGEN_OK;
}

static void write_csv(const bench *run, const tkg_result *result, const char *picked_by) {
    if (run->request->csv) tkg_print_csv_line(run->request->csv, run->gpu, result, picked_by);
}

static topkgen_status sweep_route(bench *run, tkg_trial trial, const tkg_route *route,
                                  const tkg_result *of, tkg_timing *timing) {
    trial.route = route;
    trial.brief = true;
    TKG_TRY(measure(run, &trial, timing));
    tkg_result line = *of;
    line.timing = *timing;
    line.relative = 0;
    write_csv(run, &line, "sweep");
    if (!timing->right) tkg_print_table_line(run->request->summary, &line);
    return TOPKGEN_OK;
}

/* Brief timings carry more of the graph's own cost, so the result's route is timed again. */
static topkgen_status sweep_routes(bench *run, const tkg_trial *trial, tkg_result *result) {
    const tkg_shape shape = tkg_timer_shape(run->timer, trial->planned);
    tkg_route routes[TKG_MAX_SWEPT_ROUTES];
    const int count = tkg_routes_to_sweep(&result->timing.route, &shape, run->limits, routes);
    tkg_timing own;
    TKG_TRY(sweep_route(run, *trial, &routes[0], result, &own));
    tkg_timing best = own;
    for (int i = 1; i < count; i++) {
        tkg_timing timing;
        TKG_TRY(sweep_route(run, *trial, &routes[i], result, &timing));
        if (timing.right && timing.us < best.us) best = timing;
    }
    result->best_route = best.route;
    result->best_gain = best.us > 0 ? own.us / best.us : 0;
    return TOPKGEN_OK;
}

static void compare(tkg_result *result, anchor *with) {
    const tkg_comparison comparison = result->of.comparison;
    if (comparison != TKG_COMPARE_NOTHING && with->us > 0) {
        result->relative = result->timing.us / with->us;
        if (comparison == TKG_COMPARE_GROWTH)
            result->relative *= (double)with->live_bytes / (double)result->live_bytes;
    }
    if (comparison != TKG_COMPARE_BASE) *with = (anchor){result->timing.us, result->live_bytes};
}

static topkgen_status keep(bench *run, const tkg_result *result) {
    tkg_result *grown = realloc(run->results, (run->result_count + 1) * sizeof *grown);
    if (!grown) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate the results");
    run->results = grown;
    grown[run->result_count++] = *result;
    return TOPKGEN_OK;
}

/* Times the loaded workload on each requested route. `blank` has all but the measurements. */
static topkgen_status run_routes(bench *run, tkg_result blank, bool floor, anchor *anchors) {
    const tkg_bench_request *request = run->request;
    const tkg_shape shape = tkg_timer_shape(run->timer, blank.of.planned);
    tkg_trial trial = {.planned = blank.of.planned,
                       .cold = blank.cold,
                       .replays = request->replays,
                       .launches = request->launches};
    for (int i = 0; i == 0 || i < request->route_count; i++) {
        trial.route = request->route_count ? &request->routes[i] : NULL;
        if (trial.route && !tkg_route_fits(trial.route, &shape, run->limits)) {
            if (blank.of.comparison != TKG_COMPARE_BASE) anchors[i] = (anchor){0};
            run->counts->skipped++;
            continue;
        }
        if (floor && blank.floor_us == 0)
            TKG_TRY(tkg_timer_floor(run->timer, &trial, &blank.floor_us));
        tkg_result result = blank;
        TKG_TRY(measure(run, &trial, &result.timing));
        compare(&result, &anchors[i]);
        write_csv(run, &result, trial.route ? "forced" : "table");
        if (request->all_routes) TKG_TRY(sweep_routes(run, &trial, &result));
        if (request->table || !result.timing.right)
            tkg_print_table_line(request->table ? request->table : request->summary, &result);
        TKG_TRY(keep(run, &result));
    }
    return TOPKGEN_OK;
}

static topkgen_status run_case(bench *run, const tkg_bench_list *list, const tkg_bench_case *of) {
    const tkg_bench_request *request = run->request;
    for (int i = 0; i < (of->k ? 1 : list->k_count); i++) {
        const int32_t k = of->k ? of->k : list->ks[i];
        if (of->max_k && k > of->max_k) continue;
        const tkg_workload workload = tkg_bench_workload(of, k);
        TKG_TRY(tkg_timer_load(run->timer, &workload));
        for (int cold = !request->warm; cold <= request->cold; cold++) {
            const tkg_baseline *baseline =
                of->variation == TKG_VARY_PLAIN
                    ? tkg_baselines_find(&request->baselines, &workload, cold)
                    : NULL;
            const tkg_result blank = {
                .suite = list->suite,
                .of = *of,
                .k = workload.k,
                .cold = cold,
                .live_bytes = tkg_timer_live_bytes(run->timer),
                .peer_us = baseline ? baseline->peer_us : 0,
                .recorded_floor_us = baseline ? baseline->floor_us : 0,
            };
            TKG_TRY(run_routes(run, blank, list->floor, run->anchors[i][cold]));
        }
    }
    return TOPKGEN_OK;
}

static topkgen_status run_lists(bench *run, int case_count) {
    const tkg_bench_request *request = run->request;
    tkg_progress progress = {.request = request, .count = case_count};
    for (const tkg_bench_list *list = request->lists; list < request->lists + request->list_count;
         list++) {
        tkg_begin_list(&progress, list->suite, list->cases.count, tkg_print_table_header);
        for (int i = 0; i < list->cases.count; i++) {
            tkg_begin_case(&progress, i == 0);
            TKG_TRY(run_case(run, list, &list->cases.at[i]));
            tkg_end_case(&progress);
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_bench_run(topkgen_handle *handle, const tkg_bench_request *request,
                             tkg_bench_counts *counts) {
    *counts = (tkg_bench_counts){0};
    bench run = {.request = request, .limits = tkg_handle_limits(handle), .counts = counts};
    TKG_TRY(tkg_timer_create(handle, &run.timer));
    tkg_gpu_label(tkg_handle_device(handle)->name, run.gpu);
    int case_count = 0;
    for (int i = 0; i < request->list_count; i++)
        case_count += request->lists[i].cases.count;

    if (request->csv) tkg_print_csv_header(request->csv);
    const topkgen_status status = run_lists(&run, case_count);
    if (run.result_count > 0) {
        fputc('\n', request->summary);
        tkg_print_summary(request->summary, run.results, run.result_count);
    }
    free(run.results);
    tkg_timer_destroy(run.timer);
    return status;
}
