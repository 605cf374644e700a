/* Turns timings into a table. Pure. */
#ifndef TKG_FIT_H
#define TKG_FIT_H

#include "autotune/timings.h"

/* Makes a table of one part, with a section for each class that was timed. `table` needs freeing
 * even after a failure. */
topkgen_status tkg_fit(const tkg_timings *timings, tkg_table *table);

/* Geometric means over the timed cells of one section. */
typedef struct tkg_gain {
    int32_t cells;
    double over_previous; /* speed-up */
    double from_best;     /* time, over that of each cell's best route */
} tkg_gain;

tkg_gain tkg_section_gain(const tkg_timings *timings, const tkg_part *part, tkg_class calls);

#endif
