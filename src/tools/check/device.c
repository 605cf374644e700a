#include "tools/check/device.h"

#include <stdlib.h>

#include "core/error.h"

static topkgen_status copy_spans(const tkg_device_problem *device, const tkg_array *array,
                                 uint8_t *to, const uint8_t *from, tkg_direction direction) {
    for (size_t span = 0; span < array->spans; span++) {
        const size_t at = span * array->pitch_bytes;
        TKG_TRY(device->session->runtime->copy(to + at, from + at, array->span_bytes, direction,
                                               device->stream));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_device_problem_open(const tkg_session *session, tkg_problem *problem,
                                       void *stream, tkg_device_problem *device) {
    *device = (tkg_device_problem){.session = session, .problem = problem, .stream = stream};
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &problem->arrays[id];
        if (array->bytes == 0) continue;
        TKG_TRY(session->runtime->allocate((void **)&device->memory.at[id], array->bytes));
        if (!array->is_output)
            TKG_TRY(copy_spans(device, array, device->memory.at[id], problem->host.at[id],
                               TKG_TO_DEVICE));
    }
    const tkg_plan_checker *plans = session->checker->plans;
    return plans ? session->runtime->allocate(&device->plan, plans->bytes(problem)) : TOPKGEN_OK;
}

void tkg_device_problem_close(tkg_device_problem *device) {
    if (!device->session) return;
    const tkg_runtime *runtime = device->session->runtime;
    runtime->await_stream(device->stream);
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        runtime->release(device->memory.at[id]);
    runtime->release(device->plan);
    runtime->release(device->workspace);
    *device = (tkg_device_problem){0};
}

static tkg_trial trial_of(const tkg_device_problem *device, const tkg_attempt *attempt) {
    const tkg_session *session = device->session;
    tkg_trial trial = {.problem = device->problem,
                       .memory = &device->memory,
                       .handle = session->views[attempt->view].handle,
                       .plan = attempt->plan != TKG_PLAN_NONE ? device->plan : NULL,
                       .workspace = attempt->workspace_bytes > 0 ? device->workspace : NULL,
                       .workspace_bytes = attempt->workspace_bytes,
                       .release_late = attempt->release_late,
                       .stream = device->stream};
    if (attempt->forced)
        trial.override =
            (tkg_override){&attempt->route, tkg_session_counters(session, attempt->route.level)};
    return trial;
}

static topkgen_status make_dirty_workspace(tkg_device_problem *device, size_t bytes,
                                           tkg_random *random) {
    const tkg_runtime *runtime = device->session->runtime;
    /* Stale data that would win: +inf, the largest 16-bit scores, and small indices. */
    const uint32_t dirt[] = {0x7F800000, 0x7BFF7BFF, 0, 3, (uint32_t)tkg_random_bits(random)};
    runtime->release(device->workspace);
    device->workspace = NULL;
    TKG_TRY(runtime->allocate(&device->workspace, bytes));
    return runtime->fill(device->workspace, TKG_RANDOM_ITEM(random, dirt), 4, bytes / 4,
                         device->stream);
}

topkgen_status tkg_device_prepare(tkg_device_problem *device, const tkg_attempt *attempt,
                                  tkg_random *random) {
    if (attempt->workspace_bytes > 0)
        TKG_TRY(make_dirty_workspace(device, attempt->workspace_bytes, random));
    if (attempt->plan == TKG_PLAN_NONE) return TOPKGEN_OK;
    const tkg_trial trial = trial_of(device, attempt);
    return device->session->checker->plans->spoil(&trial, attempt->plan, random);
}

topkgen_status tkg_device_poison_outputs(const tkg_device_problem *device) {
    const tkg_runtime *runtime = device->session->runtime;
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &device->problem->arrays[id];
        for (size_t span = 0; array->is_output && span < array->spans; span++)
            TKG_TRY(runtime->fill(device->memory.at[id] + (span * array->pitch_bytes), TKG_POISON,
                                  1, array->span_bytes, device->stream));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_device_call(const tkg_device_problem *device, const tkg_attempt *attempt) {
    const tkg_checker *checker = device->session->checker;
    const tkg_trial trial = trial_of(device, attempt);
    if (attempt->plan == TKG_PLAN_FRESH) TKG_TRY(checker->plans->make(&trial));
    return checker->call(&trial);
}

topkgen_status tkg_device_capture(const tkg_device_problem *device, const tkg_attempt *attempt,
                                  void **graph) {
    const tkg_runtime *runtime = device->session->runtime;
    *graph = NULL;
    if (!attempt->in_graph) return TOPKGEN_OK;
    TKG_TRY(runtime->begin_capture(device->stream));
    return runtime->end_capture(device->stream, tkg_device_call(device, attempt), graph);
}

topkgen_status tkg_device_start(const tkg_device_problem *device, const tkg_attempt *attempt,
                                void *graph) {
    return graph ? device->session->runtime->replay(graph, device->stream)
                 : tkg_device_call(device, attempt);
}

topkgen_status tkg_device_fetch_outputs(const tkg_device_problem *device) {
    const tkg_problem *problem = device->problem;
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        if (problem->arrays[id].is_output)
            TKG_TRY(copy_spans(device, &problem->arrays[id], problem->actual.at[id],
                               device->memory.at[id], TKG_TO_HOST));
    return device->session->runtime->await_stream(device->stream);
}

topkgen_status tkg_device_solve(tkg_device_problem *device, const tkg_attempt *attempt,
                                tkg_random *random) {
    void *graph = NULL;
    TKG_TRY(tkg_device_prepare(device, attempt, random));
    TKG_TRY(tkg_device_poison_outputs(device));
    TKG_TRY(tkg_device_capture(device, attempt, &graph));
    topkgen_status status = tkg_device_start(device, attempt, graph);
    if (status == TOPKGEN_OK) status = tkg_device_fetch_outputs(device);
    device->session->runtime->destroy_graph(graph);
    return status;
}

topkgen_status tkg_device_check_plan(const tkg_device_problem *device, const char **fault) {
    const tkg_runtime *runtime = device->session->runtime;
    const tkg_plan_checker *plans = device->session->checker->plans;
    const size_t bytes = plans->bytes(device->problem);
    void *plan = malloc(bytes);
    if (!plan) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    topkgen_status status = runtime->copy(plan, device->plan, bytes, TKG_TO_HOST, device->stream);
    if (status == TOPKGEN_OK) status = runtime->await_stream(device->stream);
    if (status == TOPKGEN_OK) *fault = plans->fault(device->problem, plan);
    free(plan);
    return status;
}
