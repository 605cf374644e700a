/* Timings as the fit weighs them. Costs are whole numbers, so that a fit is the same everywhere. */
#ifndef TKG_SAMPLES_H
#define TKG_SAMPLES_H

#include "autotune/timings.h"

enum {
    TKG_COST_OF_PERCENT = 100, /* of one shape that is 1% behind its best route */
    TKG_DECLINED = -1,
};

/* One timed call. A cell that gains by a workspace gives two: one with it, and one without. */
typedef struct tkg_sample {
    const tkg_cell *cell;
    tkg_question call;
    int32_t *costs;  /* of each of the cell's entries */
    int32_t untimed; /* the cost of any other route */
} tkg_sample;

typedef struct tkg_samples {
    tkg_sample *at;
    int32_t count;
} tkg_samples;

/* In the order of `cells`, each of which has a best entry. They need freeing even after a failure.
 */
topkgen_status tkg_samples_make(const tkg_cell **cells, int32_t count, const tkg_limits *limits,
                                tkg_samples *samples);
void tkg_samples_free(tkg_samples *samples);

/* How far an entry is behind `best`, in log time. One that left the race early is judged by what it
 * ran. */
double tkg_regret(const tkg_cell *cell, const tkg_entry *entry, const tkg_entry *best);

/* TKG_DECLINED if the call lacks the route's workspace. */
int32_t tkg_route_cost(const tkg_sample *sample, const tkg_route *route);

/* The cost of the gate's route whatever its bounds, or TKG_DECLINED. */
int32_t tkg_gate_cost(const tkg_sample *sample, const tkg_gate *gate, const int32_t *at);

/* The cost at the first of the gates from `first` to before `end` that takes the call, or
 * TKG_DECLINED. */
int32_t tkg_gates_cost(const tkg_sample *sample, const tkg_thresholds *thresholds, int first,
                       int end);

/* The cost of the call, if no gate before `first` takes it. */
int32_t tkg_call_cost(const tkg_sample *sample, const tkg_thresholds *thresholds, int first);

#endif
