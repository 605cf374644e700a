/* Each round puts one gate before those so far: the box of calls and the route that save most. */
#include "autotune/index_fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "autotune/no_memory.h"
#include "ops/indexer/gates.h"

/* Costs are log times, in whole numbers so that a fit is the same everywhere. */
enum {
    COST_OF_PERCENT = 100,
    COST_OF_CHANGE = COST_OF_PERCENT, /* of one shape's route, so that noise changes none */
    COST_OF_GATE = 4 * COST_OF_PERCENT,
    UNTIMED = 1 << 24, /* a route that is no candidate for a shape may still fit it, and be slow */
    MAX_CUTS = 64,
};

typedef struct cell {
    const tkg_shape *shape;
    int32_t *costs;         /* of each route */
    int32_t untuned, taken; /* routes */
} cell;

/* Ranges between neighbouring cuts, of which each holds a size that was timed. */
typedef struct axis {
    int32_t cuts[MAX_CUTS]; /* ascending, from -1 to TKG_NO_BOUND; each is in the range below */
    int count;
} axis;

typedef struct fit {
    cell *cells;
    const tkg_route **routes; /* each once */
    int32_t *costs;
    int64_t *savings; /* of each route, in the box that is being weighed */
    int32_t cell_count, route_count;
    axis sharing, scores;
} fit;

typedef struct gate {
    int32_t heads; /* or 0 */
    int32_t sharing_above, sharing, scores_above, scores;
    int32_t route;
    int64_t saved;
} gate;

static int32_t route_index(fit *run, const tkg_route *route) {
    int32_t index = 0;
    while (index < run->route_count && !tkg_route_equal(run->routes[index], route))
        index++;
    if (index == run->route_count) run->routes[run->route_count++] = route;
    return index;
}

static topkgen_status make_cells(const tkg_index_timings *timings, fit *run) {
    const size_t count = (size_t)timings->count;
    const tkg_index_entry *end = timings->entries + count;
    run->cells = calloc(count, sizeof *run->cells);
    run->routes = calloc(count, sizeof(const tkg_route *));
    run->savings = calloc(count, sizeof *run->savings);
    if (!run->cells || !run->routes || !run->savings) return tkg_no_memory_to_fit();
    size_t cells = 0;
    for (const tkg_index_entry *entry = timings->entries; entry < end; entry++) {
        route_index(run, &entry->route);
        cells += entry->untuned;
    }
    const size_t routes = (size_t)run->route_count;
    run->costs = calloc(cells * routes + 1, sizeof *run->costs);
    if (!run->costs) return tkg_no_memory_to_fit();
    for (size_t i = 0; i < cells * routes; i++)
        run->costs[i] = UNTIMED;

    int32_t *costs = run->costs;
    for (const tkg_index_entry *entry = timings->entries; entry < end; entry++) {
        const int32_t route = route_index(run, &entry->route);
        if (entry->untuned) {
            costs = run->costs + (size_t)run->cell_count * routes;
            run->cells[run->cell_count++] = (cell){&entry->shape, costs, route, route};
        }
        costs[route] = (int32_t)lround(100 * COST_OF_PERCENT * log(entry->us));
    }
    return TOPKGEN_OK;
}

static int64_t sharing_of(const cell *at) {
    return at->shape->own[TKG_SHARING_ROWS];
}

static int64_t scores_of(const cell *at) {
    return at->shape->rows * at->shape->width;
}

/* Cuts are powers of two. A kernel holds so many rows, and serves fewer as it does those, so a cut
 * in the sharing rows comes straight after a timed size; one in the scores comes halfway. */
static axis axis_of(const fit *run, int64_t (*size_of)(const cell *), bool halfway) {
    uint64_t octaves = 0;
    for (int32_t i = 0; i < run->cell_count; i++) {
        int octave = 0;
        while (INT64_C(1) << octave < size_of(&run->cells[i]))
            octave++;
        octaves |= UINT64_C(1) << octave;
    }
    axis made = {{-1}, 1};
    for (int octave = 0, below = -1; octave <= 31; octave++) {
        if (!(octaves >> octave & 1)) continue;
        if (below >= 0) made.cuts[made.count++] = 1 << (halfway ? (below + octave) / 2 : below);
        below = octave;
    }
    made.cuts[made.count++] = TKG_NO_BOUND;
    return made;
}

static bool holds(const gate *box, const cell *at) {
    return (box->heads == 0 || box->heads == at->shape->own[TKG_PADDED_HEADS]) &&
           sharing_of(at) > box->sharing_above && tkg_within(sharing_of(at), box->sharing) &&
           scores_of(at) > box->scores_above && tkg_within(scores_of(at), box->scores);
}

static void weigh_routes(fit *run, gate box, gate *best) {
    memset(run->savings, 0, (size_t)run->route_count * sizeof *run->savings);
    for (const cell *at = run->cells; at < run->cells + run->cell_count; at++) {
        if (!holds(&box, at)) continue;
        for (int32_t route = 0; route < run->route_count; route++)
            if (route != at->taken)
                run->savings[route] += at->costs[at->taken] - at->costs[route] - COST_OF_CHANGE;
    }
    for (box.route = 0; box.route < run->route_count; box.route++) {
        box.saved = run->savings[box.route];
        if (box.saved > best->saved) *best = box;
    }
}

/* The narrowest range first, which so wins a tie. The untuned route is seldom far behind, but one
 * that wins at one size can be at another that was not timed. */
static void weigh_scores(fit *run, gate box, gate *best) {
    const axis *scores = &run->scores;
    for (int span = 1; span < scores->count; span++)
        for (int low = 0; low + span < scores->count; low++) {
            box.scores_above = scores->cuts[low];
            box.scores = scores->cuts[low + span];
            weigh_routes(run, box, best);
        }
}

/* The narrowest sharing first, so that decode's timings never speak for prefill. */
static gate best_gate(fit *run) {
    const axis *sharing = &run->sharing;
    gate best = {.route = -1, .saved = COST_OF_GATE};
    for (int span = 1; span < sharing->count; span++)
        for (int low = 0; low + span < sharing->count; low++)
            for (int32_t heads = 0; heads <= TOPKGEN_MAX_HEADS; heads += TKG_FEW_HEADS)
                weigh_scores(run,
                             (gate){.heads = heads,
                                    .sharing_above = sharing->cuts[low],
                                    .sharing = sharing->cuts[low + span]},
                             &best);
    return best;
}

static topkgen_status set_thresholds(const fit *run, const gate *box, int32_t *at) {
    int32_t rows = 0;
    int32_t width = 0;
    for (const cell *each = run->cells; each < run->cells + run->cell_count; each++) {
        if (each->shape->rows > rows) rows = (int32_t)each->shape->rows;
        if (each->shape->width > width) width = each->shape->width;
    }
    at[TKG_MAX_ROWS] = rows < TKG_INDEX_MANY_ROWS ? rows : TKG_NO_BOUND;
    at[TKG_MAX_WIDTH] = width < TKG_INDEX_MANY_KEYS ? width : TKG_NO_BOUND;
    at[TKG_MIN_SCORES] = box->scores_above + 1;
    at[TKG_MAX_SCORES] = box->scores;
    at[TKG_GATE_HEADS] = box->heads;
    at[TKG_GATE_MIN_SHARING] = box->sharing_above + 1;
    at[TKG_GATE_MAX_SHARING] = box->sharing;
    const tkg_route *route = run->routes[box->route];
    if (tkg_index_gate_name_route(route, at)) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no gate can name the level '%s'",
                    route->level->name);
}

static topkgen_status fit_gates(fit *run, tkg_part *part) {
    run->sharing = axis_of(run, sharing_of, false);
    run->scores = axis_of(run, scores_of, true);
    gate gates[TKG_INDEX_GATE_COUNT];
    int count = 0;
    for (; count < TKG_INDEX_GATE_COUNT; count++) {
        gates[count] = best_gate(run);
        if (gates[count].route < 0) break;
        for (cell *at = run->cells; at < run->cells + run->cell_count; at++)
            if (holds(&gates[count], at)) at->taken = gates[count].route;
    }
    for (int i = 0; i < count; i++)
        TKG_TRY(set_thresholds(run, &gates[count - 1 - i], part->common[false].at[i]));
    part->common[true] = part->common[false];
    part->has_gates = count > 0;
    return TOPKGEN_OK;
}

static tkg_gain gain_of(const fit *run) {
    double saved = 0;
    double behind = 0;
    for (const cell *at = run->cells; at < run->cells + run->cell_count; at++) {
        int32_t least = UNTIMED;
        for (int32_t route = 0; route < run->route_count; route++)
            if (at->costs[route] < least) least = at->costs[route];
        saved += at->costs[at->untuned] - at->costs[at->taken];
        behind += at->costs[at->taken] - least;
    }
    const double unit = 100.0 * COST_OF_PERCENT * run->cell_count;
    return (tkg_gain){run->cell_count, exp(saved / unit), exp(behind / unit)};
}

topkgen_status tkg_index_fit(const tkg_index_timings *timings, tkg_table *table, tkg_gain *gain) {
    tkg_part *part = NULL;
    TKG_TRY(tkg_add_part(table, &tkg_indexer, false, &part));
    part->epoch = timings->head.epoch;
    fit run = {0};
    topkgen_status status = make_cells(timings, &run);
    if (status == TOPKGEN_OK) status = fit_gates(&run, part);
    if (status == TOPKGEN_OK) *gain = gain_of(&run);
    free(run.cells);
    free(run.routes);
    free(run.costs);
    free(run.savings);
    return status;
}
