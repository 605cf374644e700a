#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/handle.h"
#include "tools/bench/timer.h"

enum { COLD_BYTES = 256 << 20, MAX_COPIES = 128, POISON = 0xA5 };

/* Doubles, so that a rising series of sizes reallocates seldom, but by no more than 256 MiB. */
static size_t with_headroom(size_t bytes) {
    return bytes + (bytes < COLD_BYTES ? bytes : COLD_BYTES) + 16;
}

topkgen_status tkg_reserve_host(tkg_host_buffer *buffer, size_t bytes) {
    if (buffer->data && bytes <= buffer->capacity) return TOPKGEN_OK;
    free(buffer->data);
    buffer->capacity = with_headroom(bytes);
    buffer->data = malloc(buffer->capacity);
    if (buffer->data) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
}

static void free_device(tkg_device_buffer *buffer) {
    if (buffer->address) tkg_cuda.cuMemFree(buffer->address);
    *buffer = (tkg_device_buffer){0};
}

topkgen_status tkg_reserve_device(tkg_device_buffer *buffer, size_t bytes) {
    if (buffer->address && bytes <= buffer->capacity) return TOPKGEN_OK;
    free_device(buffer);
    tkg_device_buffer grown = {.capacity = with_headroom(bytes)};
    TKG_TRY(TKG_CUDA(cuMemAlloc, &grown.address, grown.capacity));
    *buffer = grown;
    return TOPKGEN_OK;
}

topkgen_status tkg_timer_upload(tkg_timer *timer, tkg_device_buffer *to, const void *from,
                                size_t bytes) {
    TKG_TRY(tkg_reserve_device(to, bytes));
    TKG_TRY(TKG_CUDA(cuMemcpyHtoDAsync, to->address, from, bytes, timer->stream));
    return TKG_CUDA(cuStreamSynchronize, timer->stream);
}

static topkgen_status create_stream_and_events(tkg_timer *timer) {
    TKG_TRY(TKG_CUDA(cuStreamCreate, &timer->stream, CU_STREAM_NON_BLOCKING));
    TKG_TRY(TKG_CUDA(cuEventCreate, &timer->begin, CU_EVENT_DEFAULT));
    return TKG_CUDA(cuEventCreate, &timer->end, CU_EVENT_DEFAULT);
}

topkgen_status tkg_timer_create(topkgen_handle *handle, tkg_timer **timer) {
    *timer = NULL;
    const tkg_device *device = tkg_handle_device(handle);
    if (!device) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "timing needs a CUDA handle");
    tkg_timer *made = calloc(1, sizeof *made);
    if (!made) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate a timer");
    made->handle = handle;
    topkgen_status status = TKG_CUDA(cuCtxPushCurrent, device->context);
    if (status != TOPKGEN_OK) {
        free(made);
        return status;
    }
    status = create_stream_and_events(made);
    if (status == TOPKGEN_OK) {
        *timer = made;
    } else {
        tkg_timer_destroy(made);
    }
    return status;
}

void tkg_timer_destroy(tkg_timer *timer) {
    if (!timer) return;
    if (timer->stream) tkg_cuda.cuStreamSynchronize(timer->stream);
    tkg_device_buffer *on_device[] = {
        &timer->device.scores,     &timer->device.copies, &timer->device.lengths,
        &timer->device.page_table, &timer->device.out,    &timer->device.plan,
        &timer->device.workspace,  &timer->device.shares, &timer->device.flush,
    };
    for (size_t i = 0; i < sizeof on_device / sizeof *on_device; i++)
        free_device(on_device[i]);
    void *on_host[] = {
        timer->host.scores.data,   timer->host.lengths.data, timer->host.page_table.data,
        timer->host.expected.data, timer->host.out.data,     timer->host.shares.data,
        timer->host.times.data,
    };
    for (size_t i = 0; i < sizeof on_host / sizeof *on_host; i++)
        free(on_host[i]);
    if (timer->tools) tkg_cuda.cuLibraryUnload(timer->tools);
    if (timer->end) tkg_cuda.cuEventDestroy(timer->end);
    if (timer->begin) tkg_cuda.cuEventDestroy(timer->begin);
    if (timer->stream) tkg_cuda.cuStreamDestroy(timer->stream);
    CUcontext popped;
    tkg_cuda.cuCtxPopCurrent(&popped);
    free(timer);
}

static int32_t clamp(int64_t value, int32_t least, int32_t most) {
    if (value < least) return least;
    return value > most ? most : (int32_t)value;
}

/* Live bytes count, not the buffer's: short rows in a wide buffer must not stay in L2 either. */
static int32_t cold_copies(const tkg_timer *timer) {
    const int64_t live = timer->live_bytes > 0 ? timer->live_bytes : 1;
    const size_t affordable =
        tkg_handle_device(timer->handle)->memory_bytes / 4 / timer->copy_bytes;
    return clamp((COLD_BYTES + live - 1) / live, 1, clamp((int64_t)affordable, 1, MAX_COPIES));
}

/* Enough that the graph's own launch is a small part of a replay. */
static int32_t launch_count(const tkg_timer *timer, const tkg_trial *trial, int32_t copies) {
    if (trial->launches > 0) return trial->launches;
    const int64_t rough_us = 3 + timer->live_bytes / 2500000;
    if (trial->brief) return clamp(500 / rough_us, 3, 32);
    return clamp(2000 / rough_us, copies > 8 ? copies : 8, copies > 50 ? copies : 50);
}

static topkgen_status make_copies(tkg_timer *timer, int32_t count) {
    if (count <= timer->copies_made) return TOPKGEN_OK;
    timer->copies_made = 0;
    TKG_TRY(tkg_reserve_device(&timer->device.copies, (size_t)count * timer->copy_bytes));
    for (int32_t i = 0; i < count; i++)
        TKG_TRY(TKG_CUDA(cuMemcpyDtoDAsync,
                         timer->device.copies.address + (size_t)i * timer->copy_bytes,
                         timer->device.scores.address, timer->copy_bytes, timer->stream));
    timer->copies_made = count;
    return TOPKGEN_OK;
}

static topkgen_status capture(tkg_timer *timer, int32_t launches, int32_t copies,
                              tkg_enqueue *enqueue, const void *context, CUgraphExec *replayable) {
    const CUdeviceptr first = (copies > 1 ? timer->device.copies : timer->device.scores).address;
    TKG_TRY(TKG_CUDA(cuStreamBeginCapture, timer->stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    topkgen_status status = TOPKGEN_OK;
    for (int32_t i = 0; i < launches && status == TOPKGEN_OK; i++)
        status = enqueue(timer, first + (size_t)(i % copies) * timer->copy_bytes, context);
    CUgraph graph = NULL;
    const CUresult ended = tkg_cuda.cuStreamEndCapture(timer->stream, &graph);
    if (status == TOPKGEN_OK) status = tkg_cuda_status(ended, "cuStreamEndCapture");
    if (status == TOPKGEN_OK) status = TKG_CUDA(cuGraphInstantiateWithFlags, replayable, graph, 0);
    if (graph) tkg_cuda.cuGraphDestroy(graph);
    return status;
}

static topkgen_status time_one_replay(tkg_timer *timer, CUgraphExec graph, bool cold, float *ms) {
    if (cold) {
        const size_t bytes = 2 * (size_t)tkg_handle_limits(timer->handle)->l2_bytes;
        TKG_TRY(tkg_reserve_device(&timer->device.flush, bytes));
        TKG_TRY(TKG_CUDA(cuMemsetD8Async, timer->device.flush.address, 1, bytes, timer->stream));
    }
    TKG_TRY(TKG_CUDA(cuEventRecord, timer->begin, timer->stream));
    TKG_TRY(TKG_CUDA(cuGraphLaunch, graph, timer->stream));
    TKG_TRY(TKG_CUDA(cuEventRecord, timer->end, timer->stream));
    TKG_TRY(TKG_CUDA(cuEventSynchronize, timer->end));
    return TKG_CUDA(cuEventElapsedTime, ms, timer->begin, timer->end);
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

topkgen_status tkg_timer_replay(tkg_timer *timer, const tkg_trial *trial, tkg_enqueue *enqueue,
                                const void *context, double *us) {
    int32_t copies = trial->cold ? cold_copies(timer) : 1;
    const int32_t launches = launch_count(timer, trial, copies);
    if (copies > launches) copies = launches;
    if (copies > 1) TKG_TRY(make_copies(timer, copies));

    const int32_t usual_replays = trial->brief ? 3 : 7;
    const int32_t replays = trial->replays > 0 ? trial->replays : usual_replays;
    TKG_TRY(tkg_reserve_host(&timer->host.times, (size_t)replays * sizeof(float)));
    float *ms = timer->host.times.data;

    CUgraphExec graph = NULL;
    TKG_TRY(capture(timer, launches, copies, enqueue, context, &graph));
    /* The first replay also uploads the graph, so its time is overwritten. */
    topkgen_status status = time_one_replay(timer, graph, false, &ms[0]);
    for (int32_t i = 0; i < replays && status == TOPKGEN_OK; i++)
        status = time_one_replay(timer, graph, trial->cold, &ms[i]);
    tkg_cuda.cuGraphExecDestroy(graph);
    TKG_TRY(status);
    qsort(ms, (size_t)replays, sizeof *ms, compare_floats);
    *us = 1e3 * (ms[(replays - 1) / 2] + ms[replays / 2]) / 2 / launches;
    return TOPKGEN_OK;
}

typedef struct select_call {
    topkgen_args args;
    const tkg_route *route;
} select_call;

static topkgen_status enqueue_select(tkg_timer *timer, CUdeviceptr copy, const void *context) {
    const select_call *call = context;
    topkgen_args args = call->args;
    args.scores = (const void *)(copy + timer->lead_bytes);
    if (!call->route) return topkgen_select(timer->handle, &args, timer->stream);
    return tkg_select_route(timer->handle, &args, call->route, NULL, timer->stream);
}

static topkgen_status add_workspace(tkg_timer *timer, bool planned, select_call *call) {
    size_t bytes = 0;
    if (call->route) {
        const tkg_shape shape = tkg_timer_shape(timer, planned);
        bytes = tkg_route_workspace(call->route, &shape);
    } else {
        TKG_TRY(topkgen_workspace_bytes(timer->handle, &call->args, &bytes));
    }
    if (bytes == 0) return TOPKGEN_OK;
    TKG_TRY(tkg_reserve_device(&timer->device.workspace, bytes));
    call->args.workspace = (void *)timer->device.workspace.address;
    call->args.workspace_bytes = bytes;
    return TOPKGEN_OK;
}

static topkgen_status add_plan(tkg_timer *timer, select_call *call) {
    const size_t bytes = ((size_t)call->args.rows + 1) * 2 * sizeof(int32_t);
    TKG_TRY(tkg_reserve_device(&timer->device.plan, bytes));
    int32_t *plan = (int32_t *)timer->device.plan.address;
    call->args.plan = plan;
    if (!call->route) return topkgen_plan(timer->handle, &call->args, plan, timer->stream);
    return tkg_plan_route(timer->handle, &call->args, call->route, plan, timer->stream);
}

topkgen_status tkg_timer_measure(tkg_timer *timer, const tkg_trial *trial, tkg_timing *timing) {
    if (!timer->loaded) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no workload is loaded");
    select_call call = {timer->args, trial->route};
    TKG_TRY(add_workspace(timer, trial->planned, &call));
    if (trial->planned) TKG_TRY(add_plan(timer, &call));
    if (trial->route) {
        timing->route = *trial->route;
    } else {
        const tkg_shape shape = tkg_shape_of(&call.args);
        TKG_TRY(tkg_handle_route(timer->handle, &shape, &timing->route));
    }

    const CUdeviceptr out = timer->device.out.address;
    TKG_TRY(TKG_CUDA(cuMemsetD8Async, out, POISON, timer->out_bytes, timer->stream));
    TKG_TRY(tkg_timer_replay(timer, trial, enqueue_select, &call, &timing->us));
    TKG_TRY(TKG_CUDA(cuMemcpyDtoH, timer->host.out.data, out, timer->out_bytes));
    timing->right = memcmp(timer->host.out.data, timer->host.expected.data, timer->out_bytes) == 0;
    return TOPKGEN_OK;
}
