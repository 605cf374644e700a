/* A timer's resources, and the timing of a graph. */
#include "tools/bench/timer.h"

#include <stdlib.h>

#include "core/error.h"
#include "core/handle.h"

enum { COLD_BYTES = 256 << 20, MAX_COPIES = 128, MOST_WARM_UP_REPLAYS = 200 };

static topkgen_status create_stream_and_events(tkg_timer *timer) {
    TKG_TRY(timer->runtime->create_stream(&timer->stream));
    TKG_TRY(timer->runtime->create_event(&timer->begin));
    return timer->runtime->create_event(&timer->end);
}

topkgen_status tkg_timer_create(topkgen_handle *handle, tkg_timer **timer) {
    *timer = NULL;
    const tkg_device *device = tkg_handle_device(handle);
    if (!device->backend->runtime)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "timing needs a CUDA handle");
    tkg_timer *made = calloc(1, sizeof *made);
    if (!made) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate a timer");
    made->handle = handle;
    made->runtime = device->backend->runtime;
    topkgen_status status = made->runtime->enter(device);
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
    const tkg_runtime *runtime = timer->runtime;
    if (timer->stream) runtime->await_stream(timer->stream);
    tkg_buffer *on_device[] = {
        &timer->device.scores,     &timer->device.copies, &timer->device.lengths,
        &timer->device.page_table, &timer->device.out,    &timer->device.plan,
        &timer->device.workspace,  &timer->device.shares, &timer->device.flush,
        &timer->device.row,
    };
    for (size_t i = 0; i < sizeof on_device / sizeof *on_device; i++)
        runtime->release(on_device[i]->data);
    void *on_host[] = {
        timer->host.scores.data,   timer->host.lengths.data, timer->host.page_table.data,
        timer->host.expected.data, timer->host.out.data,     timer->host.shares.data,
        timer->host.times.data,
    };
    for (size_t i = 0; i < sizeof on_host / sizeof *on_host; i++)
        free(on_host[i]);
    runtime->destroy_event(timer->end);
    runtime->destroy_event(timer->begin);
    runtime->destroy_stream(timer->stream);
    runtime->leave();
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
    /* So many winners take longer than reading the scores. */
    const int32_t winners_us = timer->workload.k > TOPKGEN_MAX_K ? timer->workload.k / 128 : 0;
    const int64_t rough_us = 3 + winners_us + timer->live_bytes / 2500000;
    if (trial->brief) return clamp(500 / rough_us, 3, 32);
    if (winners_us > 0) return clamp(2000 / rough_us, 8, 50);
    return clamp(2000 / rough_us, copies > 8 ? copies : 8, copies > 50 ? copies : 50);
}

static topkgen_status make_copies(tkg_timer *timer, int32_t count) {
    if (count <= timer->copies_made) return TOPKGEN_OK;
    timer->copies_made = 0;
    TKG_TRY(tkg_reserve_device(timer->runtime, &timer->device.copies,
                               (size_t)count * timer->copy_bytes));
    for (int32_t i = 0; i < count; i++)
        TKG_TRY(timer->runtime->copy(
            (char *)timer->device.copies.data + (size_t)i * timer->copy_bytes,
            timer->device.scores.data, timer->copy_bytes, TKG_ON_DEVICE, timer->stream));
    timer->copies_made = count;
    return TOPKGEN_OK;
}

static topkgen_status capture(tkg_timer *timer, int32_t launches, int32_t copies,
                              tkg_enqueue *enqueue, const void *context, void **graph) {
    const char *first = (copies > 1 ? timer->device.copies : timer->device.scores).data;
    TKG_TRY(timer->runtime->begin_capture(timer->stream));
    topkgen_status status = TOPKGEN_OK;
    for (int32_t i = 0; i < launches && status == TOPKGEN_OK; i++)
        status = enqueue(timer, first + (size_t)(i % copies) * timer->copy_bytes, context);
    return timer->runtime->end_capture(timer->stream, status, graph);
}

static topkgen_status time_one_replay(tkg_timer *timer, void *graph, bool cold, float *ms) {
    const tkg_runtime *runtime = timer->runtime;
    if (cold) {
        const size_t bytes = 2 * (size_t)tkg_handle_limits(timer->handle)->l2_bytes;
        TKG_TRY(tkg_reserve_device(timer->runtime, &timer->device.flush, bytes));
        TKG_TRY(runtime->fill(timer->device.flush.data, 1, 1, bytes, timer->stream));
    }
    TKG_TRY(runtime->record_event(timer->begin, timer->stream));
    TKG_TRY(runtime->replay(graph, timer->stream));
    TKG_TRY(runtime->record_event(timer->end, timer->stream));
    return runtime->elapsed_ms(timer->begin, timer->end, ms);
}

/* The first replay also uploads the graph, so there is always one. */
static topkgen_status warm_up(tkg_timer *timer, void *graph, int32_t least_ms) {
    float total_ms = 0;
    for (int i = 0; i == 0 || (total_ms < (float)least_ms && i < MOST_WARM_UP_REPLAYS); i++) {
        float ms = 0;
        TKG_TRY(time_one_replay(timer, graph, false, &ms));
        total_ms += ms;
    }
    return TOPKGEN_OK;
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

    void *graph = NULL;
    TKG_TRY(capture(timer, launches, copies, enqueue, context, &graph));
    topkgen_status status = warm_up(timer, graph, trial->warm_up_ms);
    for (int32_t i = 0; i < replays && status == TOPKGEN_OK; i++)
        status = time_one_replay(timer, graph, trial->cold, &ms[i]);
    timer->runtime->destroy_graph(graph);
    TKG_TRY(status);
    qsort(ms, (size_t)replays, sizeof *ms, compare_floats);
    *us = 1e3 * (ms[(replays - 1) / 2] + ms[replays / 2]) / 2 / launches;
    return TOPKGEN_OK;
}
