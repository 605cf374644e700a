/* Recorded times of other kernels, from a CSV file with a header line. docs/benchmarks.md has each
 * operator's columns, which come in any order and among any others. */
#ifndef TKG_BASELINES_H
#define TKG_BASELINES_H

#include "tools/bench/index_cases.h"
#include "tools/bench/timing.h"

typedef struct tkg_baseline {
    char key[128];
    double peer_us, floor_us; /* 0 where there is none */
    double scorer_us;         /* the part of the indexer's peer_us that only scores */
} tkg_baseline;

typedef struct tkg_baselines {
    tkg_baseline *at;
    size_t count;
} tkg_baselines;

/* Keeps the lines of the plain fp32 call whose gpu is `gpu`, and fails if there is none. */
topkgen_status tkg_baselines_read(const char *path, const char *gpu, tkg_baselines *baselines);
topkgen_status tkg_index_baselines_read(const char *path, const char *gpu,
                                        tkg_baselines *baselines);
void tkg_baselines_free(tkg_baselines *baselines);

/* For the plain call on the workload's scores; NULL if the file has no such case. */
const tkg_baseline *tkg_baselines_find(const tkg_baselines *baselines, const tkg_workload *workload,
                                       bool cold);
const tkg_baseline *tkg_index_baselines_find(const tkg_baselines *baselines,
                                             const tkg_index_case *of, int32_t k, bool cold);

#endif
