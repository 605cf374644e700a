#include "ops/topk/args.h"

#include <inttypes.h>

#include "core/error.h"

enum { MAX_PAGE_SIZE = 1 << 30, MAX_COLUMNS = 1 << 24 };

static topkgen_status copy_args(const topkgen_args *given, topkgen_args *copy) {
    return tkg_copy_sized("args", given, TKG_END_OF(topkgen_args, out_pitch), copy, sizeof *copy);
}

static topkgen_status check_shape(const topkgen_args *args) {
    TKG_TRY(tkg_check_range("rows", args->rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("width", args->width, 0, TOPKGEN_MAX_WIDTH));
    TKG_TRY(tkg_check_range("k", args->k, 1, TOPKGEN_MAX_K));
    return tkg_check_range("dtype", args->dtype, TOPKGEN_F32, TOPKGEN_F16);
}

static topkgen_status check_window(topkgen_args *args) {
    TKG_REFUSE_IF(args->lengths && args->row_ends, "lengths and row_ends exclude each other");
    TKG_REFUSE_IF(args->seq_lens && (args->lengths || args->row_ends),
                  "%s and seq_lens exclude each other", args->lengths ? "lengths" : "row_ends");
    TKG_TRY(tkg_check_aligned("row_starts", args->row_starts, sizeof(int32_t)));
    TKG_TRY(tkg_check_aligned("lengths", args->lengths, sizeof(int32_t)));
    TKG_TRY(tkg_check_aligned("row_ends", args->row_ends, sizeof(int32_t)));
    TKG_TRY(tkg_check_aligned("seq_lens", args->seq_lens, sizeof(int32_t)));
    TKG_TRY(tkg_check_range("next_n", args->next_n, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("compress_ratio", args->compress_ratio, 0, INT32_MAX));
    args->next_n += args->next_n == 0;
    args->compress_ratio += args->compress_ratio == 0;
    /* An empty array may well be NULL. */
    if (args->rows > 0 && !args->seq_lens) {
        TKG_REFUSE_IF(args->next_n > 1, "next_n needs seq_lens");
        TKG_REFUSE_IF(args->compress_ratio > 1, "compress_ratio needs seq_lens");
    }
    TKG_REFUSE_IF(args->next_n > 1 && args->rows % args->next_n != 0,
                  "rows (%" PRId64 ") is not a multiple of next_n (%d)", args->rows, args->next_n);
    return TOPKGEN_OK;
}

static topkgen_status check_pools(topkgen_args *args) {
    TKG_TRY(tkg_check_range("pool_size", args->pool_size, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("tail", args->tail, TOPKGEN_TAIL_PACKED, TOPKGEN_TAIL_FIXED));
    TKG_TRY(tkg_check_aligned("token_lens", args->token_lens, sizeof(int32_t)));
    TKG_REFUSE_IF(args->token_lens && args->pool_size == 0, "token_lens needs pool_size");
    args->pool_size += args->pool_size == 0;
    TKG_REFUSE_IF((args->width + 1) * args->pool_size > INT32_MAX,
                  "pool_size is %d: (width + 1) * pool_size exceeds the limit of %d tokens",
                  args->pool_size, INT32_MAX);
    TKG_REFUSE_IF((int64_t)(args->k + 1) * args->pool_size > MAX_COLUMNS,
                  "pool_size is %d: (k + 1) * pool_size exceeds the limit of %d columns",
                  args->pool_size, MAX_COLUMNS);
    return TOPKGEN_OK;
}

static topkgen_status check_translation(topkgen_args *args, tkg_region *table) {
    TKG_TRY(tkg_check_aligned("offsets", args->offsets, sizeof(int32_t)));
    *table = (tkg_region){0};
    if (!args->page_table) {
        if (args->rows > 0) {
            TKG_REFUSE_IF(args->row_to_batch, "row_to_batch needs page_table");
            TKG_REFUSE_IF(args->table_starts, "table_starts needs page_table");
            TKG_REFUSE_IF(args->table_rows > 0 && args->table_width > 0,
                          "page_table is NULL, but table_rows and table_width are set");
        }
        return TOPKGEN_OK;
    }
    TKG_REFUSE_IF(args->offsets, "offsets and page_table exclude each other");
    TKG_REFUSE_IF(args->page_size < 1 || args->page_size > MAX_PAGE_SIZE ||
                      (args->page_size & (args->page_size - 1)) != 0,
                  "page_size is %" PRId64 ", but must be a power of two from 1 to %d",
                  args->page_size, MAX_PAGE_SIZE);
    TKG_TRY(tkg_check_aligned("row_to_batch", args->row_to_batch, sizeof(int32_t)));
    TKG_TRY(tkg_check_aligned("table_starts", args->table_starts, sizeof(int32_t)));
    TKG_TRY(tkg_check_range("table_rows", args->table_rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("table_width", args->table_width, 0, INT32_MAX));
    return tkg_check_matrix("page_table", "table_pitch", args->page_table, sizeof(int32_t),
                            args->table_rows, args->table_width, &args->table_pitch, table);
}

static int64_t columns_of(const topkgen_args *args) {
    const int64_t pool_size = args->pool_size > 0 ? args->pool_size : 1;
    return (args->k * pool_size) + (args->token_lens ? pool_size - 1 : 0);
}

/* The arrays that a call writes come first. */
enum { OUT, OUT_INDICES, OUT_VALUES, WORKSPACE, SCORES, PAGE_TABLE, REGIONS };

static topkgen_status check_arrays(topkgen_args *args, tkg_region regions[REGIONS]) {
    const int64_t rows = args->rows;
    const int64_t columns = columns_of(args);
    const size_t score_bytes = tkg_score_bytes(args->dtype);
    TKG_REFUSE_IF(!args->scores && rows > 0 && args->width > 0, "scores is NULL");
    TKG_REFUSE_IF(!args->out && rows > 0, "out is NULL");
    TKG_TRY(tkg_check_aligned("plan", args->plan, sizeof(int32_t)));
    TKG_TRY(tkg_check_matrix("scores", "scores_pitch", args->scores, score_bytes, rows, args->width,
                             &args->scores_pitch, &regions[SCORES]));
    TKG_TRY(tkg_check_matrix("out", "out_pitch", args->out, sizeof(int32_t), rows, columns,
                             &args->out_pitch, &regions[OUT]));
    TKG_TRY(tkg_check_matrix("out_indices", "out_indices_pitch", args->out_indices, sizeof(int32_t),
                             rows, columns, &args->out_indices_pitch, &regions[OUT_INDICES]));
    return tkg_check_matrix("out_values", "out_values_pitch", args->out_values, score_bytes, rows,
                            args->k, &args->out_values_pitch, &regions[OUT_VALUES]);
}

topkgen_status tkg_check_args(const topkgen_args *given, topkgen_args *checked) {
    tkg_region regions[REGIONS];
    TKG_TRY(copy_args(given, checked));
    TKG_TRY(check_shape(checked));
    TKG_TRY(tkg_check_range("ties", checked->ties, TOPKGEN_TIES_LOW, TOPKGEN_TIES_HIGH));
    TKG_TRY(tkg_check_range("zeros", checked->zeros, TOPKGEN_ZEROS_EQUAL, TOPKGEN_ZEROS_ORDERED));
    TKG_TRY(check_window(checked));
    TKG_TRY(check_pools(checked));
    TKG_TRY(check_translation(checked, &regions[PAGE_TABLE]));
    TKG_TRY(check_arrays(checked, regions));
    TKG_TRY(tkg_check_workspace(checked->workspace, checked->workspace_bytes, &regions[WORKSPACE]));
    return tkg_check_overlaps(regions, SCORES, REGIONS);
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
    TKG_REFUSE_IF(!plan && all.rows > 0, "plan is NULL");
    return tkg_check_aligned("plan", plan, sizeof(int32_t));
}

int64_t topkgen_columns(const topkgen_args *args) {
    topkgen_args copy;
    return copy_args(args, &copy) == TOPKGEN_OK && copy.k > 0 ? columns_of(&copy) : 0;
}
