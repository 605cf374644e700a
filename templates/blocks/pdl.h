/* Programmatic dependent launch, in a unit whose TKG_PDL says so. */
#ifndef TKG_BLOCKS_PDL_H
#define TKG_BLOCKS_PDL_H

#include "simt/simt.h"

/* What comes before this overlaps the previous kernel, and must not touch its output. */
TKG_DEVICE void await_inputs(bool releases_early) {
#if TKG_PDL
    simt_await_producers();
    if (releases_early) simt_release_consumers();
#else
    (void)releases_early;
#endif
}

#endif
