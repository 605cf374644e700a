/* What the generated units do: select in one row. There is one unit for each instruction set. */
#ifndef TKG_CPU_ROW_H
#define TKG_CPU_ROW_H

#include <stdbool.h>
#include <stdint.h>

#include "topkgen.h"

typedef struct tkg_cpu_row {
    const char *scores; /* the window's first score */
    int32_t length;     /* more than k */
    int32_t k, dtype;
    bool ties_high, zeros_ordered;
} tkg_cpu_row;

/* How many candidates are held before the worse ones are dropped. */
#define TKG_CPU_ROOM(k) ((k) + (k) / 2 + 2048)

enum {
    TKG_CPU_BLOCK = 64, /* scores tested at once: one bit each in a mask */
    TKG_CPU_SLOTS = TKG_CPU_ROOM(TOPKGEN_MAX_K) + 3 * TKG_CPU_BLOCK,
};

/* A thread's whole working memory. What it holds before a row does not matter. */
typedef struct tkg_cpu_scratch {
    _Alignas(64) int32_t keys[TKG_CPU_SLOTS];
    _Alignas(64) int32_t indices[TKG_CPU_SLOTS];
} tkg_cpu_scratch;

/* What a row cost, so that tests can bound it without a clock. */
typedef struct tkg_cpu_effort {
    int32_t passes;     /* over the row */
    int32_t candidates; /* scores that passed a filter */
} tkg_cpu_effort;

/* Leaves the k winners, ascending, at the front of scratch->indices. */
typedef tkg_cpu_effort tkg_cpu_row_function(const tkg_cpu_row *row, tkg_cpu_scratch *scratch);

#endif
