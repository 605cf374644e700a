/* What the checks of one operator have run, and found. */
#ifndef TKG_CHECK_REPORT_H
#define TKG_CHECK_REPORT_H

#include "core/error.h"
#include "tools/common/checker.h"

typedef struct tkg_level_report {
    const tkg_level *level;
    int64_t runs;          /* on the GPU */
    uint32_t *rare_counts; /* for each of the checker's rare paths */
} tkg_level_report;

typedef struct tkg_verify_report {
    const tkg_checker *checker;
    int64_t cases, rows, skipped, failures;
    int64_t *cpu_runs; /* for each built instruction set */
    int64_t eager_runs, graph_runs, masked_runs;
    int64_t stream_runs[TKG_STREAM_KIND_COUNT];
    char left_out[TKG_STREAM_KIND_COUNT][TKG_MESSAGE_SIZE]; /* why some runs were, or "" */
    int64_t early_reads; /* `release` runs whose twin without release_late was read unfinished */
    tkg_level_report *levels; /* in the operator's order */
    int32_t level_count;
    /* The built kernels that can run on this GPU; those that ran; and both eagerly and in a graph.
     */
    int32_t kernels, kernels_run, kernels_run_both_ways;
    const char *missed_kernel; /* one that did not run both ways, or NULL */
} tkg_verify_report;

/* Starts with every count at 0. False if memory ran out; free it even then. */
bool tkg_report_create(const tkg_checker *checker, tkg_verify_report *report);
void tkg_report_free(tkg_verify_report *report);

/* `level` is one of the operator's. */
tkg_level_report *tkg_report_of_level(const tkg_verify_report *report, const tkg_level *level);

/* How often a rare path ran, on all levels. */
uint64_t tkg_rare_total(const tkg_verify_report *report, int path);

/* The name of one that never ran, or NULL. */
const char *tkg_missed_rare_path(const tkg_verify_report *report);

/* On every back end. */
int64_t tkg_report_runs(const tkg_verify_report *report);

#endif
