#include "backends/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

tkg_driver tkg_cuda;

static void *library;
static char load_failure[TKG_MESSAGE_SIZE];

static const struct {
    const char *symbol;
    size_t offset;
} entries[] = {
#define ENTRY(name, suffix, version, parameters) {#name suffix, offsetof(tkg_driver, name)},
    TKG_CUDA_FUNCTIONS(ENTRY)
#undef ENTRY
};

/* The driver stays open for the life of the process, as it does under the CUDA runtime. */
static void open_driver(void) {
    library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(load_failure, sizeof load_failure, "no NVIDIA driver: %s", dlerror());
        return;
    }
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        void *address = dlsym(library, entries[i].symbol);
        if (!address) {
            (void)snprintf(load_failure, sizeof load_failure,
                           "the NVIDIA driver lacks %s: update it to one for CUDA 12.4 or later",
                           entries[i].symbol);
            return;
        }
        memcpy((char *)&tkg_cuda + entries[i].offset, (const void *)&address, sizeof address);
    }
}

topkgen_status tkg_driver_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
    if (load_failure[0]) {
        return tkg_fail(TOPKGEN_NO_DEVICE, "%s", load_failure);
    }
    if (TKG_CUDA(cuInit, 0) != TOPKGEN_OK) {
        return tkg_fail(TOPKGEN_NO_DEVICE, "no usable GPU: %s", topkgen_last_error());
    }
    return TOPKGEN_OK;
}

bool tkg_driver_may_have_gpus(void) {
    if (tkg_driver_load() == TOPKGEN_OK) return true;
    return library && (load_failure[0] || tkg_cuda.cuInit(0) != CUDA_ERROR_NO_DEVICE);
}

topkgen_status tkg_cuda_status(CUresult result, const char *what) {
    if (result == CUDA_SUCCESS) {
        return TOPKGEN_OK;
    }
    const char *name = NULL;
    const char *text = NULL;
    tkg_cuda.cuGetErrorName(result, &name);
    tkg_cuda.cuGetErrorString(result, &text);
    return tkg_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? TOPKGEN_OUT_OF_MEMORY : TOPKGEN_CUDA_ERROR,
                    "%s failed: %s (%s, %u)", what, text ? text : "unknown error",
                    name ? name : "CUresult", (unsigned)result);
}

CUlaunchConfig tkg_cuda_config(const tkg_launch *launch, CUstream stream,
                               CUlaunchAttribute attributes[TKG_CUDA_ATTRIBUTES]) {
    unsigned count = 0;
    if (launch->grid_y > 1) {
        attributes[count++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                  .value.clusterDim = {1, launch->grid_y, 1}};
    }
    if (launch->grid_y > 1 && launch->packs) {
        attributes[count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
            .value.clusterSchedulingPolicyPreference = CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING};
    }
    if (launch->pdl) {
        attributes[count++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                .value.programmaticStreamSerializationAllowed = 1};
    }
    return (CUlaunchConfig){.gridDimX = launch->grid_x,
                            .gridDimY = launch->grid_y,
                            .gridDimZ = 1,
                            .blockDimX = launch->threads,
                            .blockDimY = 1,
                            .blockDimZ = 1,
                            .sharedMemBytes = launch->shared_bytes,
                            .hStream = stream,
                            .attrs = attributes,
                            .numAttrs = count};
}
