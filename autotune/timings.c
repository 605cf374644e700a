#include "autotune/timings.h"

#include <math.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/handle.h"

enum { PADDED_ABOVE = 128 << 10, LONGEST_CONTEXT = 1 << 20, MOST_DECODE_ROWS = 1024 };

const tkg_heat tkg_heats[TKG_HEAT_COUNT] = {
#define HEAT(id, column, batch, cold, unplanned, planned)                                          \
    {column, batch, cold, {unplanned, planned}},
    TKG_HEATS(HEAT)
#undef HEAT
};

tkg_timings tkg_timings_of(const topkgen_handle *handle) {
    tkg_timings timings = {.origin = tkg_handle_origin(handle),
                           .epoch = tkg_topk.epoch,
                           .limits = *tkg_handle_limits(handle)};
    timings.limits.kernels = NULL;
    timings.limits.kernel_count = 0;
    return timings;
}

void tkg_timings_free(tkg_timings *timings) {
    for (int32_t i = 0; i < timings->count; i++) {
        free(timings->cells[i]->entries);
        free(timings->cells[i]);
    }
    free(timings->cells);
    *timings = (tkg_timings){0};
}

/* From the end, where the cell that is wanted usually is. */
tkg_cell *tkg_find_cell(const tkg_timings *timings, tkg_class calls, int32_t rows, int32_t width) {
    for (int32_t i = timings->count - 1; i >= 0; i--) {
        tkg_cell *cell = timings->cells[i];
        if (cell->rows == rows && cell->width == width && tkg_class_equal(cell->calls, calls))
            return cell;
    }
    return NULL;
}

tkg_entry *tkg_find_entry(const tkg_cell *cell, const tkg_route *route) {
    for (int32_t i = 0; i < cell->count; i++)
        if (tkg_route_equal(&cell->entries[i].route, route)) return &cell->entries[i];
    return NULL;
}

static topkgen_status out_of_memory(void) {
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for the timings");
}

topkgen_status tkg_add_cell(tkg_timings *timings, tkg_class calls, int32_t rows, int32_t width,
                            tkg_cell **cell) {
    *cell = tkg_find_cell(timings, calls, rows, width);
    if (*cell) return TOPKGEN_OK;
    tkg_cell **cells = realloc(timings->cells, ((size_t)timings->count + 1) * sizeof(tkg_cell *));
    if (!cells) return out_of_memory();
    timings->cells = cells;
    *cell = malloc(sizeof **cell);
    if (!*cell) return out_of_memory();
    **cell = (tkg_cell){.calls = calls, .rows = rows, .width = width};
    cells[timings->count++] = *cell;
    return TOPKGEN_OK;
}

topkgen_status tkg_add_entry(tkg_cell *cell, const tkg_route *route, tkg_entry **entry) {
    *entry = tkg_find_entry(cell, route);
    if (*entry) return TOPKGEN_OK;
    const tkg_entry added = {.route = *route};
    tkg_entry *entries = realloc(cell->entries, ((size_t)cell->count + 1) * sizeof *entries);
    if (!entries) return out_of_memory();
    cell->entries = entries;
    *entry = &entries[cell->count++];
    **entry = added;
    return TOPKGEN_OK;
}

static bool heat_ran(const tkg_cell *cell, int heat) {
    for (int32_t i = 0; i < cell->count; i++)
        if (cell->entries[i].us[heat] > 0) return true;
    return false;
}

bool tkg_is_padded(const tkg_cell *cell) {
    return cell->width > PADDED_ABOVE && cell->width <= LONGEST_CONTEXT &&
           cell->rows <= MOST_DECODE_ROWS;
}

double tkg_weight(const tkg_cell *cell, int heat) {
    const double weight = tkg_heats[heat].weight[cell->calls.planned];
    if (tkg_heats[heat].batch == TKG_BATCH_FULL || !tkg_is_padded(cell)) return weight;
    /* With a plan, the caller says that rows are unequal. */
    return weight * (cell->calls.planned ? 8 : 6);
}

double tkg_loss(const tkg_cell *cell, const tkg_entry *entry) {
    double sum = 0;
    double weights = 0;
    for (int heat = 0; entry && heat < TKG_HEAT_COUNT; heat++) {
        const double weight = tkg_weight(cell, heat);
        if (weight == 0 || !heat_ran(cell, heat)) continue;
        if (entry->us[heat] <= 0) return INFINITY;
        sum += weight * log(entry->us[heat]);
        weights += weight;
    }
    return weights > 0 ? sum / weights : INFINITY;
}

const tkg_entry *tkg_best_entry(const tkg_cell *cell, bool allow_workspace) {
    const tkg_entry *best = NULL;
    double least = INFINITY;
    for (int32_t i = 0; i < cell->count; i++) {
        const tkg_entry *entry = &cell->entries[i];
        const double loss = tkg_loss(cell, entry);
        if (loss < least && (allow_workspace || !tkg_needs_workspace(&entry->route))) {
            best = entry;
            least = loss;
        }
    }
    return best;
}
