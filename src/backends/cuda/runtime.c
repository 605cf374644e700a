#include "backends/cuda/gpu.h"
#include "core/error.h"

static CUdeviceptr address(const void *memory) {
    return (CUdeviceptr)(uintptr_t)memory;
}

static topkgen_status enter(const tkg_device *device) {
    return TKG_CUDA(cuCtxPushCurrent, tkg_gpu_of(device)->context);
}

static void leave(void) {
    CUcontext popped = NULL;
    tkg_cuda.cuCtxPopCurrent(&popped);
}

static topkgen_status allocate(void **memory, size_t bytes) {
    CUdeviceptr allocated = 0;
    *memory = NULL;
    TKG_TRY(TKG_CUDA(cuMemAlloc, &allocated, bytes));
    *memory = (void *)(uintptr_t)allocated;
    return TOPKGEN_OK;
}

static void release(void *memory) {
    if (memory) tkg_cuda.cuMemFree(address(memory));
}

static topkgen_status copy(void *to, const void *from, size_t bytes, tkg_direction direction,
                           void *stream) {
    if (direction == TKG_TO_DEVICE)
        return TKG_CUDA(cuMemcpyHtoDAsync, address(to), from, bytes, stream);
    if (direction == TKG_TO_HOST)
        return TKG_CUDA(cuMemcpyDtoHAsync, to, address(from), bytes, stream);
    return TKG_CUDA(cuMemcpyDtoDAsync, address(to), address(from), bytes, stream);
}

static topkgen_status fill(void *to, uint32_t value, size_t element, size_t count, void *stream) {
    if (element == 1)
        return TKG_CUDA(cuMemsetD8Async, address(to), (unsigned char)value, count, stream);
    return TKG_CUDA(cuMemsetD32Async, address(to), value, count, stream);
}

static topkgen_status create_stream(void **stream) {
    CUstream created = NULL;
    TKG_TRY(TKG_CUDA(cuStreamCreate, &created, CU_STREAM_NON_BLOCKING));
    *stream = created;
    return TOPKGEN_OK;
}

static void destroy_stream(void *stream) {
    if (stream) tkg_cuda.cuStreamDestroy(stream);
}

static topkgen_status await_stream(void *stream) {
    return TKG_CUDA(cuStreamSynchronize, stream);
}

static topkgen_status create_partition(int32_t sm_count, bool remainder, tkg_partition *partition) {
    CUdevice device = 0;
    CUdevResource whole;
    CUdevResource parts[2] = {0};
    unsigned groups = 1;
    *partition = (tkg_partition){0};
    TKG_TRY(TKG_CUDA(cuCtxGetDevice, &device));
    TKG_TRY(TKG_CUDA(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM));
    TKG_TRY(TKG_CUDA(cuDevSmResourceSplitByCount, &parts[0], &groups, &whole, &parts[1], 0,
                     (unsigned)sm_count));
    CUdevResourceDesc descriptor = NULL;
    CUgreenCtx green = NULL;
    TKG_TRY(TKG_CUDA(cuDevResourceGenerateDesc, &descriptor, &parts[remainder], 1));
    TKG_TRY(TKG_CUDA(cuGreenCtxCreate, &green, descriptor, device, CU_GREEN_CTX_DEFAULT_STREAM));
    partition->context = green;
    partition->sm_count = (int32_t)parts[remainder].sm.smCount;
    /* cuGreenCtxStreamCreate() would need a 12.5 driver. */
    CUcontext context = NULL;
    TKG_TRY(TKG_CUDA(cuCtxFromGreenCtx, &context, green));
    TKG_TRY(TKG_CUDA(cuCtxPushCurrent, context));
    const topkgen_status status = create_stream(&partition->stream);
    leave();
    return status;
}

static void destroy_partition(tkg_partition *partition) {
    if (!partition || !partition->context) return;
    destroy_stream(partition->stream);
    tkg_cuda.cuGreenCtxDestroy(partition->context);
    *partition = (tkg_partition){0};
}

static topkgen_status create_event(void **event) {
    CUevent created = NULL;
    TKG_TRY(TKG_CUDA(cuEventCreate, &created, CU_EVENT_DEFAULT));
    *event = created;
    return TOPKGEN_OK;
}

static void destroy_event(void *event) {
    if (event) tkg_cuda.cuEventDestroy(event);
}

static topkgen_status record_event(void *event, void *stream) {
    return TKG_CUDA(cuEventRecord, event, stream);
}

static topkgen_status elapsed_ms(void *begin, void *end, float *ms) {
    TKG_TRY(TKG_CUDA(cuEventSynchronize, end));
    return TKG_CUDA(cuEventElapsedTime, ms, begin, end);
}

/* The strictest mode, which an engine may use too. */
static topkgen_status begin_capture(void *stream) {
    return TKG_CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static topkgen_status end_capture(void *stream, topkgen_status status, void **graph) {
    CUgraph captured = NULL;
    CUgraphExec replayable = NULL;
    const CUresult ended = tkg_cuda.cuStreamEndCapture(stream, &captured);
    if (status == TOPKGEN_OK) status = tkg_cuda_status(ended, "cuStreamEndCapture");
    if (status == TOPKGEN_OK)
        status = TKG_CUDA(cuGraphInstantiateWithFlags, &replayable, captured, 0);
    if (captured) tkg_cuda.cuGraphDestroy(captured);
    *graph = replayable;
    return status;
}

static topkgen_status replay(void *graph, void *stream) {
    return TKG_CUDA(cuGraphLaunch, graph, stream);
}

static void destroy_graph(void *graph) {
    if (graph) tkg_cuda.cuGraphExecDestroy(graph);
}

const tkg_runtime tkg_cuda_runtime = {
    .may_have_devices = tkg_driver_may_have_gpus,
    .enter = enter,
    .leave = leave,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .fill = fill,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .await_stream = await_stream,
    .create_partition = create_partition,
    .destroy_partition = destroy_partition,
    .create_event = create_event,
    .destroy_event = destroy_event,
    .record_event = record_event,
    .elapsed_ms = elapsed_ms,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .destroy_graph = destroy_graph,
};
