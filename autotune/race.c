#include "autotune/race.h"

#include <math.h>
#include <stdlib.h>

#include "autotune/grid.h"
#include "core/error.h"
#include "core/handle.h"

enum {
    PDL_FLIPS = 3, /* leading routes that are also scouted without PDL */
    FINALISTS = 4,
    FINALISTS_A_LEVEL = 2,
    MAX_PICKS = 2 * TKG_MAX_CANDIDATES,
};

/* So far behind in scouting that noise or a cold cache is unlikely to make up for it. */
static const double hopeless = 1.25;

/* Distinct entries of a cell, by index. */
typedef struct picks {
    int32_t at[MAX_PICKS];
    int count;
} picks;

bool tkg_batch_counts(tkg_batch batch, tkg_class calls) {
    for (int i = 0; i < TKG_HEAT_COUNT; i++)
        if (tkg_heats[i].batch == batch && tkg_heats[i].weight[calls.planned] > 0) return true;
    return false;
}

topkgen_status tkg_race_load(tkg_track *track, const tkg_cell *cell, tkg_batch batch) {
    static const tkg_distribution scores[] = {[TKG_BATCH_FULL] = TKG_SCORES_NORMAL,
                                              [TKG_BATCH_UNEQUAL] = TKG_SCORES_RECENT,
                                              [TKG_BATCH_MEDIUM] = TKG_SCORES_INDEXER,
                                              [TKG_BATCH_SHORT] = TKG_SCORES_ZEROS};
    int32_t *lengths = malloc((size_t)cell->rows * sizeof *lengths);
    if (!lengths) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for the rows' lengths");
    tkg_draw_lengths(batch, cell->rows, cell->width, lengths);
    const tkg_shape shape = tkg_cell_shape(cell);
    const tkg_workload workload = {.rows = shape.rows,
                                   .width = shape.width,
                                   .k = shape.k,
                                   .dtype = shape.dtype,
                                   .scores = scores[batch],
                                   .row_lengths = lengths};
    const topkgen_status status = tkg_timer_load(track->timer, &workload);
    free(lengths);
    return status;
}

/* Gives 0 for a route whose output is wrong, so that it cannot win. */
static topkgen_status measure(tkg_track *track, const tkg_cell *cell, const tkg_route *route,
                              bool scouting, bool cold, double *us) {
    /* A graph must run long enough to hide its own launch, and no longer. */
    const double rough_us = 3 + (double)tkg_timer_live_bytes(track->timer) / 2.5e6;
    const double launches =
        scouting ? fmin(fmax(120 / rough_us, 2), 14) : fmin(fmax(240 / rough_us, 3), 28);
    const tkg_trial trial = {.route = route,
                             .planned = cell->calls.planned,
                             .cold = cold,
                             .replays = rough_us > (scouting ? 20 : 100) ? 1 : 3,
                             .launches = (int32_t)launches};
    tkg_timing timing = {0};
    const topkgen_status status = tkg_timer_measure(track->timer, &trial, &timing);
    track->timed++;
    *us = timing.right ? tkg_as_saved(timing.us) : 0;
    if (status == TOPKGEN_OK && timing.right) return status;

    char text[TKG_ROUTE_TEXT_SIZE];
    const tkg_shape shape = tkg_cell_shape(cell);
    tkg_fail(status, "'%s' on %d x %d, k = %d, %d-bit scores: %s", tkg_route_text(route, text),
             cell->rows, cell->width, shape.k, cell->calls.bits,
             status == TOPKGEN_OK ? "wrong output" : topkgen_last_error());
    if (status == TOPKGEN_OK && track->wrong++ < 10)
        fprintf(track->notices, "%s\n", topkgen_last_error());
    return status;
}

topkgen_status tkg_race_entry(tkg_track *track, const tkg_cell *cell, tkg_entry *entry,
                              tkg_batch batch) {
    const tkg_entry *same = track->unplanned && !entry->route.level->takes_plan
                                ? tkg_find_entry(track->unplanned, &entry->route)
                                : NULL;
    for (int i = 0; i < TKG_HEAT_COUNT; i++) {
        if (tkg_heats[i].batch != batch || tkg_heats[i].weight[cell->calls.planned] == 0) continue;
        if (same && same->us[i] > 0)
            entry->us[i] = same->us[i];
        else
            TKG_TRY(measure(track, cell, &entry->route, false, tkg_heats[i].cold, &entry->us[i]));
    }
    return TOPKGEN_OK;
}

static void pick(picks *chosen, const tkg_cell *cell, const tkg_entry *entry) {
    if (!entry || chosen->count == MAX_PICKS) return;
    const int32_t index = (int32_t)(entry - cell->entries);
    for (int i = 0; i < chosen->count; i++)
        if (chosen->at[i] == index) return;
    chosen->at[chosen->count++] = index;
}

static bool fits(const tkg_track *track, const tkg_cell *cell, const tkg_route *route) {
    const tkg_shape shape = tkg_cell_shape(cell);
    return tkg_route_fits(route, &shape, tkg_handle_limits(track->handle));
}

static topkgen_status pick_route(const tkg_track *track, picks *chosen, tkg_cell *cell,
                                 const tkg_route *route) {
    if (!fits(track, cell, route)) return TOPKGEN_OK;
    tkg_entry *entry = NULL;
    TKG_TRY(tkg_add_entry(cell, route, &entry));
    pick(chosen, cell, entry);
    return TOPKGEN_OK;
}

typedef double entry_score(const tkg_cell *cell, const tkg_entry *entry);

static double scouted_time(const tkg_cell *cell, const tkg_entry *entry) {
    (void)cell;
    return entry->scout_us > 0 ? entry->scout_us : INFINITY;
}

/* The entries with a finite score, best first. */
static picks ranking(const tkg_cell *cell, entry_score *score) {
    picks ranked = {0};
    double scores[MAX_PICKS];
    for (int32_t i = 0; i < cell->count && ranked.count < MAX_PICKS; i++) {
        const double own = score(cell, &cell->entries[i]);
        if (!isfinite(own)) continue;
        int at = ranked.count++;
        for (; at > 0 && scores[at - 1] > own; at--) {
            scores[at] = scores[at - 1];
            ranked.at[at] = ranked.at[at - 1];
        }
        scores[at] = own;
        ranked.at[at] = i;
    }
    return ranked;
}

/* Calls without a workspace need a good route too, so routes with one take only some places. */
static void pick_best(picks *chosen, const tkg_cell *cell, entry_score *score, int places) {
    const picks ranked = ranking(cell, score);
    int taken[2] = {0, 0};
    double best[2] = {0, 0};
    for (int i = 0; i < ranked.count; i++) {
        const tkg_entry *entry = &cell->entries[ranked.at[i]];
        const bool split = tkg_needs_workspace(&entry->route);
        if (taken[split] == 0) best[split] = entry->scout_us;
        const bool behind = score == scouted_time && entry->scout_us > best[split] * hopeless;
        if (behind || taken[split] >= (split ? (places + 1) / 2 : places)) continue;
        taken[split]++;
        pick(chosen, cell, entry);
    }
}

/* Levels differ most between batches, so each one's best stay in the race unless far behind. Where
 * other batches weigh much, so does its best with each size of cluster. */
static void pick_each_level(picks *chosen, const tkg_cell *cell, entry_score *score) {
    const picks ranked = ranking(cell, score);
    for (int i = 0; i < ranked.count; i++) {
        const tkg_entry *entry = &cell->entries[ranked.at[i]];
        int better = 0;
        bool leads_its_size = tkg_is_padded(cell) && !tkg_needs_workspace(&entry->route);
        for (int j = 0; j < i; j++) {
            const tkg_route *rival = &cell->entries[ranked.at[j]].route;
            if (rival->level != entry->route.level) continue;
            better++;
            if (rival->blocks == entry->route.blocks) leads_its_size = false;
        }
        if ((better < FINALISTS_A_LEVEL || leads_its_size) &&
            entry->scout_us < cell->entries[ranked.at[0]].scout_us * hopeless * hopeless)
            pick(chosen, cell, entry);
    }
}

static topkgen_status scout_route(tkg_track *track, tkg_cell *cell, const tkg_route *route) {
    if (tkg_find_entry(cell, route) || !fits(track, cell, route)) return TOPKGEN_OK;
    tkg_entry *entry = NULL;
    TKG_TRY(tkg_add_entry(cell, route, &entry));
    return measure(track, cell, &entry->route, true, false, &entry->scout_us);
}

/* The leaders, and then all the others only if one of those is faster without it. */
static topkgen_status scout_without_pdl(tkg_track *track, tkg_cell *cell) {
    const picks ranked = ranking(cell, scouted_time);
    for (int i = 0; i < ranked.count; i++) {
        if (i == PDL_FLIPS && cell->entries[ranking(cell, scouted_time).at[0]].route.pdl) break;
        tkg_route route = cell->entries[ranked.at[i]].route;
        route.pdl = 0;
        TKG_TRY(scout_route(track, cell, &route));
    }
    return TOPKGEN_OK;
}

/* Moves the leader's thresholds on the live length. Most moves change nothing for a given batch,
 * so one stays in the race only if it clearly wins. */
static topkgen_status scout_thresholds(tkg_track *track, tkg_cell *cell) {
    const picks ranked = ranking(cell, scouted_time);
    if (ranked.count == 0) return TOPKGEN_OK;
    const tkg_entry leader = cell->entries[ranked.at[0]];
    for (int move = 0; move < 2 * tkg_topk.field_count; move++) {
        if (!tkg_topk.fields[move / 2].counts_scores) continue;
        tkg_route route = leader.route;
        int32_t *threshold = tkg_route_place(&route, &tkg_topk.fields[move / 2]);
        *threshold = move % 2 ? *threshold * 2 : *threshold / 2;
        const int32_t count = cell->count;
        TKG_TRY(scout_route(track, cell, &route));
        if (cell->count > count &&
            cell->entries[count].scout_us > leader.scout_us * (1 - 3 * TKG_NOISE))
            cell->count = count;
    }
    return TOPKGEN_OK;
}

/* A call with a plan is scouted on unequal rows, which may miss the best route for full ones. */
static const tkg_entry *best_without_plan(const tkg_track *track) {
    return track->unplanned ? tkg_best_entry(track->unplanned, true) : NULL;
}

static topkgen_status scout_candidates(tkg_track *track, tkg_cell *cell) {
    const tkg_shape shape = tkg_cell_shape(cell);
    tkg_route candidates[TKG_MAX_CANDIDATES];
    const int count =
        tkg_candidate_routes(&tkg_topk, &shape, tkg_handle_limits(track->handle), candidates);
    for (int i = 0; i < count; i++) {
        tkg_route route = candidates[i];
        route.pdl = tkg_handle_limits(track->handle)->pdl;
        TKG_TRY(scout_route(track, cell, &route));
    }
    TKG_TRY(scout_without_pdl(track, cell));
    if (best_without_plan(track))
        TKG_TRY(scout_route(track, cell, &best_without_plan(track)->route));
    return track->judging && cell->calls.planned ? scout_thresholds(track, cell) : TOPKGEN_OK;
}

/* The previous table's routes, with and without a workspace. */
static topkgen_status pick_previous(const tkg_track *track, picks *chosen, tkg_cell *cell) {
    tkg_shape shape = tkg_cell_shape(cell);
    for (int workspace = 0; workspace <= 1; workspace++) {
        shape.workspace_bytes = workspace ? SIZE_MAX : 0;
        tkg_route route;
        if (!tkg_choose_route(&tkg_topk, track->previous, TOPKGEN_PDL_TUNED, &shape,
                              tkg_handle_limits(track->handle), &route))
            continue;
        TKG_TRY(pick_route(track, chosen, cell, &route));
        tkg_entry *entry = tkg_find_entry(cell, &route);
        if (entry && workspace) entry->previous = true;
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_race(tkg_track *track, tkg_cell *cell, tkg_batch batch) {
    /* A threshold may take a route that is not the best, so tuning needs the runners-up too. */
    const int finalists = track->judging ? FINALISTS : 2 * FINALISTS;
    picks chosen = {0};
    if (batch == tkg_main_batch(cell->calls)) {
        TKG_TRY(scout_candidates(track, cell));
        pick_best(&chosen, cell, scouted_time, finalists);
        pick_each_level(&chosen, cell, scouted_time);
    } else {
        pick_best(&chosen, cell, tkg_loss, finalists / 2);
        pick_each_level(&chosen, cell, tkg_loss);
    }
    TKG_TRY(pick_previous(track, &chosen, cell));
    if (best_without_plan(track))
        TKG_TRY(pick_route(track, &chosen, cell, &best_without_plan(track)->route));
    for (int i = 0; i < chosen.count; i++)
        TKG_TRY(tkg_race_entry(track, cell, &cell->entries[chosen.at[i]], batch));
    return TOPKGEN_OK;
}
