#include "backends/cuda/contexts.h"

#include "core/error.h"

bool tkg_current_context_is_on(const tkg_gpu *gpu) {
    CUdevice device = 0;
    return tkg_cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == gpu->id;
}

/* A block that takes all the shared memory has its SM to itself, whichever kernel it runs. */
topkgen_status tkg_ask_cluster_capacity(const tkg_gpu *gpu, int32_t largest, tkg_limits *limits) {
    CUfunction function = NULL;
    TKG_TRY(TKG_CUDA(cuKernelGetFunction, &function, gpu->kernels[0]));
    for (int32_t size = 2; size <= largest; size++) {
        const tkg_launch launch = {.grid_x = (uint32_t)limits->sm_count,
                                   .grid_y = (uint32_t)size,
                                   .threads = (uint32_t)limits->kernels[0].threads,
                                   .shared_bytes = (uint32_t)limits->shared_per_block};
        CUlaunchAttribute attributes[TKG_CUDA_ATTRIBUTES];
        const CUlaunchConfig config = tkg_cuda_config(&launch, NULL, attributes);
        int count = 0;
        const CUresult result = tkg_cuda.cuOccupancyMaxActiveClusters(&count, function, &config);
        limits->clusters[size] = result == CUDA_SUCCESS ? count : 0;
    }
    return TOPKGEN_OK;
}

/* NULL, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD, which stand for a stream of any context. */
static bool is_default_stream(CUstream stream) {
    return (uintptr_t)stream <= 2;
}

static topkgen_status context_of(const tkg_gpu *gpu, CUstream stream, CUcontext *context) {
    if (is_default_stream(stream)) {
        TKG_TRY(TKG_CUDA(cuCtxGetCurrent, context));
        if (*context != gpu->context && !(*context && tkg_current_context_is_on(gpu)))
            *context = gpu->context;
        return TOPKGEN_OK;
    }
    const CUresult result = tkg_cuda.cuStreamGetCtx(stream, context);
    /* Before CUDA 13, that refuses a green context's stream. */
    CUgreenCtx green = NULL;
    if (result != CUDA_SUCCESS && tkg_cuda.cuStreamGetGreenCtx(stream, &green) == CUDA_SUCCESS &&
        green)
        return TKG_CUDA(cuCtxFromGreenCtx, context, green);
    return tkg_cuda_status(result, "cuStreamGetCtx");
}

topkgen_status tkg_locate_on_gpu(const tkg_device *device, tkg_place *place) {
    const tkg_gpu *gpu = tkg_gpu_of(device);
    CUcontext context = NULL;
    TKG_TRY(context_of(gpu, place->stream, &context));
    place->context = context;
    if (context == gpu->context) return TOPKGEN_OK;
    /* A destroyed context's address may come back with other SMs, but its id does not. */
    unsigned long long id = 0;
    TKG_TRY(TKG_CUDA(cuCtxGetId, context, &id));
    place->context_id = id + 1;
    return TOPKGEN_OK;
}

static topkgen_status narrow_to_current(const tkg_gpu *gpu, CUcontext context, tkg_limits *limits) {
    if (!tkg_current_context_is_on(gpu))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                        "stream belongs to another GPU than the handle's device %d",
                        gpu->device.ordinal);
    /* A system without green contexts refuses the question, and its contexts have every SM. */
    CUdevResource sms = {0};
    if (tkg_cuda.cuCtxGetDevResource(context, &sms, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
        sms.sm.smCount > 0 && sms.sm.smCount < (unsigned)limits->sm_count)
        limits->sm_count = limits->clusters[1] = (int32_t)sms.sm.smCount;

    tkg_limits own = *limits;
    int32_t largest = 1;
    while (largest < TKG_LARGEST_CLUSTER && limits->clusters[largest + 1] > 0)
        largest++;
    TKG_TRY(tkg_ask_cluster_capacity(gpu, largest, &own));
    for (int32_t size = 2; size <= largest; size++)
        if (own.clusters[size] < limits->clusters[size])
            limits->clusters[size] = own.clusters[size];
    return TOPKGEN_OK;
}

topkgen_status tkg_narrow_to_context(const tkg_device *device, const tkg_place *place,
                                     tkg_limits *limits) {
    TKG_TRY(TKG_CUDA(cuCtxPushCurrent, place->context));
    const topkgen_status status = narrow_to_current(tkg_gpu_of(device), place->context, limits);
    tkg_cuda_runtime.leave();
    return status;
}
