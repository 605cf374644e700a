/* Streams, graphs, events, and the memory calls that they order. Work waits in its stream until
 * something synchronises with it, so a missing synchronisation reads stale data, as on a GPU. */
#include <stdlib.h>
#include <string.h>

#include "queues.h"

struct CUgraphExec_st {
    work_list list;
};

static _Thread_local CUstream capturing_here;

/* The NULL stream, and the legacy and per-thread ones. */
static bool is_default(CUstream stream) {
    return (uintptr_t)stream <= 2;
}

CUcontext fake_stream_context(CUstream stream) {
    return is_default(stream) ? fake_current_context() : stream->context;
}

static void drain_streams(bool only_blocking) {
    for (CUstream stream = fake_streams; stream; stream = stream->next)
        if (stream->blocking || !only_blocking) fake_finish(&stream->waiting);
}

static CUresult enqueue(CUstream stream, const work *item, const void *payload) {
    if (!is_default(stream)) {
        const CUresult result =
            fake_append(stream->capture ? stream->capture : &stream->waiting, item, payload);
        if (fake_setting("CUDA_LAUNCH_BLOCKING", 0)) fake_finish(&stream->waiting);
        return result;
    }
    if (!fake_current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    work_list alone = {0};
    const CUresult result = fake_append(&alone, item, payload);
    drain_streams(true);
    fake_finish(&alone);
    return result;
}

static CUresult spoil_capture(CUstream stream, const char *what) {
    stream->capture_failed = true;
    return fake_refuse(FAKE_CAPTURE_UNSUPPORTED, "%s during a capture", what);
}

/* For calls that need a context, and that a capture on this thread forbids. */
static CUresult check_idle(const char *what) {
    if (!fake_current_context())
        return fake_refuse(CUDA_ERROR_INVALID_CONTEXT, "%s: no context", what);
    if (capturing_here && capturing_here->capture_is_strict)
        return spoil_capture(capturing_here, what);
    return CUDA_SUCCESS;
}

CUresult fake_enqueue_launch(CUstream stream, const emu_launch *launch) {
    const work item = {.kind = WORK_LAUNCH,
                       .launch = *launch,
                       .sms = *fake_context_sms(fake_stream_context(stream)),
                       .payload_bytes = launch->kernel->argument_bytes};
    return enqueue(stream, &item, launch->argument);
}

/* ---- Streams. */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    FAKE_LOCKED;
    if (!fake_current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    *stream = malloc(sizeof **stream);
    if (!*stream) return CUDA_ERROR_OUT_OF_MEMORY;
    **stream = (struct CUstream_st){.context = fake_current_context(),
                                    .blocking = !(flags & CU_STREAM_NON_BLOCKING),
                                    .next = fake_streams};
    fake_streams = *stream;
    fake_count_stream((*stream)->context, 1);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    FAKE_LOCKED;
    CUstream *link = &fake_streams;
    while (*link && *link != stream)
        link = &(*link)->next;
    if (!*link) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) return spoil_capture(stream, "cuStreamDestroy");
    fake_finish(&stream->waiting);
    *link = stream->next;
    fake_count_stream(stream->context, -1);
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    FAKE_LOCKED;
    if (is_default(stream)) {
        drain_streams(true);
        return check_idle("cuStreamSynchronize");
    }
    if (stream->capture) return spoil_capture(stream, "cuStreamSynchronize");
    fake_finish(&stream->waiting);
    return CUDA_SUCCESS;
}

/* ---- Graphs. */

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    FAKE_LOCKED;
    if (is_default(stream)) return FAKE_CAPTURE_UNSUPPORTED;
    if (stream->capture) return FAKE_ILLEGAL_STATE;
    stream->capture = calloc(1, sizeof *stream->capture);
    if (!stream->capture) return CUDA_ERROR_OUT_OF_MEMORY;
    stream->capture_failed = false;
    stream->capture_is_strict = mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    capturing_here = stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    FAKE_LOCKED;
    if (is_default(stream) || !stream->capture) return FAKE_ILLEGAL_STATE;
    *graph = stream->capture;
    stream->capture = NULL;
    capturing_here = NULL;
    if (!stream->capture_failed) return CUDA_SUCCESS;
    cuGraphDestroy(*graph);
    *graph = NULL;
    return FAKE_CAPTURE_INVALIDATED;
}

CUresult cuGraphDestroy(CUgraph graph) {
    if (!graph) return CUDA_ERROR_INVALID_VALUE;
    fake_discard(graph);
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    FAKE_LOCKED;
    if (!graph || flags) return CUDA_ERROR_INVALID_VALUE;
    if (!fake_current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    *executable = calloc(1, sizeof **executable);
    CUresult result = *executable ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    int launches_left = fake_setting("TKG_FAKE_GRAPH_LAUNCHES", INT32_MAX);
    for (const work *item = graph->first; item && result == CUDA_SUCCESS; item = item->next) {
        work copy = *item;
        copy.skipped = item->kind == WORK_LAUNCH && launches_left-- <= 0;
        result = fake_append(&(*executable)->list, &copy, item->payload);
    }
    return result;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    FAKE_LOCKED;
    if (!executable) return CUDA_ERROR_INVALID_VALUE;
    if (!is_default(stream) && stream->capture) return spoil_capture(stream, "cuGraphLaunch");
    CUresult result = CUDA_SUCCESS;
    for (const work *item = executable->list.first; item && !result; item = item->next)
        result = enqueue(stream, item, item->payload);
    return result;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    if (!executable) return CUDA_ERROR_INVALID_VALUE;
    fake_discard(&executable->list);
    free(executable);
    return CUDA_SUCCESS;
}

/* ---- Events. */

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    FAKE_LOCKED;
    if (!fake_current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    *event = malloc(sizeof **event);
    if (!*event) return CUDA_ERROR_OUT_OF_MEMORY;
    **event = (struct CUevent_st){.timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    FAKE_LOCKED;
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    /* In a capture it only marks a dependency, and has no time. */
    event->recorded = is_default(stream) || !stream->capture;
    if (!event->recorded) return CUDA_SUCCESS;
    event->pending = true;
    return enqueue(stream, &(work){.kind = WORK_EVENT, .event = event}, NULL);
}

CUresult cuEventSynchronize(CUevent event) {
    FAKE_LOCKED;
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    for (CUstream stream = fake_streams; stream; stream = stream->next)
        for (const work *item = stream->waiting.first; item; item = item->next)
            if (item->event == event) {
                fake_finish(&stream->waiting);
                break;
            }
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    const CUresult result = cuEventSynchronize(event);
    free(event);
    return result;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    FAKE_LOCKED;
    if (!start || !end || !start->recorded || !end->recorded || !start->timed || !end->timed)
        return CUDA_ERROR_INVALID_HANDLE;
    if (start->pending || end->pending) return FAKE_NOT_READY;
    *milliseconds = (float)((end->microseconds - start->microseconds) / 1000);
    return CUDA_SUCCESS;
}

/* ---- Memory. All host memory counts as pageable. */

static void *host_address(CUdeviceptr pointer) {
    return (void *)(uintptr_t)pointer;
}

static CUresult check_range(CUdeviceptr start, size_t bytes) {
    if (bytes == 0 || emu_is_device_range(host_address(start), bytes)) return CUDA_SUCCESS;
    return fake_refuse(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %#llx are not in one allocation",
                       bytes, start);
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes) {
    FAKE_LOCKED;
    const CUresult result = check_idle("cuMemAlloc");
    if (result != CUDA_SUCCESS) return result;
    if (bytes == 0) return fake_refuse(CUDA_ERROR_INVALID_VALUE, "cuMemAlloc of 0 bytes");
    *pointer = bytes <= fake_free_bytes() ? (uintptr_t)emu_allocate(bytes) : 0;
    return *pointer ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree(CUdeviceptr pointer) {
    FAKE_LOCKED;
    const CUresult result = check_idle("cuMemFree");
    if (result != CUDA_SUCCESS || pointer == 0) return result;
    drain_streams(false);
    if (emu_free(host_address(pointer))) return CUDA_SUCCESS;
    return fake_refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation", pointer);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    FAKE_LOCKED;
    const CUresult result = check_range(to, bytes);
    if (result != CUDA_SUCCESS || bytes == 0) return result;
    work item = {.kind = WORK_COPY, .to = host_address(to), .bytes = bytes};
    /* A graph reads the host at each replay; a stream takes a copy now. */
    if (is_default(stream) || stream->capture)
        item.from = from;
    else
        item.payload_bytes = bytes;
    return enqueue(stream, &item, from);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    FAKE_LOCKED;
    const CUresult result = check_range(from, bytes);
    if (result != CUDA_SUCCESS || bytes == 0) return result;
    const work item = {.kind = WORK_COPY, .to = to, .from = host_address(from), .bytes = bytes};
    return enqueue(stream, &item, NULL);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    FAKE_LOCKED;
    const CUresult result = check_range(to, bytes);
    return result ? result : cuMemcpyDtoHAsync(host_address(to), from, bytes, stream);
}

static CUresult fill(CUdeviceptr to, uint32_t pattern, size_t bytes, CUstream stream) {
    FAKE_LOCKED;
    const CUresult result = check_range(to, bytes);
    if (result != CUDA_SUCCESS || bytes == 0) return result;
    const work item = {
        .kind = WORK_FILL, .to = host_address(to), .bytes = bytes, .pattern = pattern};
    return enqueue(stream, &item, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return fill(to, value * 0x01010101U, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    if (to % 4) return fake_refuse(CUDA_ERROR_INVALID_VALUE, "misaligned cuMemsetD32Async");
    return fill(to, value, count * 4, stream);
}
