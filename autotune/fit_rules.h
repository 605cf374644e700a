/* Fits rules alone, for timings that cannot tell thresholds. Pure. */
#ifndef TKG_FIT_RULES_H
#define TKG_FIT_RULES_H

#include "autotune/timings.h"

/* `cells` are the section's, by ascending rows and then width. Along each band of rows, it picks
 * the routes with the least summed loss, where each change of route counts as TKG_NOISE more. */
topkgen_status tkg_fit_rules(const tkg_cell **cells, int32_t count, int32_t sms,
                             tkg_section *section);

#endif
