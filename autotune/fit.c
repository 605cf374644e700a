#include "autotune/fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "autotune/first_guess.h"
#include "autotune/fit_exceptions.h"
#include "autotune/fit_rules.h"
#include "autotune/fit_thresholds.h"
#include "autotune/grid.h"
#include "autotune/merge.h"
#include "autotune/no_memory.h"
#include "ops/topk/levels/policies.h"

enum {
    LEAST_CELLS_FOR_THRESHOLDS = 64,
    MOST_LINES = 150,
    HEAD_LINES = 13, /* of the file, the part, and its thresholds for a plan */
    MOST_SECTION_GATES = 46,
    MOST_EXCEPTIONS = 22,
};

typedef struct cell_list {
    const tkg_cell **at;
    int32_t count;
} cell_list;

/* Calls without a plan come first, and each section's are together. */
static int compare_cells(const void *left, const void *right) {
    const tkg_cell *a = *(const tkg_cell *const *)left;
    const tkg_cell *b = *(const tkg_cell *const *)right;
    if (a->calls.planned != b->calls.planned) return a->calls.planned - b->calls.planned;
    const int order = tkg_class_order(a->calls, b->calls);
    if (order != 0) return order;
    return a->rows != b->rows ? a->rows - b->rows : a->width - b->width;
}

static topkgen_status fit_rules_alone(cell_list cells, int32_t sms, tkg_part *part) {
    for (int32_t first = 0, end = 0; first < cells.count; first = end) {
        const tkg_class calls = cells.at[first]->calls;
        while (end < cells.count && tkg_class_equal(cells.at[end]->calls, calls))
            end++;
        tkg_section *section = NULL;
        TKG_TRY(tkg_add_section(part, calls, &section));
        TKG_TRY(tkg_fit_rules(cells.at + first, end - first, sms, section));
    }
    return TOPKGEN_OK;
}

/* One cluster falls ever further behind on a lone row. So pieces that gained nothing at the widest
 * width that was timed still serve wider ones. */
static void split_beyond(int32_t timed_width, tkg_thresholds *thresholds) {
    const tkg_shape longest = {.rows = 1, .width = TOPKGEN_MAX_WIDTH};
    const tkg_thresholds usual = tkg_usual_thresholds(&tkg_topk);
    for (int index = 0; index < tkg_topk.gate_count; index++) {
        const tkg_gate *gate = &tkg_topk.gates[index];
        int32_t *at = thresholds->at[index];
        if (gate->policy != &tkg_split_policy || tkg_gate_admits(gate, at, &longest)) continue;
        memcpy(at, usual.at[index], TKG_FIRST_OWN_THRESHOLD * sizeof *at);
        at[TKG_MAX_ROWS] = 2;
        at[TKG_MIN_WIDTH] = timed_width + timed_width / 4;
    }
}

/* A run that was narrowed leaves larger shapes untuned. */
static void bound_by_what_was_timed(cell_list cells, int32_t sms, tkg_thresholds *thresholds) {
    int32_t rows = 0;
    int32_t width = 0;
    for (int32_t i = 0; i < cells.count; i++) {
        if (cells.at[i]->rows > rows) rows = cells.at[i]->rows;
        if (cells.at[i]->width > width) width = cells.at[i]->width;
    }
    if (tkg_stands_for_wider(1, width, sms)) split_beyond(width, thresholds);
    for (int gate = 0; gate < tkg_topk.gate_count; gate++) {
        int32_t *at = thresholds->at[gate];
        if (!tkg_stands_for_more_rows(rows, sms) && at[TKG_MAX_ROWS] > rows)
            at[TKG_MAX_ROWS] = rows;
        if (!tkg_stands_for_wider(1, width, sms) && at[TKG_MAX_WIDTH] > width)
            at[TKG_MAX_WIDTH] = width;
    }
}

static topkgen_status fit_common(tkg_samples all, tkg_part *part) {
    tkg_samples unplanned = {all.at, 0};
    while (unplanned.count < all.count && !all.at[unplanned.count].call.shape.planned)
        unplanned.count++;
    const tkg_samples planned = {all.at + unplanned.count, all.count - unplanned.count};
    tkg_thresholds guess;
    TKG_TRY(tkg_first_guess(all.at->call.limits, &guess));
    part->has_gates = true;
    TKG_TRY(tkg_fit_common(unplanned, &guess, &part->common[false]));
    return tkg_fit_common(planned, &part->common[false], &part->common[true]);
}

/* At most, before any section's gates and rules. */
static int common_lines(const tkg_part *part) {
    int lines = HEAD_LINES + tkg_topk.gate_count + 2 * part->section_count;
    for (int gate = 0; gate < tkg_topk.gate_count; gate++)
        lines += memcmp(part->common[true].at[gate], part->common[false].at[gate],
                        sizeof part->common[true].at[gate]) != 0;
    return lines;
}

static topkgen_status fit_differences(tkg_samples all, tkg_samples *by_section, tkg_part *part) {
    if (!by_section) return tkg_no_memory_to_fit();
    tkg_section *section = NULL;
    for (tkg_sample *sample = all.at; sample < all.at + all.count; sample++) {
        if (!section || !tkg_class_equal(section->calls, sample->cell->calls)) {
            TKG_TRY(tkg_add_section(part, sample->cell->calls, &section));
            by_section[part->section_count - 1].at = sample;
        }
        by_section[part->section_count - 1].count++;
    }
    int lines = MOST_SECTION_GATES;
    TKG_TRY(tkg_fit_sections(by_section, &lines, part));
    const int room = MOST_LINES - common_lines(part) - (MOST_SECTION_GATES - lines);
    return tkg_fit_exceptions(by_section, room < MOST_EXCEPTIONS ? room : MOST_EXCEPTIONS, part);
}

static topkgen_status fit_gates(cell_list cells, const tkg_limits *limits, tkg_part *part) {
    tkg_samples all;
    tkg_samples *by_section = calloc((size_t)cells.count, sizeof *by_section);
    topkgen_status status = tkg_samples_make(cells.at, cells.count, limits, &all);
    if (status == TOPKGEN_OK) status = fit_common(all, part);
    if (status == TOPKGEN_OK) status = fit_differences(all, by_section, part);
    tkg_samples_free(&all);
    free(by_section);

    for (int planned = 0; planned <= 1; planned++)
        bound_by_what_was_timed(cells, limits->sm_count, &part->common[planned]);
    for (int32_t i = 0; i < part->section_count; i++)
        bound_by_what_was_timed(cells, limits->sm_count, &part->sections[i].thresholds);
    return status;
}

topkgen_status tkg_fit(const tkg_timings *timings, tkg_table *table) {
    *table = (tkg_table){.origin = timings->origin};
    tkg_part *part = NULL;
    TKG_TRY(tkg_add_part(table, &tkg_topk, timings->limits.cluster_sms > 0, &part));
    part->epoch = timings->epoch;

    cell_list cells = {.at = calloc((size_t)timings->count + 1, sizeof(tkg_cell *))};
    if (!cells.at) return tkg_no_memory_to_fit();
    for (int32_t i = 0; i < timings->count; i++)
        if (tkg_best_entry(timings->cells[i], false)) cells.at[cells.count++] = timings->cells[i];
    qsort(cells.at, (size_t)cells.count, sizeof(tkg_cell *), compare_cells);
    const topkgen_status status =
        timings->limits.sm_count > 0 && cells.count >= LEAST_CELLS_FOR_THRESHOLDS
            ? fit_gates(cells, &timings->limits, part)
            : fit_rules_alone(cells, timings->origin.sms, part);
    free(cells.at);
    tkg_sort_sections(part);
    return status;
}

/* The entry of the route that a call with a workspace takes, or NULL if it was not timed. */
static const tkg_entry *entry_taken(const tkg_cell *cell, const tkg_limits *limits,
                                    const tkg_part *part) {
    const tkg_question call = {tkg_cell_shape(cell), limits, cell->calls.k};
    const tkg_rule *rules = NULL;
    if (tkg_rules_for(part, &call.shape, &rules) > 0) return tkg_find_entry(cell, &rules->route);
    const tkg_thresholds *thresholds = tkg_thresholds_for(part, &call.shape);
    for (int gate = 0; gate < part->op->gate_count; gate++) {
        tkg_route route;
        if (!tkg_gate_route(&part->op->gates[gate], thresholds->at[gate], &call, &route)) continue;
        route.pdl &= limits->pdl;
        return tkg_find_entry(cell, &route);
    }
    return NULL;
}

tkg_gain tkg_section_gain(const tkg_timings *timings, const tkg_part *part, tkg_class calls) {
    tkg_gain gain = {0};
    for (int32_t i = 0; i < timings->count; i++) {
        const tkg_cell *cell = timings->cells[i];
        if (!tkg_class_equal(cell->calls, calls)) continue;
        const tkg_entry *best = tkg_best_entry(cell, true);
        const tkg_entry *taken = entry_taken(cell, &timings->limits, part);
        const tkg_entry *previous = NULL;
        for (int32_t j = 0; j < cell->count; j++)
            if (cell->entries[j].previous) previous = &cell->entries[j];
        if (!best || !taken || !previous) continue;
        gain.cells++;
        gain.over_previous += tkg_regret(cell, previous, best) - tkg_regret(cell, taken, best);
        gain.from_best += tkg_regret(cell, taken, best);
    }
    gain.over_previous = gain.cells ? exp(gain.over_previous / gain.cells) : 1;
    gain.from_best = gain.cells ? exp(gain.from_best / gain.cells) : 1;
    return gain;
}
