#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "autotune/table_write.h"
#include "autotune/timings.h"
#include "core/error.h"
#include "core/route_text.h"
#include "core/scan.h"

#define COLUMN(id, column, ...) "," column
static const char header[] =
    "k,bits,planned,rows,width,previous,scout_us" TKG_HEATS(COLUMN) ",route";
#undef COLUMN

static void write_time(double us, FILE *file) {
    if (us > 0) fprintf(file, "%.6g", us);
    fputc(',', file);
}

void tkg_timings_write(const tkg_timings *timings, FILE *file) {
    tkg_origin_write(&timings->origin, "# ", file);
    fprintf(file, "%s\n", header);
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

static topkgen_status read_number(tkg_scan *scan, const char *name, int32_t least, int32_t most,
                                  int32_t *value) {
    TKG_TRY(tkg_scan_number(scan, name, least, most, value));
    return tkg_scan_expect(scan, ",");
}

static topkgen_status read_time(tkg_scan *scan, double *us) {
    if (tkg_scan_take(scan, ",")) return TOPKGEN_OK;
    char *stop = NULL;
    *us = strtod(scan->at, &stop);
    if (!(*us > 0) || !isfinite(*us)) return tkg_scan_unexpected(scan, "a time above 0");
    scan->at = stop;
    return tkg_scan_expect(scan, ",");
}

static topkgen_status read_entry(tkg_scan *scan, tkg_timings *timings) {
    int32_t k = 0, bits = 0, planned = 0, rows = 0, width = 0, previous = 0;
    TKG_TRY(read_number(scan, "k", TKG_ANY_K, TOPKGEN_MAX_K, &k));
    TKG_TRY(read_number(scan, "bits", 16, 32, &bits));
    if (bits % 16 != 0) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "bits is neither 16 nor 32");
    TKG_TRY(read_number(scan, "planned", 0, 1, &planned));
    TKG_TRY(read_number(scan, "rows", 1, INT32_MAX, &rows));
    TKG_TRY(read_number(scan, "width", 1, TOPKGEN_MAX_WIDTH, &width));
    TKG_TRY(read_number(scan, "previous", 0, 1, &previous));
    tkg_entry read = {.previous = previous};
    TKG_TRY(read_time(scan, &read.scout_us));
    for (int heat = 0; heat < TKG_HEAT_COUNT; heat++)
        TKG_TRY(read_time(scan, &read.us[heat]));
    TKG_TRY(tkg_scan_route(scan, &tkg_topk, &read.route));

    tkg_cell *cell = NULL;
    tkg_entry *entry = NULL;
    TKG_TRY(tkg_add_cell(timings, (tkg_class){k, bits, planned}, rows, width, &cell));
    if (tkg_find_entry(cell, &read.route))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "this route is given twice for its shape");
    TKG_TRY(tkg_add_entry(cell, &read.route, &entry));
    *entry = read;
    return TOPKGEN_OK;
}

/* `line` ends in a zero byte. A comment with "=" in it is part of the origin. */
static topkgen_status read_line(const char *line, bool *in_body, tkg_timings *timings) {
    tkg_scan scan = {line, line + strlen(line)};
    (void)tkg_scan_take(&scan, "\xEF\xBB\xBF");
    if (tkg_scan_done(&scan)) return TOPKGEN_OK;
    if (tkg_scan_take(&scan, "#")) {
        if (*in_body || !strchr(line, '=')) return TOPKGEN_OK;
        return tkg_origin_parse_line(scan.at, (size_t)(scan.end - scan.at), &timings->origin);
    }
    if (*in_body) return read_entry(&scan, timings);
    *in_body = true;
    if (!tkg_scan_take(&scan, header) || !tkg_scan_done(&scan))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "expected the header %s", header);
    return tkg_origin_check(&timings->origin);
}

topkgen_status tkg_timings_read(const char *path, tkg_timings *timings) {
    *timings = (tkg_timings){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    topkgen_status status = TOPKGEN_OK;
    bool in_body = false;
    char line[1024];
    size_t number = 0;
    while (status == TOPKGEN_OK && fgets(line, sizeof line, file)) {
        number++;
        /* A route that is cut short may still be a route. */
        const bool whole = strchr(line, '\n') != NULL;
        char *ending = strpbrk(line, "\r\n");
        if (ending) *ending = '\0';
        status = whole
                     ? read_line(line, &in_body, timings)
                     : tkg_fail(TOPKGEN_INVALID_ARGUMENT, "it is cut short, too long or not text");
    }
    if (status != TOPKGEN_OK)
        tkg_fail(status, "%s: line %zu: %s", path, number, topkgen_last_error());
    else if (ferror(file))
        status = tkg_fail(TOPKGEN_INVALID_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    else if (timings->count == 0)
        status = tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s holds no timings", path);
    (void)fclose(file);
    if (status != TOPKGEN_OK) tkg_timings_free(timings);
    return status;
}
