/* The public calls on streams of green contexts, which have fewer SMs than the GPU and no room for
 * its largest clusters. The thread's current context stays the primary one. */
#include "core/error.h"
#include "tools/check/sharing.h"

static void run_attempts(tkg_sharing *run, const tkg_partition *partition, bool remainder) {
    run->device.stream = partition->stream;
    for (int32_t i = 0; i < run->attempt_count && !run->failed; i++) {
        tkg_attempt attempt = run->attempts[i];
        attempt.route = (tkg_route){0}; /* the context's own is not known here */
        tkg_sharing_begin(run, &attempt, ", in a green context of %s%d SMs",
                          remainder ? "the remaining " : "", partition->sm_count);
        const topkgen_status status = tkg_device_solve(&run->device, &attempt, &run->random);
        tkg_sharing_judge(run, &attempt, status == TOPKGEN_OK ? NULL : topkgen_last_error());
    }
    run->session->runtime->await_stream(partition->stream);
    run->device.stream = run->session->stream;
}

static void run_in_split(tkg_sharing *run, int32_t sm_count) {
    const tkg_runtime *runtime = run->session->runtime;
    for (int remainder = 0; remainder <= 1 && !run->failed; remainder++) {
        tkg_partition partition;
        if (runtime->create_partition(sm_count, remainder, &partition) == TOPKGEN_OK)
            run_attempts(run, &partition, remainder);
        else
            tkg_sharing_skip(run, "cannot split off %d SMs: %s", sm_count, topkgen_last_error());
        runtime->destroy_partition(&partition);
    }
}

topkgen_status tkg_check_in_green_contexts(tkg_sharing *run) {
    /* Contexts are slow to create, so the cases share out the sizes between the extremes. */
    static const int32_t middles[] = {16, 64, 32, 96, 24, 48};
    const int32_t sizes[] = {8, middles[run->device.problem->of->number % TKG_COUNT_OF(middles)],
                             112};
    const int32_t sm_count = tkg_handle_limits(run->session->options->gpu)->sm_count;
    if (sm_count <= sizes[0]) tkg_sharing_skip(run, "%d SMs are too few to split", sm_count);
    for (int32_t i = 0; i < TKG_COUNT_OF(sizes) && sizes[i] < sm_count; i++)
        run_in_split(run, sizes[i]);
    return TOPKGEN_OK;
}
