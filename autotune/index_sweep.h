/* sweep.h's two jobs, for the indexer. Each makes a timer of its own. */
#ifndef TKG_INDEX_SWEEP_H
#define TKG_INDEX_SWEEP_H

#include "autotune/index_timings.h"
#include "autotune/sweep.h"

topkgen_status tkg_index_sweep(tkg_track *track, const tkg_scope *scope, tkg_index_timings *timings,
                               tkg_sweep_counts *counts);

topkgen_status tkg_index_check_held_out(tkg_track *track, const tkg_scope *scope, FILE *report,
                                        tkg_verdict *verdict);

#endif
