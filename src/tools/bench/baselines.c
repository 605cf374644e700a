#include "tools/bench/baselines.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"

enum {
    GPU,
    ROWS,
    WIDTH,
    LENGTHS,
    SCORES,
    K,
    CACHE,
    PEER_US,
    FLOOR_US,
    DTYPE,
    VARIATION,
    COLUMN_COUNT
};
static const char *const column_names[COLUMN_COUNT] = {
    "gpu",   "rows",         "width",    "lengths", "scores",   "k",
    "cache", "best_peer_us", "floor_us", "dtype",   "variation"};

typedef struct reader {
    const char *path;
    long line;
    int field_count;             /* of the header; 0 until it is read */
    int positions[COLUMN_COUNT]; /* -1 for a column that is absent */
} reader;

/* Cuts the next field off `*rest`, which becomes NULL after the last. Drops spaces and quotes. */
static char *next_field(char **rest) {
    char *field = *rest;
    char *end = field;
    for (bool quoted = false; *end && (quoted || *end != ','); end++)
        quoted ^= *end == '"';
    *rest = *end ? end + 1 : NULL;
    while (end > field && strchr(" \t\r\n\"", end[-1]))
        end--;
    *end = '\0';
    return field + strspn(field, " \t\"");
}

static topkgen_status read_header(reader *from, char *line) {
    if (strncmp(line, "\xEF\xBB\xBF", 3) == 0) line += 3;
    for (int column = 0; column < COLUMN_COUNT; column++)
        from->positions[column] = -1;
    for (; line; from->field_count++) {
        const char *name = next_field(&line);
        for (int column = 0; column < COLUMN_COUNT; column++)
            if (strcasecmp(name, column_names[column]) == 0)
                from->positions[column] = from->field_count;
    }
    for (int column = 0; column < FLOOR_US; column++)
        if (from->positions[column] < 0)
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s: the header has no column '%s'",
                            from->path, column_names[column]);
    return TOPKGEN_OK;
}

static topkgen_status read_time(const reader *from, const char **cells, int column, double *us) {
    char *end = NULL;
    *us = strtod(cells[column], &end);
    if (!*cells[column] || (!*end && isfinite(*us) && *us > 0)) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s:%ld: %s is '%s', not a positive number",
                    from->path, from->line, column_names[column], cells[column]);
}

static topkgen_status read_case(const reader *from, char *line, const char *gpu,
                                tkg_baselines *baselines) {
    const char *cells[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++)
        cells[column] = "";
    int count = 0;
    for (; line; count++) {
        const char *field = next_field(&line);
        for (int column = 0; column < COLUMN_COUNT; column++)
            if (from->positions[column] == count) cells[column] = field;
    }
    if (count != from->field_count)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s:%ld: %d fields, but the header has %d",
                        from->path, from->line, count, from->field_count);
    if (strcasecmp(cells[GPU], gpu) != 0) return TOPKGEN_OK;
    if (*cells[DTYPE] && strcasecmp(cells[DTYPE], "f32") != 0) return TOPKGEN_OK;
    if (*cells[VARIATION] && strcasecmp(cells[VARIATION], "plain") != 0) return TOPKGEN_OK;

    tkg_baseline baseline;
    snprintf(baseline.key, sizeof baseline.key, "%s,%s,%s,%s,%s,%s", cells[ROWS], cells[WIDTH],
             cells[LENGTHS], cells[SCORES], cells[K], cells[CACHE]);
    TKG_TRY(read_time(from, cells, PEER_US, &baseline.peer_us));
    TKG_TRY(read_time(from, cells, FLOOR_US, &baseline.floor_us));
    tkg_baseline *grown = realloc(baselines->at, (baselines->count + 1) * sizeof *grown);
    if (!grown) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "%s: out of memory", from->path);
    baselines->at = grown;
    grown[baselines->count++] = baseline;
    return TOPKGEN_OK;
}

topkgen_status tkg_baselines_read(const char *path, const char *gpu, tkg_baselines *baselines) {
    *baselines = (tkg_baselines){0};
    FILE *file = fopen(path, "r");
    if (!file) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s: %s", path, strerror(errno));
    reader from = {.path = path};
    topkgen_status status = TOPKGEN_OK;
    char *line = NULL;
    size_t capacity = 0;
    while (status == TOPKGEN_OK && getline(&line, &capacity, file) >= 0) {
        from.line++;
        if (strspn(line, " \t\r\n") == strlen(line)) continue;
        status =
            from.field_count ? read_case(&from, line, gpu, baselines) : read_header(&from, line);
    }
    if (status == TOPKGEN_OK && ferror(file))
        status = tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s: cannot be read as a file", path);
    if (status == TOPKGEN_OK && baselines->count == 0)
        status = tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s: no line has gpu '%s', which this GPU is",
                          path, gpu);
    free(line);
    fclose(file);
    if (status != TOPKGEN_OK) tkg_baselines_free(baselines);
    return status;
}

void tkg_baselines_free(tkg_baselines *baselines) {
    free(baselines->at);
    *baselines = (tkg_baselines){0};
}

const tkg_baseline *tkg_baselines_find(const tkg_baselines *baselines, const tkg_workload *workload,
                                       bool cold) {
    if (workload->dtype != TOPKGEN_F32 || workload->decoy != TKG_DECOY_NONE || workload->ties ||
        workload->zeros || workload->pool_size || workload->unaligned)
        return NULL;
    char key[sizeof baselines->at->key];
    snprintf(key, sizeof key, "%" PRId64 ",%" PRId32 ",%s,%s,%" PRId32 ",%s", workload->rows,
             workload->width, tkg_length_pattern_names[workload->lengths],
             tkg_distribution_names[workload->scores], workload->k, cold ? "cold" : "warm");
    for (size_t i = 0; i < baselines->count; i++)
        if (strcasecmp(baselines->at[i].key, key) == 0) return &baselines->at[i];
    return NULL;
}
