/* One GPU with its kernels loaded. */
#ifndef TKG_CUDA_GPU_H
#define TKG_CUDA_GPU_H

#include "backends/cuda/driver.h"
#include "core/backend.h"

typedef struct tkg_gpu {
    tkg_device device;
    CUdevice id;
    CUcontext context;    /* its primary context, which it retains but leaves not current */
    CUlibrary *libraries; /* one for each of the architecture's images */
    CUkernel *kernels;    /* in the order of the architecture's */
} tkg_gpu;

extern const tkg_runtime tkg_cuda_runtime;

static inline const tkg_gpu *tkg_gpu_of(const tkg_device *device) {
    return (const tkg_gpu *)device;
}

static inline topkgen_status tkg_gpu_attribute(const tkg_gpu *gpu, CUdevice_attribute attribute,
                                               int32_t *value) {
    return TKG_CUDA(cuDeviceGetAttribute, value, attribute, gpu->id);
}

#endif
