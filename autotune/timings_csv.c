#include <stdlib.h>

#include "autotune/timings_head.h"
#include "core/error.h"
#include "core/route_text.h"
#include "core/table_lines.h"
#include "tools/common/csv.h"

enum {
    K,
    BITS,
    PLANNED,
    ROWS,
    WIDTH,
    PREVIOUS,
    SCOUT_US,
    FIRST_HEAT,
    ROUTE = FIRST_HEAT + TKG_HEAT_COUNT,
    COLUMN_COUNT
};
_Static_assert((int)COLUMN_COUNT <= TKG_CSV_MAX_COLUMNS, "a row holds every column");

#define COLUMN(id, column, ...) column,
static const char *const column_names[COLUMN_COUNT] = {
    "k", "bits", "planned", "rows", "width", "previous", "scout_us", TKG_HEATS(COLUMN) "route"};
#undef COLUMN

#define TIME_FORMAT "%.4g"

double tkg_as_saved(double us) {
    char text[32];
    (void)snprintf(text, sizeof text, TIME_FORMAT, us);
    return strtod(text, NULL);
}

static void write_time(double us, FILE *file) {
    if (us > 0) fprintf(file, TIME_FORMAT, us);
    fputc(',', file);
}

static int32_t count_rows(const tkg_timings *timings) {
    int32_t count = 0;
    for (int32_t i = 0; i < timings->count; i++)
        count += timings->cells[i]->count;
    return count;
}

void tkg_timings_write(const tkg_timings *timings, FILE *file) {
    tkg_timings_head_write(timings, count_rows(timings), file);
    for (int column = 0; column < COLUMN_COUNT; column++)
        fprintf(file, "%s%c", column_names[column], column + 1 < COLUMN_COUNT ? ',' : '\n');
    for (int32_t i = 0; i < timings->count; i++) {
        const tkg_cell *cell = timings->cells[i];
        for (int32_t j = 0; j < cell->count; j++) {
            const tkg_entry *entry = &cell->entries[j];
            fprintf(file, "%d,%d,%d,%d,%d,%d,", cell->calls.k, cell->calls.bits,
                    cell->calls.planned, cell->rows, cell->width, entry->previous);
            write_time(entry->scout_us, file);
            for (int heat = 0; heat < TKG_HEAT_COUNT; heat++)
                write_time(entry->us[heat], file);
            char text[TKG_ROUTE_TEXT_SIZE];
            fprintf(file, "%s\n", tkg_route_text(&entry->route, text));
        }
    }
}

static topkgen_status read_head(const char *comment, void *timings) {
    return tkg_timings_head_read(comment, timings);
}

static topkgen_status read_entry(tkg_csv_row *row, void *context) {
    tkg_timings *timings = context;
    if (timings->count == 0) TKG_TRY(tkg_timings_head_check(timings));
    int32_t k = 0, bits = 0, planned = 0, rows = 0, width = 0, previous = 0;
    TKG_TRY(tkg_csv_whole(row, K, TKG_ANY_K, TOPKGEN_MAX_K, &k));
    TKG_TRY(tkg_csv_whole(row, BITS, 16, 32, &bits));
    if (bits % 16 != 0) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "bits is neither 16 nor 32");
    TKG_TRY(tkg_csv_whole(row, PLANNED, 0, 1, &planned));
    TKG_TRY(tkg_csv_whole(row, ROWS, 1, INT32_MAX, &rows));
    TKG_TRY(tkg_csv_whole(row, WIDTH, 1, TOPKGEN_MAX_WIDTH, &width));
    TKG_TRY(tkg_csv_whole(row, PREVIOUS, 0, 1, &previous));
    tkg_entry read = {.previous = previous};
    TKG_TRY(tkg_csv_positive(row, SCOUT_US, &read.scout_us));
    for (int heat = 0; heat < TKG_HEAT_COUNT; heat++)
        TKG_TRY(tkg_csv_positive(row, FIRST_HEAT + heat, &read.us[heat]));
    TKG_TRY(tkg_route_parse(row->cells[ROUTE], &tkg_topk, &read.route));

    tkg_cell *cell = NULL;
    tkg_entry *entry = NULL;
    TKG_TRY(tkg_add_cell(timings, (tkg_class){k, bits, planned}, rows, width, &cell));
    if (tkg_find_entry(cell, &read.route))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "this route is given twice for its shape");
    TKG_TRY(tkg_add_entry(cell, &read.route, &entry));
    *entry = read;
    return TOPKGEN_OK;
}

topkgen_status tkg_timings_read(const char *path, tkg_timings *timings) {
    const tkg_csv_format format =
        tkg_timings_format(column_names, COLUMN_COUNT, read_head, read_entry);
    *timings = (tkg_timings){.epoch = TKG_NO_EPOCH};
    topkgen_status status = tkg_csv_read(path, &format, timings);
    if (status == TOPKGEN_OK) status = tkg_timings_check_rows(path, timings, count_rows(timings));
    if (status != TOPKGEN_OK) tkg_timings_free(timings);
    return status;
}
