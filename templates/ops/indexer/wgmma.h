/* The Hopper scorer: persistent blocks, in which one warp group feeds two that score. */
#ifndef TKG_INDEXER_WGMMA_H
#define TKG_INDEXER_WGMMA_H

#include "blocks/pdl.h"
#include "ops/indexer/wgmma_feed.h"
#include "ops/indexer/wgmma_score.h"

/* Each thread asks L2 for at most one line of `bytes`, so that the grid covers their start. */
TKG_DEVICE void prefetch_lines(const void *array, u64 bytes) {
    enum { LINE = 128 };
    const u32 at = (simt_thread() * simt_grid_x() + simt_block_x()) * LINE;
    if (array && at < bytes) simt_prefetch((const u8 *)array + at);
}

/* A key's address waits for a length and then for a table entry, so those are sent for at once. */
TKG_DEVICE void prefetch_inputs(const tkg_wgmma_params *params) {
    const tkg_index_params *call = &params->launch.call;
    if (simt_thread() == TKG_SCORING_THREADS) {
        simt_prefetch_map(&params->keys);
        simt_prefetch_map(&params->scales);
    }
    if (call->first_row > 0) return;
    const u64 row_bytes = (u64)call->rows * sizeof(int32_t);
    prefetch_lines(call->lengths ? call->lengths : call->row_ends, row_bytes);
    prefetch_lines(call->seq_lens, call->rows / call->next_n * sizeof(int32_t));
    prefetch_lines(call->row_starts, row_bytes);
    prefetch_lines(call->row_to_batch, row_bytes);
    prefetch_lines(call->table, params->launch.table_bytes);
    if (call->rows > simt_grid_x()) return;
    prefetch_lines(call->q, (call->rows - 1) * call->q_pitch + call->heads * TKG_HEAD_DIM);
    prefetch_lines(call->weights, ((call->rows - 1) * call->weights_pitch + call->heads) * 4);
}

TKG_DEVICE void wgmma_level(const tkg_wgmma_params *params, u32 vectors) {
    const tkg_wgmma_launch *launch = &params->launch;
    const u32 warp = simt_shuffle(warp_id(), 0), most_columns = vectors * TKG_VECTOR_COLUMNS;
    const bool moves_registers = most_columns == TKG_GROUP_COLUMNS;
    prefetch_inputs(params);
    if (warp == 0 && lane_id() < launch->stages) init_handover(&state()->of_stages[lane_id()], 1);
    if (warp == 1 && lane_id() < TKG_QUERY_SLOTS)
        init_handover(&state()->of_slots[lane_id()], TKG_QUERY_THREADS);
    simt_fence_fetches();
    simt_sync_block();
    await_inputs();

    if (launch->bins > 1) measure_bins(launch, warp);
    if (warp >= TKG_KEY_WARP) {
        if (moves_registers) SIMT_SHED_REGISTERS(40);
        feed_tasks(params, warp);
    } else {
        if (moves_registers) SIMT_CLAIM_REGISTERS(232);
        if (launch->call.heads > TKG_FEW_HEADS)
            score_tasks(launch, warp / 4, 2 * TKG_FEW_HEADS, most_columns);
        else
            score_tasks(launch, warp / 4, TKG_FEW_HEADS, most_columns);
    }
}

#endif
