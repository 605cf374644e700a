/* Scores with the fp16 tensor cores that every GPU from Ampere on has. One block on each SM takes
 * an equal share of the windows. */
#include <string.h>

#include "ops/indexer/levels/wgmma.h"
#include "templates/ops/indexer/mma_sizes.h"

static bool fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits) {
    (void)route;
    /* More padding would change the signs of zero scores. */
    return kernel->vectors * TKG_FEW_HEADS == shape->own[TKG_PADDED_HEADS] &&
           TKG_MMA_SHARED_BYTES <= limits->shared_per_block;
}

static int make_launches(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_index_params *params = &((const tkg_scoring *)call->args)->params;
    /* A row may have a step more than its width fills, and its query costs as much as another. */
    const int64_t most_steps = (int64_t)params->rows * ((params->width / TKG_MMA_STEP_KEYS) + 2);
    const int64_t sm_count = call->limits->sm_count;
    *launches = (tkg_launch){.kernel = call->kernel,
                             .grid_x = (uint32_t)(most_steps < sm_count ? most_steps : sm_count),
                             .grid_y = 1,
                             .threads = TKG_MMA_THREADS,
                             .shared_bytes = TKG_MMA_SHARED_BYTES,
                             .pdl = call->route->pdl};
    _Static_assert(sizeof *params <= sizeof launches->params, "raise TKG_MAX_PARAMS_BYTES");
    memcpy(launches->params, params, sizeof *params);
    return 1;
}

const tkg_level tkg_indexer_mma = {
    .name = "mma",
    .op = &tkg_indexer,
    .fits = fits,
    .launches = make_launches,
    .candidates = tkg_offer_plain_route,
    .is_outranked = tkg_has_warp_groups,
};
