#include "autotune/index_timings.h"

#include <stdlib.h>

#include "autotune/timings_head.h"
#include "core/checks.h"
#include "core/table_lines.h"
#include "tools/common/csv.h"

enum { HEADS, SHARING, ROWS, WIDTH, UNTUNED, US, ROUTE, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {"heads",   "sharing", "rows", "width",
                                                       "untuned", "us",      "route"};

#define TIME_FORMAT "%.5g"

void tkg_index_timings_free(tkg_index_timings *timings) {
    free(timings->entries);
    *timings = (tkg_index_timings){0};
}

bool tkg_index_shape_equal(const tkg_shape *a, const tkg_shape *b) {
    return a->rows == b->rows && a->width == b->width &&
           a->own[TKG_PADDED_HEADS] == b->own[TKG_PADDED_HEADS] &&
           a->own[TKG_SHARING_ROWS] == b->own[TKG_SHARING_ROWS];
}

topkgen_status tkg_add_index_entry(tkg_index_timings *timings, const tkg_index_entry *entry) {
    tkg_index_entry *grown =
        realloc(timings->entries, ((size_t)timings->count + 1) * sizeof *grown);
    if (!grown) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for the timings");
    timings->entries = grown;
    char rounded[32];
    (void)snprintf(rounded, sizeof rounded, TIME_FORMAT, entry->us);
    grown[timings->count] = *entry;
    grown[timings->count++].us = strtod(rounded, NULL);
    return TOPKGEN_OK;
}

void tkg_index_timings_write(const tkg_index_timings *timings, FILE *file) {
    tkg_timings_head_write(&timings->head, timings->count, file);
    for (int column = 0; column < COLUMN_COUNT; column++)
        fprintf(file, "%s%c", column_names[column], column + 1 < COLUMN_COUNT ? ',' : '\n');
    for (int32_t i = 0; i < timings->count; i++) {
        const tkg_index_entry *entry = &timings->entries[i];
        char text[TKG_ROUTE_TEXT_SIZE];
        fprintf(file, "%d,%d,%lld,%d,%d," TIME_FORMAT ",%s\n", entry->shape.own[TKG_PADDED_HEADS],
                entry->shape.own[TKG_SHARING_ROWS], (long long)entry->shape.rows,
                entry->shape.width, entry->untuned, entry->us, tkg_route_text(&entry->route, text));
    }
}

static topkgen_status read_head(const char *comment, void *timings) {
    return tkg_timings_head_read(comment, &((tkg_index_timings *)timings)->head);
}

static topkgen_status check_place(const tkg_index_timings *timings, const tkg_index_entry *entry) {
    for (int32_t i = 0; i < timings->count; i++) {
        const tkg_index_entry *earlier = &timings->entries[i];
        if (!tkg_index_shape_equal(&earlier->shape, &entry->shape)) continue;
        TKG_REFUSE_IF(entry->untuned, "this shape has a second untuned route");
        TKG_REFUSE_IF(tkg_route_equal(&earlier->route, &entry->route),
                      "this route is given twice for its shape");
    }
    TKG_REFUSE_IF(
        !entry->untuned &&
            (timings->count == 0 ||
             !tkg_index_shape_equal(&timings->entries[timings->count - 1].shape, &entry->shape)),
        "a shape's lines must be adjacent, and start with its untuned route");
    return TOPKGEN_OK;
}

static topkgen_status read_entry(tkg_csv_row *row, void *context) {
    tkg_index_timings *timings = context;
    if (timings->count == 0) TKG_TRY(tkg_timings_head_check(&timings->head));
    tkg_index_entry entry = {0};
    int32_t *heads = &entry.shape.own[TKG_PADDED_HEADS];
    int32_t rows = 0, untuned = 0;
    TKG_TRY(tkg_csv_whole(row, HEADS, TKG_FEW_HEADS, TOPKGEN_MAX_HEADS, heads));
    TKG_REFUSE_IF(*heads % TKG_FEW_HEADS != 0, "heads is neither 32 nor 64");
    TKG_TRY(tkg_csv_whole(row, ROWS, 1, INT32_MAX, &rows));
    TKG_TRY(tkg_csv_whole(row, SHARING, 1, rows, &entry.shape.own[TKG_SHARING_ROWS]));
    TKG_TRY(tkg_csv_whole(row, WIDTH, 1, TOPKGEN_MAX_WIDTH, &entry.shape.width));
    TKG_TRY(tkg_csv_whole(row, UNTUNED, 0, 1, &untuned));
    TKG_TRY(tkg_csv_positive(row, US, &entry.us));
    TKG_REFUSE_IF(entry.us == 0, "us is empty");
    TKG_TRY(tkg_route_parse(row->cells[ROUTE], &tkg_indexer, &entry.route));
    entry.shape.rows = rows;
    entry.untuned = untuned;
    TKG_TRY(check_place(timings, &entry));
    return tkg_add_index_entry(timings, &entry);
}

topkgen_status tkg_index_timings_read(const char *path, tkg_index_timings *timings) {
    *timings = (tkg_index_timings){.head = {.epoch = TKG_NO_EPOCH}};
    const tkg_csv_format format =
        tkg_timings_format(column_names, COLUMN_COUNT, read_head, read_entry);
    topkgen_status status = tkg_csv_read(path, &format, timings);
    if (status == TOPKGEN_OK) status = tkg_timings_check_rows(path, &timings->head, timings->count);
    if (status != TOPKGEN_OK) tkg_index_timings_free(timings);
    return status;
}
