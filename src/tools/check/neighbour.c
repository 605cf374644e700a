/* The public calls beside a kernel that holds whole SMs and waits for their result:
 *
 *   its stream   arrive, wait for DONE ...................
 *   ours         wait until all have arrived, call, DONE
 *
 * Both waits have a time limit. While they last the host must not load, allocate or free anything,
 * since that may wait for the neighbour too. */
#include "core/error.h"
#include "templates/tools/meet_params.h"
#include "tools/check/sharing.h"

#define PATIENCE_CYCLES 3000000000U /* about two seconds, which a busy host may need to enqueue */

enum { ARRIVED, DONE, NEIGHBOUR_GAVE_UP, WE_GAVE_UP, COUNTERS };

typedef struct neighbour {
    tkg_sharing *run;
    void *stream;
    uint32_t *counters; /* on the device */
} neighbour;

static topkgen_status start_neighbour(const neighbour *other, int32_t sm_count) {
    const tkg_session *session = other->run->session;
    const tkg_launch whole_sms = {
        .grid_x = (uint32_t)sm_count,
        .threads = TKG_MEET_THREADS,
        .shared_bytes = (uint32_t)tkg_handle_limits(session->options->gpu)->shared_per_block};
    const tkg_meet_params params = {.arrivals = other->counters + ARRIVED,
                                    .awaited = other->counters + DONE,
                                    .wanted = 1,
                                    .cycles = PATIENCE_CYCLES,
                                    .gave_up = other->counters + NEIGHBOUR_GAVE_UP};
    return tkg_session_launch(session, &tkg_tools_meet, whole_sms, &params, sizeof params,
                              other->stream);
}

static topkgen_status meet_on_our_stream(const neighbour *other, tkg_meet_params params) {
    const tkg_launch one_thread = {.grid_x = 1, .threads = 1};
    return tkg_session_launch(other->run->session, &tkg_tools_meet, one_thread, &params,
                              sizeof params, other->run->device.stream);
}

/* With no attempt there is no call. Leaves in `fault` who gave up, or NULL. */
static topkgen_status call_beside(const neighbour *other, int32_t sm_count,
                                  const tkg_attempt *attempt, void *graph, const char **fault) {
    const tkg_device_problem *device = &other->run->device;
    const tkg_runtime *runtime = device->session->runtime;
    uint32_t counts[COUNTERS];
    TKG_TRY(runtime->fill(other->counters, 0, sizeof *counts, COUNTERS, device->stream));
    TKG_TRY(tkg_device_poison_outputs(device));
    TKG_TRY(runtime->await_stream(device->stream));

    TKG_TRY(start_neighbour(other, sm_count));
    TKG_TRY(meet_on_our_stream(other, (tkg_meet_params){.awaited = other->counters + ARRIVED,
                                                        .wanted = (uint32_t)sm_count,
                                                        .cycles = PATIENCE_CYCLES,
                                                        .gave_up = other->counters + WE_GAVE_UP}));
    if (attempt) TKG_TRY(tkg_device_start(device, attempt, graph));
    TKG_TRY(meet_on_our_stream(other, (tkg_meet_params){.arrivals = other->counters + DONE}));
    TKG_TRY(runtime->await_stream(device->stream));
    TKG_TRY(runtime->await_stream(other->stream));

    TKG_TRY(runtime->copy(counts, other->counters, sizeof counts, TKG_TO_HOST, device->stream));
    TKG_TRY(tkg_device_fetch_outputs(device));
    *fault = NULL;
    if (counts[WE_GAVE_UP]) *fault = "the neighbour did not start in time";
    if (counts[NEIGHBOUR_GAVE_UP]) *fault = "the neighbour gave up waiting for the result";
    return TOPKGEN_OK;
}

static topkgen_status run_beside_each_size(const neighbour *other, const tkg_attempt *attempt,
                                           void *graph) {
    static const int32_t sizes[] = {8, 24, 48, 64};
    tkg_sharing *run = other->run;
    const int32_t sm_count = tkg_handle_limits(run->session->options->gpu)->sm_count;
    /* Once alone, so that the driver uploads the graph and whatever else it leaves to first use. */
    TKG_TRY(tkg_device_start(&run->device, attempt, graph));
    for (int32_t i = 0; i < TKG_COUNT_OF(sizes) && !run->failed; i++) {
        if (sizes[i] >= sm_count) {
            tkg_sharing_skip(run, "a neighbour on %d SMs would leave none", sizes[i]);
            break;
        }
        const char *fault = NULL;
        tkg_sharing_begin(run, attempt, ", beside a neighbour on %d SMs", sizes[i]);
        TKG_TRY(call_beside(other, sizes[i], attempt, graph, &fault));
        tkg_sharing_judge(run, attempt, fault);
    }
    return TOPKGEN_OK;
}

static topkgen_status run_attempts(neighbour *other) {
    tkg_sharing *run = other->run;
    const tkg_runtime *runtime = run->session->runtime;
    TKG_TRY(runtime->create_stream(&other->stream));
    TKG_TRY(runtime->allocate((void **)&other->counters, COUNTERS * sizeof *other->counters));
    /* Debuggers, profilers and CUDA_LAUNCH_BLOCKING run one kernel at a time. */
    const char *fault = NULL;
    if (!run->session->kernels_take_turns) TKG_TRY(call_beside(other, 1, NULL, NULL, &fault));
    if (fault) run->session->kernels_take_turns = true;
    if (run->session->kernels_take_turns) {
        tkg_sharing_skip(run, "kernels of two streams do not run side by side here");
        return TOPKGEN_OK;
    }
    topkgen_status status = TOPKGEN_OK;
    for (int32_t i = 0; i < run->attempt_count && !run->failed && status == TOPKGEN_OK; i++) {
        const tkg_attempt *attempt = &run->attempts[i];
        void *graph = NULL;
        tkg_sharing_begin(run, attempt, ", alone");
        status = tkg_device_prepare(&run->device, attempt, &run->random);
        if (status == TOPKGEN_OK) status = tkg_device_capture(&run->device, attempt, &graph);
        if (status == TOPKGEN_OK) status = run_beside_each_size(other, attempt, graph);
        runtime->destroy_graph(graph);
    }
    return status;
}

topkgen_status tkg_check_beside_neighbour(tkg_sharing *run) {
    neighbour other = {.run = run};
    const topkgen_status status = run_attempts(&other);
    if (other.stream) run->session->runtime->await_stream(other.stream);
    run->session->runtime->destroy_stream(other.stream);
    run->session->runtime->release(other.counters);
    return status;
}
