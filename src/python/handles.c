#include "python/handles.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "core/error.h"
#include "python/values.h"

enum { MAX_GPUS = 128, CAPTURE_MODE_RELAXED = 2 };

static topkgen_handle *_Atomic handles[MAX_GPUS - TKG_HOST];

static bool has_slot(int32_t device) {
    return device >= TKG_HOST && device < MAX_GPUS;
}

topkgen_handle *tkg_find_handle(int32_t device) {
    return has_slot(device) ? atomic_load(&handles[device - TKG_HOST]) : NULL;
}

/* Loading kernels touches no stream, but only the relaxed mode promises that it cannot spoil a
 * capture under way, in this thread or another. */
static topkgen_status create_beside_capture(const topkgen_options *options,
                                            topkgen_handle **handle) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, "cuThreadExchangeStreamCaptureMode") : NULL;
    int (*exchange)(int *) = NULL;
    memcpy((void *)&exchange, (const void *)&symbol, sizeof symbol);

    int mode = CAPTURE_MODE_RELAXED;
    const bool relaxed = exchange && exchange(&mode) == 0;
    const topkgen_status status = topkgen_create(options, handle);
    if (relaxed) {
        exchange(&mode);
    }
    if (driver) {
        dlclose(driver);
    }
    return status;
}

topkgen_status tkg_open_handle(int32_t device, topkgen_options options) {
    if (!has_slot(device)) {
        return tkg_fail(TOPKGEN_NO_DEVICE, "cuda:%d is past the limit of %d GPUs", device,
                        MAX_GPUS);
    }
    topkgen_handle *handle = NULL;
    if (device == TKG_HOST) {
        options.backend = TOPKGEN_BACKEND_CPU;
        TKG_TRY(topkgen_create(&options, &handle));
    } else {
        options.backend = TOPKGEN_BACKEND_CUDA;
        options.device = device;
        TKG_TRY(create_beside_capture(&options, &handle));
    }
    atomic_store(&handles[device - TKG_HOST], handle);
    return TOPKGEN_OK;
}

void tkg_forget_handles(void) {
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        atomic_store(&handles[i], NULL);
    }
}
