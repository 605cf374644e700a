#include <math.h>
#include <stdlib.h>

#include "autotune/clock.h"
#include "autotune/grid.h"
#include "autotune/sweep.h"
#include "core/error.h"
#include "core/handle.h"

enum { SHAPES = 200, NARROWEST = 2500, WIDEST = 3 << 19, MOST_SCORES_AN_SM = 1 << 19 };

static int32_t draw_log_uniform(unsigned short state[3], double least, double most) {
    return (int32_t)(least * pow(most / least, erand48(state)));
}

static tkg_cell draw_cell(const tkg_track *track, const tkg_scope *scope, unsigned short state[3]) {
    const double sms = tkg_handle_limits(track->handle)->sm_count;
    tkg_cell cell = {0};
    cell.calls.k = scope->ks[nrand48(state) % scope->k_count];
    cell.calls.bits = nrand48(state) % 5 == 0 ? 16 : 32;
    cell.calls.planned = nrand48(state) % 4 == 0;
    cell.rows = draw_log_uniform(state, 1, fmin(12 * sms, scope->most_rows + 1.0));
    const double widest =
        fmin(fmin(WIDEST, scope->most_width), sms * MOST_SCORES_AN_SM / cell.rows);
    cell.width = draw_log_uniform(state, fmin(NARROWEST, widest), widest);
    /* The edges are multiples of 1024. */
    if (cell.width % 1024 == 0) cell.width--;
    return cell;
}

/* The best route for unequal rows depends on their lengths, which a table never sees. So a planned
 * shape is judged on every batch, and any other on full rows. */
static const tkg_batch batches[] = {TKG_BATCH_UNEQUAL, TKG_BATCH_MEDIUM, TKG_BATCH_SHORT,
                                    TKG_BATCH_FULL};
enum { BATCH_COUNT = sizeof batches / sizeof *batches };

/* The winner of many noisy timings looks better than it is, so the two are timed anew. */
static topkgen_status judge_cell(tkg_track *track, tkg_cell *cell, tkg_distribution scores,
                                 FILE *report, double *ratio) {
    const int first = cell->calls.planned ? 0 : BATCH_COUNT - 1;
    for (int i = first; i < BATCH_COUNT; i++) {
        TKG_TRY(tkg_race_load(track, cell, batches[i], scores));
        TKG_TRY(tkg_race(track, cell, batches[i]));
    }
    const tkg_entry *winner = tkg_best_entry(cell, true);
    const tkg_entry *taken = NULL;
    for (int32_t i = 0; i < cell->count; i++)
        if (cell->entries[i].previous) taken = &cell->entries[i];
    *ratio = NAN;
    if (!winner || !taken) return TOPKGEN_OK;

    tkg_entry pair[] = {*taken, *winner};
    for (int i = BATCH_COUNT - 1; i >= first && taken != winner; i--) {
        TKG_TRY(tkg_race_load(track, cell, batches[i], scores));
        TKG_TRY(tkg_race_entry(track, cell, &pair[0], batches[i]));
        TKG_TRY(tkg_race_entry(track, cell, &pair[1], batches[i]));
    }
    const double slower = exp(tkg_loss(cell, &pair[0]) - tkg_loss(cell, &pair[1]));
    *ratio = slower < 1 ? 1 : slower;

    char text[TKG_ROUTE_TEXT_SIZE];
    fprintf(report, "%5d %8d %5d %4d %-7s %9.2f %6.3f  %s\n", cell->rows, cell->width,
            tkg_cell_shape(cell).k, cell->calls.bits, cell->calls.planned ? "yes" : "no",
            exp(tkg_loss(cell, &pair[0])), *ratio, tkg_route_text(&taken->route, text));
    if (*ratio > 1.03) fprintf(report, "%50s  %s\n", "best:", tkg_route_text(&winner->route, text));
    return TOPKGEN_OK;
}

void tkg_verdict_add(tkg_verdict *verdict, double ratio) {
    verdict->geometric_mean *= pow(ratio / verdict->geometric_mean, 1.0 / ++verdict->shapes);
    verdict->worst = fmax(verdict->worst, ratio);
}

topkgen_status tkg_check_held_out(tkg_track *track, const tkg_scope *scope, FILE *report,
                                  tkg_verdict *verdict) {
    const double deadline = tkg_seconds_now() + scope->seconds;
    unsigned short state[3] = {1, 2, 3};
    track->judging = true;
    *verdict = (tkg_verdict){.geometric_mean = 1, .worst = 1};
    fprintf(report, "%5s %8s %5s %4s %-7s %9s %6s  %s\n", "rows", "width", "k", "bits", "planned",
            "us", "/ best", "route");
    for (int i = 0; i < SHAPES && tkg_seconds_now() < deadline; i++) {
        tkg_cell cell = draw_cell(track, scope, state);
        if (cell.width <= tkg_cell_shape(&cell).k) continue;
        double ratio = NAN;
        const topkgen_status status = judge_cell(
            track, &cell, i % 2 ? TKG_SCORES_NORMAL : TKG_SCORES_INDEXER, report, &ratio);
        free(cell.entries);
        TKG_TRY(status);
        if (isfinite(ratio)) tkg_verdict_add(verdict, ratio);
    }
    return TOPKGEN_OK;
}
