#ifndef TKG_TOPK_CHECK_CPU_SELECT_H
#define TKG_TOPK_CHECK_CPU_SELECT_H

#include "tools/common/cpu_handle.h"

/* One topkgen_select(), with a handle of its own. */
static inline topkgen_status tkg_cpu_select(const topkgen_args *args, const char *isa,
                                            int32_t threads) {
    topkgen_handle *handle = NULL;
    topkgen_status status = tkg_create_for_cpu(isa, threads, &handle);
    if (status == TOPKGEN_OK) status = topkgen_select(handle, args, NULL);
    topkgen_destroy(handle);
    return status;
}

#endif
