/* The tuner's two jobs on a GPU: timing a table's cells, and judging a table on other shapes. */
#ifndef TKG_SWEEP_H
#define TKG_SWEEP_H

#include "autotune/race.h"

enum { TKG_MAX_K_CLASSES = 16 };

typedef struct tkg_scope {
    int32_t ks[TKG_MAX_K_CLASSES]; /* built ones: ascending, then TKG_ANY_K */
    int k_count;
    int32_t most_rows, most_width;
    bool quick;
    double seconds;
} tkg_scope;

typedef struct tkg_sweep_counts {
    int planned; /* shapes */
    int timed;
} tkg_sweep_counts;

/* Adds cells to `timings`, the most important first, until all are done or the time is spent. */
topkgen_status tkg_sweep(tkg_track *track, const tkg_scope *scope, tkg_timings *timings,
                         tkg_sweep_counts *counts);

/* The time of track->previous over that of the best candidate. */
typedef struct tkg_verdict {
    int shapes;
    double geometric_mean, worst;
} tkg_verdict;

/* Counts a shape into a verdict whose figures start as 1. */
void tkg_verdict_add(tkg_verdict *verdict, double ratio);

/* Draws shapes between the cells' edges, and prints a line for each to `report`. */
topkgen_status tkg_check_held_out(tkg_track *track, const tkg_scope *scope, FILE *report,
                                  tkg_verdict *verdict);

#endif
