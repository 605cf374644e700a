/* What to check of one operator. */
#ifndef TKG_CHECK_OPTIONS_H
#define TKG_CHECK_OPTIONS_H

#include <stdio.h>

#include "core/handle.h"

enum { TKG_EVERY_ROUTE = -1 };

typedef struct tkg_verify_options {
    bool on_cpu;
    topkgen_handle *gpu;    /* a CUDA handle, or NULL */
    const char *table_path; /* that it was created with, or NULL */
    bool unshared;          /* the calls beside a neighbour go without shared_gpu */
    uint64_t seed;
    int64_t random_rows, replays;
    bool small;             /* tiny cases instead of the list */
    int64_t most_scores;    /* trims larger cases; 0 means no limit */
    int32_t routes;         /* more to run on each case than its own, or TKG_EVERY_ROUTE */
    uint32_t kinds;         /* a bit for each kind of case; 0 means all */
    int32_t number;         /* only this case of each kind; 0 means all */
    const tkg_route *route; /* only this one, or NULL */
    int32_t threads;
    int32_t timeout_seconds; /* ends the process if one GPU run takes longer; 0 means never */
    bool stops_at_failure;   /* instead of showing several */
    bool verbose, progress;
    FILE *log;         /* failures and progress */
    const char *rerun; /* the command that a failure's --only is added to, or NULL */
} tkg_verify_options;

#endif
