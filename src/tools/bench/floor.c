/* Times the floor kernels at a few ways to cut the rows into blocks. */
#include <string.h>

#include "core/error.h"
#include "core/handle.h"
#include "ops/topk/args.h"
#include "templates/tools/floor_params.h"
#include "tools/bench/timer.h"

enum {
    SHORT_ROW = 2048,            /* up to which a block is too much for a row */
    MOST_SHORT_SHARES = 4096,    /* short rows that are still tried with a block each */
    MOST_FLAT_VECTORS = 1 << 30, /* so that the flat kernel's indices cannot wrap */
};

typedef struct floor_shape {
    uint32_t threads;
    uint32_t blocks_per_sm;      /* aimed at, where the input is large enough */
    uint32_t vectors_per_thread; /* at least; the flat kernel has its own */
    bool flat;
} floor_shape;

static const floor_shape shapes[] = {
    {256, 1, 1, false}, {512, 1, 2, false},   {256, 4, 4, false}, {1024, 1, 4, false},
    {512, 4, 4, false}, {512, 64, 8, false},  {256, 4, 0, true},  {512, 2, 0, true},
    {128, 32, 0, true}, {256, 4096, 0, true},
};

_Static_assert(offsetof(tkg_floor_params, scores) == 0 &&
                   offsetof(tkg_flat_floor_params, scores) == 0,
               "enqueue_floor() serves both kernels");

static tkg_launch launch_of(const tkg_timer *timer, const tkg_level *level, uint32_t blocks,
                            const floor_shape *shape) {
    const tkg_limits *limits = tkg_handle_limits(timer->handle);
    return (tkg_launch){.kernel = tkg_level_kernel(level, limits),
                        .grid_x = blocks,
                        .grid_y = 1,
                        .threads = shape->threads,
                        .pdl = limits->pdl};
}

static topkgen_status share_out(tkg_timer *timer, const tkg_floor_rows *rows,
                                const floor_shape *shape, tkg_launch *launch) {
    const tkg_limits *limits = tkg_handle_limits(timer->handle);
    const uint64_t aimed_blocks = (uint64_t)limits->sm_count * shape->blocks_per_sm;
    const uint64_t least_vectors = (uint64_t)shape->threads * shape->vectors_per_thread;
    uint64_t share_vectors = (uint64_t)rows->live_bytes / 16 / aimed_blocks + 1;
    if (share_vectors < least_vectors) share_vectors = least_vectors;

    const size_t most_shares = aimed_blocks + 3 * (size_t)rows->count;
    TKG_TRY(tkg_reserve_host(&timer->host.shares, most_shares * sizeof(tkg_floor_share)));
    tkg_floor_share *shares = timer->host.shares.data;
    uint32_t count = 0;
    for (int32_t row = 0; row < rows->count; row++) {
        const uint64_t start = timer->lead_bytes + (uint64_t)(row * rows->pitch) * rows->item_bytes;
        const uint64_t end = (start + (uint64_t)rows->lengths[row] * rows->item_bytes + 15) / 16;
        uint64_t first = start / 16;
        /* Rounding down keeps the blocks within one wave. */
        const uint64_t parts = end - first > share_vectors ? (end - first) / share_vectors : 1;
        /* Whole 512-byte loads for each warp. */
        const uint64_t each = ((end - first + parts - 1) / parts + 31) / 32 * 32;
        int32_t out_row = row;
        do {
            const uint64_t vectors = end - first < each ? end - first : each;
            shares[count++] = (tkg_floor_share){first, (uint32_t)vectors, out_row};
            first += vectors;
            out_row = -1;
        } while (first < end);
    }
    TKG_TRY(tkg_upload(timer->runtime, &timer->device.shares, shares, count * sizeof *shares,
                       timer->stream));
    const tkg_floor_params params = {.shares = timer->device.shares.data,
                                     .out = timer->device.out.data,
                                     .columns = (uint32_t)rows->columns,
                                     .threads = shape->threads};
    *launch = launch_of(timer, &tkg_tools_floor, count, shape);
    memcpy(launch->params, &params, sizeof params);
    return TOPKGEN_OK;
}

/* False if the flat kernel cannot read the loaded workload. */
static bool flatten(const tkg_timer *timer, tkg_flat_floor_params *params) {
    const topkgen_args *args = &timer->args;
    const uint64_t score_bytes = tkg_score_bytes(args->dtype);
    /* Full rows are read as one, with the few scores that pad their pitch. */
    const bool is_one_row = tkg_rows_are_full(timer);
    const uint64_t rows = is_one_row ? 1 : (uint64_t)args->rows;
    const uint64_t pitch_vectors =
        (uint64_t)(args->rows * args->scores_pitch) * score_bytes / 16 / rows;
    uint32_t slot_bits = 0;
    while ((uint64_t)1 << slot_bits < pitch_vectors)
        slot_bits++;
    const uint64_t slots = ((rows - 1) << slot_bits) + pitch_vectors;
    const uint64_t out_vectors = ((uint64_t)args->rows * timer->row_out_bytes + 15) / 16;
    *params = (tkg_flat_floor_params){.lengths = is_one_row ? NULL : args->lengths,
                                      .out = timer->device.out.data,
                                      .slots = (uint32_t)slots,
                                      .slot_bits = slot_bits,
                                      .pitch_vectors = (uint32_t)pitch_vectors,
                                      .score_bytes = (uint32_t)score_bytes,
                                      .out_vectors = (uint32_t)out_vectors};
    return !timer->workload.unaligned && slots <= MOST_FLAT_VECTORS &&
           out_vectors <= MOST_FLAT_VECTORS;
}

static tkg_launch flat_launch(const tkg_timer *timer, tkg_flat_floor_params params,
                              const floor_shape *shape) {
    const uint32_t vectors = params.slots > params.out_vectors ? params.slots : params.out_vectors;
    const uint32_t tiles = (vectors - 1) / (shape->threads * TKG_FLOOR_LOADS) + 1;
    const uint32_t aimed_blocks =
        (uint32_t)tkg_handle_limits(timer->handle)->sm_count * shape->blocks_per_sm;
    tkg_launch launch =
        launch_of(timer, &tkg_tools_flat_floor, tiles < aimed_blocks ? tiles : aimed_blocks, shape);
    params.threads = shape->threads;
    memcpy(launch.params, &params, sizeof params);
    return launch;
}

static topkgen_status enqueue_floor(tkg_timer *timer, const char *copy, const void *context) {
    tkg_launch launch = *(const tkg_launch *)context;
    memcpy(launch.params, (const void *)&copy, sizeof copy);
    const tkg_device *device = tkg_handle_device(timer->handle);
    return tkg_launch_on(device, &launch, timer->stream);
}

/* The input as each kernel takes it, or NULL to leave that kernel out. */
typedef struct floor_input {
    const tkg_floor_rows *rows;
    const tkg_flat_floor_params *flat;
} floor_input;

static topkgen_status time_shape(tkg_timer *timer, const tkg_trial *trial, floor_input input,
                                 const floor_shape *shape, double *us) {
    tkg_launch launch;
    if (shape->flat) {
        launch = flat_launch(timer, *input.flat, shape);
    } else {
        TKG_TRY(share_out(timer, input.rows, shape, &launch));
    }
    return tkg_timer_replay(timer, trial, enqueue_floor, &launch, us);
}

static topkgen_status time_best_shape(tkg_timer *timer, const tkg_trial *trial, floor_input input,
                                      double *us) {
    tkg_trial screening = *trial;
    screening.brief = true;
    const floor_shape *best = NULL;
    double best_us = 0;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (shapes[i].flat ? !input.flat : !input.rows) continue;
        TKG_TRY(time_shape(timer, &screening, input, &shapes[i], us));
        if (best && *us >= best_us) continue;
        best = &shapes[i];
        best_us = *us;
    }
    return time_shape(timer, trial, input, best, us);
}

topkgen_status tkg_timer_read(tkg_timer *timer, const tkg_trial *trial, const tkg_floor_rows *rows,
                              double *us) {
    return time_best_shape(timer, trial, (floor_input){.rows = rows}, us);
}

topkgen_status tkg_timer_floor(tkg_timer *timer, const tkg_trial *trial, double *us) {
    if (!timer->loaded) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no workload is loaded");
    const topkgen_args *args = &timer->args;
    const tkg_floor_rows rows = {.count = args->rows,
                                 .pitch = args->scores_pitch,
                                 .lengths = timer->host.lengths.data,
                                 .item_bytes = tkg_score_bytes(args->dtype),
                                 .live_bytes = timer->live_bytes,
                                 .columns = (int64_t)(timer->row_out_bytes / sizeof(int32_t))};
    floor_input input = {.rows = &rows};
    /* In the other kernel one block writes all of a row's outputs, and a full call may have many.
     */
    const bool is_short = args->width <= SHORT_ROW;
    tkg_flat_floor_params flat;
    if ((is_short || tkg_shape_of(args).full) && flatten(timer, &flat)) input.flat = &flat;
    if (input.flat && is_short && args->rows > MOST_SHORT_SHARES) input.rows = NULL;
    return time_best_shape(timer, trial, input, us);
}
