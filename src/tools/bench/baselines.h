/* Recorded times of other kernels, from a CSV file with a header line. Its columns, in any order
 * and among any others: gpu, rows, width, lengths, scores, k, cache, best_peer_us, and optionally
 * floor_us, dtype and variation. An empty time means that there is none. */
#ifndef TKG_BASELINES_H
#define TKG_BASELINES_H

#include "tools/bench/timing.h"

typedef struct tkg_baseline {
    char key[128];
    double peer_us, floor_us; /* 0 where there is none */
} tkg_baseline;

typedef struct tkg_baselines {
    tkg_baseline *at;
    size_t count;
} tkg_baselines;

/* Keeps the lines of the plain fp32 call whose gpu is `gpu`, and fails if there is none. */
topkgen_status tkg_baselines_read(const char *path, const char *gpu, tkg_baselines *baselines);
void tkg_baselines_free(tkg_baselines *baselines);

/* NULL if the file has no such case. */
const tkg_baseline *tkg_baselines_find(const tkg_baselines *baselines, const tkg_workload *workload,
                                       bool cold);

#endif
