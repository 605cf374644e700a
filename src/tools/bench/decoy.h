/* Rows built against the kernels' sampler. */
#ifndef TKG_DECOY_H
#define TKG_DECOY_H

#include "tools/bench/timing.h"

/* Raises or lowers the scores that `launch`, a call's first, looks at to guess a row's cut. The
 * row starts on a 16-byte boundary, and its scores lie within a few units of 0. */
void tkg_plant_decoy(tkg_decoy decoy, const tkg_launch *launch, float *scores, uint32_t length);

#endif
