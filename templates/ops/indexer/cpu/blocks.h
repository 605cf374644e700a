/* How a launch is cut up: into groups of rows, and each group's live keys into equal parts. A block
 * is one part. Neighbouring parts are scored together, so small ones cost nothing. */
#ifndef TKG_INDEXER_CPU_BLOCKS_H
#define TKG_INDEXER_CPU_BLOCKS_H

#include <stdint.h>

enum { TKG_CPU_GROUP_ROWS = 16, TKG_CPU_LEAST_BLOCKS = 4096 };

static inline uint32_t tkg_cpu_groups(uint32_t rows) {
    return (rows + TKG_CPU_GROUP_ROWS - 1) / TKG_CPU_GROUP_ROWS;
}

static inline uint32_t tkg_cpu_parts(uint32_t rows) {
    return 1 + (TKG_CPU_LEAST_BLOCKS - 1) / tkg_cpu_groups(rows);
}

#endif
