#include "autotune/sweep.h"

#include <stdlib.h>
#include <unistd.h>

#include "autotune/clock.h"
#include "autotune/grid.h"
#include "core/error.h"
#include "core/handle.h"

enum {
    /* Between the grid's edges. A run goes on past the least for as long as it has time. */
    LEAST_SCATTERED_SHAPES = 700,
    MOST_SCATTERED_SHAPES = 10000,
};

/* The kinds of call, the most important first. */
static const tkg_class kinds[] = {
    {.bits = 32}, {.bits = 32, .planned = true}, {.bits = 16}, {.bits = 16, .planned = true}};
enum { KIND_COUNT = sizeof kinds / sizeof *kinds };

/* One shape, and a cell for each of some values of k, which share their scores. */
typedef struct job {
    tkg_class kind;
    int32_t rows, width;
    uint32_t ks; /* a bit for each of the scope's */
} job;

typedef struct sweep {
    tkg_track *track;
    const tkg_scope *scope;
    tkg_timings *timings;
    tkg_sweep_counts *counts;
    double start;
    int shown_percent;
} sweep;

typedef topkgen_status visitor(sweep *run, const job *next);

static topkgen_status run_batch(sweep *run, const job *next, tkg_batch batch) {
    for (int index = 0; index < run->scope->k_count; index++) {
        tkg_cell wanted = {.calls = next->kind, .rows = next->rows, .width = next->width};
        wanted.calls.k = run->scope->ks[index];
        const tkg_shape shape = tkg_cell_shape(&wanted);
        if (!(next->ks >> index & 1) || !tkg_topk.is_tuned(&shape)) continue;
        tkg_cell *cell = NULL;
        TKG_TRY(tkg_add_cell(run->timings, wanted.calls, wanted.rows, wanted.width, &cell));
        wanted.calls.planned = false;
        run->track->unplanned = next->kind.planned ? tkg_find_cell(run->timings, wanted.calls,
                                                                   wanted.rows, wanted.width)
                                                   : NULL;
        TKG_TRY(tkg_race_load(run->track, cell, batch));
        TKG_TRY(tkg_race(run->track, cell, batch));
    }
    return TOPKGEN_OK;
}

static void show_progress(sweep *run, const job *next, double spent) {
    FILE *notices = run->track->notices;
    const bool live = isatty(fileno(notices));
    const int percent =
        (int)(100 * (run->scope->quick ? (double)run->counts->timed / run->counts->planned
                                       : spent / run->scope->seconds));
    if (!live && percent < run->shown_percent + 10) return;
    run->shown_percent = percent;
    fprintf(notices, "%3d%% after %.0f s: %d-bit scores, %s, %d x %d%s", percent, spent,
            next->kind.bits, next->kind.planned ? "planned" : "not planned", next->rows,
            next->width, live ? "\033[K\r" : "\n");
}

static topkgen_status run_job(sweep *run, const job *next) {
    const double spent = tkg_seconds_now() - run->start;
    if (spent >= run->scope->seconds) return TOPKGEN_OK;
    show_progress(run, next, spent);
    run->counts->timed++;
    const tkg_batch main_batch = tkg_main_batch(next->kind);
    TKG_TRY(run_batch(run, next, main_batch));
    if (!next->kind.planned && next->kind.bits != 32) return TOPKGEN_OK;
    for (tkg_batch batch = 0; batch < TKG_BATCH_COUNT; batch++)
        if (batch != main_batch && tkg_batch_counts(batch, next->kind))
            TKG_TRY(run_batch(run, next, batch));
    return TOPKGEN_OK;
}

static topkgen_status count_job(sweep *run, const job *next) {
    (void)next;
    run->counts->planned++;
    return TOPKGEN_OK;
}

static bool has_edge(const tkg_edges *edges, int32_t value) {
    for (int i = 0; i < edges->count; i++)
        if (edges->at[i] == value) return true;
    return false;
}

/* The fine grid leaves out the coarse one's shapes. */
static topkgen_status visit_grid(sweep *run, tkg_detail detail, tkg_class kind, visitor *visit) {
    const tkg_limits *limits = tkg_handle_limits(run->track->handle);
    const tkg_scope *scope = run->scope;
    const tkg_edges rows = tkg_row_edges(limits, detail, scope->most_rows);
    const tkg_edges coarse_rows = tkg_row_edges(limits, TKG_COARSE, scope->most_rows);
    for (const int32_t *row = rows.at; row < rows.at + rows.count; row++) {
        const tkg_edges widths = tkg_width_edges(limits, detail, *row, scope->most_width);
        const tkg_edges coarse = tkg_width_edges(limits, TKG_COARSE, *row, scope->most_width);
        for (const int32_t *width = widths.at; width < widths.at + widths.count; width++)
            if (detail == TKG_COARSE || !has_edge(&coarse_rows, *row) || !has_edge(&coarse, *width))
                TKG_TRY(visit(run, &(job){kind, *row, *width, UINT32_MAX}));
    }
    return TOPKGEN_OK;
}

static topkgen_status visit_scattered(sweep *run, int count, visitor *visit) {
    /* As often as each kind matters. */
    static const int turns[] = {0, 1, 2, 0, 1, 3, 0};
    const tkg_scope *scope = run->scope;
    /* Each kind has a stretch of the sequence to itself: every seventh shape would leave gaps. */
    int taken[KIND_COUNT] = {0};
    unsigned short seed[3] = {0};
    for (int index = 0; index < count; index++) {
        const int kind = turns[index % (sizeof turns / sizeof *turns)];
        const tkg_cell at = tkg_scattered_cell(tkg_handle_limits(run->track->handle),
                                               (kind + 1) * MOST_SCATTERED_SHAPES + taken[kind]++,
                                               scope->most_rows, scope->most_width);
        const uint32_t ks = 1U << nrand48(seed) / 256 % scope->k_count;
        TKG_TRY(visit(run, &(job){kinds[kind], at.rows, at.width, ks}));
    }
    return TOPKGEN_OK;
}

/* Coarse before fine, so that a run that is cut short has still seen every kind of shape. */
static topkgen_status visit_jobs(sweep *run, int scattered, visitor *visit) {
    for (int i = 0; i < KIND_COUNT; i++)
        TKG_TRY(visit_grid(run, TKG_COARSE, kinds[i], visit));
    if (run->scope->quick) return TOPKGEN_OK;
    for (int i = 0; i < KIND_COUNT; i++)
        if (kinds[i].bits == 32) TKG_TRY(visit_grid(run, TKG_FINE, kinds[i], visit));
    return visit_scattered(run, scattered, visit);
}

topkgen_status tkg_sweep(tkg_track *track, const tkg_scope *scope, tkg_timings *timings,
                         tkg_sweep_counts *counts) {
    *counts = (tkg_sweep_counts){0};
    sweep run = {track, scope, timings, counts, .start = tkg_seconds_now(), .shown_percent = -10};
    TKG_TRY(visit_jobs(&run, LEAST_SCATTERED_SHAPES, count_job));
    const topkgen_status status = visit_jobs(&run, MOST_SCATTERED_SHAPES, run_job);
    if (isatty(fileno(track->notices))) fputs("\033[K", track->notices);
    return status;
}
