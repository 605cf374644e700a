/* Programmatic dependent launch, in a unit whose TKG_PDL says so. */
#ifndef TKG_BLOCKS_PDL_H
#define TKG_BLOCKS_PDL_H

#include "simt/simt.h"

/* What comes before this overlaps the previous kernel, and must not touch its output. */
TKG_DEVICE void await_inputs_and_release(bool releases) {
#if TKG_PDL
    simt_await_producers();
    if (releases) simt_release_consumers();
#else
    (void)releases;
#endif
}
TKG_DEVICE void await_inputs(void) {
    await_inputs_and_release(true);
}

#endif
