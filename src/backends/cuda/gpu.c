#include "backends/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/code.h"
#include "backends/cuda/contexts.h"
#include "core/error.h"

static topkgen_status find_device(int32_t ordinal, tkg_gpu *gpu) {
    TKG_TRY(tkg_driver_load());
    int count = 0;
    TKG_TRY(TKG_CUDA(cuDeviceGetCount, &count));
    if (ordinal >= count)
        return tkg_fail(TOPKGEN_NO_DEVICE, "device is %d, but the driver shows %d GPU%s", ordinal,
                        count, count == 1 ? "" : "s");
    tkg_device *device = &gpu->device;
    device->ordinal = ordinal;
    TKG_TRY(TKG_CUDA(cuDeviceGet, &gpu->id, ordinal));
    TKG_TRY(TKG_CUDA(cuDeviceGetName, device->name, sizeof device->name, gpu->id));
    TKG_TRY(TKG_CUDA(cuDeviceTotalMem, &device->memory_bytes, gpu->id));
    int version = 0;
    TKG_TRY(TKG_CUDA(cuDriverGetVersion, &version));
    (void)snprintf(device->driver, sizeof device->driver, "%d.%d", version / 1000,
                   version % 1000 / 10);
    return TOPKGEN_OK;
}

static topkgen_status read_limits(tkg_gpu *gpu) {
    tkg_limits *limits = &gpu->device.limits;
    int32_t l2_bytes = 0;
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &limits->sm_count));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                              &limits->shared_per_block));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                              &limits->shared_per_sm));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK,
                              &limits->shared_reserved));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes));
    limits->l2_bytes = l2_bytes;
    limits->pdl = gpu->device.arch->pdl;
    limits->clusters[1] = limits->sm_count;
    limits->kernels = gpu->device.arch->kernels;
    limits->kernel_count = gpu->device.arch->kernel_count;
    return TOPKGEN_OK;
}

/* The driver would otherwise load each kernel at its first launch, which may synchronise. */
static topkgen_status load_into_current_context(const tkg_gpu *gpu) {
    CUfunction function = NULL;
    for (int32_t i = 0; i < gpu->device.arch->kernel_count; i++)
        TKG_TRY(TKG_CUDA(cuKernelGetFunction, &function, gpu->kernels[i]));
    return TOPKGEN_OK;
}

/* These hold in every context of the device. Returns the largest cluster that all kernels allow. */
static topkgen_status set_attributes(const tkg_gpu *gpu, int32_t *largest_cluster) {
    enum { PORTABLE_CLUSTER = 8 };
    *largest_cluster = gpu->device.arch->clusters ? TKG_LARGEST_CLUSTER : 1;
    for (int32_t i = 0; i < gpu->device.arch->kernel_count; i++) {
        TKG_TRY(TKG_CUDA(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                         gpu->device.limits.shared_per_block, gpu->kernels[i], gpu->id));
        if (*largest_cluster > PORTABLE_CLUSTER &&
            tkg_cuda.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                                          gpu->kernels[i], gpu->id) != CUDA_SUCCESS)
            *largest_cluster = PORTABLE_CLUSTER;
    }
    return TOPKGEN_OK;
}

static topkgen_status prepare_kernels(tkg_gpu *gpu) {
    int32_t largest_cluster = 1;
    TKG_TRY(tkg_load_images(gpu));
    TKG_TRY(set_attributes(gpu, &largest_cluster));
    TKG_TRY(load_into_current_context(gpu));
    return tkg_ask_cluster_capacity(gpu, largest_cluster, &gpu->device.limits);
}

static topkgen_status open_gpu(const tkg_target *target, const topkgen_options *options,
                               const char *arch, tkg_device **device) {
    if (!target->built->name)
        return tkg_fail(TOPKGEN_NOT_BUILT,
                        "this is a CPU-only build: for a GPU, install the CUDA Toolkit and run "
                        "./configure again");
    tkg_gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a handle");
    gpu->device.backend = target->backend;
    *device = &gpu->device;
    TKG_TRY(find_device(options->device, gpu));
    TKG_TRY(tkg_find_code(target, arch, gpu));
    TKG_TRY(read_limits(gpu));
    TKG_TRY(TKG_CUDA(cuDevicePrimaryCtxRetain, &gpu->context, gpu->id));
    TKG_TRY(TKG_CUDA(cuCtxPushCurrent, gpu->context));
    const topkgen_status status = prepare_kernels(gpu);
    tkg_cuda_runtime.leave();
    if (status != TOPKGEN_OK) return tkg_explain_load_failure(target, gpu, status);

    CUcontext current = NULL;
    TKG_TRY(TKG_CUDA(cuCtxGetCurrent, &current));
    if (current && current != gpu->context && tkg_current_context_is_on(gpu))
        return load_into_current_context(gpu);
    return TOPKGEN_OK;
}

/* Errors do not matter here: at the process's exit the driver may be gone already. */
static void close_gpu(tkg_device *device) {
    tkg_gpu *gpu = (tkg_gpu *)device;
    for (int32_t i = 0; gpu->libraries && i < gpu->device.arch->image_count; i++)
        if (gpu->libraries[i]) tkg_cuda.cuLibraryUnload(gpu->libraries[i]);
    if (gpu->context) tkg_cuda.cuDevicePrimaryCtxRelease(gpu->id);
    free(gpu->libraries);
    free(gpu->kernels);
    free(gpu);
}

/* Swaps the tkg_tiling at `place` for the driver's form of it. */
static topkgen_status encode_tiling(unsigned char *place) {
    static const uint32_t every_element[3] = {1, 1, 1};
    tkg_tiling tiling;
    CUtensorMap map;
    _Static_assert(sizeof tiling <= sizeof map && sizeof map == TKG_TILE_MAP_BYTES, "one place");
    memcpy(&tiling, place, sizeof tiling);
    const bool floats = tiling.of_floats;
    TKG_TRY(TKG_CUDA(cuTensorMapEncodeTiled, &map,
                     floats ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT8, 3,
                     (void *)tiling.base, tiling.extents, tiling.pitches, tiling.tile,
                     every_element, CU_TENSOR_MAP_INTERLEAVE_NONE,
                     floats ? CU_TENSOR_MAP_SWIZZLE_NONE : CU_TENSOR_MAP_SWIZZLE_128B,
                     CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                     floats ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                            : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    memcpy(place, &map, sizeof map);
    return TOPKGEN_OK;
}

static topkgen_status launch_all(const tkg_gpu *gpu, tkg_launch *launches, int count,
                                 CUstream stream) {
    for (tkg_launch *launch = launches; launch < launches + count; launch++) {
        for (; launch->tilings > 0; launch->tilings--)
            TKG_TRY(
                encode_tiling(launch->params + (size_t)(launch->tilings - 1) * TKG_TILE_MAP_BYTES));
        CUlaunchAttribute attributes[TKG_CUDA_ATTRIBUTES];
        const CUlaunchConfig config = tkg_cuda_config(launch, stream, attributes);
        void *argument = launch->params;
        /* The driver takes a CUkernel here, and finds its function in the stream's context. */
        CUkernel kernel = gpu->kernels[launch->kernel - gpu->device.arch->kernels];
        const topkgen_status status =
            TKG_CUDA(cuLaunchKernelEx, &config, (CUfunction)kernel, &argument, NULL);
        if (status != TOPKGEN_OK)
            return tkg_fail(status, "%s: %s", launch->kernel->name, topkgen_last_error());
    }
    return TOPKGEN_OK;
}

/* Leaves the thread's current context as it was. */
static topkgen_status launch_on_gpu(const tkg_device *device, tkg_launch *launches, int count,
                                    const tkg_place *place) {
    CUcontext current = NULL;
    TKG_TRY(TKG_CUDA(cuCtxGetCurrent, &current));
    if (place->context != current) TKG_TRY(TKG_CUDA(cuCtxPushCurrent, place->context));
    const topkgen_status status = launch_all(tkg_gpu_of(device), launches, count, place->stream);
    if (place->context != current) tkg_cuda_runtime.leave();
    return status;
}

const tkg_backend tkg_cuda_backend = {
    .tuned = true,
    .runtime = &tkg_cuda_runtime,
    .open = open_gpu,
    .close = close_gpu,
    .locate = tkg_locate_on_gpu,
    .narrow = tkg_narrow_to_context,
    .launch = launch_on_gpu,
};
