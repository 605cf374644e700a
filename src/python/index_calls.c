/* The indexer's calls. Top-k's readers take their options, as if the scores were given. */
#include <inttypes.h>

#include "python/calls.h"
#include "python/handles.h"
#include "python/index_args.h"
#include "python/topk_args.h"

/* After the inputs, index_scores takes these, with the window's options of the list, */
enum {
    ROW_TO_BATCH = TKG_INDEX_INPUTS,
    OUT,
    WINDOW,
    RELEASE_EARLY = WINDOW + TKG_WINDOW_FIELD_COUNT,
    SCORES_COUNT
};
/* and index_topk these and every option. It asks for a workspace in place of None. */
enum { K = TKG_INDEX_INPUTS, WORKSPACE, OPTIONS, TOPK_COUNT = OPTIONS + TKG_FIELD_COUNT };

/* Puts a number in place of a next_n of None. args->next_n is what the shape of q gives, or 0. */
static bool settle_next_n(TVMFFIAny options[TKG_FIELD_COUNT], const topkgen_index_args *args) {
    TVMFFIAny *value = &options[TKG_FIELD_next_n];
    int32_t next_n = args->next_n > 0 ? args->next_n : 1;
    if (!tkg_is_none(value) && !tkg_read_int("next_n", value, 1, INT32_MAX, &next_n)) {
        return false;
    }
    if (args->next_n > 0 && next_n != args->next_n) {
        return tkg_raise("ValueError", "next_n is %d, but the shape of q makes it %d", next_n,
                         args->next_n);
    }
    /* The library refuses a next_n that would have no effect, which is no fault of a shape. */
    if (args->next_n > 0 && !args->key_table && tkg_is_none(&options[TKG_FIELD_seq_lens])) {
        next_n = 1;
    }
    *value = (TVMFFIAny){.type_index = kTVMFFIInt, .v_int64 = next_n};
    return true;
}

/* Moves over the options that scoring shares with selection. */
static bool take_window(topkgen_args *select, topkgen_index_args *args) {
    _Static_assert(TKG_WINDOW_FIELD_COUNT == 6, "topkgen_index_args needs the new window option");
#define TAKE(member) (args->member = select->member, select->member = 0)
    TAKE(lengths);
    TAKE(row_starts);
    TAKE(row_ends);
    TAKE(seq_lens);
    TAKE(next_n);
    TAKE(compress_ratio);
    TAKE(row_to_batch);
#undef TAKE
    select->rows = 0;
    const int64_t requests = args->rows / args->next_n;
    return !args->key_table || args->row_to_batch || args->key_table_rows >= requests ||
           tkg_raise("ValueError",
                     "key_table has %" PRId64 " rows for %" PRId64
                     " requests: pass next_n or row_to_batch to share them",
                     args->key_table_rows, requests);
}

/* The handle, or NULL once `result` says what the call needs first. */
static topkgen_handle *handle_or_need(const topkgen_index_args *args, int32_t device,
                                      TVMFFIAny *result) {
    if ((uintptr_t)args->key_scales % TKG_ALIGNMENT != 0) {
        tkg_answer(result, TKG_NEEDS_ALIGNED_SCALES);
        return NULL;
    }
    topkgen_handle *handle = tkg_find_handle(device);
    if (!handle) {
        tkg_answer(result, TKG_NEEDS_HANDLE);
    }
    return handle;
}

static bool call_index_scores(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    TVMFFIAny options[TKG_FIELD_COUNT];
    int at = WINDOW;
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        if (tkg_fields[id].group & TKG_WINDOW_GROUPS) {
            if (TKG_IS_INPUT(tkg_fields[id].kind) && tkg_ints_need_copy(&values[at], TKG_PACKED)) {
                return tkg_ask_for_copy(result, at);
            }
            options[id] = values[at++];
        }
    }
    if (tkg_ints_need_copy(&values[ROW_TO_BATCH], TKG_PACKED)) {
        return tkg_ask_for_copy(result, ROW_TO_BATCH);
    }
    if (tkg_ints_need_copy(&values[TKG_KEY_TABLE], TKG_ROWS)) {
        return tkg_ask_for_copy(result, TKG_KEY_TABLE);
    }
    topkgen_index_args args = TOPKGEN_INDEX_ARGS_INIT;
    tkg_matrix scores;
    if (!tkg_read_index_inputs(values, &scores, &args)) {
        return false;
    }
    topkgen_args window = {.rows = args.rows};
    bool release_early = true;
    if (!(tkg_read_bool("release_early", &values[RELEASE_EARLY], &release_early) &&
          settle_next_n(options, &args) &&
          tkg_read_window((tkg_passed){.values = options}, &scores, &window) &&
          tkg_read_ints("row_to_batch", &values[ROW_TO_BATCH], &scores, &window.rows,
                        &window.row_to_batch) &&
          take_window(&window, &args) && tkg_read_index_out(&values[OUT], &scores, &args))) {
        return false;
    }
    args.release_late = !release_early;
    topkgen_handle *handle = handle_or_need(&args, scores.device, result);
    void *stream = tkg_stream_of(values + SCORES_COUNT, count - SCORES_COUNT, scores.device);
    return !handle || tkg_wrote_out(topkgen_index_scores(handle, &args, stream), "scores");
}

static bool call_index_topk(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    TVMFFIAny options[TKG_FIELD_COUNT];
    memcpy(options, values + OPTIONS, sizeof options);
    const int to_copy = tkg_option_to_copy(options);
    if (to_copy != TKG_NO_FIELD) {
        return tkg_ask_for_copy(result, OPTIONS + to_copy);
    }
    if (tkg_ints_need_copy(&values[TKG_KEY_TABLE], TKG_ROWS)) {
        return tkg_ask_for_copy(result, TKG_KEY_TABLE);
    }
    topkgen_index_args args = TOPKGEN_INDEX_ARGS_INIT;
    tkg_matrix scores;
    if (!tkg_read_index_inputs(values, &scores, &args)) {
        return false;
    }
    topkgen_args select = {.size = sizeof select, .rows = args.rows};
    args.select = &select;
    const bool has_workspace = !tkg_is_none(&values[WORKSPACE]);
    if (!(tkg_read_int("k", &values[K], 1, TOPKGEN_MAX_WIDTH, &select.k) &&
          settle_next_n(options, &args) &&
          tkg_read_options((tkg_passed){.values = options}, &scores, &select) &&
          take_window(&select, &args) &&
          (!has_workspace || tkg_read_index_workspace(&values[WORKSPACE], &scores, &args)))) {
        return false;
    }
    topkgen_handle *handle = handle_or_need(&args, scores.device, result);
    if (!handle) {
        return true;
    }
    size_t wanted = 0;
    if (!has_workspace && !tkg_succeeded(topkgen_index_workspace_bytes(handle, &args, &wanted))) {
        return false;
    }
    if (wanted > 0) {
        return tkg_answer(result, (int64_t)wanted);
    }
    void *stream = tkg_stream_of(values + TOPK_COUNT, count - TOPK_COUNT, scores.device);
    return tkg_wrote_out(topkgen_index_topk(handle, &args, stream), "out_int64");
}

TKG_EXPORT(index_scores, SCORES_COUNT)
TKG_EXPORT(index_topk, TOPK_COUNT)
