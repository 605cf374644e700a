/* Some rows of a call, from their windows to their outputs. */
#ifndef TKG_CPU_ROWS_H
#define TKG_CPU_ROWS_H

#include "ops/topk/cpu/output.h"
#include "ops/topk/cpu/window.h"

/* `params` holds the checked arguments. */
static inline void run_rows(const void *params, uint32_t first, uint32_t end,
                            tkg_cpu_row_function *select) {
    topkgen_args args;
    memcpy(&args, params, sizeof args);
    if (args.k < 1) __builtin_unreachable();
    tkg_cpu_scratch scratch;
    for (uint32_t row = first; row < end; row++) {
        const tkg_cpu_row window = tkg_cpu_window(&args, row);
        if (window.length > window.k) {
            select(&window, &scratch);
        } else {
            for (int32_t i = 0; i < window.length; i++)
                scratch.indices[i] = i;
        }
        write_row(&args, row, &window, scratch.indices);
    }
}

#endif
