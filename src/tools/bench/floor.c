/* Times the floor kernel at a few ways to cut the rows into blocks. */
#include <string.h>

#include "core/error.h"
#include "core/handle.h"
#include "ops/topk/args.h"
#include "templates/tools/floor_params.h"
#include "tools/bench/timer.h"

typedef struct floor_shape {
    uint32_t threads;
    uint32_t blocks_per_sm;      /* aimed at, where the input is large enough */
    uint32_t vectors_per_thread; /* at least */
} floor_shape;

static const floor_shape shapes[] = {
    {256, 1, 1}, {512, 1, 2}, {256, 4, 4}, {1024, 1, 4}, {512, 4, 4}, {512, 64, 8},
};

typedef struct floor_launch {
    tkg_launch grid;
    tkg_floor_params params;
} floor_launch;

static topkgen_status share_out(tkg_timer *timer, const tkg_floor_rows *rows,
                                const floor_shape *shape, floor_launch *launch) {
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
    *launch = (floor_launch){
        .grid = {.kernel = tkg_level_kernel(&tkg_tools_floor, limits),
                 .grid_x = count,
                 .grid_y = 1,
                 .threads = shape->threads,
                 .pdl = limits->pdl},
        .params = {.shares = timer->device.shares.data,
                   .out = timer->device.out.data,
                   .columns = (uint32_t)rows->columns,
                   .threads = shape->threads},
    };
    return TOPKGEN_OK;
}

static topkgen_status enqueue_floor(tkg_timer *timer, const char *copy, const void *context) {
    floor_launch launch = *(const floor_launch *)context;
    launch.params.scores = copy;
    memcpy(launch.grid.params, &launch.params, sizeof launch.params);
    const tkg_device *device = tkg_handle_device(timer->handle);
    return device->backend->launch(device, &launch.grid, 1, timer->stream);
}

static topkgen_status time_shape(tkg_timer *timer, const tkg_trial *trial,
                                 const tkg_floor_rows *rows, const floor_shape *shape, double *us) {
    floor_launch launch;
    TKG_TRY(share_out(timer, rows, shape, &launch));
    return tkg_timer_replay(timer, trial, enqueue_floor, &launch, us);
}

topkgen_status tkg_timer_read(tkg_timer *timer, const tkg_trial *trial, const tkg_floor_rows *rows,
                              double *us) {
    tkg_trial screening = *trial;
    screening.brief = true;
    const floor_shape *best = NULL;
    double best_us = 0;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        TKG_TRY(time_shape(timer, &screening, rows, &shapes[i], us));
        if (best && *us >= best_us) continue;
        best = &shapes[i];
        best_us = *us;
    }
    return time_shape(timer, trial, rows, best, us);
}

topkgen_status tkg_timer_floor(tkg_timer *timer, const tkg_trial *trial, double *us) {
    if (!timer->loaded) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no workload is loaded");
    const topkgen_args *args = &timer->args;
    const tkg_floor_rows rows = {.count = args->rows,
                                 .pitch = args->scores_pitch,
                                 .lengths = timer->host.lengths.data,
                                 .item_bytes = tkg_score_bytes(args->dtype),
                                 .live_bytes = timer->live_bytes,
                                 .columns = topkgen_columns(args)};
    return tkg_timer_read(timer, trial, &rows, us);
}
