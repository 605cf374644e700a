#include "autotune/fit.h"

#include <math.h>
#include <stdlib.h>

#include "autotune/grid.h"
#include "core/error.h"
#include "core/route_text.h"

/* Cells of one class and row count, by ascending width, and the routes chosen for them. */
typedef struct band {
    const tkg_cell **cells;
    int32_t count;
    const tkg_route **plain;
    const tkg_route **split; /* NULL, or a better route that needs a workspace */
} band;

/* The cheapest way to serve a band up to one cell, that ends in one of the cell's entries. */
typedef struct path {
    double cost;
    int32_t from; /* the entry taken in the cell before */
} path;

static topkgen_status out_of_memory(void) {
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory to fit a table");
}

static const tkg_route *plain_route_at(const band *rows, int32_t width) {
    for (int32_t i = 0; i < rows->count; i++)
        if (rows->cells[i]->width >= width) return rows->plain[i];
    return NULL;
}

/* Agreeing with the band of fewer rows is worth a little too. */
static double entry_cost(const tkg_cell *cell, const tkg_entry *entry, const band *fewer_rows) {
    if (tkg_needs_workspace(&entry->route)) return INFINITY;
    const tkg_route *neighbour = plain_route_at(fewer_rows, cell->width);
    const bool differs = neighbour && !tkg_route_equal(neighbour, &entry->route);
    return tkg_loss(cell, entry) + (differs ? TKG_NOISE / 2 : 0);
}

/* The best of the paths that end in `cell`, for going on with `next`, which may be NULL. */
static path cheapest(const tkg_cell *cell, const path *paths, const tkg_route *next) {
    path best = {INFINITY, 0};
    for (int32_t i = 0; i < cell->count; i++) {
        const bool changes = next && !tkg_route_equal(&cell->entries[i].route, next);
        const double cost = paths[i].cost + (changes ? TKG_NOISE : 0);
        if (cost < best.cost) best = (path){cost, i};
    }
    return best;
}

static topkgen_status choose_plain_routes(band *rows, const band *fewer_rows) {
    size_t stride = 1;
    for (int32_t i = 0; i < rows->count; i++)
        if ((size_t)rows->cells[i]->count > stride) stride = (size_t)rows->cells[i]->count;
    path *paths = calloc((size_t)rows->count * stride, sizeof *paths);
    if (!paths) return out_of_memory();
    for (int32_t i = 0; i < rows->count; i++) {
        const tkg_cell *cell = rows->cells[i];
        path *here = paths + (size_t)i * stride;
        for (int32_t j = 0; j < cell->count; j++) {
            if (i > 0)
                here[j] = cheapest(rows->cells[i - 1], here - stride, &cell->entries[j].route);
            here[j].cost += entry_cost(cell, &cell->entries[j], fewer_rows);
        }
    }
    const int32_t last = rows->count - 1;
    int32_t taken = cheapest(rows->cells[last], paths + (size_t)last * stride, NULL).from;
    for (int32_t i = last; i >= 0; i--) {
        rows->plain[i] = &rows->cells[i]->entries[taken].route;
        taken = paths[(size_t)i * stride + (size_t)taken].from;
    }
    free(paths);
    return TOPKGEN_OK;
}

static void choose_split_routes(band *rows) {
    for (int32_t i = 0; i < rows->count; i++) {
        const tkg_cell *cell = rows->cells[i];
        const tkg_entry *best = tkg_best_entry(cell, true);
        const double gain =
            tkg_loss(cell, tkg_find_entry(cell, rows->plain[i])) - tkg_loss(cell, best);
        rows->split[i] =
            tkg_needs_workspace(&best->route) && gain > TKG_NOISE ? &best->route : NULL;
    }
}

static bool same_routes(const band *a, int32_t i, const band *b, int32_t j) {
    if (!tkg_route_equal(a->plain[i], b->plain[j])) return false;
    if (!a->split[i] || !b->split[j]) return a->split[i] == b->split[j];
    return tkg_route_equal(a->split[i], b->split[j]);
}

/* The last cell of the run of equal routes that starts at `first`. */
static int32_t run_end(const band *rows, int32_t first) {
    while (first + 1 < rows->count && same_routes(rows, first, rows, first + 1))
        first++;
    return first;
}

static int32_t width_bound(const band *rows, int32_t i, int32_t sms) {
    const tkg_cell *cell = rows->cells[i];
    const bool open = i == rows->count - 1 && tkg_stands_for_wider(cell->rows, cell->width, sms);
    return open ? TKG_NO_BOUND : cell->width;
}

static bool same_rules(const band *a, const band *b, int32_t sms) {
    int32_t i = 0;
    int32_t j = 0;
    for (; i < a->count && j < b->count; i++, j++) {
        i = run_end(a, i);
        j = run_end(b, j);
        if (!same_routes(a, i, b, j) || width_bound(a, i, sms) != width_bound(b, j, sms))
            return false;
    }
    return i == a->count && j == b->count;
}

static topkgen_status add_rules(const band *rows, int32_t row_bound, tkg_table *table) {
    for (int32_t i = 0; i < rows->count; i++) {
        i = run_end(rows, i);
        const int32_t width = width_bound(rows, i, table->origin.sms);
        if (rows->split[i]) TKG_TRY(tkg_table_add_rule(table, row_bound, width, rows->split[i]));
        TKG_TRY(tkg_table_add_rule(table, row_bound, width, rows->plain[i]));
    }
    return TOPKGEN_OK;
}

/* Fits the class that `rest` starts with, and moves `rest` past it. */
static topkgen_status fit_section(band *rest, tkg_table *table) {
    const tkg_class calls = rest->cells[0]->calls;
    const int32_t sms = table->origin.sms;
    TKG_TRY(tkg_table_add_section(table, calls));
    band before = {0};
    int32_t most_rows = 0;
    while (rest->count > 0 && tkg_class_equal(rest->cells[0]->calls, calls)) {
        band rows = {rest->cells, 1, rest->plain, rest->split};
        while (rows.count < rest->count && rows.cells[rows.count]->rows == rows.cells[0]->rows &&
               tkg_class_equal(rows.cells[rows.count]->calls, calls))
            rows.count++;
        *rest = (band){rest->cells + rows.count, rest->count - rows.count, rest->plain + rows.count,
                       rest->split + rows.count};
        TKG_TRY(choose_plain_routes(&rows, &before));
        choose_split_routes(&rows);
        if (!same_rules(&before, &rows, sms)) TKG_TRY(add_rules(&before, most_rows, table));
        before = rows;
        most_rows = rows.cells[0]->rows;
    }
    return add_rules(&before, tkg_stands_for_more_rows(most_rows, sms) ? TKG_NO_BOUND : most_rows,
                     table);
}

static int compare_cells(const void *left, const void *right) {
    const tkg_cell *a = *(const tkg_cell *const *)left;
    const tkg_cell *b = *(const tkg_cell *const *)right;
    const int32_t differences[] = {
        b->calls.bits - a->calls.bits,
        a->calls.planned - b->calls.planned,
        (a->calls.k == TKG_ANY_K) - (b->calls.k == TKG_ANY_K),
        a->calls.k - b->calls.k,
        a->rows - b->rows,
    };
    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++)
        if (differences[i] != 0) return differences[i];
    return a->width - b->width;
}

static topkgen_status fit_cells(const tkg_timings *timings, band all, tkg_table *table) {
    if (!all.cells || !all.plain || !all.split) return out_of_memory();
    for (int32_t i = 0; i < timings->count; i++)
        if (tkg_best_entry(timings->cells[i], false)) all.cells[all.count++] = timings->cells[i];
    qsort(all.cells, (size_t)all.count, sizeof(tkg_cell *), compare_cells);
    while (all.count > 0)
        TKG_TRY(fit_section(&all, table));
    return TOPKGEN_OK;
}

topkgen_status tkg_fit(const tkg_timings *timings, tkg_table *table) {
    *table = (tkg_table){.origin = timings->origin};
    const size_t count = (size_t)timings->count + 1;
    const band all = {.cells = calloc(count, sizeof(tkg_cell *)),
                      .plain = calloc(count, sizeof(tkg_route *)),
                      .split = calloc(count, sizeof(tkg_route *))};
    const topkgen_status status = fit_cells(timings, all, table);
    free(all.cells);
    free(all.plain);
    free(all.split);
    return status;
}

topkgen_status tkg_keep_other_sections(const tkg_table *from, tkg_table *table) {
    for (int32_t i = 0; i < from->section_count; i++) {
        const tkg_section *section = &from->sections[i];
        if (tkg_table_section(table, section->calls)) continue;
        TKG_TRY(tkg_table_add_section(table, section->calls));
        for (int32_t j = section->first; j < section->first + section->count; j++)
            TKG_TRY(tkg_table_add_rule(table, from->rules[j].rows, from->rules[j].width,
                                       &from->rules[j].route));
    }
    return TOPKGEN_OK;
}

tkg_gain tkg_section_gain(const tkg_timings *timings, const tkg_table *table, tkg_class calls) {
    tkg_gain gain = {0};
    for (int32_t i = 0; i < timings->count; i++) {
        const tkg_cell *cell = timings->cells[i];
        if (!tkg_class_equal(cell->calls, calls)) continue;
        const tkg_shape shape = tkg_cell_shape(cell);
        const tkg_rule *rules = NULL;
        if (tkg_table_rules(table, &shape, &rules) == 0) continue;
        const double loss = tkg_loss(cell, tkg_find_entry(cell, &rules[0].route));
        double before = INFINITY;
        for (int32_t j = 0; j < cell->count; j++)
            if (cell->entries[j].previous) before = tkg_loss(cell, &cell->entries[j]);
        if (!isfinite(loss) || !isfinite(before)) continue;
        gain.cells++;
        gain.over_previous += before - loss;
        gain.from_best += loss - tkg_loss(cell, tkg_best_entry(cell, true));
    }
    gain.over_previous = gain.cells ? exp(gain.over_previous / gain.cells) : 1;
    gain.from_best = gain.cells ? exp(gain.from_best / gain.cells) : 1;
    return gain;
}
