/* Calls followed by a PDL dependent that copies their outputs and awaits nothing. With release_late
 * its copy must be the result. Without, a wrong copy shows that it was released early. */
#include "core/error.h"
#include "templates/tools/stress_params.h"
#include "tools/check/sharing.h"

enum { READER_BLOCKS = 32, HEAD_START_CYCLES = 200000 };

typedef struct reader {
    tkg_device_problem seen; /* its memory is only the copies of the outputs */
    tkg_stress_params params;
} reader;

static topkgen_status open_reader(const tkg_device_problem *device, reader *hasty) {
    int count = 0;
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &device->problem->arrays[id];
        if (!array->is_output) continue;
        if (count == TKG_STRESS_COPIES)
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the case has over %d outputs", count);
        TKG_TRY(
            device->session->runtime->allocate((void **)&hasty->seen.memory.at[id], array->bytes));
        hasty->params.copies[count].to = (uint32_t *)hasty->seen.memory.at[id];
        hasty->params.copies[count].from = (const uint32_t *)device->memory.at[id];
        hasty->params.copies[count++].words = (uint32_t)(array->bytes / sizeof(uint32_t));
    }
    return TOPKGEN_OK;
}

/* An idle kernel comes first, so that the host has enqueued the reader before the call starts. */
static topkgen_status call_and_read(const tkg_device_problem *device, const tkg_attempt *attempt,
                                    const reader *hasty) {
    const tkg_stress_params idle = {.cycles = HEAD_START_CYCLES};
    const tkg_launch one_block = {.grid_x = 1, .threads = TKG_STRESS_THREADS};
    const tkg_launch dependent = {
        .grid_x = READER_BLOCKS, .threads = TKG_STRESS_THREADS, .pdl = true};
    TKG_TRY(tkg_session_launch(device->session, &tkg_tools_stress, one_block, &idle, sizeof idle,
                               device->stream));
    TKG_TRY(tkg_device_call(device, attempt));
    return tkg_session_launch(device->session, &tkg_tools_stress, dependent, &hasty->params,
                              sizeof hasty->params, device->stream);
}

/* Leaves what the reader saw in problem->actual. */
static topkgen_status read_hastily(tkg_sharing *run, const tkg_attempt *attempt,
                                   const reader *hasty) {
    const tkg_runtime *runtime = run->session->runtime;
    tkg_device_problem *device = &run->device;
    tkg_sharing_begin(run, attempt, "%s, as a PDL dependent reads it before its wait",
                      attempt->release_late ? ", with release_late" : "");
    TKG_TRY(tkg_device_prepare(device, attempt, &run->random));
    TKG_TRY(tkg_device_poison_outputs(device));
    TKG_TRY(tkg_device_poison_outputs(&hasty->seen));
    void *graph = NULL;
    if (attempt->in_graph) TKG_TRY(runtime->begin_capture(device->stream));
    topkgen_status status = call_and_read(device, attempt, hasty);
    if (attempt->in_graph) status = runtime->end_capture(device->stream, status, &graph);
    if (status == TOPKGEN_OK && graph) status = runtime->replay(graph, device->stream);
    if (status == TOPKGEN_OK) status = tkg_device_fetch_outputs(&hasty->seen);
    runtime->destroy_graph(graph);
    return status;
}

static topkgen_status run_attempts(tkg_sharing *run, const reader *hasty) {
    for (int32_t i = 0; i < run->attempt_count && !run->failed; i++) {
        tkg_attempt attempt = run->attempts[i];
        char difference[TKG_DIFFERENCE_SIZE];
        attempt.in_graph |= tkg_random_one_in(&run->random, 4);
        TKG_TRY(read_hastily(run, &attempt, hasty));
        run->session->report->early_reads +=
            !run->session->checker->is_solved(run->device.problem, difference);
        attempt.release_late = true;
        TKG_TRY(read_hastily(run, &attempt, hasty));
        tkg_sharing_judge(run, &attempt, NULL);
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_check_release(tkg_sharing *run) {
    reader hasty = {.seen = {.session = run->session,
                             .problem = run->device.problem,
                             .stream = run->device.stream}};
    topkgen_status status = open_reader(&run->device, &hasty);
    if (status == TOPKGEN_OK) status = run_attempts(run, &hasty);
    tkg_device_problem_close(&hasty.seen);
    return status;
}
