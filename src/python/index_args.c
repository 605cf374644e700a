#include "python/index_args.h"

#include <inttypes.h>
#include <stdio.h>

#include "templates/ops/indexer/params.h"

enum {
    PAGE_BYTES = TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES,
    SCALED_KEY_BYTES = PAGE_BYTES / TKG_PAGE_KEYS
};

static bool refuse_shape(const char *name, const DLTensor *tensor, const char *wanted) {
    char shape[96] = "";
    size_t used = 0;
    for (int axis = 0; axis < tensor->ndim && used < sizeof shape; axis++) {
        used += (size_t)snprintf(shape + used, sizeof shape - used, "%s%" PRId64, axis ? ", " : "",
                                 tensor->shape[axis]);
    }
    return tkg_raise("ValueError", "%s has shape [%s], but must be %s", name, shape, wanted);
}

static bool check_supported(const char *name, const char *what, int64_t size, int supported) {
    return size == supported ||
           tkg_raise("ValueError", "%s has a %s of %" PRId64 ", but only %d is supported", name,
                     what, size, supported);
}

static bool check_at_most(const char *name, int64_t count, const char *things, int most) {
    return count <= most || tkg_raise("ValueError", "%s has %" PRId64 " %s, past the limit of %d",
                                      name, count, things, most);
}

static bool read_queries(const TVMFFIAny *value, tkg_matrix *q, topkgen_index_args *args) {
    const DLTensor *tensor = tkg_read_tensor("q", value);
    if (!tensor || !tkg_check_fp8("q", tensor->dtype)) {
        return false;
    }
    if (tensor->ndim < 3 || tensor->ndim > 4 || (tensor->ndim == 4 && tensor->shape[1] == 0)) {
        return refuse_shape("q", tensor, "[rows, heads, 128] or [requests, next_n, heads, 128]");
    }
    const int64_t heads = tensor->shape[tensor->ndim - 2];
    const int64_t next_n = tensor->ndim == 4 ? tensor->shape[1] : 0;
    if (heads < 1 || heads > TOPKGEN_MAX_HEADS) {
        return tkg_raise("ValueError", "q has %" PRId64 " heads, but must have from 1 to %d", heads,
                         TOPKGEN_MAX_HEADS);
    }
    if (!(check_supported("q", "head size", tensor->shape[tensor->ndim - 1], TKG_HEAD_DIM) &&
          check_at_most("q", next_n, "rows a request", INT32_MAX) &&
          tkg_read_rows("q", tensor, 2, q))) {
        return false;
    }
    args->q = q->data;
    args->rows = q->rows;
    args->q_pitch = q->pitch;
    args->heads = (int32_t)heads;
    args->next_n = (int32_t)next_n;
    return true;
}

static bool read_weights(const TVMFFIAny *value, const tkg_matrix *q, topkgen_index_args *args) {
    tkg_matrix weights;
    if (!tkg_read_matrix_like("weights", value, q, TKG_FLOAT32, &weights)) {
        return false;
    }
    args->weights = weights.data;
    args->weights_pitch = weights.pitch;
    return (weights.rows == args->rows && weights.columns == args->heads) ||
           tkg_raise("ValueError",
                     "weights has %" PRId64 " rows of %" PRId64 ", but q has %" PRId64
                     " rows of %d heads",
                     weights.rows, weights.columns, args->rows, args->heads);
}

static bool read_dense_keys(const DLTensor *tensor, const TVMFFIAny *value, const tkg_matrix *q,
                            topkgen_index_args *args) {
    if (tkg_is_none(value)) {
        return tkg_raise("ValueError", "keys need key_scales or key_table");
    }
    if (tensor->ndim != 2) {
        return refuse_shape("keys", tensor, "[N, 128] with key_scales");
    }
    args->width = tensor->shape[0];
    tkg_matrix keys;
    tkg_matrix scales;
    if (!(check_supported("keys", "head size", tensor->shape[1], TKG_HEAD_DIM) &&
          check_at_most("keys", args->width, "rows", TOPKGEN_MAX_WIDTH) &&
          tkg_read_rows("keys", tensor, 2, &keys) && tkg_check_device(&keys, q) &&
          tkg_read_matrix_like("key_scales", value, q, TKG_FLOAT32, &scales) &&
          tkg_check_entries(&scales, args->width))) {
        return false;
    }
    args->keys = keys.data;
    args->key_scales = scales.data;
    return true;
}

/* Engines give a page the shape of its keys, each with a scale, although the scales come last. */
static bool check_page_shape(const DLTensor *tensor) {
    const int64_t *shape = tensor->shape;
    const bool by_key = tensor->ndim == 3 || (tensor->ndim == 4 && shape[2] == 1);
    if (by_key && !check_supported("keys", "page size", shape[1], TKG_PAGE_KEYS)) {
        return false;
    }
    return (by_key ? shape[tensor->ndim - 1] == SCALED_KEY_BYTES
                   : tensor->ndim == 2 && shape[1] == PAGE_BYTES) ||
           refuse_shape("keys", tensor,
                        "[blocks, 64, 1, 132], [blocks, 64, 132] or [blocks, 8448] with key_table: "
                        "only a head size of 128 and a page size of 64 are supported");
}

static bool read_paged_keys(const DLTensor *tensor, const TVMFFIAny *value, const tkg_matrix *q,
                            topkgen_index_args *args) {
    tkg_matrix pages;
    tkg_matrix table;
    if (!(check_page_shape(tensor) && tkg_read_rows("keys", tensor, tensor->ndim - 1, &pages) &&
          tkg_check_device(&pages, q) &&
          tkg_read_matrix_like("key_table", value, q, TKG_INT32, &table) &&
          check_at_most("key_table", table.columns, "pages a row",
                        TOPKGEN_MAX_WIDTH / TKG_PAGE_KEYS))) {
        return false;
    }
    args->keys = pages.data;
    args->key_pages = pages.rows;
    args->key_page_pitch = pages.pitch;
    args->key_table = table.data;
    args->key_table_rows = table.rows;
    args->key_table_width = table.columns;
    args->key_table_pitch = table.pitch;
    args->width = table.columns * TKG_PAGE_KEYS;
    return true;
}

static bool read_keys(const TVMFFIAny *values, const tkg_matrix *q, topkgen_index_args *args) {
    const DLTensor *tensor = tkg_read_tensor("keys", &values[TKG_KEYS]);
    if (!tensor || !tkg_check_fp8("keys", tensor->dtype)) {
        return false;
    }
    if (tkg_is_none(&values[TKG_KEY_TABLE])) {
        return read_dense_keys(tensor, &values[TKG_KEY_SCALES], q, args);
    }
    if (!tkg_is_none(&values[TKG_KEY_SCALES])) {
        return tkg_raise("ValueError", "key_scales and key_table exclude each other");
    }
    return read_paged_keys(tensor, &values[TKG_KEY_TABLE], q, args);
}

bool tkg_read_index_inputs(const TVMFFIAny values[TKG_INDEX_INPUTS], tkg_matrix *scores,
                           topkgen_index_args *args) {
    tkg_matrix q = {0};
    if (!(read_queries(&values[TKG_Q], &q, args) && read_keys(values, &q, args) &&
          read_weights(&values[TKG_WEIGHTS], &q, args))) {
        return false;
    }
    *scores = (tkg_matrix){.name = q.name,
                           .rows = q.rows,
                           .columns = args->width,
                           .device = q.device,
                           .dtype = TKG_FLOAT32};
    return true;
}

bool tkg_read_index_out(const TVMFFIAny *value, const tkg_matrix *scores,
                        topkgen_index_args *args) {
    tkg_matrix out;
    if (!tkg_read_output("out", value, scores, TKG_FLOAT32, args->key_table ? 0 : args->width,
                         &out)) {
        return false;
    }
    args->scores = out.data;
    args->scores_pitch = out.pitch;
    args->width = out.columns < args->width ? out.columns : args->width;
    return true;
}

bool tkg_read_index_workspace(const TVMFFIAny *value, const tkg_matrix *scores,
                              topkgen_index_args *args) {
    const DLTensor *tensor = tkg_read_tensor("workspace", value);
    tkg_matrix all;
    if (!(tensor && tkg_read_rows("workspace", tensor, tensor->ndim ? tensor->ndim : 1, &all) &&
          tkg_check_device(&all, scores))) {
        return false;
    }
    args->workspace = all.data;
    args->workspace_bytes = (size_t)all.columns * all.dtype.lanes * all.dtype.bits / 8;
    return true;
}
