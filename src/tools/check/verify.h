/* Runs the case list on this machine's back ends, and compares bytes with the reference. */
#ifndef TKG_CHECK_VERIFY_H
#define TKG_CHECK_VERIFY_H

#include <stdio.h>

#include "ops/topk/check/cases.h"
#include "templates/ops/topk/params.h"
#include "tools/common/cpu_handle.h"

enum { TKG_EVERY_ROUTE = -1, TKG_ISA_COUNT = 8, TKG_LEVEL_COUNT = 16 };

static inline int tkg_level_index(const tkg_level *level) {
    int index = 0;
    while (level->op->levels[index] != level)
        index++;
    return index;
}

typedef struct tkg_verify_options {
    bool on_cpu;
    topkgen_handle *gpu; /* a CUDA handle, or NULL */
    uint64_t seed;
    int64_t random_rows, replays;
    bool small;             /* tiny cases instead of the list */
    int64_t most_scores;    /* trims larger cases; 0 means no limit */
    int32_t routes;         /* more to run on each case than its own, or TKG_EVERY_ROUTE */
    uint32_t kinds;         /* a bit for each tkg_kind; 0 means all */
    int32_t number;         /* only this case of each kind; 0 means all */
    const tkg_route *route; /* only this one, or NULL */
    int32_t threads;
    int32_t timeout_seconds; /* ends the process if one GPU run takes longer; 0 means never */
    bool verbose, progress;
    FILE *log;         /* failures and progress */
    const char *rerun; /* the command that a failure's --only is added to, or NULL */
} tkg_verify_options;

typedef struct tkg_verify_report {
    int64_t cases, rows, skipped, failures;
    int64_t cpu_runs[TKG_ISA_COUNT];
    int64_t eager_runs, graph_runs, masked_runs;
    int64_t stream_runs[TKG_KIND_COUNT]; /* of the kinds that run on streams */
    int64_t level_runs[TKG_LEVEL_COUNT];
    uint32_t rare_counts[TKG_LEVEL_COUNT][TKG_RARE_COUNT];
    /* The built kernels that can run on this GPU; those that ran; and both eagerly and in a graph.
     */
    int32_t kernels, kernels_run, kernels_run_both_ways;
    const char *missed_kernel; /* one that did not run both ways, or NULL */
} tkg_verify_report;

/* Wrong results are counted in the report; a failure status means that checking had to stop. */
topkgen_status tkg_verify(const tkg_verify_options *options, tkg_verify_report *report);

/* How often a rare path ran, on all levels. */
uint64_t tkg_rare_total(const tkg_verify_report *report, int path);

#endif
