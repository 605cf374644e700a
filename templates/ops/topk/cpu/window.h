/* The scores that a row selects among. */
#ifndef TKG_CPU_WINDOW_H
#define TKG_CPU_WINDOW_H

#include "ops/topk/cpu/row.h"
#include "ops/topk/pitch.h"

static inline int64_t tkg_cpu_limit(int64_t value, int64_t most) {
    int64_t capped = value < most ? value : most;
    return capped > 0 ? capped : 0;
}

static inline int64_t tkg_cpu_given_length(const topkgen_args *args, int64_t row, int64_t start) {
    if (args->lengths) return args->lengths[row];
    if (args->row_ends) return args->row_ends[row] - start;
    if (!args->seq_lens) return args->width;
    int64_t later_rows = args->next_n - 1 - row % args->next_n;
    return (args->seq_lens[row / args->next_n] - later_rows) / args->compress_ratio;
}

static inline int64_t tkg_cpu_start(const topkgen_args *args, int64_t row) {
    return args->row_starts ? tkg_cpu_limit(args->row_starts[row], args->width) : 0;
}

static inline tkg_cpu_row tkg_cpu_window(const topkgen_args *args, int64_t row) {
    const int64_t start = tkg_cpu_start(args, row);
    tkg_cpu_row window = {
        .length =
            (int32_t)tkg_cpu_limit(tkg_cpu_given_length(args, row, start), args->width - start),
        .k = args->k,
        .dtype = args->dtype,
        .ties_high = args->ties == TOPKGEN_TIES_HIGH,
        .zeros_ordered = args->zeros == TOPKGEN_ZEROS_ORDERED,
        .smallest = args->smallest,
        .nan_high = args->nan == TOPKGEN_NAN_HIGH,
        .drop_masked = args->drop_masked,
    };
    const int64_t first = row * tkg_row_step(args->scores_pitch) + start;
    if (window.length > 0) /* rows of no width may have no address */
        window.scores = (const char *)args->scores + first * (int64_t)tkg_score_bytes(args->dtype);
    return window;
}

#endif
