/* One GPU with its kernels loaded. Nothing in it changes between open and close. */
#ifndef TKG_CUDA_GPU_H
#define TKG_CUDA_GPU_H

#include "backends/cuda/driver.h"
#include "core/route.h"
#include "registry.h"

/* Makes a GPU look smaller, so that it takes the routes of another. Zero changes nothing. */
typedef struct tkg_mask {
    bool no_clusters;
    bool no_pdl;
    int32_t shared_per_block; /* at most this many bytes; shared_per_sm shrinks with it */
    int32_t sm_count;         /* at most this many */
} tkg_mask;

typedef struct tkg_device {
    char name[128];
    int32_t ordinal;
    int32_t capability;     /* 90 for 9.0 */
    int32_t driver_version; /* 13000 for CUDA 13.0 */
    size_t memory_bytes;
    const char *arch;  /* the built architecture that runs on it, such as "sm_90a" */
    CUcontext context; /* its primary context, which the handle retains but leaves not current */
} tkg_device;

typedef struct tkg_gpu {
    tkg_device device;
    tkg_limits limits;
    CUdevice id;
    const tkg_arch *arch;
    CUlibrary *libraries; /* one for each of the architecture's images */
    CUkernel *kernels;    /* in the order of limits.kernels */
} tkg_gpu;

/* `gpu` starts zeroed, and needs closing even after a failure. */
topkgen_status tkg_gpu_open(int32_t ordinal, tkg_gpu *gpu);
void tkg_gpu_close(tkg_gpu *gpu);

/* Returns whether the mask took anything away. */
bool tkg_mask_limits(const tkg_mask *mask, tkg_limits *limits);

/* Launches in the stream's context, and leaves the thread's current context as it was. */
topkgen_status tkg_gpu_enqueue(const tkg_gpu *gpu, tkg_launch *launches, int count,
                               CUstream stream);

#endif
