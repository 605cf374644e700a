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

/* The winner of many noisy timings looks better than it is, so the two are timed anew. */
static topkgen_status judge_cell(tkg_track *track, tkg_cell *cell, FILE *report, double *ratio) {
    for (int turn = 0; turn < TKG_BATCH_COUNT; turn++) {
        const tkg_batch batch = (tkg_main_batch(cell->calls) + turn) % TKG_BATCH_COUNT;
        TKG_TRY(tkg_race_load(track, cell, batch));
        TKG_TRY(tkg_race(track, cell, batch));
    }
    const tkg_entry *winner = tkg_best_entry(cell, true);
    const tkg_entry *taken = NULL;
    for (int32_t i = 0; i < cell->count; i++)
        if (cell->entries[i].previous) taken = &cell->entries[i];
    *ratio = NAN;
    if (!winner || !taken) return TOPKGEN_OK;

    tkg_entry pair[] = {*taken, *winner};
    for (tkg_batch batch = 0; batch < TKG_BATCH_COUNT && taken != winner; batch++) {
        TKG_TRY(tkg_race_load(track, cell, batch));
        TKG_TRY(tkg_race_entry(track, cell, &pair[0], batch));
        TKG_TRY(tkg_race_entry(track, cell, &pair[1], batch));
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
        const topkgen_status status = judge_cell(track, &cell, report, &ratio);
        free(cell.entries);
        TKG_TRY(status);
        if (isfinite(ratio)) tkg_verdict_add(verdict, ratio);
    }
    return TOPKGEN_OK;
}
