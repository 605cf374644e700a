#ifndef TKG_CPU_HANDLE_H
#define TKG_CPU_HANDLE_H

#include "core/handle.h"

/* The instruction sets that are built, slowest first. They end with a NULL name. */
static inline const tkg_arch *tkg_built_isas(void) {
    return tkg_targets[TOPKGEN_BACKEND_CPU].built;
}

/* `isa` is the name of one of those, or NULL for the best that runs here. */
static inline topkgen_status tkg_create_for_cpu(const char *isa, int32_t threads,
                                                topkgen_handle **handle) {
    const topkgen_options options = {
        .size = sizeof options, .backend = TOPKGEN_BACKEND_CPU, .cpu_threads = threads};
    return tkg_create(&options, &(const tkg_mask){.arch = isa}, handle);
}

#endif
