/* Scoring and selection in one call: a chunk of rows at a time passes through the workspace. */
#include "ops/indexer/args.h"
#include "ops/indexer/operator.h"
#include "ops/topk/operator.h"

enum {
    MOST_GPU_BYTES = 512 << 20,
    MOST_CPU_BYTES = 64 << 20,
    LINE_SCORES = 32, /* top-k is fastest on rows that start on cache lines */
    SCORER_ROWS = 16  /* a scorer reads the keys once for up to this many rows */
};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static int64_t pitch_of(const topkgen_args *select) {
    return divide_up(select->width, LINE_SCORES) * LINE_SCORES;
}

static size_t bytes_of(const topkgen_args *select, int64_t rows) {
    return (size_t)(rows * pitch_of(select)) * sizeof(float);
}

/* A window of at most k keys wins whole, so most calls need none of its scores. */
static uint32_t least_scored_length(const topkgen_args *select) {
    const bool reads_all =
        select->out_values || select->drop_masked || select->order == TOPKGEN_ORDER_SCORE;
    return reads_all ? 1 : (uint32_t)select->k + 1;
}

/* The rows of every chunk but the last, for a workspace that holds at least one. */
static int64_t chunk_rows(const topkgen_index_args *args, const topkgen_args *select,
                          size_t bytes) {
    if (bytes > MOST_GPU_BYTES) bytes = MOST_GPU_BYTES;
    if (bytes_of(select, args->rows) <= bytes) return args->rows;
    const int64_t room = (int64_t)(bytes / bytes_of(select, 1));
    int64_t step = args->next_n > 1 ? args->next_n : SCORER_ROWS;
    if (step > room) step = 1;
    const int64_t chunks = divide_up(args->rows, room / step * step);
    return divide_up(args->rows, chunks * step) * step;
}

/* Where the chunk that starts at `first` ends. One that is part of a request stays inside it. */
static int64_t chunk_end(const topkgen_args *select, int64_t first, int64_t rows) {
    const int64_t request_end = (first / select->next_n + 1) * select->next_n;
    return least(first + rows, rows < select->next_n ? request_end : select->rows);
}

/* The checked selection of the rows from `first` to before `end`. */
static topkgen_args rows_of(const topkgen_args *all, int64_t first, int64_t end) {
    topkgen_args part = *all;
    if (end - first == all->rows) return part;
    part.rows = end - first;
    if (end < all->rows) part.release_late = 0; /* the next chunk waits for this one */
    for (const tkg_field *field = tkg_fields; field < tkg_fields + TKG_FIELD_COUNT; field++) {
        const int32_t *array = TKG_IS_SCALAR(field->kind) ? NULL : tkg_field_array(all, field);
        if (!array) continue;
        switch (field->kind) {
        case TKG_NUMBER:
        case TKG_SWITCH:
        case TKG_CHOICE:
            break;
        case TKG_PER_ROW:
        case TKG_OUT_COUNTS:
            array += first;
            break;
        case TKG_PER_REQUEST:
            array += first / all->next_n;
            break;
        case TKG_PAGE_TABLE: {
            const int64_t passed = all->row_to_batch ? 0 : least(first, all->table_rows);
            part.table_rows -= passed;
            if (part.table_rows > 0) array += passed * tkg_row_step(all->table_pitch);
            break;
        }
        case TKG_SCHEDULE:
            array = NULL; /* it is for all rows */
            break;
        case TKG_OUT_INDICES:
        case TKG_OUT_VALUES:
            array += first * *tkg_field_pitch(&part, field);
            break;
        }
        tkg_set_field_array(&part, field, array);
    }
    if (all->out_int64) part.out_int64 += first * all->out_pitch;
    /* A request's later rows have the lengths of a request of only that many. */
    part.next_n -= (int32_t)(first % all->next_n);
    return part;
}

static topkgen_status selection_route(const tkg_venue *venue, const topkgen_args *select,
                                      tkg_route *route) {
    const tkg_shape shape = tkg_shape_of(select);
    return tkg_call_route(venue, &tkg_topk, &shape, NULL, route);
}

topkgen_status tkg_index_topk(const topkgen_handle *handle, const topkgen_index_args *given,
                              tkg_override override, void *stream) {
    topkgen_index_args args;
    topkgen_args select;
    TKG_TRY(tkg_check_handle(handle));
    TKG_TRY(tkg_check_index_topk_args(given, &args, &select));
    if (args.rows == 0) return TOPKGEN_OK;
    TKG_REFUSE_IF(args.workspace_bytes < bytes_of(&select, 1),
                  "workspace_bytes is %zu, but one row of scores takes %zu: ask "
                  "topkgen_index_workspace_bytes()",
                  args.workspace_bytes, bytes_of(&select, 1));

    const int64_t rows = chunk_rows(&args, &select, args.workspace_bytes);
    select.scores = args.scores = args.workspace;
    select.scores_pitch = args.scores_pitch = pitch_of(&select);
    select.workspace_bytes = args.workspace_bytes - bytes_of(&select, rows);
    if (select.workspace_bytes > 0)
        select.workspace = (char *)args.workspace + bytes_of(&select, rows);

    tkg_scoring scoring = tkg_scoring_of(&args);
    scoring.params.least_length = least_scored_length(&select);
    scoring.params.releases_early = true; /* the selection waits for its scores */
    tkg_venue venue;
    tkg_route scorer;
    TKG_TRY(tkg_find_venue(handle, stream, &venue));
    TKG_TRY(tkg_call_route(&venue, &tkg_indexer, &scoring.shape, override.route, &scorer));

    for (int64_t first = 0; first < args.rows; first += scoring.params.rows) {
        const topkgen_args part = rows_of(&select, first, chunk_end(&select, first, rows));
        tkg_route selector;
        TKG_TRY(selection_route(&venue, &part, &selector));
        scoring.params.first_row = (uint32_t)first;
        scoring.params.rows = (uint32_t)part.rows;
        if (args.width >= scoring.params.least_length)
            TKG_TRY(tkg_launch_route(&venue, &scorer, &scoring, override.counters));
        TKG_TRY(tkg_launch_route(&venue, &selector, &part, NULL));
    }
    return TOPKGEN_OK;
}

topkgen_status topkgen_index_topk(topkgen_handle *handle, const topkgen_index_args *args,
                                  void *stream) {
    return tkg_index_topk(handle, args, (tkg_override){0}, stream);
}

topkgen_status topkgen_index_workspace_bytes(topkgen_handle *handle,
                                             const topkgen_index_args *given, size_t *bytes) {
    topkgen_index_args args;
    topkgen_args select;
    TKG_TRY(tkg_check_handle(handle));
    TKG_REFUSE_IF(!bytes, "bytes is NULL");
    TKG_TRY(tkg_check_index_shape_args(given, &args, &select));
    *bytes = 0;
    if (args.rows == 0) return TOPKGEN_OK;

    const size_t most =
        tkg_handle_device(handle)->backend->runtime ? MOST_GPU_BYTES : MOST_CPU_BYTES;
    select.rows = chunk_rows(&args, &select, most);
    size_t to_select = 0;
    TKG_TRY(topkgen_workspace_bytes(handle, &select, &to_select));
    *bytes = bytes_of(&select, select.rows);
    if (*bytes + to_select <= most) *bytes += to_select;
    return TOPKGEN_OK;
}
