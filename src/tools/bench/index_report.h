/* The table, CSV and summary of the indexer's benchmark. */
#ifndef TKG_INDEX_REPORT_H
#define TKG_INDEX_REPORT_H

#include <stdio.h>

#include "tools/bench/index_timing.h"

/* One case at one k and cache state. A figure that was not measured is 0. */
typedef struct tkg_index_result {
    const char *suite;
    tkg_index_case of;
    int32_t k;
    bool cold;
    tkg_index_work work;
    tkg_timing timing; /* of index_topk; right only if the other calls were too */
    double scores_us, small_us, floor_us;
    double pair_us, deepgemm_us; /* from the baselines */
    double best_gain;            /* the timed route's time over the best one's, measured alike */
} tkg_index_result;

void tkg_print_index_header(FILE *stream);
void tkg_print_index_line(FILE *stream, const tkg_index_result *result);
/* One of all the routes of the case on the line above. */
void tkg_print_index_route(FILE *stream, const tkg_timing *timing, double best_us);

void tkg_print_index_csv_header(FILE *stream);
/* `picked_by` is as in tkg_print_csv_line(). */
void tkg_print_index_csv_line(FILE *stream, const char *gpu, const tkg_index_result *result,
                              const char *picked_by);

/* As tkg_print_summary(). */
void tkg_print_index_summary(FILE *stream, const tkg_index_result *results, size_t count);

#endif
