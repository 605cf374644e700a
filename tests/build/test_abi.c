/* What released programs rely on. Fields and constants may be added; these lines never change. */
#include <criterion/criterion.h>

#include "topkgen.h"

#define FIELD(type, name, offset, bytes)                                                           \
    cr_expect(offsetof(type, name) == (offset) && sizeof(((type *)0)->name) == (bytes),            \
              "%s.%s moved or changed size", #type, #name)
#define OPTION(name, offset, bytes) FIELD(topkgen_options, name, offset, bytes)
#define ARGUMENT(name, offset, bytes) FIELD(topkgen_args, name, offset, bytes)
#define INDEX_ARGUMENT(name, offset, bytes) FIELD(topkgen_index_args, name, offset, bytes)
#define CONSTANT(name, value) cr_expect_eq(name, value, "%s changed", #name)
#define FUNCTION(name, ...)                                                                        \
    cr_expect(_Generic(&(name), __VA_ARGS__: 1, default: 0), "%s changed type", #name)

Test(abi, options_layout) {
    OPTION(size, 0, 8);
    OPTION(backend, 8, 4);
    OPTION(device, 12, 4);
    OPTION(cpu_threads, 16, 4);
    OPTION(pdl, 20, 4);
    OPTION(table_path, 24, 8);
    OPTION(shared_gpu, 32, 8);
    CONSTANT(sizeof(topkgen_options), 40);
}

Test(abi, args_layout) {
    ARGUMENT(size, 0, 8);
    ARGUMENT(scores, 8, 8);
    ARGUMENT(rows, 16, 8);
    ARGUMENT(width, 24, 8);
    ARGUMENT(scores_pitch, 32, 8);
    ARGUMENT(dtype, 40, 4);
    ARGUMENT(k, 44, 4);
    ARGUMENT(ties, 48, 4);
    ARGUMENT(zeros, 52, 4);
    ARGUMENT(row_starts, 56, 8);
    ARGUMENT(lengths, 64, 8);
    ARGUMENT(row_ends, 72, 8);
    ARGUMENT(seq_lens, 80, 8);
    ARGUMENT(next_n, 88, 4);
    ARGUMENT(compress_ratio, 92, 4);
    ARGUMENT(out, 96, 8);
    ARGUMENT(out_pitch, 104, 8);
    ARGUMENT(out_indices, 112, 8);
    ARGUMENT(out_indices_pitch, 120, 8);
    ARGUMENT(out_values, 128, 8);
    ARGUMENT(out_values_pitch, 136, 8);
    ARGUMENT(offsets, 144, 8);
    ARGUMENT(page_table, 152, 8);
    ARGUMENT(table_rows, 160, 8);
    ARGUMENT(table_width, 168, 8);
    ARGUMENT(table_pitch, 176, 8);
    ARGUMENT(row_to_batch, 184, 8);
    ARGUMENT(table_starts, 192, 8);
    ARGUMENT(page_size, 200, 8);
    ARGUMENT(pool_size, 208, 4);
    ARGUMENT(tail, 212, 4);
    ARGUMENT(token_lens, 216, 8);
    ARGUMENT(plan, 224, 8);
    ARGUMENT(workspace, 232, 8);
    ARGUMENT(workspace_bytes, 240, 8);
    ARGUMENT(order, 248, 4);
    ARGUMENT(smallest, 252, 4);
    ARGUMENT(nan, 256, 4);
    ARGUMENT(drop_masked, 260, 4);
    ARGUMENT(keep_first, 264, 4);
    ARGUMENT(keep_last, 268, 4);
    ARGUMENT(page_stride, 272, 8);
    ARGUMENT(out_int64, 280, 8);
    ARGUMENT(out_counts, 288, 8);
    ARGUMENT(release_late, 296, 8);
    CONSTANT(sizeof(topkgen_args), 304);
}

Test(abi, index_args_layout) {
    INDEX_ARGUMENT(size, 0, 8);
    INDEX_ARGUMENT(q, 8, 8);
    INDEX_ARGUMENT(rows, 16, 8);
    INDEX_ARGUMENT(q_pitch, 24, 8);
    INDEX_ARGUMENT(heads, 32, 4);
    INDEX_ARGUMENT(head_dim, 36, 4);
    INDEX_ARGUMENT(weights, 40, 8);
    INDEX_ARGUMENT(weights_pitch, 48, 8);
    INDEX_ARGUMENT(keys, 56, 8);
    INDEX_ARGUMENT(key_scales, 64, 8);
    INDEX_ARGUMENT(width, 72, 8);
    INDEX_ARGUMENT(key_table, 80, 8);
    INDEX_ARGUMENT(key_table_rows, 88, 8);
    INDEX_ARGUMENT(key_table_width, 96, 8);
    INDEX_ARGUMENT(key_table_pitch, 104, 8);
    INDEX_ARGUMENT(key_pages, 112, 8);
    INDEX_ARGUMENT(key_page_pitch, 120, 8);
    INDEX_ARGUMENT(key_page_size, 128, 8);
    INDEX_ARGUMENT(row_to_batch, 136, 8);
    INDEX_ARGUMENT(row_starts, 144, 8);
    INDEX_ARGUMENT(lengths, 152, 8);
    INDEX_ARGUMENT(row_ends, 160, 8);
    INDEX_ARGUMENT(seq_lens, 168, 8);
    INDEX_ARGUMENT(next_n, 176, 4);
    INDEX_ARGUMENT(compress_ratio, 180, 4);
    INDEX_ARGUMENT(scores, 184, 8);
    INDEX_ARGUMENT(scores_pitch, 192, 8);
    INDEX_ARGUMENT(select, 200, 8); /* NOLINT(bugprone-sizeof-expression): the pointer's own size */
    INDEX_ARGUMENT(workspace, 208, 8);
    INDEX_ARGUMENT(workspace_bytes, 216, 8);
    INDEX_ARGUMENT(release_late, 224, 8);
    CONSTANT(sizeof(topkgen_index_args), 232);
}

Test(abi, constants) {
    CONSTANT(TOPKGEN_OK, 0);
    CONSTANT(TOPKGEN_INVALID_ARGUMENT, 1);
    CONSTANT(TOPKGEN_NO_DEVICE, 2);
    CONSTANT(TOPKGEN_NOT_BUILT, 3);
    CONSTANT(TOPKGEN_BAD_TABLE, 4);
    CONSTANT(TOPKGEN_OUT_OF_MEMORY, 5);
    CONSTANT(TOPKGEN_CUDA_ERROR, 6);
    CONSTANT(TOPKGEN_BACKEND_CUDA, 0);
    CONSTANT(TOPKGEN_BACKEND_CPU, 1);
    CONSTANT(TOPKGEN_PDL_TUNED, 0);
    CONSTANT(TOPKGEN_PDL_OFF, 1);
    CONSTANT(TOPKGEN_PDL_ON, 2);
    CONSTANT(TOPKGEN_SHARED_GPU_DEFAULT, 0);
    CONSTANT(TOPKGEN_SHARED_GPU_OFF, 1);
    CONSTANT(TOPKGEN_SHARED_GPU_ON, 2);
    CONSTANT(TOPKGEN_F32, 0);
    CONSTANT(TOPKGEN_BF16, 1);
    CONSTANT(TOPKGEN_F16, 2);
    CONSTANT(TOPKGEN_TIES_LOW, 0);
    CONSTANT(TOPKGEN_TIES_HIGH, 1);
    CONSTANT(TOPKGEN_ZEROS_EQUAL, 0);
    CONSTANT(TOPKGEN_ZEROS_ORDERED, 1);
    CONSTANT(TOPKGEN_TAIL_PACKED, 0);
    CONSTANT(TOPKGEN_TAIL_FIXED, 1);
    CONSTANT(TOPKGEN_ORDER_INDEX, 0);
    CONSTANT(TOPKGEN_ORDER_SCORE, 1);
    CONSTANT(TOPKGEN_NAN_LOW, 0);
    CONSTANT(TOPKGEN_NAN_HIGH, 1);
    CONSTANT(TOPKGEN_MAX_K, 4096);
    CONSTANT(TOPKGEN_SAME_ROW, INT64_MIN);
}

Test(abi, function_types) {
    FUNCTION(topkgen_create, topkgen_status (*)(const topkgen_options *, topkgen_handle **));
    FUNCTION(topkgen_destroy, void (*)(topkgen_handle *));
    FUNCTION(topkgen_select, topkgen_status (*)(topkgen_handle *, const topkgen_args *, void *));
    FUNCTION(topkgen_plan,
             topkgen_status (*)(topkgen_handle *, const topkgen_args *, int32_t *, void *));
    FUNCTION(topkgen_workspace_bytes,
             topkgen_status (*)(topkgen_handle *, const topkgen_args *, size_t *));
    FUNCTION(topkgen_columns, int64_t (*)(const topkgen_args *));
    FUNCTION(topkgen_index_scores,
             topkgen_status (*)(topkgen_handle *, const topkgen_index_args *, void *));
    FUNCTION(topkgen_index_topk,
             topkgen_status (*)(topkgen_handle *, const topkgen_index_args *, void *));
    FUNCTION(topkgen_index_workspace_bytes,
             topkgen_status (*)(topkgen_handle *, const topkgen_index_args *, size_t *));
    FUNCTION(topkgen_last_error, const char *(*)(void));
    FUNCTION(topkgen_warning, const char *(*)(const topkgen_handle *));
    FUNCTION(topkgen_status_name, const char *(*)(topkgen_status));
    FUNCTION(topkgen_version, const char *(*)(void));
}
