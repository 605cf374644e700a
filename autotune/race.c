#include "autotune/race.h"

#include <math.h>
#include <stdlib.h>

#include "autotune/fit.h"
#include "autotune/grid.h"
#include "core/error.h"
#include "core/handle.h"

enum {
    PDL_FLIPS = 3, /* leading routes that are also scouted without PDL */
    FINALISTS = 4,
    LEADERS = 2, /* go on to the other batches, and are suggested to other cells */
    MAX_PICKS = 2 * TKG_MAX_CANDIDATES,
};

/* So far behind in scouting that noise or a cold cache is unlikely to make up for it. */
static const double hopeless = 1.25;

/* Distinct entries of a cell, by index. */
typedef struct picks {
    int32_t at[MAX_PICKS];
    int count;
} picks;

tkg_batch tkg_main_batch(tkg_class calls) {
    return calls.planned ? TKG_BATCH_UNEQUAL : TKG_BATCH_FULL;
}

topkgen_status tkg_race_load(tkg_track *track, const tkg_cell *cell, tkg_batch batch,
                             tkg_distribution scores) {
    int32_t *lengths = malloc((size_t)cell->rows * sizeof *lengths);
    if (!lengths) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for the rows' lengths");
    tkg_draw_lengths(batch, cell->rows, cell->width, lengths);
    const tkg_shape shape = tkg_cell_shape(cell);
    const tkg_workload workload = {.rows = shape.rows,
                                   .width = shape.width,
                                   .k = shape.k,
                                   .dtype = shape.dtype,
                                   .scores = scores,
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
    *us = timing.right ? timing.us : 0;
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
    for (int i = 0; i < TKG_HEAT_COUNT; i++)
        if (tkg_heats[i].batch == batch && tkg_heats[i].weight[cell->calls.planned] > 0)
            TKG_TRY(measure(track, cell, &entry->route, false, tkg_heats[i].cold, &entry->us[i]));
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
    static const size_t thresholds[] = {offsetof(tkg_route, own[TKG_SOLO_MAX]),
                                        offsetof(tkg_route, own[TKG_ROW_COST]),
                                        offsetof(tkg_route, own[TKG_RESIDENT_MAX])};
    const picks ranked = ranking(cell, scouted_time);
    if (ranked.count == 0) return TOPKGEN_OK;
    const tkg_entry leader = cell->entries[ranked.at[0]];
    for (size_t move = 0; move < 2 * sizeof thresholds / sizeof *thresholds; move++) {
        tkg_route route = leader.route;
        int32_t *threshold = (int32_t *)((char *)&route + thresholds[move / 2]);
        *threshold = move % 2 ? *threshold * 2 : *threshold / 2;
        const int32_t count = cell->count;
        TKG_TRY(scout_route(track, cell, &route));
        if (cell->count > count &&
            cell->entries[count].scout_us > leader.scout_us * (1 - 3 * TKG_NOISE))
            cell->count = count;
    }
    return TOPKGEN_OK;
}

static topkgen_status scout_candidates(tkg_track *track, tkg_cell *cell,
                                       const tkg_route *candidates, int count) {
    for (int i = 0; i < count; i++) {
        tkg_route route = candidates[i];
        route.pdl = tkg_handle_limits(track->handle)->pdl;
        TKG_TRY(scout_route(track, cell, &route));
    }
    TKG_TRY(scout_without_pdl(track, cell));
    return cell->calls.planned ? scout_thresholds(track, cell) : TOPKGEN_OK;
}

/* How unlike two routes of one level are; their kernel counts most. */
static double distance(const tkg_route *a, const tkg_route *b) {
    return 4.0 * (a->threads != b->threads || a->vectors != b->vectors) +
           2.0 * (tkg_needs_workspace(a) != tkg_needs_workspace(b)) +
           fabs(log2((a->blocks + 1.0) / (b->blocks + 1.0))) + abs(a->occupancy - b->occupancy);
}

/* Of two routes that differ only in how they use L2, the one like the model is nearer. */
static bool is_nearer(const tkg_route *route, const tkg_route *other, const tkg_route *model) {
    const double gain = distance(other, model) - distance(route, model);
    return gain > 0 || (gain == 0 && model->evict_first && route->evict_first > other->evict_first);
}

/* Another cell's route may suit another k or width, so take this cell's nearest candidate. */
static topkgen_status pick_alike(const tkg_track *track, picks *chosen, tkg_cell *cell,
                                 const tkg_route *model, const tkg_route *candidates, int count) {
    const tkg_route *nearest = NULL;
    for (const tkg_route *route = candidates; route < candidates + count; route++)
        if (route->level == model->level && (!nearest || is_nearer(route, nearest, model)))
            nearest = route;
    if (!nearest) return TOPKGEN_OK;
    tkg_route route = *nearest;
    route.pdl = model->pdl;
    if (distance(nearest, model) == 0) {
        route.own[TKG_SOLO_MAX] = model->own[TKG_SOLO_MAX];
        route.own[TKG_ROW_COST] = model->own[TKG_ROW_COST];
        route.own[TKG_RESIDENT_MAX] = model->own[TKG_RESIDENT_MAX];
    }
    return pick_route(track, chosen, cell, &route);
}

static topkgen_status pick_hinted(const tkg_track *track, picks *chosen, tkg_cell *cell,
                                  const tkg_hints *hints, const tkg_route *candidates, int count) {
    for (size_t i = 0; i < sizeof hints->alike / sizeof(tkg_cell *); i++) {
        const tkg_cell *alike = hints->alike[i];
        if (!alike) continue;
        picks leaders = {0};
        pick_best(&leaders, alike, tkg_loss, LEADERS);
        for (int j = 0; j < leaders.count; j++)
            TKG_TRY(pick_alike(track, chosen, cell, &alike->entries[leaders.at[j]].route,
                               candidates, count));
    }
    return TOPKGEN_OK;
}

/* The previous table's routes, with and without a workspace, and the wider cell's winner. */
static topkgen_status pick_seeded(const tkg_track *track, picks *chosen, tkg_cell *cell,
                                  const tkg_hints *hints) {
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
    const tkg_entry *winner = hints->wider ? tkg_best_entry(hints->wider, false) : NULL;
    return winner ? pick_route(track, chosen, cell, &winner->route) : TOPKGEN_OK;
}

static topkgen_status run_heats(tkg_track *track, tkg_cell *cell, picks *chosen,
                                const tkg_hints *hints, tkg_batch batch) {
    TKG_TRY(pick_seeded(track, chosen, cell, hints));
    for (int i = 0; i < chosen->count; i++)
        TKG_TRY(tkg_race_entry(track, cell, &cell->entries[chosen->at[i]], batch));
    return TOPKGEN_OK;
}

topkgen_status tkg_race_start(tkg_track *track, tkg_cell *cell, const tkg_hints *hints,
                              bool scout) {
    const tkg_shape shape = tkg_cell_shape(cell);
    tkg_route candidates[TKG_MAX_CANDIDATES];
    const int count =
        tkg_candidate_routes(&tkg_topk, &shape, tkg_handle_limits(track->handle), candidates);
    picks chosen = {0};
    if (!scout) TKG_TRY(pick_hinted(track, &chosen, cell, hints, candidates, count));
    if (chosen.count == 0) {
        TKG_TRY(scout_candidates(track, cell, candidates, count));
        pick_best(&chosen, cell, scouted_time, FINALISTS);
    }
    return run_heats(track, cell, &chosen, hints, tkg_main_batch(cell->calls));
}

topkgen_status tkg_race_continue(tkg_track *track, tkg_cell *cell, const tkg_hints *hints,
                                 tkg_batch batch) {
    picks chosen = {0};
    pick_best(&chosen, cell, tkg_loss, LEADERS * (cell->calls.planned ? 2 : 1));
    return run_heats(track, cell, &chosen, hints, batch);
}
