/* The comment lines above the rows of saved timings: all that a fit needs to know of the GPU. */
#ifndef TKG_TIMINGS_HEAD_H
#define TKG_TIMINGS_HEAD_H

#include "autotune/timings.h"

void tkg_timings_head_write(const tkg_timings *timings, FILE *file);

/* `timings->epoch` starts as TKG_NO_EPOCH. A comment with no "=" in it says nothing. */
topkgen_status tkg_timings_head_read(const char *comment, tkg_timings *timings);

/* Fails if a line is missing. */
topkgen_status tkg_timings_head_check(const tkg_timings *timings);

#endif
