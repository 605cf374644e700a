/* A handle's members, for the files that make and use it. */
#ifndef TKG_HANDLE_STATE_H
#define TKG_HANDLE_STATE_H

#include "core/tuning.h"

/* Read-only once created, which is why threads may share it. */
struct topkgen_handle {
    uint64_t serial; /* unlike its address, never another handle's */
    int32_t pdl;
    const tkg_target *target;
    tkg_device *device;
    tkg_tuning tuning;
};

#endif
