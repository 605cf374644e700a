/* Turns the indexer's timings into its part of a table. Pure. */
#ifndef TKG_INDEX_FIT_H
#define TKG_INDEX_FIT_H

#include "autotune/fit.h"
#include "autotune/index_timings.h"

/* Timings that reach these stand for all larger shapes too. */
enum { TKG_INDEX_MANY_ROWS = 2048, TKG_INDEX_MANY_KEYS = 128 << 10 };

/* Adds the part to `table`. The gain is over the untuned routes. `timings` are not empty. */
topkgen_status tkg_index_fit(const tkg_index_timings *timings, tkg_table *table, tkg_gain *gain);

#endif
