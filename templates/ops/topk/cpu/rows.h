/* Some rows of a call, from their windows to their outputs. */
#ifndef TKG_CPU_ROWS_H
#define TKG_CPU_ROWS_H

#include "ops/topk/cpu/narrow.h"
#include "ops/topk/cpu/output.h"
#include "ops/topk/cpu/sort.h"
#include "ops/topk/cpu/window.h"

TKG_CPU_INLINE void count_up(int32_t *indices, int32_t first, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        indices[i] = first + i;
}

/* These leave the winners, ascending, at the front of scratch->indices, and return how many. */

TKG_CPU_INLINE int32_t find_best(tkg_cpu_row row, tkg_cpu_scratch *scratch,
                                 tkg_cpu_row_function *select) {
    if (row.k > row.length) row.k = row.length;
    if (row.k == 0) return 0;
    if (row.k < row.length || row.drop_masked) return select(&row, scratch).winners;
    count_up(scratch->indices, 0, row.length);
    return row.length;
}

static inline int32_t find_with_ends(const topkgen_args *args, const tkg_cpu_row *window,
                                     tkg_cpu_scratch *scratch, tkg_cpu_row_function *select) {
    const int32_t first = (int32_t)tkg_cpu_limit(args->keep_first, window->length);
    const int32_t last = (int32_t)tkg_cpu_limit(args->keep_last, window->length - first);
    tkg_cpu_row between = *window;
    between.length -= first + last;
    between.k -= first + last;
    if (first > 0) between.scores += (size_t)first * tkg_score_bytes(window->dtype);
    const int32_t best = find_best(between, scratch, select);

    int32_t *indices = scratch->indices;
    memmove(indices + first, indices, (size_t)best * sizeof *indices);
    for (int32_t i = first; i < first + best; i++)
        indices[i] += first;
    count_up(indices, 0, first);
    count_up(indices + first + best, window->length - last, last);
    return first + best + last;
}

/* `params` holds the checked arguments. `memory` is NULL if the stack is enough. */
static inline void run_rows(const void *params, uint32_t first, uint32_t end, int32_t *memory,
                            tkg_cpu_row_function *select) {
    topkgen_args args;
    memcpy(&args, params, sizeof args);
    if (args.k < 1) __builtin_unreachable();
    union {
        _Alignas(64) int32_t slots[2 * TKG_CPU_STACK_SLOTS];
        batch narrow;
    } stack;
    if (args.width > 0 && args.width <= NARROW_WIDTH)
        first = run_narrow_rows(&args, first, end, &stack.narrow);
    if (!memory) memory = stack.slots;
    tkg_cpu_scratch scratch = {memory, memory + tkg_cpu_slots(&args)};
    for (uint32_t row = first; row < end; row++) {
        const tkg_cpu_row window = tkg_cpu_window(&args, row);
        const int32_t count = args.keep_first || args.keep_last
                                  ? find_with_ends(&args, &window, &scratch, select)
                                  : find_best(window, &scratch, select);
        if (args.order == TOPKGEN_ORDER_SCORE && count > 1) sort_winners(&window, &scratch, count);
        write_row(&args, row, &window, scratch.indices, count);
    }
}

#endif
