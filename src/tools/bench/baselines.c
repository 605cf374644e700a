#include "tools/bench/baselines.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "core/error.h"
#include "tools/common/csv.h"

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

/* Only the peer benchmark times the last. */
static const char *const cache_words[] = {"cold", "warm", "produced", NULL};

typedef struct reading {
    const char *gpu;
    tkg_baselines *baselines;
    size_t capacity;
} reading;

/* A line whose shape is no number matches no case, which is no reason to refuse the others. */
static int32_t read_size(const tkg_csv_row *row, int column) {
    int32_t size = 0;
    if (tkg_csv_whole(row, column, 1, INT32_MAX, &size) != TOPKGEN_OK)
        fprintf(stderr, "%s:%zu: %s; the line is left out\n", row->path, row->line,
                topkgen_last_error());
    return size;
}

/* As with a size, a misspelt word would match no case. */
static void check_word(const tkg_csv_row *row, int column, const char *const *words) {
    while (*words && strcasecmp(*words, row->cells[column]) != 0)
        words++;
    if (!*words)
        fprintf(stderr, "%s:%zu: %s '%s' is unknown; the line is left out\n", row->path, row->line,
                row->columns[column], row->cells[column]);
}

static topkgen_status add(reading *into, const tkg_baseline *baseline) {
    tkg_baselines *baselines = into->baselines;
    if (baselines->count == into->capacity) {
        into->capacity = 2 * into->capacity + 64;
        tkg_baseline *grown = realloc(baselines->at, into->capacity * sizeof *grown);
        if (!grown) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "out of memory");
        baselines->at = grown;
    }
    baselines->at[baselines->count++] = *baseline;
    return TOPKGEN_OK;
}

static topkgen_status read_file(const char *path, const char *gpu, const tkg_csv_format *format,
                                tkg_baselines *baselines) {
    *baselines = (tkg_baselines){0};
    topkgen_status status =
        tkg_csv_read(path, format, &(reading){.gpu = gpu, .baselines = baselines});
    if (status == TOPKGEN_OK && baselines->count == 0)
        status = tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s: no line has gpu '%s', which this GPU is",
                          path, gpu);
    if (status != TOPKGEN_OK) tkg_baselines_free(baselines);
    return status;
}

static const tkg_baseline *find(const tkg_baselines *baselines, const char *key) {
    for (size_t i = 0; i < baselines->count; i++)
        if (strcasecmp(baselines->at[i].key, key) == 0) return &baselines->at[i];
    return NULL;
}

static topkgen_status read_case(tkg_csv_row *row, void *context) {
    reading *into = context;
    const char *const *cells = row->cells;
    if (strcasecmp(cells[GPU], into->gpu) != 0) return TOPKGEN_OK;
    if (*cells[DTYPE] && strcasecmp(cells[DTYPE], "f32") != 0) return TOPKGEN_OK;
    if (*cells[VARIATION] && strcasecmp(cells[VARIATION], "plain") != 0) return TOPKGEN_OK;

    tkg_baseline baseline = {0};
    TKG_TRY(tkg_csv_positive(row, PEER_US, &baseline.peer_us));
    TKG_TRY(tkg_csv_positive(row, FLOOR_US, &baseline.floor_us));
    check_word(row, LENGTHS, tkg_length_pattern_names);
    check_word(row, SCORES, tkg_distribution_names);
    check_word(row, CACHE, cache_words);
    const int32_t rows = read_size(row, ROWS);
    const int32_t width = rows ? read_size(row, WIDTH) : 0;
    const int32_t k = width ? read_size(row, K) : 0;
    snprintf(baseline.key, sizeof baseline.key, "%" PRId32 ",%" PRId32 ",%s,%s,%" PRId32 ",%s",
             rows, width, cells[LENGTHS], cells[SCORES], k, cells[CACHE]);

    return add(into, &baseline);
}

topkgen_status tkg_baselines_read(const char *path, const char *gpu, tkg_baselines *baselines) {
    static const tkg_csv_format format = {.columns = column_names,
                                          .column_count = COLUMN_COUNT,
                                          .required_count = FLOOR_US,
                                          .line_label = ":",
                                          .read_row = read_case};
    return read_file(path, gpu, &format, baselines);
}

void tkg_baselines_free(tkg_baselines *baselines) {
    free(baselines->at);
    *baselines = (tkg_baselines){0};
}

const tkg_baseline *tkg_baselines_find(const tkg_baselines *baselines, const tkg_workload *workload,
                                       bool cold) {
    if (workload->dtype != TOPKGEN_F32) return NULL;
    char key[sizeof baselines->at->key];
    snprintf(key, sizeof key, "%" PRId64 ",%" PRId32 ",%s,%s,%" PRId32 ",%s", workload->rows,
             workload->width, tkg_length_pattern_names[workload->lengths],
             tkg_distribution_names[workload->scores], workload->k, cold ? "cold" : "warm");
    return find(baselines, key);
}

enum {
    INDEX_GPU,
    PHASE,
    HEADS,
    REQUESTS,
    INDEX_ROWS,
    KEYS,
    PAIR_US,
    DEEPGEMM_US,
    INDEX_LENGTHS,
    INDEX_K,
    INDEX_CACHE,
    INDEX_COLUMN_COUNT
};
static const char *const index_column_names[INDEX_COLUMN_COUNT] = {
    "gpu",     "phase",       "heads",   "requests", "rows", "keys",
    "pair_us", "deepgemm_us", "lengths", "k",        "cache"};

#define INDEX_KEY "%s,%" PRId32 ",%" PRId32 ",%" PRId32 ",%" PRId32 ",%s,%" PRId32 ",%s"

static topkgen_status read_index_case(tkg_csv_row *row, void *context) {
    reading *into = context;
    const char *const *cells = row->cells;
    if (strcasecmp(cells[INDEX_GPU], into->gpu) != 0) return TOPKGEN_OK;
    tkg_baseline baseline = {0};
    TKG_TRY(tkg_csv_positive(row, PAIR_US, &baseline.peer_us));
    TKG_TRY(tkg_csv_positive(row, DEEPGEMM_US, &baseline.scorer_us));
    check_word(row, PHASE, tkg_phase_names);
    if (*cells[INDEX_LENGTHS]) check_word(row, INDEX_LENGTHS, tkg_length_pattern_names);
    if (*cells[INDEX_CACHE]) check_word(row, INDEX_CACHE, cache_words);
    int32_t sizes[KEYS + 1] = {0};
    for (int column = HEADS; column <= KEYS && (column == HEADS || sizes[column - 1]); column++)
        sizes[column] = read_size(row, column);
    const int32_t k = *cells[INDEX_K] ? read_size(row, INDEX_K) : TKG_INDEX_BENCH_K;
    snprintf(baseline.key, sizeof baseline.key, INDEX_KEY, cells[PHASE], sizes[HEADS],
             sizes[REQUESTS], sizes[INDEX_ROWS], sizes[KEYS],
             *cells[INDEX_LENGTHS] ? cells[INDEX_LENGTHS] : "full", k,
             *cells[INDEX_CACHE] ? cells[INDEX_CACHE] : "cold");
    return add(into, &baseline);
}

topkgen_status tkg_index_baselines_read(const char *path, const char *gpu,
                                        tkg_baselines *baselines) {
    static const tkg_csv_format format = {.columns = index_column_names,
                                          .column_count = INDEX_COLUMN_COUNT,
                                          .required_count = DEEPGEMM_US,
                                          .line_label = ":",
                                          .read_row = read_index_case};
    return read_file(path, gpu, &format, baselines);
}

const tkg_baseline *tkg_index_baselines_find(const tkg_baselines *baselines,
                                             const tkg_index_case *of, int32_t k, bool cold) {
    char key[sizeof baselines->at->key];
    snprintf(key, sizeof key, INDEX_KEY, tkg_phase_names[of->phase], of->heads, of->requests,
             of->rows, of->keys, tkg_length_pattern_names[of->lengths], k, cold ? "cold" : "warm");
    return find(baselines, key);
}
