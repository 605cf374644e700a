/* Top-k's calls, and those that set the package up. */
#include "python/calls.h"
#include "python/handles.h"
#include "python/schema.h"
#include "python/topk_args.h"
#include "python/values.h"

/* Both calls begin with the array that decides the device, and k. select goes on with every option
 * of the list, and plan with the window's, among which WIDTH and DTYPE keep their places. */
enum { LEAD, K, OPTIONS, SELECT_COUNT = OPTIONS + TKG_FIELD_COUNT };
enum { WIDTH = 8, DTYPE, PLAN_COUNT = OPTIONS + 2 + TKG_WINDOW_FIELD_COUNT };

/* select may end with these. Without a workspace it may ask for one, and None declines. */
enum { STREAM, WORKSPACE };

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

/* A model's layers repeat a few shapes, so the last answers are kept: that halves their routing. */
static bool wanted_workspace(topkgen_handle *handle, const topkgen_args *args, size_t *bytes) {
    enum { KEPT = 4 };
    static _Thread_local struct {
        struct question {
            const topkgen_handle *handle;
            int64_t rows, width;
            int32_t dtype, k;
            size_t bytes;
        } kept[KEPT];
        unsigned next;
    } asked;
    for (const struct question *old = asked.kept; old < asked.kept + KEPT; old++) {
        if (old->handle == handle && old->rows == args->rows && old->width == args->width &&
            old->dtype == args->dtype && old->k == args->k) {
            *bytes = old->bytes;
            return true;
        }
    }
    if (!tkg_succeeded(topkgen_workspace_bytes(handle, args, bytes))) {
        return false;
    }
    asked.kept[asked.next++ % KEPT] =
        (struct question){handle, args->rows, args->width, args->dtype, args->k, *bytes};
    return true;
}

/* `values` are the scores and k. */
static bool select_with(const TVMFFIAny *values, tkg_passed options, const TVMFFIAny *extras,
                        int32_t extra_count, TVMFFIAny *result) {
    if (tkg_scores_need_copy(&values[LEAD])) {
        return tkg_ask_for_copy(result, LEAD);
    }
    const int to_copy = tkg_option_to_copy(options.values);
    if (to_copy != TKG_NO_FIELD) {
        return tkg_ask_for_copy(result, OPTIONS + to_copy);
    }
    topkgen_args args = TOPKGEN_ARGS_INIT;
    tkg_matrix scores;
    if (!(tkg_read_score_array(&values[LEAD], &scores, &args) &&
          tkg_read_int("k", &values[K], 1, TOPKGEN_MAX_WIDTH, &args.k) &&
          tkg_read_options(options, &scores, &args))) {
        return false;
    }
    topkgen_handle *handle = tkg_find_handle(scores.device);
    if (!handle) {
        return tkg_answer(result, TKG_NEEDS_HANDLE);
    }
    size_t wanted = 0;
    if (!(extra_count > WORKSPACE ? read_workspace(&extras[WORKSPACE], &scores, &args)
                                  : wanted_workspace(handle, &args, &wanted))) {
        return false;
    }
    if (wanted > 0) {
        return tkg_answer(result, (int64_t)wanted);
    }
    void *stream = tkg_stream_of(extras, extra_count, scores.device);
    return tkg_wrote_out(topkgen_select(handle, &args, stream), "out_int64");
}

static bool call_select(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    return select_with(values, (tkg_passed){.values = values + OPTIONS}, values + SELECT_COUNT,
                       count - SELECT_COUNT, result);
}

/* select with the options of a usual call alone, since tvm-ffi takes time over each one. */
static const int usual_fields[] = {TKG_FIELD_lengths, TKG_FIELD_page_table, TKG_FIELD_page_size,
                                   TKG_FIELD_plan,    TKG_FIELD_out,        TKG_FIELD_release_late};
enum { USUAL_COUNT = OPTIONS + sizeof usual_fields / sizeof *usual_fields };

static bool call_select_usual(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    TVMFFIAny options[TKG_FIELD_COUNT] = {0};
    for (int at = OPTIONS; at < USUAL_COUNT; at++) {
        options[usual_fields[at - OPTIONS]] = values[at];
    }
    return select_with(values, (tkg_passed){options, .none_is_default = true}, NULL, 0, result);
}

/* select as torch.topk does it. These follow the scores and k. */
enum { LARGEST = OPTIONS, SORTED, VALUES, INDICES, PAIRS_COUNT };

static bool call_select_pairs(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    const char *order = values[SORTED].v_int64 ? "score" : "index";
    const TVMFFIAny options[TKG_FIELD_COUNT] = {
        [TKG_FIELD_order] = {.type_index = kTVMFFIRawStr, .v_c_str = order},
        [TKG_FIELD_nan] = {.type_index = kTVMFFIRawStr, .v_c_str = "high"},
        [TKG_FIELD_out_values] = values[VALUES],
        [TKG_FIELD_out] = values[INDICES],
        [TKG_FIELD_smallest] = values[LARGEST], /* which is read by its opposite */
        [TKG_FIELD_release_late] = {.type_index = kTVMFFIBool, .v_int64 = false}, /* likewise */
    };
    return select_with(values, (tkg_passed){options, .none_is_default = true}, values + PAIRS_COUNT,
                       count - PAIRS_COUNT, result);
}

static bool call_plan(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    static const char *const dtypes[] = {"float32", "bfloat16", "float16", NULL};
    TVMFFIAny window[TKG_FIELD_COUNT];
    int at = OPTIONS;
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        if (tkg_fields[id].group & TKG_WINDOW_GROUPS) {
            at = at == WIDTH ? DTYPE + 1 : at;
            if (TKG_IS_INPUT(tkg_fields[id].kind) && tkg_ints_need_copy(&values[at], TKG_PACKED)) {
                return tkg_ask_for_copy(result, at);
            }
            window[id] = values[at++];
        }
    }
    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.rows = -1;
    tkg_matrix out;
    int32_t width = 0;
    if (!(tkg_read_matrix("out", &values[LEAD], &out) &&
          tkg_read_window((tkg_passed){.values = window}, &out, &args) &&
          tkg_read_plan("out", &values[LEAD], &out, &args) &&
          tkg_read_int("k", &values[K], 1, TOPKGEN_MAX_WIDTH, &args.k) &&
          tkg_read_int("width", &values[WIDTH], 0, TOPKGEN_MAX_WIDTH, &width) &&
          tkg_read_choice("dtype", &values[DTYPE], dtypes, &args.dtype))) {
        return false;
    }
    args.width = width;
    topkgen_handle *handle = tkg_find_handle(out.device);
    if (!handle) {
        return tkg_answer(result, TKG_NEEDS_HANDLE);
    }
    void *stream = tkg_stream_of(values + PLAN_COUNT, count - PLAN_COUNT, out.device);
    return tkg_wrote_out(topkgen_plan(handle, &args, out.data, stream), "plan");
}

/* open(array, cpu_threads, pdl, table, shared_gpu) opens the array's device, and returns any
 * warning. */
static bool call_open(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.table_path = tkg_text_of(&values[3]);
    tkg_matrix array;
    int32_t shared_gpu = 0;
    if (!(tkg_read_matrix("array", &values[0], &array) &&
          tkg_read_int("cpu_threads", &values[1], 1, INT32_MAX, &options.cpu_threads) &&
          tkg_read_int("pdl", &values[2], TOPKGEN_PDL_TUNED, TOPKGEN_PDL_ON, &options.pdl) &&
          tkg_read_int("shared_gpu", &values[4], TOPKGEN_SHARED_GPU_DEFAULT, TOPKGEN_SHARED_GPU_ON,
                       &shared_gpu))) {
        return false;
    }
    options.shared_gpu = shared_gpu;
    return tkg_find_handle(array.device) ||
           (tkg_succeeded(tkg_open_handle(array.device, options)) &&
            tkg_answer_text(result, topkgen_warning(tkg_find_handle(array.device))));
}

static bool call_forget(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)values, (void)count, (void)result;
    tkg_forget_handles();
    return true;
}

static bool call_version(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)values, (void)count;
    return tkg_answer_text(result, topkgen_version());
}

/* declare(window_only) gives the options of select, or of plan. */
static bool call_declare(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    char text[TKG_SCHEMA_SIZE];
    tkg_declare_options(values[0].v_int64 ? TKG_WINDOW_GROUPS : TKG_ALL_GROUPS, text);
    return tkg_answer_text(result, text);
}

TKG_EXPORT(select, SELECT_COUNT)
TKG_EXPORT(select_usual, USUAL_COUNT)
TKG_EXPORT(select_pairs, PAIRS_COUNT)
TKG_EXPORT(plan, PLAN_COUNT)
TKG_EXPORT(open, 5)
TKG_EXPORT(forget, 0)
TKG_EXPORT(version, 0)
TKG_EXPORT(declare, 1)
