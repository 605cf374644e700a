/* Makes a workload's inputs on every core, uploads them, and works out the right output. */
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/handle.h"
#include "core/threads.h"
#include "ops/topk/args.h"
#include "ops/topk/check/cpu_select.h"
#include "tools/bench/decoy.h"
#include "tools/bench/timer.h"

enum { MAX_THREADS = 32, COPY_ALIGNMENT = 512, ROW_ALIGNMENT = 8 };

static int thread_count(int64_t rows) {
    const int cores = tkg_usable_cores() < MAX_THREADS ? tkg_usable_cores() : MAX_THREADS;
    return rows < cores ? (int)rows : cores;
}

static size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

typedef struct generation {
    const tkg_timer *timer;
    int64_t pitch;
    tkg_launch launch; /* set for a decoy alone */
    atomic_llong next_row;
} generation;

/* Takes rows until none is left; takes none if it cannot get its scratch row. */
static void *generate_rows(void *shared) {
    generation *job = shared;
    const tkg_workload *workload = &job->timer->workload;
    const int32_t *lengths = job->timer->host.lengths.data;
    const size_t pitch = (size_t)job->pitch;
    char *first_row = (char *)job->timer->host.scores.data + job->timer->lead_bytes;
    float *scores = malloc(pitch * sizeof *scores);
    if (!scores) return NULL;
    for (int64_t row = job->next_row++; row < workload->rows; row = job->next_row++) {
        tkg_generate_scores(workload->scores, (uint64_t)row, scores, lengths[row]);
        tkg_plant_decoy(workload->decoy, &job->launch, scores, (uint32_t)lengths[row]);
        /* A kernel that reads past a row's end gives a wrong output. */
        for (size_t i = (size_t)lengths[row]; i < pitch; i++)
            scores[i] = INFINITY;
        tkg_store_scores(first_row + (size_t)row * pitch * tkg_score_bytes(workload->dtype),
                         workload->dtype, scores, pitch);
    }
    free(scores);
    return NULL;
}

static topkgen_status first_launch(const tkg_timer *timer, const topkgen_args *args,
                                   tkg_launch *launch) {
    topkgen_args checked;
    TKG_TRY(tkg_check_shape_args(args, &checked));
    tkg_shape shape = tkg_shape_of(&checked);
    shape.workspace_bytes = SIZE_MAX;
    tkg_route route;
    TKG_TRY(tkg_handle_route(timer->handle, &tkg_topk, &shape, &route));
    /* These launches are only looked at, so any memory can stand for the workspace. */
    checked.workspace = timer->host.scores.data;
    tkg_launch launches[TKG_MAX_LAUNCHES];
    tkg_route_launches(&route, &checked, tkg_handle_limits(timer->handle), NULL, launches);
    *launch = launches[0];
    return TOPKGEN_OK;
}

static int32_t row_length(const tkg_workload *workload, int64_t row) {
    if (workload->row_lengths) return workload->row_lengths[row];
    return tkg_pattern_length(workload->lengths, row, workload->rows, workload->width);
}

static bool same_lengths(const tkg_timer *timer, const tkg_workload *workload) {
    const int32_t *loaded = timer->host.lengths.data;
    for (int64_t row = 0; row < workload->rows; row++)
        if (loaded[row] != row_length(workload, row)) return false;
    return true;
}

static topkgen_status load_scores(tkg_timer *timer, const topkgen_args *args) {
    const tkg_workload *workload = &timer->workload;
    const int64_t pitch = args->scores_pitch;
    const size_t score_bytes = tkg_score_bytes(workload->dtype);
    const size_t rows = (size_t)workload->rows;
    timer->copies_made = 0;
    timer->lead_bytes = workload->unaligned ? score_bytes : 0;
    const size_t used_bytes = timer->lead_bytes + rows * (size_t)pitch * score_bytes;
    timer->copy_bytes = round_up(used_bytes, COPY_ALIGNMENT);
    const size_t device_bytes = tkg_handle_device(timer->handle)->memory_bytes;
    if (timer->copy_bytes > device_bytes)
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY,
                        "%zu x %" PRId32 " scores take %zu MiB, and the GPU has %zu MiB", rows,
                        workload->width, timer->copy_bytes >> 20, device_bytes >> 20);

    TKG_TRY(tkg_reserve_host(&timer->host.lengths, rows * sizeof(int32_t)));
    int32_t *lengths = timer->host.lengths.data;
    timer->live_bytes = 0;
    for (int64_t row = 0; row < workload->rows; row++) {
        lengths[row] = row_length(workload, row);
        timer->live_bytes += lengths[row] * (int64_t)score_bytes;
    }
    TKG_TRY(tkg_upload(timer->runtime, &timer->device.lengths, lengths, rows * sizeof *lengths,
                       timer->stream));

    TKG_TRY(tkg_reserve_host(&timer->host.scores, timer->copy_bytes));
    char *scores = timer->host.scores.data;
    memset(scores, 0, timer->lead_bytes);
    memset(scores + used_bytes, 0, timer->copy_bytes - used_bytes);
    generation job = {.timer = timer, .pitch = pitch};
    if (workload->decoy != TKG_DECOY_NONE) TKG_TRY(first_launch(timer, args, &job.launch));
    tkg_threads_run(thread_count(workload->rows), generate_rows, &job);
    if (job.next_row < workload->rows)
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate a row of scores");
    return tkg_upload(timer->runtime, &timer->device.scores, scores, timer->copy_bytes,
                      timer->stream);
}

static topkgen_status load_page_table(tkg_timer *timer, const topkgen_args *args) {
    const size_t pages = (size_t)(args->table_rows * args->table_width);
    if ((int64_t)pages == timer->table_pages) return TOPKGEN_OK;
    timer->table_pages = 0;
    TKG_TRY(tkg_reserve_host(&timer->host.page_table, pages * sizeof(int32_t)));
    int32_t *table = timer->host.page_table.data;
    for (size_t i = 0; i < pages; i++)
        table[i] = (int32_t)((pages - 1 - i) % (INT32_MAX / TKG_BENCH_PAGE_SIZE));
    TKG_TRY(tkg_upload(timer->runtime, &timer->device.page_table, table, pages * sizeof *table,
                       timer->stream));
    timer->table_pages = (int64_t)pages;
    return TOPKGEN_OK;
}

static bool same_scores(const tkg_workload *a, const tkg_workload *b) {
    /* A decoy follows the route, which follows k. */
    return a->rows == b->rows && a->width == b->width && a->dtype == b->dtype &&
           a->scores == b->scores && a->unaligned == b->unaligned && a->decoy == b->decoy &&
           (a->decoy == TKG_DECOY_NONE || a->k == b->k);
}

static topkgen_args args_without_pointers(const tkg_workload *workload) {
    const int64_t pool_size = workload->pool_size > 1 ? workload->pool_size : 1;
    const size_t tokens = (size_t)(workload->width * pool_size);
    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.rows = workload->rows;
    args.width = workload->width;
    args.scores_pitch = workload->unaligned
                            ? workload->width | 1
                            : (int64_t)round_up((size_t)workload->width, ROW_ALIGNMENT);
    args.dtype = workload->dtype;
    args.k = workload->k;
    args.ties = workload->ties;
    args.zeros = workload->zeros;
    args.pool_size = workload->pool_size;
    args.order = workload->order;
    args.smallest = workload->smallest;
    args.nan = workload->nan;
    args.drop_masked = workload->drop_masked;
    args.keep_first = workload->keep_first;
    args.keep_last = workload->keep_last;
    if (workload->bare) return args;
    args.page_stride = workload->page_stride;
    args.table_rows = workload->rows;
    args.table_width = (int64_t)(round_up(tokens, TKG_BENCH_PAGE_SIZE) / TKG_BENCH_PAGE_SIZE);
    args.page_size = TKG_BENCH_PAGE_SIZE;
    return args;
}

/* Where the outputs start in their buffer; `out` is first. */
typedef struct output_layout {
    size_t values, counts;
} output_layout;

static topkgen_status reserve_outputs(tkg_timer *timer, const topkgen_args *args,
                                      output_layout *layout) {
    const tkg_workload *workload = &timer->workload;
    const size_t rows = (size_t)args->rows;
    const size_t index_bytes =
        (size_t)topkgen_columns(args) * (workload->int64 ? sizeof(int64_t) : sizeof(int32_t));
    const size_t value_bytes =
        workload->values ? (size_t)args->k * tkg_score_bytes(args->dtype) : 0;
    const size_t count_bytes = workload->counts ? sizeof(int32_t) : 0;
    layout->values = round_up(rows * index_bytes, COPY_ALIGNMENT);
    layout->counts = layout->values + round_up(rows * value_bytes, COPY_ALIGNMENT);
    timer->out_bytes = layout->counts + round_up(rows * count_bytes, COPY_ALIGNMENT);
    timer->row_out_bytes = index_bytes + value_bytes + count_bytes;
    TKG_TRY(tkg_reserve_device(timer->runtime, &timer->device.out, timer->out_bytes));
    TKG_TRY(tkg_reserve_host(&timer->host.out, timer->out_bytes));
    TKG_TRY(tkg_reserve_host(&timer->host.expected, timer->out_bytes));
    /* The gaps between the outputs must stay poisoned. */
    memset(timer->host.expected.data, TKG_POISON, timer->out_bytes);
    return TOPKGEN_OK;
}

/* The host's or the device's. */
typedef struct arrays {
    const tkg_buffer *scores, *lengths, *page_table, *outputs;
} arrays;

static void point_at(const tkg_timer *timer, arrays in, output_layout layout, topkgen_args *args) {
    const tkg_workload *workload = &timer->workload;
    char *outputs = in.outputs->data;
    args->scores = (const char *)in.scores->data + timer->lead_bytes;
    if (!workload->bare || !tkg_rows_are_full(timer)) args->lengths = in.lengths->data;
    if (!workload->bare) args->page_table = in.page_table->data;
    if (workload->int64) {
        args->out_int64 = in.outputs->data;
    } else {
        args->out = in.outputs->data;
    }
    if (workload->values) args->out_values = outputs + layout.values;
    if (workload->counts) args->out_counts = (int32_t *)(outputs + layout.counts);
}

topkgen_status tkg_timer_load(tkg_timer *timer, const tkg_workload *workload) {
    if (workload->rows < 1 || workload->width < 1)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "a workload needs at least one score");
    topkgen_args args = args_without_pointers(workload);
    topkgen_args shape;
    TKG_TRY(tkg_check_shape_args(&args, &shape));

    const bool keep_scores =
        timer->loaded && same_scores(&timer->workload, workload) && same_lengths(timer, workload);
    timer->loaded = false;
    timer->workload = *workload;
    if (!keep_scores) TKG_TRY(load_scores(timer, &args));
    if (!workload->bare) TKG_TRY(load_page_table(timer, &args));
    output_layout layout;
    TKG_TRY(reserve_outputs(timer, &args, &layout));

    const arrays on_host = {&timer->host.scores, &timer->host.lengths, &timer->host.page_table,
                            &timer->host.expected};
    point_at(timer, on_host, layout, &args);
    TKG_TRY(tkg_check_args(&args, &args));
    TKG_TRY(tkg_cpu_select(&args, NULL, thread_count(args.rows)));

    const arrays on_device = {&timer->device.scores, &timer->device.lengths,
                              &timer->device.page_table, &timer->device.out};
    point_at(timer, on_device, layout, &args);
    timer->args = args;
    timer->loaded = true;
    return TOPKGEN_OK;
}

bool tkg_rows_are_full(const tkg_timer *timer) {
    const tkg_workload *workload = &timer->workload;
    return timer->live_bytes ==
           workload->rows * workload->width * (int64_t)tkg_score_bytes(workload->dtype);
}

tkg_shape tkg_timer_shape(const tkg_timer *timer, bool planned) {
    tkg_shape shape = tkg_shape_of(&timer->args);
    shape.planned = planned;
    shape.workspace_bytes = SIZE_MAX;
    return shape;
}

int64_t tkg_timer_live_bytes(const tkg_timer *timer) {
    return timer->live_bytes;
}
