#include "autotune/index_sweep.h"

#include <math.h>

#include "autotune/clock.h"
#include "autotune/index_fit.h"
#include "core/error.h"
#include "tools/bench/index_timing.h"
#include "tools/common/random.h"

enum { K = 1 << 10, WARM_UP_MS = 40, HELD_OUT_SHAPES = 40, HELD_OUT_REPLAYS = 9 };

/* A route further behind the best is not timed again, or without PDL. */
static const double contending = 1.06;

typedef struct race {
    tkg_track *track;
    const tkg_scope *scope;
    tkg_index_timer *timer;
    double deadline;

    tkg_index_work work;
    tkg_route routes[TKG_MAX_SWEPT_ROUTES];
    double us[TKG_MAX_SWEPT_ROUTES]; /* infinite if not timed, or wrong */
    int count;
} race;

/* Selection is the same on every route, so one k that is built will do. */
static int32_t k_to_time(const tkg_scope *scope) {
    for (int i = 0; i < scope->k_count; i++)
        if (scope->ks[i] == TKG_INDEX_BENCH_K || scope->ks[i] == TKG_ANY_K)
            return TKG_INDEX_BENCH_K;
    return scope->ks[0];
}

static topkgen_status time_route(race *run, int route, tkg_trial trial, double *us) {
    trial.route = &run->routes[route];
    trial.cold = trial.brief = true;
    tkg_timing timing;
    TKG_TRY(tkg_index_timer_measure(run->timer, TKG_INDEX_TOPK, &trial, &timing));
    run->track->timed++;
    run->track->wrong += !timing.right;
    *us = timing.right ? timing.us : INFINITY;
    return TOPKGEN_OK;
}

static int fastest(const race *run) {
    int best = 0;
    for (int i = 1; i < run->count; i++)
        if (run->us[i] < run->us[best]) best = i;
    return best;
}

static double time_with_pdl(const race *run, int route) {
    tkg_route twin = run->routes[route];
    twin.pdl = 1;
    for (int i = 0; i < run->count; i++)
        if (tkg_route_equal(&run->routes[i], &twin)) return run->us[i];
    return run->us[route];
}

/* Times every candidate of the loaded case, starting with the route of `table`. Then it times the
 * leaders in reverse, so that a drifting clock favours none, and those without PDL too. */
static topkgen_status run_race(race *run, const tkg_index_case *of, const tkg_table *table) {
    const tkg_limits *limits = tkg_handle_limits(run->track->handle);
    tkg_route own;
    if (!tkg_choose_route(&tkg_indexer, table, TOPKGEN_PDL_TUNED, &run->work.shape, limits, &own))
        return tkg_fail(TOPKGEN_NOT_BUILT, "this build has no kernels of the indexer for this GPU");
    run->count = tkg_routes_to_sweep(&own, &run->work.shape, limits, run->routes);
    for (int i = 0; i < run->count; i++) {
        const tkg_trial trial = {.warm_up_ms =
                                     i == 0 && of->phase != TKG_PHASE_DECODE ? WARM_UP_MS : 0};
        run->us[i] = INFINITY;
        if (i == 0 || run->routes[i].pdl == limits->pdl)
            TKG_TRY(time_route(run, i, trial, &run->us[i]));
    }
    const double limit = contending * run->us[fastest(run)];
    for (int i = run->count - 1; i >= 0; i--) {
        if (i > 0 && time_with_pdl(run, i) > limit) continue;
        double us = 0;
        TKG_TRY(time_route(run, i, (tkg_trial){0}, &us));
        run->us[i] = isfinite(run->us[i]) ? (run->us[i] + us) / 2 : us;
    }
    return TOPKGEN_OK;
}

/* Narrows a case to the scope, and says whether anything is left to score. */
static bool fit_to_scope(const tkg_scope *scope, tkg_index_case *of) {
    if (of->keys > scope->most_width) of->keys = scope->most_width;
    return of->rows <= scope->most_rows && tkg_index_width(of) <= scope->most_width &&
           tkg_request_keys(of, of->requests - 1) > k_to_time(scope);
}

/* The most important first. A quick run takes those that are marked. */
static void list_grid(const tkg_scope *scope, tkg_index_cases *cases) {
    static const struct {
        tkg_phase phase;
        int32_t requests, rows, keys; /* a decode's rows are for next_n = 1 */
        bool quick;
    } sizes[] = {
        {TKG_PHASE_DECODE, 1, 1, 8 * K, true},
        {TKG_PHASE_PREFILL, 1, 4 * K, 8 * K, true},
        {TKG_PHASE_DECODE, 32, 32, 32 * K, true},
        {TKG_PHASE_PREFILL, 1, TKG_INDEX_MANY_ROWS, TKG_INDEX_MANY_KEYS, true},
        {TKG_PHASE_DECODE, 1, 1, 128 * K, false},
        {TKG_PHASE_PAGED_PREFILL, 1, 64, 32 * K, false},
        {TKG_PHASE_DECODE, 1, 1, 32 * K, false},
        {TKG_PHASE_DECODE, 8, 8, 32 * K, false},
        {TKG_PHASE_DECODE, 8, 8, 8 * K, false},
        {TKG_PHASE_PREFILL, 1, 4 * K, 32 * K, false},
        {TKG_PHASE_DECODE, 32, 32, 128 * K, false},
        {TKG_PHASE_DECODE, 32, 32, 8 * K, false},
        {TKG_PHASE_PAGED_PREFILL, 1, 512, 8 * K, false},
        {TKG_PHASE_PREFILL, 1, 512, 64 * K, false},
    };
    for (int i = 0; i < TKG_COUNT_OF(sizes); i++) {
        const int32_t most_next_n = sizes[i].phase == TKG_PHASE_DECODE ? 8 : 1;
        for (int32_t next_n = 1; next_n <= most_next_n; next_n *= 2)
            for (int32_t heads = TOPKGEN_MAX_HEADS; heads > 0; heads -= TKG_FEW_HEADS) {
                tkg_index_case each = {sizes[i].phase,         heads,         sizes[i].requests,
                                       sizes[i].rows * next_n, sizes[i].keys, TKG_LENGTHS_FULL};
                if ((sizes[i].quick || !scope->quick) && fit_to_scope(scope, &each))
                    cases->at[cases->count++] = each;
            }
    }
}

static topkgen_status time_cell(race *run, const tkg_index_case *of, tkg_index_timings *timings) {
    TKG_TRY(tkg_index_timer_load(run->timer, of, k_to_time(run->scope), &run->work));
    /* A narrow scope makes some shapes the same. */
    for (int32_t i = 0; i < timings->count; i++)
        if (tkg_index_shape_equal(&timings->entries[i].shape, &run->work.shape)) return TOPKGEN_OK;
    TKG_TRY(run_race(run, of, NULL));
    for (int i = 0; i < run->count && isfinite(run->us[0]); i++)
        if (isfinite(run->us[i]))
            TKG_TRY(tkg_add_index_entry(
                timings, &(tkg_index_entry){run->work.shape, run->routes[i], i == 0, run->us[i]}));
    return TOPKGEN_OK;
}

static topkgen_status start(race *run, tkg_track *track, const tkg_scope *scope) {
    *run = (race){.track = track, .scope = scope, .deadline = tkg_seconds_now() + scope->seconds};
    return tkg_index_timer_create(track->handle, &run->timer);
}

topkgen_status tkg_index_sweep(tkg_track *track, const tkg_scope *scope, tkg_index_timings *timings,
                               tkg_sweep_counts *counts) {
    tkg_index_cases grid = {0};
    list_grid(scope, &grid);
    *counts = (tkg_sweep_counts){.planned = grid.count};
    fprintf(track->notices, "timing the indexer on %d shapes\n", grid.count);
    race run;
    topkgen_status status = start(&run, track, scope);
    while (status == TOPKGEN_OK && counts->timed < grid.count && tkg_seconds_now() < run.deadline)
        status = time_cell(&run, &grid.at[counts->timed++], timings);
    tkg_index_timer_destroy(run.timer);
    return status;
}

static int32_t draw_up_to(tkg_random *random, int32_t least, int32_t most, int32_t limit) {
    return tkg_random_scale(random, least < limit ? least : limit, most < limit ? most : limit);
}

static tkg_index_case draw_case(const tkg_scope *scope, tkg_random *random) {
    tkg_index_case of = {.heads = tkg_random_one_in(random, 2) ? TKG_FEW_HEADS : TOPKGEN_MAX_HEADS};
    /* The grid's widths are even. */
    of.keys = (draw_up_to(random, 6 * K, 160 * K, scope->most_width) - 1) | 1;
    if (tkg_random_one_in(random, 3)) {
        of.phase = tkg_random_one_in(random, 2) ? TKG_PHASE_PREFILL : TKG_PHASE_PAGED_PREFILL;
        of.requests = 1;
        of.rows = tkg_random_scale(random, 32, 4 * K);
    } else {
        const int32_t next_n = draw_up_to(random, 1, 8, scope->most_rows);
        of.requests = draw_up_to(random, 1, 96, scope->most_rows / next_n);
        of.rows = of.requests * next_n;
        if (of.requests > 4 && tkg_random_one_in(random, 2)) of.lengths = TKG_LENGTHS_SERVING;
    }
    return of;
}

/* The winner of many noisy timings looks better than it is, so the two are timed anew. */
static topkgen_status judge(race *run, const tkg_index_case *of, FILE *report,
                            tkg_verdict *verdict) {
    TKG_TRY(tkg_index_timer_load(run->timer, of, k_to_time(run->scope), &run->work));
    TKG_TRY(run_race(run, of, run->track->previous));
    const int best = fastest(run);
    if (best != 0) {
        const tkg_trial trial = {.replays = HELD_OUT_REPLAYS};
        TKG_TRY(time_route(run, 0, trial, &run->us[0]));
        TKG_TRY(time_route(run, best, trial, &run->us[best]));
    }
    const double ratio = fmax(run->us[0] / run->us[best], 1);
    tkg_verdict_add(verdict, ratio);
    char text[TKG_ROUTE_TEXT_SIZE];
    fprintf(report, "%-13s %5d %4d %5d %7d %-7s %9.2f %6.3f  %s\n", tkg_phase_names[of->phase],
            of->heads, of->requests, of->rows, of->keys, tkg_length_pattern_names[of->lengths],
            run->us[0], ratio, tkg_route_text(&run->routes[0], text));
    if (ratio > 1.03)
        fprintf(report, "%63s  %s\n", "best:", tkg_route_text(&run->routes[best], text));
    return TOPKGEN_OK;
}

topkgen_status tkg_index_check_held_out(tkg_track *track, const tkg_scope *scope, FILE *report,
                                        tkg_verdict *verdict) {
    *verdict = (tkg_verdict){.geometric_mean = 1, .worst = 1};
    fprintf(report, "%-13s %5s %4s %5s %7s %-7s %9s %6s  %s\n", "phase", "heads", "reqs", "rows",
            "keys", "lengths", "us", "/ best", "route");
    tkg_random random = {0};
    race run;
    topkgen_status status = start(&run, track, scope);
    for (int i = 0; status == TOPKGEN_OK && i < HELD_OUT_SHAPES && tkg_seconds_now() < run.deadline;
         i++) {
        tkg_index_case of = draw_case(scope, &random);
        if (fit_to_scope(scope, &of)) status = judge(&run, &of, report, verdict);
    }
    tkg_index_timer_destroy(run.timer);
    return status;
}
