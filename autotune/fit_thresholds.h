/* Fits a part's thresholds: the common ones, and where its sections differ. Pure. */
#ifndef TKG_FIT_THRESHOLDS_H
#define TKG_FIT_THRESHOLDS_H

#include "autotune/samples.h"

/* `samples` are those of all calls with a plan, or of all without. `thresholds` start as
 * `inherited`. */
topkgen_status tkg_fit_common(tkg_samples samples, const tkg_thresholds *inherited,
                              tkg_thresholds *thresholds);

/* Changes the gates that gain the most, while `lines` last, and takes off those it uses.
 * `samples` has an element for each section. */
topkgen_status tkg_fit_sections(const tkg_samples *samples, int *lines, tkg_part *part);

#endif
