#include "autotune/samples.h"

#include <math.h>
#include <stdlib.h>

#include "autotune/grid.h"
#include "autotune/no_memory.h"
#include "core/route_text.h"

/* Regrets that stand in for timings. A route is untimed because it was never worth offering, or,
 * without PDL, because the leaders gained nothing by that. */
static const double untimed_regret = 0.3;
static const double untimed_without_pdl = 0.04;

/* For an entry that left the race before this heat: its scouted time, scaled, or else the worst of
 * its level's, or of any. 0 if nothing is known of it. */
static double likely_us(const tkg_cell *cell, const tkg_entry *entry, const tkg_entry *best,
                        int heat) {
    if (tkg_heats[heat].batch == tkg_main_batch(cell->calls))
        return best->scout_us > 0 ? best->us[heat] * entry->scout_us / best->scout_us : 0;
    double worst = 0;
    double worst_of_level = 0;
    for (const tkg_entry *other = cell->entries; other < cell->entries + cell->count; other++) {
        worst = fmax(worst, other->us[heat]);
        if (other->route.level == entry->route.level)
            worst_of_level = fmax(worst_of_level, other->us[heat]);
    }
    return worst_of_level > 0 ? worst_of_level : worst;
}

double tkg_regret(const tkg_cell *cell, const tkg_entry *entry, const tkg_entry *best) {
    double sum = 0;
    double weights = 0;
    bool finished = true;
    for (int heat = 0; heat < TKG_HEAT_COUNT; heat++) {
        const double weight = tkg_weight(cell, heat);
        if (best->us[heat] <= 0 || weight == 0) continue;
        finished &= entry->us[heat] > 0;
        const double us =
            entry->us[heat] > 0 ? entry->us[heat] : likely_us(cell, entry, best, heat);
        if (us <= 0) return untimed_regret;
        sum += weight * log(us / best->us[heat]);
        weights += weight;
    }
    return fmax(sum / weights, finished ? 0 : 2 * TKG_NOISE);
}

/* The square makes one shape far behind worse than many a little behind. Engines pad widths to
 * powers of two, so those count more. */
static int32_t cost_of(const tkg_cell *cell, double regret) {
    const double weight = (cell->width & (cell->width - 1)) == 0 ? 2 : 1;
    regret = fmin(regret, 3);
    return (int32_t)lround(weight * regret * (1 + 12 * regret) * 100 * TKG_COST_OF_PERCENT);
}

static topkgen_status add_sample(const tkg_cell *cell, bool has_workspace, const tkg_limits *limits,
                                 tkg_samples *samples) {
    tkg_sample *sample = &samples->at[samples->count++];
    *sample = (tkg_sample){.cell = cell,
                           .call = {tkg_cell_shape(cell), limits, cell->calls.k},
                           .costs = calloc((size_t)cell->count, sizeof *sample->costs),
                           .untimed = cost_of(cell, untimed_regret)};
    if (!sample->costs) return tkg_no_memory_to_fit();
    if (!has_workspace) sample->call.shape.workspace_bytes = 0;
    const tkg_entry *best = tkg_best_entry(cell, has_workspace);
    for (int32_t i = 0; i < cell->count; i++) {
        sample->costs[i] = cost_of(cell, tkg_regret(cell, &cell->entries[i], best));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_samples_make(const tkg_cell **cells, int32_t count, const tkg_limits *limits,
                                tkg_samples *samples) {
    *samples = (tkg_samples){.at = calloc(2 * (size_t)count, sizeof *samples->at)};
    if (!samples->at) return tkg_no_memory_to_fit();
    for (int32_t i = 0; i < count; i++) {
        TKG_TRY(add_sample(cells[i], true, limits, samples));
        if (tkg_needs_workspace(&tkg_best_entry(cells[i], true)->route))
            TKG_TRY(add_sample(cells[i], false, limits, samples));
    }
    return TOPKGEN_OK;
}

void tkg_samples_free(tkg_samples *samples) {
    for (int32_t i = 0; i < samples->count; i++)
        free(samples->at[i].costs);
    free(samples->at);
    *samples = (tkg_samples){0};
}

int32_t tkg_route_cost(const tkg_sample *sample, const tkg_route *route) {
    if (tkg_needs_workspace(route) && sample->call.shape.workspace_bytes == 0) return TKG_DECLINED;
    const tkg_cell *cell = sample->cell;
    tkg_route timed = *route;
    timed.pdl &= sample->call.limits->pdl;
    const tkg_entry *entry = tkg_find_entry(cell, &timed);
    if (entry) return sample->costs[entry - cell->entries];
    timed.pdl = sample->call.limits->pdl;
    timed.evict_first = 0;
    entry = tkg_find_entry(cell, &timed);
    if (entry) return sample->costs[entry - cell->entries] + cost_of(cell, untimed_without_pdl);
    return sample->untimed;
}

int32_t tkg_gate_cost(const tkg_sample *sample, const tkg_gate *gate, const int32_t *at) {
    tkg_route route;
    if (!gate->policy->route(gate->variant, at, &sample->call, &route)) return TKG_DECLINED;
    return tkg_route_cost(sample, &route);
}

int32_t tkg_gates_cost(const tkg_sample *sample, const tkg_thresholds *thresholds, int first,
                       int end) {
    int32_t cost = TKG_DECLINED;
    for (int gate = first; gate < end && cost == TKG_DECLINED; gate++)
        if (tkg_gate_admits(&tkg_topk.gates[gate], thresholds->at[gate], &sample->call.shape))
            cost = tkg_gate_cost(sample, &tkg_topk.gates[gate], thresholds->at[gate]);
    return cost;
}

int32_t tkg_call_cost(const tkg_sample *sample, const tkg_thresholds *thresholds, int first) {
    const int32_t cost = tkg_gates_cost(sample, thresholds, first, tkg_topk.gate_count);
    /* The untuned route is no worse than one that is not worth offering. */
    return cost == TKG_DECLINED ? sample->untimed - 1 : cost;
}
