/* Finds the shapes that a part's thresholds serve worst, and gives them rules. Pure. */
#ifndef TKG_FIT_EXCEPTIONS_H
#define TKG_FIT_EXCEPTIONS_H

#include "autotune/samples.h"

/* Adds at most `lines` rules to sections that have none. `samples` has an element for each. */
topkgen_status tkg_fit_exceptions(const tkg_samples *samples, int lines, tkg_part *part);

#endif
