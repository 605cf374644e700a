#include "ops/topk/args.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "core/error.h"

#define REFUSE_IF(condition, ...)                                                                  \
    do {                                                                                           \
        if (condition) {                                                                           \
            tkg_fail(TOPKGEN_INVALID_ARGUMENT, __VA_ARGS__);                                       \
            return TOPKGEN_INVALID_ARGUMENT;                                                       \
        }                                                                                          \
    } while (0)

#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))

enum { MAX_STRUCT_BYTES = 4096, MAX_PAGE_SIZE = 1 << 30, MAX_COLUMNS = 1 << 24 };

/* Far beyond any address space, yet no sum of two such spans overflows. */
static const int64_t max_span_bytes = INT64_C(1) << 60;

/* Reads a struct from an older or newer header: missing fields are 0, and unknown ones must be. */
static topkgen_status copy_sized(const char *name, const void *given, size_t least, void *copy,
                                 size_t known) {
    REFUSE_IF(!given, "%s is NULL", name);
    size_t size = 0;
    memcpy(&size, given, sizeof size);
    REFUSE_IF(size < least || size > MAX_STRUCT_BYTES || size % sizeof(size_t) != 0,
              "%s.size is %zu: set it to sizeof(topkgen_%s)", name, size, name);
    for (size_t i = known; i < size; i++) {
        REFUSE_IF(((const char *)given)[i] != 0,
                  "%s sets a field at byte %zu, which this release does not have: update topkgen",
                  name, i);
    }
    const size_t common = size < known ? size : known;
    memmove(copy, given, common);
    memset((char *)copy + common, 0, known - common);
    memcpy(copy, &known, sizeof known);
    return TOPKGEN_OK;
}

static topkgen_status copy_args(const topkgen_args *given, topkgen_args *copy) {
    return copy_sized("args", given, END_OF(topkgen_args, out_pitch), copy, sizeof *copy);
}

static inline topkgen_status in_range(const char *name, int64_t value, int64_t least,
                                      int64_t most) {
    REFUSE_IF(value < least || value > most,
              "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name, value, least,
              most);
    return TOPKGEN_OK;
}

static inline topkgen_status aligned(const char *name, const void *pointer, size_t bytes) {
    REFUSE_IF((uintptr_t)pointer & (bytes - 1), "%s (%p) is not aligned to %zu bytes", name,
              pointer, bytes);
    return TOPKGEN_OK;
}

/* Rows of `length` bytes, `pitch` bytes apart. It is empty if `rows` is 0. */
typedef struct region {
    const char *name;
    uintptr_t start;
    int64_t rows, length, pitch;
} region;

/* Checks a 2-D array, fills in its pitch, and says which bytes it covers. */
static inline topkgen_status check_matrix(const char *name, const char *pitch_name,
                                          const void *pointer, size_t element, int64_t rows,
                                          int64_t columns, int64_t *pitch, region *covered) {
    TKG_TRY(aligned(name, pointer, element));
    REFUSE_IF(*pitch < 0, "%s is %" PRId64 ", but cannot be negative", pitch_name, *pitch);
    if (*pitch == 0 || (rows <= 1 && *pitch < columns)) {
        *pitch = columns;
    }
    *covered = (region){.name = name};
    if (!pointer || rows == 0) {
        return TOPKGEN_OK;
    }
    REFUSE_IF(*pitch < columns, "%s is %" PRId64 ", less than the %" PRId64 " columns of %s",
              pitch_name, *pitch, columns, name);
    int64_t span = 0;
    REFUSE_IF(__builtin_mul_overflow(*pitch, rows * (int64_t)element, &span) ||
                  span > max_span_bytes,
              "%s is %" PRId64 ": %" PRId64 " such rows exceed the address space", pitch_name,
              *pitch, rows);
    if (columns > 0) {
        *covered = (region){name, (uintptr_t)pointer, rows, columns * (int64_t)element,
                            *pitch * (int64_t)element};
    }
    return TOPKGEN_OK;
}

/* Whether the first row of the region that starts later meets a row of the other. That is exact
 * for equal pitches, so columns of one buffer may be interleaved; it never errs towards true. */
static inline bool overlap(const region *a, const region *b) {
    if (a->rows == 0 || b->rows == 0) {
        return false;
    }
    const region *low = a->start <= b->start ? a : b;
    const region *high = low == a ? b : a;
    const uint64_t distance = high->start - low->start;
    if (distance >= (uint64_t)(((low->rows - 1) * low->pitch) + low->length)) {
        return false;
    }
    const int64_t column = (int64_t)distance % low->pitch;
    return column < low->length || column + high->length > low->pitch;
}

static topkgen_status check_shape(const topkgen_args *args) {
    TKG_TRY(in_range("rows", args->rows, 0, INT32_MAX));
    TKG_TRY(in_range("width", args->width, 0, TOPKGEN_MAX_WIDTH));
    TKG_TRY(in_range("k", args->k, 1, TOPKGEN_MAX_K));
    return in_range("dtype", args->dtype, TOPKGEN_F32, TOPKGEN_F16);
}

static topkgen_status check_window(topkgen_args *args) {
    REFUSE_IF(args->lengths && args->row_ends, "lengths and row_ends exclude each other");
    REFUSE_IF(args->seq_lens && (args->lengths || args->row_ends),
              "%s and seq_lens exclude each other", args->lengths ? "lengths" : "row_ends");
    TKG_TRY(aligned("row_starts", args->row_starts, sizeof(int32_t)));
    TKG_TRY(aligned("lengths", args->lengths, sizeof(int32_t)));
    TKG_TRY(aligned("row_ends", args->row_ends, sizeof(int32_t)));
    TKG_TRY(aligned("seq_lens", args->seq_lens, sizeof(int32_t)));
    TKG_TRY(in_range("next_n", args->next_n, 0, INT32_MAX));
    TKG_TRY(in_range("compress_ratio", args->compress_ratio, 0, INT32_MAX));
    args->next_n += args->next_n == 0;
    args->compress_ratio += args->compress_ratio == 0;
    /* An empty array may well be NULL. */
    if (args->rows > 0 && !args->seq_lens) {
        REFUSE_IF(args->next_n > 1, "next_n needs seq_lens");
        REFUSE_IF(args->compress_ratio > 1, "compress_ratio needs seq_lens");
    }
    REFUSE_IF(args->next_n > 1 && args->rows % args->next_n != 0,
              "rows (%" PRId64 ") is not a multiple of next_n (%d)", args->rows, args->next_n);
    return TOPKGEN_OK;
}

static topkgen_status check_pools(topkgen_args *args) {
    TKG_TRY(in_range("pool_size", args->pool_size, 0, INT32_MAX));
    TKG_TRY(in_range("tail", args->tail, TOPKGEN_TAIL_PACKED, TOPKGEN_TAIL_FIXED));
    TKG_TRY(aligned("token_lens", args->token_lens, sizeof(int32_t)));
    REFUSE_IF(args->token_lens && args->pool_size == 0, "token_lens needs pool_size");
    args->pool_size += args->pool_size == 0;
    REFUSE_IF((args->width + 1) * args->pool_size > INT32_MAX,
              "pool_size is %d: (width + 1) * pool_size exceeds the limit of %d tokens",
              args->pool_size, INT32_MAX);
    REFUSE_IF((int64_t)(args->k + 1) * args->pool_size > MAX_COLUMNS,
              "pool_size is %d: (k + 1) * pool_size exceeds the limit of %d columns",
              args->pool_size, MAX_COLUMNS);
    return TOPKGEN_OK;
}

static topkgen_status check_translation(topkgen_args *args, region *table) {
    TKG_TRY(aligned("offsets", args->offsets, sizeof(int32_t)));
    *table = (region){0};
    if (!args->page_table) {
        if (args->rows > 0) {
            REFUSE_IF(args->row_to_batch, "row_to_batch needs page_table");
            REFUSE_IF(args->table_starts, "table_starts needs page_table");
            REFUSE_IF(args->table_rows > 0 && args->table_width > 0,
                      "page_table is NULL, but table_rows and table_width are set");
        }
        return TOPKGEN_OK;
    }
    REFUSE_IF(args->offsets, "offsets and page_table exclude each other");
    REFUSE_IF(args->page_size < 1 || args->page_size > MAX_PAGE_SIZE ||
                  (args->page_size & (args->page_size - 1)) != 0,
              "page_size is %" PRId64 ", but must be a power of two from 1 to %d", args->page_size,
              MAX_PAGE_SIZE);
    TKG_TRY(aligned("row_to_batch", args->row_to_batch, sizeof(int32_t)));
    TKG_TRY(aligned("table_starts", args->table_starts, sizeof(int32_t)));
    TKG_TRY(in_range("table_rows", args->table_rows, 0, INT32_MAX));
    TKG_TRY(in_range("table_width", args->table_width, 0, INT32_MAX));
    return check_matrix("page_table", "table_pitch", args->page_table, sizeof(int32_t),
                        args->table_rows, args->table_width, &args->table_pitch, table);
}

static topkgen_status check_workspace(topkgen_args *args, region *workspace) {
    TKG_TRY(aligned("workspace", args->workspace, 16));
    REFUSE_IF(!args->workspace && args->workspace_bytes > 0,
              "workspace is NULL, but workspace_bytes is %zu", args->workspace_bytes);
    REFUSE_IF(args->workspace_bytes > (size_t)max_span_bytes,
              "workspace_bytes is %zu, which exceeds the address space", args->workspace_bytes);
    const int64_t bytes = (int64_t)args->workspace_bytes;
    *workspace = (region){"workspace", (uintptr_t)args->workspace, bytes > 0, bytes, bytes};
    return TOPKGEN_OK;
}

static int64_t columns_of(const topkgen_args *args) {
    const int64_t pool_size = args->pool_size > 0 ? args->pool_size : 1;
    return (args->k * pool_size) + (args->token_lens ? pool_size - 1 : 0);
}

/* The arrays that a call writes come first. */
enum { OUT, OUT_INDICES, OUT_VALUES, WORKSPACE, SCORES, PAGE_TABLE, REGIONS };

static topkgen_status check_arrays(topkgen_args *args, region regions[REGIONS]) {
    const int64_t rows = args->rows;
    const int64_t columns = columns_of(args);
    const size_t score_bytes = tkg_score_bytes(args->dtype);
    REFUSE_IF(!args->scores && rows > 0 && args->width > 0, "scores is NULL");
    REFUSE_IF(!args->out && rows > 0, "out is NULL");
    TKG_TRY(aligned("plan", args->plan, sizeof(int32_t)));
    TKG_TRY(check_matrix("scores", "scores_pitch", args->scores, score_bytes, rows, args->width,
                         &args->scores_pitch, &regions[SCORES]));
    TKG_TRY(check_matrix("out", "out_pitch", args->out, sizeof(int32_t), rows, columns,
                         &args->out_pitch, &regions[OUT]));
    TKG_TRY(check_matrix("out_indices", "out_indices_pitch", args->out_indices, sizeof(int32_t),
                         rows, columns, &args->out_indices_pitch, &regions[OUT_INDICES]));
    return check_matrix("out_values", "out_values_pitch", args->out_values, score_bytes, rows,
                        args->k, &args->out_values_pitch, &regions[OUT_VALUES]);
}

topkgen_status tkg_check_args(const topkgen_args *given, topkgen_args *checked) {
    region regions[REGIONS];
    TKG_TRY(copy_args(given, checked));
    TKG_TRY(check_shape(checked));
    TKG_TRY(in_range("ties", checked->ties, TOPKGEN_TIES_LOW, TOPKGEN_TIES_HIGH));
    TKG_TRY(in_range("zeros", checked->zeros, TOPKGEN_ZEROS_EQUAL, TOPKGEN_ZEROS_ORDERED));
    TKG_TRY(check_window(checked));
    TKG_TRY(check_pools(checked));
    TKG_TRY(check_translation(checked, &regions[PAGE_TABLE]));
    TKG_TRY(check_arrays(checked, regions));
    TKG_TRY(check_workspace(checked, &regions[WORKSPACE]));
    for (int written = 0; written < SCORES; written++) {
        for (int other = written + 1; other < REGIONS; other++) {
            REFUSE_IF(overlap(&regions[written], &regions[other]), "%s overlaps %s",
                      regions[written].name, regions[other].name);
        }
    }
    return TOPKGEN_OK;
}

static topkgen_args shape_only(const topkgen_args *args) {
    return (topkgen_args){.size = sizeof *args,
                          .rows = args->rows,
                          .width = args->width,
                          .scores_pitch = args->width,
                          .dtype = args->dtype,
                          .k = args->k,
                          .next_n = 1,
                          .compress_ratio = 1,
                          .pool_size = 1};
}

topkgen_status tkg_check_shape_args(const topkgen_args *given, topkgen_args *checked) {
    topkgen_args all;
    TKG_TRY(copy_args(given, &all));
    *checked = shape_only(&all);
    return check_shape(checked);
}

topkgen_status tkg_check_plan_args(const topkgen_args *given, const int32_t *plan,
                                   topkgen_args *checked) {
    topkgen_args all;
    TKG_TRY(copy_args(given, &all));
    *checked = shape_only(&all);
    checked->row_starts = all.row_starts;
    checked->lengths = all.lengths;
    checked->row_ends = all.row_ends;
    checked->seq_lens = all.seq_lens;
    checked->next_n = all.next_n;
    checked->compress_ratio = all.compress_ratio;
    checked->plan = plan;
    TKG_TRY(check_shape(checked));
    TKG_TRY(check_window(checked));
    REFUSE_IF(!plan && all.rows > 0, "plan is NULL");
    return aligned("plan", plan, sizeof(int32_t));
}

topkgen_status tkg_check_options(const topkgen_options *given, topkgen_options *checked) {
    const topkgen_options defaults = TOPKGEN_OPTIONS_INIT;
    TKG_TRY(copy_sized("options", given ? given : &defaults, END_OF(topkgen_options, device),
                       checked, sizeof *checked));
    TKG_TRY(in_range("backend", checked->backend, TOPKGEN_BACKEND_CUDA, TOPKGEN_BACKEND_CPU));
    TKG_TRY(in_range("device", checked->device, 0, INT32_MAX));
    TKG_TRY(in_range("cpu_threads", checked->cpu_threads, 0, INT32_MAX));
    checked->cpu_threads += checked->cpu_threads == 0;
    return in_range("pdl", checked->pdl, TOPKGEN_PDL_TUNED, TOPKGEN_PDL_ON);
}

int64_t topkgen_columns(const topkgen_args *args) {
    topkgen_args copy;
    return copy_args(args, &copy) == TOPKGEN_OK && copy.k > 0 ? columns_of(&copy) : 0;
}
