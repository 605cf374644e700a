/* Turns timings into a table. Pure. */
#ifndef TKG_FIT_H
#define TKG_FIT_H

#include "autotune/timings.h"

/* A difference in loss that a repeated measurement may reverse. */
#define TKG_NOISE 0.01

/* Along each band of rows, picks the routes with the least summed loss, where each change of route
 * counts as TKG_NOISE more. `table` needs freeing even after a failure. */
topkgen_status tkg_fit(const tkg_timings *timings, tkg_table *table);

/* Adds the sections of `from` that `table` lacks. */
topkgen_status tkg_keep_other_sections(const tkg_table *from, tkg_table *table);

/* Geometric means over the timed cells of one section. */
typedef struct tkg_gain {
    int32_t cells;
    double over_previous; /* speed-up */
    double from_best;     /* time, over that of each cell's best route */
} tkg_gain;

tkg_gain tkg_section_gain(const tkg_timings *timings, const tkg_table *table, tkg_class calls);

#endif
