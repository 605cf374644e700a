/* Hints that bring a small call's inputs into L2 while its blocks still work out their shares. */
#ifndef TKG_INDEXER_WGMMA_PREFETCH_H
#define TKG_INDEXER_WGMMA_PREFETCH_H

#include "blocks/pdl.h"
#include "ops/indexer/wgmma_state.h"
#include "ops/indexer/window.h"

/* A warp of each block calls it, and each of their lanes asks for at most one line. */
TKG_DEVICE void prefetch_lines(const void *array, u32 bytes) {
    enum { LINE = 128 };
    const u32 at = (lane_id() * simt_grid_x() + simt_block_x()) * LINE;
    if (array && at < bytes) simt_prefetch((const u8 *)array + at);
}

/* Reads nothing, so it may come before the wait for the inputs. */
TKG_DEVICE void prefetch_small_arrays(const tkg_wgmma_params *params, u32 warp) {
    const tkg_wgmma_launch *launch = &params->launch;
    const tkg_index_params *call = &launch->call;
    if (warp == 2) prefetch_lines(call->counts, launch->count_bytes);
    if (warp == 3) prefetch_lines(call->table, launch->table_bytes);
    if (warp == 4) prefetch_lines(call->q, launch->q_bytes);
    if (warp == 5) prefetch_lines(call->weights, launch->weight_bytes);
    if (warp == 6) prefetch_lines(call->row_starts, launch->row_bytes);
    if (warp == 6) prefetch_lines(call->row_to_batch, launch->row_bytes);
    if (warp == 7 && lane_id() == 0) {
        simt_prefetch_map(&params->keys);
        simt_prefetch_map(&params->scales);
    }
}

/* A warp of each block calls it. Some block will want each request's first pages, and their places
 * in the table are known before any length is. */
TKG_DEVICE void prefetch_first_pages(const tkg_wgmma_launch *launch) {
    const tkg_index_params *call = &launch->call;
    const u32 number = lane_id() * simt_grid_x() + simt_block_x();
    const u32 column = tkg_divide(number, launch->by_requests);
    const u32 request = number - column * launch->requests;
    await_inputs(call->releases_early);
    if (number >= launch->early_pages) return;
    const u32 page = tkg_page_of(call, request, column);
    const tkg_window window = tkg_window_of(call, (request + 1) * call->next_n - 1);
    if (page < call->pages && window.start / TKG_PAGE_KEYS <= column &&
        column * TKG_PAGE_KEYS < window.end)
        simt_prefetch_bytes(call->keys + page * call->keys_pitch,
                            TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES);
}

#endif
