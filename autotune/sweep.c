#include "autotune/sweep.h"

#include <unistd.h>

#include "autotune/clock.h"
#include "autotune/grid.h"
#include "core/error.h"
#include "core/handle.h"
#include "ops/topk/launch.h"

/* Past this many scores an SM, a call without a plan is timed on full rows alone. */
enum { MOST_SCORES_FOR_ALL_BATCHES = 1 << 17 };

/* Each pass takes hints from those before it. */
static const struct pass {
    int32_t bits;
    bool planned;
    tkg_detail detail[2]; /* in a full run, and in a quick one */
} passes[] = {
    {32, false, {TKG_FINE, TKG_MEDIUM}},
    {32, true, {TKG_MEDIUM, TKG_COARSE}},
    {16, false, {TKG_FINE, TKG_COARSE}},
    {16, true, {TKG_MEDIUM, TKG_COARSE}},
};

/* One shape of one pass: a cell for each k, which share their scores. */
typedef struct job {
    const struct pass *pass;
    int32_t rows, width;
    int32_t fewer_rows, wider; /* of the neighbours, which are done; 0 if there is none */
} job;

typedef struct sweep {
    tkg_track *track;
    const tkg_scope *scope;
    tkg_timings *timings;
    tkg_sweep_counts *counts;
    double start, total_cost, done_cost;
    int shown_percent;
} sweep;

/* In rough proportion to a job's time. */
static double job_cost(const sweep *run, const job *next) {
    const double sms = tkg_handle_limits(run->track->handle)->sm_count;
    const double size = 1 + next->rows / sms * (next->width / 4e5 + 0.2) + next->width / 3e6;
    return size * (next->pass->bits == 32 ? 1 : 0.8) * (next->pass->planned ? 1.5 : 1);
}

/* The least and the greatest specialised k are scouted, and the others learn from them. */
static bool leads(const tkg_scope *scope, int index) {
    const int last_special = scope->k_count - 1 - (scope->ks[scope->k_count - 1] == TKG_ANY_K);
    return index == 0 || index == last_special;
}

static tkg_hints hints_for(const sweep *run, const job *next, int index) {
    const tkg_scope *scope = run->scope;
    const tkg_class calls = {scope->ks[index], next->pass->bits, next->pass->planned};
    tkg_hints hints = {.wider = tkg_find_cell(run->timings, calls, next->rows, next->wider)};
    int count = 0;
    if (calls.bits == 16) {
        const tkg_class in_fp32 = {calls.k, 32, calls.planned};
        hints.alike[count++] = tkg_find_cell(run->timings, in_fp32, next->rows, next->width);
    }
    for (int other = 0; other < scope->k_count; other++) {
        if (other == index || !leads(scope, other)) continue;
        const tkg_class leader = {scope->ks[other], calls.bits, calls.planned};
        hints.alike[count++] = tkg_find_cell(run->timings, leader, next->rows, next->width);
    }
    if (count < 3 && leads(scope, index))
        hints.alike[count] = tkg_find_cell(run->timings, calls, next->fewer_rows, next->width);
    return hints;
}

static topkgen_status run_cell(sweep *run, const job *next, int index, tkg_batch batch,
                               bool scout) {
    tkg_cell wanted = {.calls = {run->scope->ks[index], next->pass->bits, next->pass->planned},
                       .rows = next->rows,
                       .width = next->width};
    if (wanted.width <= tkg_cell_shape(&wanted).k) return TOPKGEN_OK;
    tkg_cell *cell = NULL;
    TKG_TRY(tkg_add_cell(run->timings, wanted.calls, wanted.rows, wanted.width, &cell));
    const tkg_hints hints = hints_for(run, next, index);
    TKG_TRY(tkg_race_load(run->track, cell, batch,
                          batch == TKG_BATCH_FULL ? TKG_SCORES_NORMAL : TKG_SCORES_INDEXER));
    if (batch == tkg_main_batch(cell->calls))
        return tkg_race_start(run->track, cell, &hints, scout);
    return tkg_race_continue(run->track, cell, &hints, batch);
}

/* Time goes where it counts most: fp32, the leading values of k, and the main batch. */
static topkgen_status run_batches(sweep *run, const job *next, bool hurry) {
    const tkg_scope *scope = run->scope;
    const bool planned = next->pass->planned;
    const bool fp32 = next->pass->bits == 32;
    const tkg_batch main_batch = tkg_main_batch((tkg_class){.planned = planned});
    for (int index = 0; index < scope->k_count; index++) {
        const bool scout = index == 0 ? fp32 || !(hurry || planned) : fp32 && !hurry;
        if (leads(scope, index)) TKG_TRY(run_cell(run, next, index, main_batch, scout));
    }
    for (int index = 0; index < scope->k_count; index++)
        if (!leads(scope, index)) TKG_TRY(run_cell(run, next, index, main_batch, false));

    const int64_t sms = tkg_handle_limits(run->track->handle)->sm_count;
    const bool small = (int64_t)next->rows * next->width <= sms * MOST_SCORES_FOR_ALL_BATCHES;
    if (!planned && (hurry || !fp32 || !small)) return TOPKGEN_OK;
    for (int index = 0; index < scope->k_count; index++)
        if (planned || leads(scope, index))
            TKG_TRY(
                run_cell(run, next, index, planned ? TKG_BATCH_FULL : TKG_BATCH_UNEQUAL, false));
    for (int index = 0; index < scope->k_count && planned && !hurry; index++)
        TKG_TRY(run_cell(run, next, index, TKG_BATCH_MEDIUM, false));
    for (int index = 0; index < scope->k_count && !hurry; index++)
        if (planned || leads(scope, index))
            TKG_TRY(run_cell(run, next, index, TKG_BATCH_SHORT, false));
    return TOPKGEN_OK;
}

/* The next width worth timing past a cell whose winner holds its rows; 0 if there is none. */
static int32_t next_held_width(const tkg_cell *cell, const tkg_cell *wider) {
    const tkg_entry *own = cell ? tkg_best_entry(cell, false) : NULL;
    const tkg_entry *other = wider ? tkg_best_entry(wider, false) : NULL;
    if (!own || !other || own->route.stages > 0) return 0;
    const int32_t a_block = tkg_block_capacity(&own->route);
    if (own->route.level == other->route.level && a_block == tkg_block_capacity(&other->route))
        return 0;
    const int32_t width = (cell->width / a_block + 1) * a_block;
    return width < wider->width ? width : 0;
}

/* A held row costs the same until it needs another block, so such a route may lead well past its
 * cell's edge. Adds cells, a block apart, for as long as it does. */
static topkgen_status follow_held_route(sweep *run, const job *from, int index) {
    const tkg_class calls = {run->scope->ks[index], from->pass->bits, false};
    const tkg_cell *wider = tkg_find_cell(run->timings, calls, from->rows, from->wider);
    tkg_cell *cell = tkg_find_cell(run->timings, calls, from->rows, from->width);
    for (int32_t width = next_held_width(cell, wider); width != 0;
         width = next_held_width(cell, wider)) {
        const tkg_hints hints = {.alike = {cell}, .wider = wider};
        TKG_TRY(tkg_add_cell(run->timings, calls, from->rows, width, &cell));
        TKG_TRY(tkg_race_load(run->track, cell, TKG_BATCH_FULL, TKG_SCORES_NORMAL));
        TKG_TRY(tkg_race_start(run->track, cell, &hints, false));
    }
    return TOPKGEN_OK;
}

static void show_progress(sweep *run, const job *next) {
    FILE *notices = run->track->notices;
    const bool live = isatty(fileno(notices));
    const int percent = (int)(100 * run->done_cost / run->total_cost);
    if (!live && percent < run->shown_percent + 10) return;
    run->shown_percent = percent;
    fprintf(notices, "%3d%% after %.0f s: %d-bit scores, %s, %d x %d%s", percent,
            tkg_seconds_now() - run->start, next->pass->bits,
            next->pass->planned ? "planned" : "not planned", next->rows, next->width,
            live ? "\033[K\r" : "\n");
}

static topkgen_status run_job(sweep *run, const job *next) {
    const double spent = (tkg_seconds_now() - run->start) / run->scope->seconds;
    if (spent >= 1) return TOPKGEN_OK;
    /* The allowance for an error in the costs shrinks to nothing, and a little time is kept. */
    const double done = run->done_cost / run->total_cost;
    const double late = spent - (0.95 * done + 0.06 * (1 - done));
    const bool hurry = late > 0;
    show_progress(run, next);
    run->done_cost += job_cost(run, next);
    /* The wider neighbour's rule covers a cell that is left out. */
    const bool between_octaves = (next->width & (next->width - 1)) != 0 && next->wider > 0;
    if (late > 0.02 && between_octaves) return TOPKGEN_OK;

    TKG_TRY(run_batches(run, next, hurry));
    const bool refines = !hurry && !run->scope->quick && !next->pass->planned;
    for (int index = 0; index < run->scope->k_count && refines; index++)
        TKG_TRY(follow_held_route(run, next, index));
    run->counts->timed++;
    run->counts->hurried += hurry;
    return TOPKGEN_OK;
}

static topkgen_status count_job(sweep *run, const job *next) {
    run->total_cost += job_cost(run, next);
    run->counts->planned++;
    return TOPKGEN_OK;
}

/* Wide before narrow, since a wider cell's winner always fits a narrower one. Few rows before many,
 * so that a run that is cut short leaves no gap for a later rule to cover. */
static topkgen_status visit_jobs(sweep *run, topkgen_status (*visit)(sweep *, const job *)) {
    const tkg_limits *limits = tkg_handle_limits(run->track->handle);
    for (size_t i = 0; i < sizeof passes / sizeof *passes; i++) {
        const tkg_detail detail = passes[i].detail[run->scope->quick];
        const tkg_edges rows = tkg_row_edges(limits, detail, run->scope->most_rows);
        for (int row = 0; row < rows.count; row++) {
            const tkg_edges widths =
                tkg_width_edges(limits, detail, rows.at[row], run->scope->most_width);
            for (int width = widths.count - 1; width >= 0; width--) {
                const job next = {&passes[i], rows.at[row], widths.at[width],
                                  row > 0 ? rows.at[row - 1] : 0,
                                  width + 1 < widths.count ? widths.at[width + 1] : 0};
                TKG_TRY(visit(run, &next));
            }
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_sweep(tkg_track *track, const tkg_scope *scope, tkg_timings *timings,
                         tkg_sweep_counts *counts) {
    *counts = (tkg_sweep_counts){0};
    sweep run = {track, scope, timings, counts, .start = tkg_seconds_now(), .shown_percent = -10};
    TKG_TRY(visit_jobs(&run, count_job));
    const topkgen_status status = visit_jobs(&run, run_job);
    if (isatty(fileno(track->notices))) fputs("\033[K", track->notices);
    return status;
}
