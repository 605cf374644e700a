/* The operator's table, and the call that only scores. */
#include "ops/indexer/operator.h"

#include "ops/indexer/args.h"
#include "ops/indexer/gates.h"

tkg_shape tkg_index_shape(const topkgen_index_args *args) {
    const bool has_own_table_rows = args->key_table && !args->row_to_batch;
    return (tkg_shape){
        .rows = args->rows,
        .width = (int32_t)args->width,
        .own = {[TKG_PADDED_HEADS] =
                    args->heads > TKG_FEW_HEADS ? 2 * TKG_FEW_HEADS : TKG_FEW_HEADS,
                [TKG_SHARING_ROWS] = has_own_table_rows ? args->next_n : (int32_t)args->rows}};
}

tkg_scoring tkg_scoring_of(const topkgen_index_args *args) {
    const int32_t *per_row = args->row_ends ? args->row_ends : args->lengths;
    tkg_index_params params = {.row_starts = args->row_starts,
                               .counts = args->seq_lens ? args->seq_lens : per_row,
                               .counts_ends = args->row_ends ? UINT32_MAX : 0,
                               .counts_requests = args->seq_lens ? UINT32_MAX : 0,
                               .pages = (uint32_t)(args->width + TKG_PAGE_KEYS - 1) / TKG_PAGE_KEYS,
                               .rows = (uint32_t)args->rows,
                               .width = (uint32_t)args->width,
                               .heads = (uint32_t)args->heads,
                               .next_n = (uint32_t)args->next_n,
                               .by_next_n = tkg_divisor_of((uint32_t)args->next_n),
                               .by_compress_ratio = tkg_divisor_of((uint32_t)args->compress_ratio),
                               .releases_early = !args->release_late,
                               .weights = args->weights,
                               .weights_pitch = args->weights_pitch,
                               .scores = args->scores,
                               .scores_pitch = args->scores_pitch,
                               .q = args->q,
                               .keys = args->keys,
                               .scales = (const uint8_t *)args->key_scales,
                               .q_pitch = args->q_pitch,
                               .keys_pitch = TKG_PAGE_KEY_BYTES,
                               .scales_pitch = TKG_PAGE_SCALE_BYTES};
    if (args->key_table && args->keys) {
        params.row_to_batch = args->row_to_batch;
        params.table = args->key_table;
        params.table_pitch = args->key_table_pitch;
        params.table_rows = (uint32_t)args->key_table_rows;
        params.pages = (uint32_t)args->key_pages;
        params.scales = params.keys + TKG_PAGE_KEY_BYTES;
        params.keys_pitch = params.scales_pitch = args->key_page_pitch;
    }
    return (tkg_scoring){tkg_index_shape(args), params};
}

static topkgen_status check(const void *given, void *checked) {
    topkgen_index_args args;
    TKG_TRY(tkg_check_scores_args(given, &args));
    tkg_scoring *scoring = checked;
    *scoring = tkg_scoring_of(&args);
    if (args.width == 0) scoring->shape.rows = 0; /* nothing to launch */
    return TOPKGEN_OK;
}

static tkg_shape shape_of(const void *checked) {
    return ((const tkg_scoring *)checked)->shape;
}

static bool always(const tkg_shape *shape) {
    (void)shape;
    return true;
}

#define FIELD(name, member, least, most) {#name, offsetof(tkg_route, member), least, most, false},
static const tkg_route_field fields[] = {TKG_INDEX_ROUTE_FIELDS(FIELD)};
#undef FIELD

const tkg_operator tkg_indexer = {
    TKG_INDEXER_VARIANTS,
    .fields = fields,
    .field_count = TKG_INDEX_FIELD_COUNT,
    .gates = tkg_index_gates,
    .gate_count = TKG_INDEX_GATE_COUNT,
    .check = check,
    .shape = shape_of,
    .is_tuned = always,
};

topkgen_status tkg_index_scores(const topkgen_handle *handle, const topkgen_index_args *args,
                                tkg_override override, void *stream) {
    tkg_scoring checked;
    return tkg_call(handle, &tkg_indexer, args, &checked, override, stream);
}

topkgen_status topkgen_index_scores(topkgen_handle *handle, const topkgen_index_args *args,
                                    void *stream) {
    return tkg_index_scores(handle, args, (tkg_override){0}, stream);
}
