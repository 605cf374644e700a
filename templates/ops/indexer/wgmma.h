/* The Hopper scorer: persistent blocks, in which one warp group feeds two that score. */
#ifndef TKG_INDEXER_WGMMA_H
#define TKG_INDEXER_WGMMA_H

#include "blocks/pdl.h"
#include "ops/indexer/wgmma_feed.h"
#include "ops/indexer/wgmma_prefetch.h"
#include "ops/indexer/wgmma_score.h"

TKG_DEVICE void wgmma_level(const tkg_wgmma_params *params, u32 vectors) {
    const tkg_wgmma_launch *launch = &params->launch;
    const u32 warp = simt_shuffle(warp_id(), 0), most_columns = vectors * TKG_VECTOR_COLUMNS;
    const bool moves_registers = most_columns == TKG_GROUP_COLUMNS;
    simt_start();
    prefetch_small_arrays(params, warp);
    if (warp == 0 && lane_id() < launch->stages)
        init_handover(&state()->of_stages[lane_id()], 1, TKG_SCORING_THREADS / SIMT_LANES);
    if (warp == 1 && lane_id() < TKG_QUERY_SLOTS)
        init_handover(&state()->of_slots[lane_id()], TKG_QUERY_THREADS, TKG_SCORING_THREADS);
    simt_fence_fetches();
    simt_sync_block();

    /* Each of these awaits the inputs just before it first reads one. */
    if (warp == TKG_KEY_WARP - 1) prefetch_first_pages(launch);
    if (launch->bins > 1) measure_bins(launch, warp);
    if (warp >= TKG_KEY_WARP) {
        if (moves_registers) SIMT_SHED_REGISTERS(40);
        feed_tasks(params, warp);
    } else {
        if (moves_registers) SIMT_CLAIM_REGISTERS(232);
        await_inputs(launch->call.releases_early);
        if (launch->call.heads > TKG_FEW_HEADS)
            score_tasks(launch, warp / 4, 2 * TKG_FEW_HEADS, most_columns);
        else
            score_tasks(launch, warp / 4, TKG_FEW_HEADS, most_columns);
    }
}

#endif
