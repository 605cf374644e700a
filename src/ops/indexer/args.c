#include "ops/indexer/args.h"

#include "templates/ops/indexer/params.h"

/* What a GPU's copy engine can address. */
enum { COPY_ALIGNMENT = 16 };
#define MAX_COPY_PITCH (INT64_C(1) << 39)

/* A scorer sums the work of a launch in 32 bits, and a row costs about this many scores more. */
enum { ROW_SCORES = 512 };
#define MAX_SCORES (INT64_C(1) << 37)

enum { Q, WEIGHTS, KEYS, KEY_SCALES, KEY_TABLE, ROW_TO_BATCH, INPUTS };

static topkgen_status copy_args(const topkgen_index_args *given, topkgen_index_args *copy) {
    return tkg_copy_sized("index_args", given, TKG_END_OF(topkgen_index_args, workspace_bytes),
                          copy, sizeof *copy);
}

static topkgen_status check_shape(topkgen_index_args *args) {
    TKG_TRY(tkg_check_range("rows", args->rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("width", args->width, 0, TOPKGEN_MAX_WIDTH));
    TKG_TRY(tkg_check_range("heads", args->heads, 1, TOPKGEN_MAX_HEADS));
    TKG_TRY(tkg_check_range("next_n", args->next_n, 0, INT32_MAX));
    args->next_n += args->next_n == 0;
    return TOPKGEN_OK;
}

static bool has_scores(const topkgen_index_args *args) {
    return args->rows > 0 && args->width > 0;
}

/* Rows of bytes that the copy engine reads. */
static topkgen_status check_tiled(const char *name, const char *pitch_name, const void *pointer,
                                  int64_t rows, int64_t bytes, int64_t *pitch,
                                  tkg_region *covered) {
    TKG_TRY(tkg_check_aligned(name, pointer, COPY_ALIGNMENT));
    TKG_TRY(tkg_check_range(pitch_name, *pitch, 0, MAX_COPY_PITCH));
    TKG_TRY(tkg_check_matrix(name, pitch_name, pointer, 1, rows, bytes, pitch, covered));
    TKG_REFUSE_IF(*pitch % COPY_ALIGNMENT != 0, "%s is %" PRId64 ", but must be a multiple of %d",
                  pitch_name, *pitch, COPY_ALIGNMENT);
    return TOPKGEN_OK;
}

static topkgen_status check_queries(topkgen_index_args *args, tkg_region inputs[INPUTS]) {
    TKG_REFUSE_IF(args->head_dim != 0 && args->head_dim != TKG_HEAD_DIM,
                  "head_dim is %d, but only %d is supported", args->head_dim, TKG_HEAD_DIM);
    args->head_dim = TKG_HEAD_DIM;
    TKG_REFUSE_IF(!args->q && args->rows > 0, "q is NULL");
    TKG_REFUSE_IF(!args->weights && args->rows > 0, "weights is NULL");
    TKG_TRY(check_tiled("q", "q_pitch", args->q, args->rows, (int64_t)args->heads * TKG_HEAD_DIM,
                        &args->q_pitch, &inputs[Q]));
    return tkg_check_matrix("weights", "weights_pitch", args->weights, sizeof(float), args->rows,
                            args->heads, &args->weights_pitch, &inputs[WEIGHTS]);
}

static topkgen_status check_dense_keys(const topkgen_index_args *args, tkg_region inputs[INPUTS]) {
    TKG_REFUSE_IF(args->key_table_rows > 0 && args->key_table_width > 0,
                  "key_table is NULL, but key_table_rows and key_table_width are set");
    TKG_REFUSE_IF(!args->key_scales && has_scores(args), "keys need key_scales or key_table");
    int64_t packed[2] = {0, 0};
    TKG_TRY(tkg_check_aligned("key_scales", args->key_scales, COPY_ALIGNMENT));
    TKG_TRY(tkg_check_matrix("key_scales", "width", args->key_scales, sizeof(float), 1, args->width,
                             &packed[0], &inputs[KEY_SCALES]));
    return check_tiled("keys", "width", args->keys, 1, args->width * TKG_HEAD_DIM, &packed[1],
                       &inputs[KEYS]);
}

static topkgen_status check_paged_keys(topkgen_index_args *args, tkg_region inputs[INPUTS]) {
    TKG_REFUSE_IF(args->key_scales, "key_scales and key_table exclude each other");
    TKG_REFUSE_IF(args->key_page_size != 0 && args->key_page_size != TKG_PAGE_KEYS,
                  "key_page_size is %" PRId64 ", but only %d is supported", args->key_page_size,
                  TKG_PAGE_KEYS);
    args->key_page_size = TKG_PAGE_KEYS;
    TKG_TRY(tkg_check_range("key_pages", args->key_pages, has_scores(args), INT32_MAX));
    TKG_TRY(tkg_check_range("key_table_rows", args->key_table_rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("key_table_width", args->key_table_width, 0, INT32_MAX));
    TKG_REFUSE_IF(args->width > args->key_table_width * TKG_PAGE_KEYS,
                  "width is %" PRId64 ", but a row of key_table holds only %" PRId64 " keys",
                  args->width, args->key_table_width * TKG_PAGE_KEYS);
    TKG_TRY(tkg_check_matrix("key_table", "key_table_pitch", args->key_table, sizeof(int32_t),
                             args->key_table_rows, args->key_table_width, &args->key_table_pitch,
                             &inputs[KEY_TABLE]));
    return check_tiled("keys", "key_page_pitch", args->keys, args->key_pages,
                       TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES, &args->key_page_pitch,
                       &inputs[KEYS]);
}

/* Gives a selection the call's shape and window. Only seq_lens makes next_n part of a window. */
static void set_window(const topkgen_index_args *args, topkgen_args *select) {
    select->rows = args->rows;
    select->width = args->width;
    select->row_starts = args->row_starts;
    select->lengths = args->lengths;
    select->row_ends = args->row_ends;
    select->seq_lens = args->seq_lens;
    select->next_n = args->seq_lens ? args->next_n : 1;
    select->compress_ratio = args->compress_ratio;
}

static topkgen_status check_window(topkgen_index_args *args, topkgen_args *window) {
    *window = (topkgen_args)TOPKGEN_ARGS_INIT;
    set_window(args, window);
    TKG_TRY(tkg_check_window(window));
    args->compress_ratio = window->compress_ratio;
    TKG_REFUSE_IF(args->next_n > 1 && has_scores(args) && !args->seq_lens && !args->key_table,
                  "next_n needs seq_lens or key_table");
    TKG_REFUSE_IF(args->rows % args->next_n != 0,
                  "rows (%" PRId64 ") is not a multiple of next_n (%d)", args->rows, args->next_n);
    return tkg_check_aligned("row_to_batch", args->row_to_batch, sizeof(int32_t));
}

static topkgen_status check_inputs(const topkgen_index_args *given, topkgen_index_args *args,
                                   topkgen_args *window, tkg_region inputs[INPUTS]) {
    inputs[KEY_SCALES] = inputs[KEY_TABLE] = (tkg_region){0};
    TKG_TRY(copy_args(given, args));
    TKG_TRY(check_shape(args));
    TKG_TRY(tkg_check_range("release_late", args->release_late, 0, 1));
    TKG_TRY(check_queries(args, inputs));
    TKG_REFUSE_IF(!args->keys && has_scores(args), "keys is NULL");
    TKG_TRY(args->key_table ? check_paged_keys(args, inputs) : check_dense_keys(args, inputs));
    inputs[ROW_TO_BATCH] = tkg_ints_region("row_to_batch", args->row_to_batch, args->rows);
    return check_window(args, window);
}

topkgen_status tkg_check_scores_args(const topkgen_index_args *given, topkgen_index_args *checked) {
    tkg_region regions[1 + INPUTS];
    topkgen_args window;
    TKG_TRY(check_inputs(given, checked, &window, regions + 1));
    TKG_REFUSE_IF(checked->row_to_batch && !checked->key_table && has_scores(checked),
                  "row_to_batch needs key_table");
    TKG_REFUSE_IF(checked->rows * (checked->width + ROW_SCORES) > MAX_SCORES,
                  "rows * (width + %d) is over the limit of 2^37: score fewer rows at a time",
                  ROW_SCORES);
    TKG_REFUSE_IF(!checked->scores && has_scores(checked), "scores is NULL");
    TKG_TRY(tkg_check_matrix("scores", "scores_pitch", checked->scores, sizeof(float),
                             checked->rows, checked->width, &checked->scores_pitch, regions));
    TKG_TRY(tkg_check_overlaps(regions, 1, 1 + INPUTS));
    return tkg_check_row_arrays(&window, regions, 1);
}

static topkgen_status copy_select(const topkgen_index_args *args, topkgen_args *select) {
    TKG_REFUSE_IF(!args->select, "select is NULL");
    if (tkg_copy_args(args->select, select) != TOPKGEN_OK)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "select: %s", topkgen_last_error());
    return TOPKGEN_OK;
}

/* Silence would let a caller believe that such a field had an effect. */
static topkgen_status check_left_to_the_call(const topkgen_args *select) {
#define REFUSE_IF_SET(member)                                                                      \
    TKG_REFUSE_IF(select->member, "select->" #member " is set, but topkgen_index_args decides it")
    REFUSE_IF_SET(scores);
    REFUSE_IF_SET(rows);
    REFUSE_IF_SET(width);
    REFUSE_IF_SET(scores_pitch);
    REFUSE_IF_SET(dtype);
    REFUSE_IF_SET(row_starts);
    REFUSE_IF_SET(lengths);
    REFUSE_IF_SET(row_ends);
    REFUSE_IF_SET(seq_lens);
    REFUSE_IF_SET(next_n);
    REFUSE_IF_SET(compress_ratio);
    REFUSE_IF_SET(row_to_batch);
    REFUSE_IF_SET(workspace);
    REFUSE_IF_SET(workspace_bytes);
#undef REFUSE_IF_SET
    return TOPKGEN_OK;
}

topkgen_status tkg_check_index_topk_args(const topkgen_index_args *given,
                                         topkgen_index_args *checked, topkgen_args *select) {
    tkg_region regions[TKG_REGIONS + INPUTS];
    topkgen_args window;
    TKG_TRY(check_inputs(given, checked, &window, regions + TKG_REGIONS));
    TKG_TRY(copy_select(checked, select));
    TKG_TRY(check_left_to_the_call(select));
    TKG_REFUSE_IF(checked->row_to_batch && !checked->key_table && !select->page_table &&
                      has_scores(checked),
                  "row_to_batch needs key_table or page_table");
    set_window(checked, select);
    if (select->page_table) select->row_to_batch = checked->row_to_batch;
    TKG_TRY(tkg_check_fields(select, regions));
    select->release_late |= checked->release_late;
    TKG_TRY(tkg_check_workspace(checked->workspace, checked->workspace_bytes,
                                &regions[TKG_REGION_WORKSPACE]));
    TKG_TRY(tkg_check_overlaps(regions, TKG_WRITTEN_REGIONS, TKG_REGIONS + INPUTS));
    return tkg_check_row_arrays(select, regions, TKG_WRITTEN_REGIONS);
}

topkgen_status tkg_check_index_shape_args(const topkgen_index_args *given,
                                          topkgen_index_args *checked, topkgen_args *select) {
    TKG_TRY(copy_args(given, checked));
    TKG_TRY(check_shape(checked));
    TKG_TRY(copy_select(checked, select));
    const topkgen_args shape = {
        .size = sizeof shape, .rows = checked->rows, .width = checked->width, .k = select->k};
    return tkg_check_shape_args(&shape, select);
}
