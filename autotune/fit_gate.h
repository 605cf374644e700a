/* Searches for one gate's thresholds, while the other gates stay as they are. Pure. */
#ifndef TKG_FIT_GATE_H
#define TKG_FIT_GATE_H

#include "autotune/samples.h"

/* What a threshold must save to differ from the one it inherits. So noise sets none. */
enum { TKG_COST_OF_THRESHOLD = 15 * TKG_COST_OF_PERCENT };

typedef struct tkg_search {
    tkg_samples samples;
    const tkg_thresholds *inherited;
    int restarts;           /* fresh starts, around samples that are served badly */
    unsigned short seed[3]; /* moves on with each */
} tkg_search;

/* Changes thresholds->at[gate] only for the better, and says what that saved. */
topkgen_status tkg_fit_gate(tkg_search *search, int gate, tkg_thresholds *thresholds,
                            int64_t *saved);

#endif
