/* Scores on the CPU. Threads share the rows, and the keys of each. */
#include <string.h>

#include "ops/indexer/operator.h"
#include "templates/ops/indexer/cpu/blocks.h"
#include "templates/ops/indexer/window.h"

/* Work is counted in dot products. With fewer, waking a thread may cost more than it saves. */
enum { WORK_PER_THREAD = 1 << 14 };

/* No more threads than the windows can keep busy for long enough to be worth waking. */
static uint32_t useful_threads(const tkg_index_params *params, int32_t allowed) {
    if (allowed <= 1) return 1;
    const int64_t enough = (int64_t)allowed * WORK_PER_THREAD;
    int64_t work = 0;
    for (uint32_t row = 0; row < params->rows; row++) {
        const tkg_window window = tkg_window_of(params, params->first_row + row);
        work += (int64_t)(window.end - window.start) * params->heads;
        if (work >= enough) return (uint32_t)allowed;
    }
    return work > WORK_PER_THREAD ? (uint32_t)(work / WORK_PER_THREAD) : 1;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_index_params *params = &((const tkg_scoring *)call->args)->params;
    *launches = (tkg_launch){.kernel = call->kernel,
                             .grid_x = tkg_cpu_groups(params->rows) * tkg_cpu_parts(params->rows),
                             .grid_y = 1,
                             .threads = useful_threads(params, call->limits->sm_count)};
    _Static_assert(sizeof *params <= sizeof launches->params, "raise TKG_MAX_PARAMS_BYTES");
    memcpy(launches->params, params, sizeof *params);
    return 1;
}

const tkg_level tkg_indexer_cpu_scorer = {
    .name = "cpu_scorer",
    .op = &tkg_indexer,
    .fits = tkg_always_fits,
    .launches = make_launches,
    .candidates = tkg_offer_plain_route,
};
