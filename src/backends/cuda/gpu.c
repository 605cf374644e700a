#include "backends/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"

static topkgen_status find_device(int32_t ordinal, tkg_gpu *gpu) {
    if (tkg_arch_count == 0)
        return tkg_fail(TOPKGEN_NOT_BUILT,
                        "this is a CPU-only build: for a GPU, install the CUDA Toolkit and run "
                        "./configure again");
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
    return TKG_CUDA(cuDriverGetVersion, &device->driver_version);
}

static topkgen_status ask(const tkg_gpu *gpu, CUdevice_attribute attribute, int32_t *value) {
    return TKG_CUDA(cuDeviceGetAttribute, value, attribute, gpu->id);
}

static topkgen_status find_code(tkg_gpu *gpu) {
    int32_t major = 0;
    int32_t minor = 0;
    TKG_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    TKG_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    gpu->device.capability = major * 10 + minor;
    gpu->arch = tkg_find_arch(tkg_archs, tkg_arch_count, major, minor);
    if (gpu->arch) {
        gpu->device.arch = gpu->arch->name;
        return TOPKGEN_OK;
    }
    const tkg_arch *wanted = tkg_find_arch(tkg_known_archs, tkg_known_arch_count, major, minor);
    if (!wanted)
        return tkg_fail(TOPKGEN_NOT_BUILT,
                        "%s has compute capability %d.%d, for which this release has no --arch",
                        gpu->device.name, major, minor);
    return tkg_fail(TOPKGEN_NOT_BUILT,
                    "this build has no code for %s (compute capability %d.%d): configure it with "
                    "--arch=%s",
                    gpu->device.name, major, minor, wanted->name);
}

static topkgen_status read_limits(tkg_gpu *gpu) {
    tkg_limits *limits = &gpu->limits;
    int32_t l2_bytes = 0;
    TKG_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &limits->sm_count));
    TKG_TRY(
        ask(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &limits->shared_per_block));
    TKG_TRY(
        ask(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &limits->shared_per_sm));
    TKG_TRY(
        ask(gpu, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, &limits->shared_reserved));
    TKG_TRY(ask(gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes));
    limits->l2_bytes = l2_bytes;
    limits->pdl = gpu->arch->pdl;
    limits->clusters[1] = limits->sm_count;
    limits->kernels = gpu->arch->kernels;
    limits->kernel_count = gpu->arch->kernel_count;
    return TOPKGEN_OK;
}

static topkgen_status load_images(tkg_gpu *gpu) {
    const tkg_arch *arch = gpu->arch;
    gpu->libraries = calloc((size_t)arch->image_count, sizeof(CUlibrary));
    gpu->kernels = calloc((size_t)arch->kernel_count, sizeof(CUkernel));
    if (!gpu->libraries || !gpu->kernels)
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a handle");
    for (int32_t i = 0; i < arch->image_count; i++)
        TKG_TRY(TKG_CUDA(cuLibraryLoadData, &gpu->libraries[i], arch->images[i].data, NULL, NULL, 0,
                         NULL, NULL, 0));
    for (int32_t i = 0; i < arch->kernel_count; i++)
        TKG_TRY(TKG_CUDA(cuLibraryGetKernel, &gpu->kernels[i],
                         gpu->libraries[arch->kernels[i].image], arch->kernels[i].name));
    return TOPKGEN_OK;
}

/* The driver would otherwise load each kernel at its first launch, which may synchronise. */
static topkgen_status load_into_current_context(const tkg_gpu *gpu) {
    CUfunction function = NULL;
    for (int32_t i = 0; i < gpu->arch->kernel_count; i++)
        TKG_TRY(TKG_CUDA(cuKernelGetFunction, &function, gpu->kernels[i]));
    return TOPKGEN_OK;
}

/* These hold in every context of the device. Returns the largest cluster that all kernels allow. */
static topkgen_status set_attributes(const tkg_gpu *gpu, int32_t *largest_cluster) {
    enum { PORTABLE_CLUSTER = 8 };
    *largest_cluster = gpu->arch->clusters ? TKG_MAX_BLOCKS : 1;
    for (int32_t i = 0; i < gpu->arch->kernel_count; i++) {
        TKG_TRY(TKG_CUDA(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                         gpu->limits.shared_per_block, gpu->kernels[i], gpu->id));
        if (*largest_cluster > PORTABLE_CLUSTER &&
            tkg_cuda.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                                          gpu->kernels[i], gpu->id) != CUDA_SUCCESS)
            *largest_cluster = PORTABLE_CLUSTER;
    }
    return TOPKGEN_OK;
}

/* A block that takes all the shared memory has its SM to itself, whichever kernel it runs. */
static topkgen_status ask_cluster_capacity(tkg_gpu *gpu, int32_t largest_cluster) {
    tkg_limits *limits = &gpu->limits;
    int32_t kernel = 0;
    while (kernel < limits->kernel_count && limits->kernels[kernel].level != TKG_LEVEL_CLUSTER)
        kernel++;
    if (kernel == limits->kernel_count) return TOPKGEN_OK;
    CUfunction function = NULL;
    TKG_TRY(TKG_CUDA(cuKernelGetFunction, &function, gpu->kernels[kernel]));
    for (int32_t size = 2; size <= largest_cluster; size++) {
        const tkg_grid grid = {.x = (uint32_t)limits->sm_count,
                               .y = (uint32_t)size,
                               .threads = (uint32_t)limits->kernels[kernel].threads,
                               .shared_bytes = (uint32_t)limits->shared_per_block,
                               .cluster_y = (uint32_t)size};
        CUlaunchAttribute attributes[2];
        const CUlaunchConfig config = tkg_cuda_config(&grid, NULL, attributes);
        int count = 0;
        if (tkg_cuda.cuOccupancyMaxActiveClusters(&count, function, &config) == CUDA_SUCCESS)
            limits->clusters[size] = count;
    }
    return TOPKGEN_OK;
}

static topkgen_status prepare_kernels(tkg_gpu *gpu) {
    int32_t largest_cluster = 1;
    TKG_TRY(load_images(gpu));
    TKG_TRY(set_attributes(gpu, &largest_cluster));
    TKG_TRY(load_into_current_context(gpu));
    return ask_cluster_capacity(gpu, largest_cluster);
}

static bool current_context_is_on(const tkg_gpu *gpu) {
    CUdevice device = 0;
    return tkg_cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == gpu->id;
}

static void pop_context(void) {
    CUcontext popped = NULL;
    tkg_cuda.cuCtxPopCurrent(&popped);
}

topkgen_status tkg_gpu_open(int32_t ordinal, tkg_gpu *gpu) {
    TKG_TRY(find_device(ordinal, gpu));
    TKG_TRY(find_code(gpu));
    TKG_TRY(read_limits(gpu));
    TKG_TRY(TKG_CUDA(cuDevicePrimaryCtxRetain, &gpu->device.context, gpu->id));
    TKG_TRY(TKG_CUDA(cuCtxPushCurrent, gpu->device.context));
    const topkgen_status status = prepare_kernels(gpu);
    pop_context();
    if (status != TOPKGEN_OK)
        return tkg_fail(status,
                        "cannot load the %s kernels, built with CUDA %s, on a driver for CUDA "
                        "%d.%d: %s",
                        gpu->arch->name, tkg_toolkit_version, gpu->device.driver_version / 1000,
                        gpu->device.driver_version % 1000 / 10, topkgen_last_error());

    CUcontext current = NULL;
    TKG_TRY(TKG_CUDA(cuCtxGetCurrent, &current));
    if (current && current != gpu->device.context && current_context_is_on(gpu))
        return load_into_current_context(gpu);
    return TOPKGEN_OK;
}

/* Errors do not matter here: at the process's exit the driver may be gone already. */
void tkg_gpu_close(tkg_gpu *gpu) {
    for (int32_t i = 0; gpu->libraries && i < gpu->arch->image_count; i++)
        if (gpu->libraries[i]) tkg_cuda.cuLibraryUnload(gpu->libraries[i]);
    if (gpu->device.context) tkg_cuda.cuDevicePrimaryCtxRelease(gpu->id);
    free(gpu->libraries);
    free(gpu->kernels);
    *gpu = (tkg_gpu){0};
}

bool tkg_mask_limits(const tkg_mask *mask, tkg_limits *limits) {
    bool changed = mask->no_pdl && limits->pdl;
    limits->pdl = limits->pdl && !mask->no_pdl;
    if (mask->shared_per_block > 0 && mask->shared_per_block < limits->shared_per_block) {
        limits->shared_per_sm -= limits->shared_per_block - mask->shared_per_block;
        limits->shared_per_block = mask->shared_per_block;
        changed = true;
    }
    if (mask->sm_count > 0 && mask->sm_count < limits->sm_count) limits->sm_count = mask->sm_count;
    for (int32_t size = 1; size <= TKG_MAX_BLOCKS; size++) {
        const int32_t most = mask->no_clusters && size > 1 ? 0 : limits->sm_count / size;
        if (limits->clusters[size] > most) {
            limits->clusters[size] = most;
            changed = true;
        }
    }
    return changed;
}

static topkgen_status launch_all(const tkg_gpu *gpu, tkg_launch *launches, int count,
                                 CUstream stream) {
    for (tkg_launch *launch = launches; launch < launches + count; launch++) {
        const tkg_grid grid = {.x = launch->grid_x,
                               .y = launch->grid_y,
                               .threads = launch->threads,
                               .shared_bytes = launch->shared_bytes,
                               .cluster_y = launch->grid_y,
                               .pdl = launch->pdl};
        const topkgen_status status =
            tkg_cuda_launch(gpu->kernels[launch->kernel], &grid, &launch->params, stream);
        if (status != TOPKGEN_OK)
            return tkg_fail(status, "%s: %s", gpu->limits.kernels[launch->kernel].name,
                            topkgen_last_error());
    }
    return TOPKGEN_OK;
}

/* NULL, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD, which stand for a stream of any context. */
static bool is_default_stream(CUstream stream) {
    return (uintptr_t)stream <= 2;
}

topkgen_status tkg_gpu_enqueue(const tkg_gpu *gpu, tkg_launch *launches, int count,
                               CUstream stream) {
    CUcontext current = NULL;
    CUcontext context = gpu->device.context;
    TKG_TRY(TKG_CUDA(cuCtxGetCurrent, &current));
    if (!is_default_stream(stream))
        TKG_TRY(TKG_CUDA(cuStreamGetCtx, stream, &context));
    else if (current && current != context && current_context_is_on(gpu))
        context = current;

    if (context != current) TKG_TRY(TKG_CUDA(cuCtxPushCurrent, context));
    const topkgen_status status =
        context == gpu->device.context || current_context_is_on(gpu)
            ? launch_all(gpu, launches, count, stream)
            : tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                       "stream belongs to another GPU than the handle's device %d",
                       gpu->device.ordinal);
    if (context != current) pop_context();
    return status;
}
