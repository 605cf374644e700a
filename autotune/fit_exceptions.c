#include "autotune/fit_exceptions.h"

#include <stdlib.h>

#include "autotune/no_memory.h"

enum { COST_OF_RULE = 15 * TKG_COST_OF_PERCENT };

typedef struct exception {
    int32_t section;
    tkg_rule rule;
    int64_t saved;
} exception;

typedef struct exceptions {
    exception *at;
    int count;
} exceptions;

static bool overlap(tkg_box a, tkg_box b) {
    return a.rows_above < b.rows && b.rows_above < a.rows && a.width_above < b.width &&
           b.width_above < a.width;
}

static bool is_free(const exceptions *made, const exception *next) {
    for (int i = 0; i < made->count; i++)
        if (made->at[i].section == next->section && overlap(made->at[i].rule.box, next->rule.box))
            return false;
    return true;
}

static int64_t saving(tkg_samples samples, const tkg_thresholds *thresholds, const tkg_rule *rule) {
    int64_t saved = 0;
    for (const tkg_sample *sample = samples.at; sample < samples.at + samples.count; sample++) {
        if (!tkg_box_holds(rule->box, &sample->call.shape)) continue;
        const int32_t cost = tkg_route_cost(sample, &rule->route);
        if (cost != TKG_DECLINED) saved += tkg_call_cost(sample, thresholds, 0) - cost;
    }
    return saved;
}

/* A route that fits a shape fits smaller ones, so a box reaches down from a timed shape. */
static tkg_box box_below(const tkg_cell *cell, int32_t row_eighths, int32_t width_eighths) {
    const int32_t width_above = cell->width / 8 * width_eighths;
    return (tkg_box){.rows_above = (int32_t)((int64_t)cell->rows * row_eighths / 8),
                     .rows = cell->rows,
                     .width_above = width_above - width_above % 256,
                     .width = cell->width};
}

static void try_shape(tkg_samples samples, const tkg_sample *sample, const tkg_part *part,
                      exception next, const exceptions *made, exception *best) {
    /* Where timings cannot tell, the first stands. */
    static const int32_t eighths[] = {6, 4, 7};
    enum { SIZES = sizeof eighths / sizeof *eighths };
    const tkg_thresholds *thresholds = &part->sections[next.section].thresholds;
    const int32_t now = tkg_call_cost(sample, thresholds, 0);
    for (int32_t i = 0; i < sample->cell->count; i++) {
        if (now - sample->costs[i] < COST_OF_RULE / 2) continue;
        next.rule.route = sample->cell->entries[i].route;
        for (int size = 0; size < SIZES * SIZES; size++) {
            next.rule.box = box_below(sample->cell, eighths[size / SIZES], eighths[size % SIZES]);
            next.saved = saving(samples, thresholds, &next.rule);
            if (next.saved > best->saved && is_free(made, &next)) *best = next;
        }
    }
}

static int compare_bounds(const void *left, const void *right) {
    const exception *a = left;
    const exception *b = right;
    if (a->section != b->section) return a->section - b->section;
    if (a->rule.box.rows != b->rule.box.rows) return a->rule.box.rows - b->rule.box.rows;
    return a->rule.box.width - b->rule.box.width;
}

static topkgen_status add_the_best(const tkg_samples *samples, int lines, exceptions *made,
                                   tkg_part *part) {
    if (!made->at) return tkg_no_memory_to_fit();
    while (made->count < lines) {
        exception best = {.saved = COST_OF_RULE};
        for (int32_t i = 0; i < part->section_count; i++)
            for (int32_t j = 0; j < samples[i].count; j++)
                try_shape(samples[i], &samples[i].at[j], part, (exception){.section = i}, made,
                          &best);
        if (best.saved == COST_OF_RULE) break;
        made->at[made->count++] = best;
    }
    qsort(made->at, (size_t)made->count, sizeof *made->at, compare_bounds);
    for (const exception *next = made->at; next < made->at + made->count; next++)
        TKG_TRY(tkg_add_rule(&part->sections[next->section], next->rule.box, &next->rule.route));
    return TOPKGEN_OK;
}

topkgen_status tkg_fit_exceptions(const tkg_samples *samples, int lines, tkg_part *part) {
    exceptions made = {.at = calloc((size_t)lines + 1, sizeof *made.at)};
    const topkgen_status status = add_the_best(samples, lines, &made, part);
    free(made.at);
    return status;
}
