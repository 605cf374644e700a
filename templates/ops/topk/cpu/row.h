/* What the generated units do: select in one row. There is one unit for each instruction set. */
#ifndef TKG_CPU_ROW_H
#define TKG_CPU_ROW_H

#include <stdbool.h>
#include <stdint.h>

#include "topkgen.h"

typedef struct tkg_cpu_row {
    const char *scores; /* the window's first score */
    int32_t length;
    int32_t k, dtype;
    bool ties_high, zeros_ordered, smallest, nan_high, drop_masked;
} tkg_cpu_row;

/* How many candidates are held before the worse ones are dropped. */
#define TKG_CPU_ROOM(k) ((k) + (k) / 2 + 2048)

enum {
    TKG_CPU_BLOCK = 64, /* scores tested at once: one bit each in a mask */
    TKG_CPU_SPARE_SLOTS = 3 * TKG_CPU_BLOCK,
    TKG_CPU_STACK_WINNERS = 4096, /* more than these need the heap */
    TKG_CPU_STACK_SLOTS = 2 * TKG_CPU_STACK_WINNERS + TKG_CPU_SPARE_SLOTS,
};
_Static_assert(TKG_CPU_ROOM(TKG_CPU_STACK_WINNERS) <= 2 * TKG_CPU_STACK_WINNERS,
               "from here on, two slots a winner must hold the candidates");

/* A thread's whole working memory: two arrays of tkg_cpu_slots(), each on a cache line. What they
 * hold before a row does not matter. */
typedef struct tkg_cpu_scratch {
    int32_t *keys, *indices;
} tkg_cpu_scratch;

static inline int32_t tkg_cpu_slots(const topkgen_args *args) {
    const int32_t winners = args->k < args->width ? args->k : (int32_t)args->width;
    if (winners <= TKG_CPU_STACK_WINNERS) return TKG_CPU_STACK_SLOTS;
    return (2 * winners / TKG_CPU_BLOCK + 1) * TKG_CPU_BLOCK + TKG_CPU_SPARE_SLOTS;
}

typedef struct tkg_cpu_outcome {
    int32_t winners;
    /* What the row cost, so that tests can bound it without a clock. */
    int32_t passes;     /* over the row */
    int32_t candidates; /* scores that passed a filter */
} tkg_cpu_outcome;

/* Leaves the winners, ascending, at the front of scratch->indices. Needs 1 <= k <= length. */
typedef tkg_cpu_outcome tkg_cpu_row_function(const tkg_cpu_row *row, tkg_cpu_scratch *scratch);

#endif
