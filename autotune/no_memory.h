#ifndef TKG_NO_MEMORY_H
#define TKG_NO_MEMORY_H

#include "core/error.h"

static inline topkgen_status tkg_no_memory_to_fit(void) {
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory to fit a table");
}

#endif
