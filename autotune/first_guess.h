/* The thresholds that a fit starts from. Timings are sparse, so the fit leaves these only where
 * they show a clear gain. */
#ifndef TKG_FIRST_GUESS_H
#define TKG_FIRST_GUESS_H

#include "core/gate.h"

topkgen_status tkg_first_guess(const tkg_limits *limits, tkg_thresholds *thresholds);

#endif
