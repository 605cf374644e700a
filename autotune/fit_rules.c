#include "autotune/fit_rules.h"

#include <math.h>
#include <stdlib.h>

#include "autotune/grid.h"
#include "autotune/no_memory.h"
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
    if (!paths) return tkg_no_memory_to_fit();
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

static topkgen_status add_rules(const band *rows, int32_t row_bound, int32_t sms,
                                tkg_section *section) {
    for (int32_t i = 0; i < rows->count; i++) {
        i = run_end(rows, i);
        const tkg_box box = {.rows = row_bound, .width = width_bound(rows, i, sms)};
        if (rows->split[i]) TKG_TRY(tkg_add_rule(section, box, rows->split[i]));
        TKG_TRY(tkg_add_rule(section, box, rows->plain[i]));
    }
    return TOPKGEN_OK;
}

static topkgen_status fit_bands(band rest, int32_t sms, tkg_section *section) {
    if (!rest.plain || !rest.split) return tkg_no_memory_to_fit();
    band before = {0};
    int32_t most_rows = 0;
    while (rest.count > 0) {
        band rows = {rest.cells, 1, rest.plain, rest.split};
        while (rows.count < rest.count && rows.cells[rows.count]->rows == rows.cells[0]->rows)
            rows.count++;
        rest = (band){rest.cells + rows.count, rest.count - rows.count, rest.plain + rows.count,
                      rest.split + rows.count};
        TKG_TRY(choose_plain_routes(&rows, &before));
        choose_split_routes(&rows);
        if (!same_rules(&before, &rows, sms)) TKG_TRY(add_rules(&before, most_rows, sms, section));
        before = rows;
        most_rows = rows.cells[0]->rows;
    }
    const bool open = tkg_stands_for_more_rows(most_rows, sms);
    return add_rules(&before, open ? TKG_NO_BOUND : most_rows, sms, section);
}

topkgen_status tkg_fit_rules(const tkg_cell **cells, int32_t count, int32_t sms,
                             tkg_section *section) {
    const band all = {.cells = cells,
                      .count = count,
                      .plain = calloc((size_t)count, sizeof(tkg_route *)),
                      .split = calloc((size_t)count, sizeof(tkg_route *))};
    const topkgen_status status = fit_bands(all, sms, section);
    free(all.plain);
    free(all.split);
    return status;
}
