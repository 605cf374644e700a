/* The functions that topkgen/_native.py calls, in tvm-ffi's C calling convention. */
#include <inttypes.h>

#include <tvm/ffi/extra/c_env_api.h>

#include "python/handles.h"
#include "python/values.h"

/* Exports `static bool call_NAME(values, count, result)` under the symbol that tvm-ffi looks up. */
#define EXPORT(name, least_count)                                                                  \
    TOPKGEN_API int __tvm_ffi_##name(void *, const TVMFFIAny *, int32_t, TVMFFIAny *);             \
    TOPKGEN_API int __tvm_ffi_##name(void *self, const TVMFFIAny *values, int32_t count,           \
                                     TVMFFIAny *result) {                                          \
        (void)self;                                                                                \
        const bool done = count >= (least_count)                                                   \
                              ? call_##name(values, count, result)                                 \
                              : tkg_raise("TypeError", #name " lacks arguments");                  \
        return done ? 0 : -1;                                                                      \
    }

/* select and plan return None when done. Otherwise they have launched nothing, and return this or
 * the size of the workspace that they want. */
enum { NEEDS_HANDLE = -1 };

/* Both calls begin alike: the array that decides the device, k, and the window. */
enum { LEAD, K, LENGTHS, ROW_STARTS, ROW_ENDS, SEQ_LENS, NEXT_N, COMPRESS_RATIO, COMMON_COUNT };
enum { WIDTH = COMMON_COUNT, DTYPE, PLAN_COUNT };
enum {
    OFFSETS = COMMON_COUNT,
    PAGE_TABLE,
    PAGE_SIZE,
    ROW_TO_BATCH,
    TABLE_STARTS,
    POOL_SIZE,
    TOKEN_LENS,
    TAIL,
    TIES,
    ZEROS,
    PLAN,
    OUT,
    OUT_INDICES,
    OUT_VALUES,
    SELECT_COUNT
};

/* Either call may end with these. Without a stream it takes the one that tvm-ffi got from the
 * arrays; without a workspace it may ask for one, and None declines. */
enum { STREAM, WORKSPACE };

static bool answer(TVMFFIAny *result, int64_t value) {
    *result = (TVMFFIAny){.type_index = kTVMFFIInt, .v_int64 = value};
    return true;
}

static void *stream_of(const TVMFFIAny *extras, int32_t count, int32_t device) {
    if (count > STREAM && extras[STREAM].type_index == kTVMFFIInt) {
        return extras[STREAM].v_ptr;
    }
    return device == TKG_HOST ? NULL : TVMFFIEnvGetStream(kDLCUDA, device);
}

/* A negative args->rows is taken from the arrays. */
static bool read_window(const TVMFFIAny *values, const tkg_matrix *lead, topkgen_args *args) {
    if (!(tkg_read_int("next_n", &values[NEXT_N], 1, INT32_MAX, &args->next_n) &&
          tkg_read_int("compress_ratio", &values[COMPRESS_RATIO], 1, INT32_MAX,
                       &args->compress_ratio) &&
          tkg_read_ints("lengths", &values[LENGTHS], lead, &args->rows, &args->lengths) &&
          tkg_read_ints("row_starts", &values[ROW_STARTS], lead, &args->rows, &args->row_starts) &&
          tkg_read_ints("row_ends", &values[ROW_ENDS], lead, &args->rows, &args->row_ends))) {
        return false;
    }
    if (tkg_is_none(&values[SEQ_LENS])) {
        return true;
    }
    if (args->rows > 0 && args->rows % args->next_n != 0) {
        return tkg_raise("ValueError", "next_n is %d, which does not divide the %" PRId64 " rows",
                         args->next_n, args->rows);
    }
    int64_t requests = args->rows < 0 ? -1 : args->rows / args->next_n;
    if (!tkg_read_ints("seq_lens", &values[SEQ_LENS], lead, &requests, &args->seq_lens)) {
        return false;
    }
    args->rows = requests * args->next_n;
    return true;
}

static bool read_rules(const TVMFFIAny *values, topkgen_args *args) {
    static const char *const ties[] = {"low", "high", NULL};
    static const char *const zeros[] = {"equal", "ordered", NULL};
    return tkg_read_choice("ties", &values[TIES], ties, &args->ties) &&
           tkg_read_choice("zeros", &values[ZEROS], zeros, &args->zeros);
}

static bool read_pools(const TVMFFIAny *values, const tkg_matrix *scores, topkgen_args *args) {
    static const char *const tails[] = {"packed", "fixed", NULL};
    return (tkg_is_none(&values[POOL_SIZE]) ||
            tkg_read_int("pool_size", &values[POOL_SIZE], 1, TOPKGEN_MAX_WIDTH / (args->k + 1),
                         &args->pool_size)) &&
           tkg_read_ints("token_lens", &values[TOKEN_LENS], scores, &args->rows,
                         &args->token_lens) &&
           tkg_read_choice("tail", &values[TAIL], tails, &args->tail);
}

static bool read_table(const TVMFFIAny *values, const tkg_matrix *scores, topkgen_args *args) {
    if (tkg_is_none(&values[PAGE_TABLE])) {
        return tkg_is_none(&values[PAGE_SIZE]) ||
               tkg_raise("ValueError", "page_size needs page_table");
    }
    if (tkg_is_none(&values[PAGE_SIZE])) {
        return tkg_raise("ValueError", "page_table needs page_size");
    }
    tkg_matrix table;
    int32_t page_size = 0;
    if (!tkg_read_matrix_like("page_table", &values[PAGE_TABLE], scores, TKG_INT32, &table) ||
        !tkg_read_int("page_size", &values[PAGE_SIZE], 1, 1 << 30, &page_size)) {
        return false;
    }
    if (table.rows < args->rows && tkg_is_none(&values[ROW_TO_BATCH])) {
        return tkg_raise("ValueError",
                         "page_table has %" PRId64 " rows for the %" PRId64
                         " of scores: pass row_to_batch to share them",
                         table.rows, args->rows);
    }
    args->page_table = table.data;
    args->table_rows = table.rows;
    args->table_width = table.columns;
    args->table_pitch = table.pitch;
    args->page_size = page_size;
    return true;
}

static bool read_translation(const TVMFFIAny *values, const tkg_matrix *scores,
                             topkgen_args *args) {
    int64_t *rows = &args->rows;
    return tkg_read_ints("offsets", &values[OFFSETS], scores, rows, &args->offsets) &&
           tkg_read_ints("row_to_batch", &values[ROW_TO_BATCH], scores, rows,
                         &args->row_to_batch) &&
           tkg_read_ints("table_starts", &values[TABLE_STARTS], scores, rows,
                         &args->table_starts) &&
           read_table(values, scores, args);
}

static bool read_output(const char *name, const TVMFFIAny *value, const tkg_matrix *scores,
                        DLDataType dtype, int64_t columns, tkg_matrix *output) {
    if (tkg_is_none(value)) {
        *output = (tkg_matrix){0};
        return true;
    }
    if (!tkg_read_matrix_like(name, value, scores, dtype, output)) {
        return false;
    }
    return (output->rows == scores->rows && output->columns >= columns) ||
           tkg_raise("ValueError",
                     "%s has %" PRId64 " rows of %" PRId64 ", but needs %" PRId64
                     " rows of at least %" PRId64,
                     name, output->rows, output->columns, scores->rows, columns);
}

static bool read_outputs(const TVMFFIAny *values, const tkg_matrix *scores, topkgen_args *args) {
    const int64_t columns = topkgen_columns(args);
    tkg_matrix out;
    tkg_matrix indices;
    tkg_matrix winners;
    if (!read_output("out", &values[OUT], scores, TKG_INT32, columns, &out) ||
        !read_output("out_indices", &values[OUT_INDICES], scores, TKG_INT32, columns, &indices) ||
        !read_output("out_values", &values[OUT_VALUES], scores, scores->dtype, args->k, &winners)) {
        return false;
    }
    args->out = out.data;
    args->out_pitch = out.pitch;
    args->out_indices = indices.data;
    args->out_indices_pitch = indices.pitch;
    args->out_values = winners.data;
    args->out_values_pitch = winners.pitch;
    return true;
}

static bool read_plan(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                      topkgen_args *args) {
    int64_t entries = (args->rows + 1) * 2;
    return tkg_read_ints(name, value, lead, &entries, &args->plan);
}

static bool read_select(const TVMFFIAny *values, tkg_matrix *scores, topkgen_args *args) {
    if (!tkg_read_matrix("scores", &values[LEAD], scores)) {
        return false;
    }
    if (scores->columns > TOPKGEN_MAX_WIDTH) {
        return tkg_raise("ValueError", "scores has %" PRId64 " columns, past the limit of %d",
                         scores->columns, TOPKGEN_MAX_WIDTH);
    }
    args->scores = scores->data;
    args->rows = scores->rows;
    args->width = scores->columns;
    args->scores_pitch = scores->pitch;
    return tkg_read_score_type(scores, &args->dtype) &&
           tkg_read_int("k", &values[K], 1, TOPKGEN_MAX_K, &args->k) &&
           read_window(values, scores, args) && read_rules(values, args) &&
           read_pools(values, scores, args) && read_translation(values, scores, args) &&
           read_plan("plan", &values[PLAN], scores, args) && read_outputs(values, scores, args);
}

static bool read_workspace(const TVMFFIAny *value, const tkg_matrix *scores, topkgen_args *args) {
    tkg_matrix workspace;
    if (tkg_is_none(value)) {
        return true;
    }
    if (!tkg_read_matrix_like("workspace", value, scores, TKG_INT32, &workspace)) {
        return false;
    }
    args->workspace = workspace.data;
    args->workspace_bytes = (size_t)workspace.columns * sizeof(int32_t);
    return true;
}

/* A model's layers repeat one shape, so the last answer is kept: that halves their routing. */
static bool wanted_workspace(topkgen_handle *handle, const topkgen_args *args, size_t *bytes) {
    static _Thread_local struct question {
        const topkgen_handle *handle;
        int64_t rows, width;
        int32_t dtype, k;
        size_t bytes;
    } last;
    if (last.handle != handle || last.rows != args->rows || last.width != args->width ||
        last.dtype != args->dtype || last.k != args->k) {
        if (!tkg_succeeded(topkgen_workspace_bytes(handle, args, bytes))) {
            return false;
        }
        last = (struct question){handle, args->rows, args->width, args->dtype, args->k, *bytes};
    }
    *bytes = last.bytes;
    return true;
}

static bool call_select(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    topkgen_args args = TOPKGEN_ARGS_INIT;
    tkg_matrix scores;
    if (!read_select(values, &scores, &args)) {
        return false;
    }
    topkgen_handle *handle = tkg_find_handle(scores.device);
    if (!handle) {
        return answer(result, NEEDS_HANDLE);
    }
    const TVMFFIAny *extras = values + SELECT_COUNT;
    const int32_t extra_count = count - SELECT_COUNT;
    size_t wanted = 0;
    if (!(extra_count > WORKSPACE ? read_workspace(&extras[WORKSPACE], &scores, &args)
                                  : wanted_workspace(handle, &args, &wanted))) {
        return false;
    }
    if (wanted > 0) {
        return answer(result, (int64_t)wanted);
    }
    return tkg_succeeded(
        topkgen_select(handle, &args, stream_of(extras, extra_count, scores.device)));
}

/* select with the arguments of a usual call alone, since tvm-ffi takes time over each one. */
static const int usual_slots[] = {LEAD, K, LENGTHS, PAGE_TABLE, PAGE_SIZE, PLAN, OUT};
enum { USUAL_COUNT = sizeof usual_slots / sizeof *usual_slots };

static bool call_select_usual(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    TVMFFIAny all[SELECT_COUNT] = {
        [NEXT_N] = {.type_index = kTVMFFIInt, .v_int64 = 1},
        [COMPRESS_RATIO] = {.type_index = kTVMFFIInt, .v_int64 = 1},
        [TAIL] = {.type_index = kTVMFFIRawStr, .v_c_str = "packed"},
        [TIES] = {.type_index = kTVMFFIRawStr, .v_c_str = "low"},
        [ZEROS] = {.type_index = kTVMFFIRawStr, .v_c_str = "equal"},
    };
    for (int i = 0; i < USUAL_COUNT; i++) {
        all[usual_slots[i]] = values[i];
    }
    return call_select(all, SELECT_COUNT, result);
}

static bool call_plan(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    static const char *const dtypes[] = {"float32", "bfloat16", "float16", NULL};
    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.rows = -1;
    tkg_matrix out;
    int32_t width = 0;
    if (!(tkg_read_matrix("out", &values[LEAD], &out) && read_window(values, &out, &args) &&
          read_plan("out", &values[LEAD], &out, &args) &&
          tkg_read_int("k", &values[K], 1, TOPKGEN_MAX_K, &args.k) &&
          tkg_read_int("width", &values[WIDTH], 0, TOPKGEN_MAX_WIDTH, &width) &&
          tkg_read_choice("dtype", &values[DTYPE], dtypes, &args.dtype))) {
        return false;
    }
    args.width = width;
    topkgen_handle *handle = tkg_find_handle(out.device);
    if (!handle) {
        return answer(result, NEEDS_HANDLE);
    }
    void *stream = stream_of(values + PLAN_COUNT, count - PLAN_COUNT, out.device);
    return tkg_succeeded(topkgen_plan(handle, &args, out.data, stream));
}

static bool answer_text(TVMFFIAny *result, const char *text) {
    const TVMFFIAny view = {.type_index = kTVMFFIRawStr, .v_c_str = text};
    return TVMFFIAnyViewToOwnedAny(&view, result) == 0;
}

/* open(array, cpu_threads, pdl, table) opens the array's device, and returns any warning. */
static bool call_open(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.table_path = tkg_text_of(&values[3]);
    tkg_matrix array;
    if (!(tkg_read_matrix("array", &values[0], &array) &&
          tkg_read_int("cpu_threads", &values[1], 1, INT32_MAX, &options.cpu_threads) &&
          tkg_read_int("pdl", &values[2], TOPKGEN_PDL_TUNED, TOPKGEN_PDL_ON, &options.pdl))) {
        return false;
    }
    return tkg_find_handle(array.device) ||
           (tkg_succeeded(tkg_open_handle(array.device, options)) &&
            answer_text(result, topkgen_warning(tkg_find_handle(array.device))));
}

static bool call_forget(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)values, (void)count, (void)result;
    tkg_forget_handles();
    return true;
}

static bool call_version(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)values, (void)count;
    return answer_text(result, topkgen_version());
}

EXPORT(select, SELECT_COUNT)
EXPORT(select_usual, USUAL_COUNT)
EXPORT(plan, PLAN_COUNT)
EXPORT(open, 4)
EXPORT(forget, 0)
EXPORT(version, 0)
