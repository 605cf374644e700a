/* Runs lists of cases and reports them. */
#ifndef TKG_BENCH_RUN_H
#define TKG_BENCH_RUN_H

#include "tools/bench/baselines.h"
#include "tools/bench/report.h"

enum { TKG_MAX_BENCH_KS = 16, TKG_MAX_FORCED_ROUTES = 32 };

typedef struct tkg_bench_list {
    const char *suite;
    bool floor;
    int32_t ks[TKG_MAX_BENCH_KS]; /* for the cases that have no k of their own */
    int k_count;
    tkg_bench_cases cases;
} tkg_bench_list;

typedef struct tkg_index_list {
    const char *suite;
    tkg_index_cases cases;
} tkg_index_list;

/* It has lists of one operator. */
typedef struct tkg_bench_request {
    tkg_bench_list lists[TKG_SUITE_COUNT];
    int list_count;
    tkg_index_list index_lists[TKG_INDEX_SUITE_COUNT];
    int index_list_count;
    bool index_floor;
    bool only_topk; /* of the indexer's calls */
    int32_t ks[TKG_MAX_BENCH_KS];
    int k_count;
    bool warm, cold;
    tkg_route routes[TKG_MAX_FORCED_ROUTES]; /* none means the public call */
    int route_count;
    bool all_routes;
    int32_t replays, launches; /* as in tkg_trial */
    tkg_baselines baselines;
    FILE *csv;   /* or NULL */
    FILE *table; /* or NULL */
    FILE *summary;
    FILE *progress; /* or NULL */
} tkg_bench_request;

typedef struct tkg_bench_counts {
    int64_t timed, wrong;
    int64_t skipped; /* because a forced route does not fit */
} tkg_bench_counts;

/* What was measured before a failure is still reported. */
topkgen_status tkg_bench_run(topkgen_handle *handle, const tkg_bench_request *request,
                             tkg_bench_counts *counts);
topkgen_status tkg_index_bench_run(topkgen_handle *handle, const tkg_bench_request *request,
                                   tkg_bench_counts *counts);

#endif
