/* Rows of any width on the CPU, each on one thread. */
#include <string.h>

#include "ops/topk/operator.h"
#include "templates/ops/topk/cpu/window.h"

enum {
    /* Work is counted in scores read. With fewer, waking a thread may cost more than it saves. */
    WORK_PER_THREAD = 1 << 18,
    WORK_PER_WINNER = 32,
};

/* No more threads than the live rows can keep busy for long enough to be worth waking. */
static uint32_t useful_threads(const topkgen_args *args, int32_t allowed) {
    const int64_t most = tkg_cpu_limit(allowed, args->rows);
    if (most <= 1) return 1;
    int64_t work = 0;
    for (int64_t row = 0; row < args->rows && work < most * WORK_PER_THREAD; row++)
        work += tkg_cpu_window(args, row).length + (int64_t)args->k * WORK_PER_WINNER;
    const int64_t useful = tkg_cpu_limit(work / WORK_PER_THREAD, most);
    return useful > 1 ? (uint32_t)useful : 1;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const topkgen_args *args = call->args;
    const int32_t slots = tkg_cpu_slots(args);
    *launches = (tkg_launch){.kernel = call->kernel,
                             .grid_x = (uint32_t)args->rows,
                             .grid_y = 1,
                             .threads = useful_threads(args, call->limits->sm_count)};
    if (slots > TKG_CPU_STACK_SLOTS) launches->shared_bytes = 2 * sizeof(int32_t) * (uint32_t)slots;
    _Static_assert(sizeof *args <= sizeof launches->params, "raise TKG_MAX_PARAMS_BYTES");
    memcpy(launches->params, args, sizeof *args);
    return 1;
}

const tkg_level tkg_topk_cpu = {
    .name = "cpu",
    .op = &tkg_topk,
    .fits = tkg_always_fits,
    .launches = make_launches,
    .candidates = tkg_offer_plain_route,
};
