/* Which scores a block computes. Rows fall into segments that have the same keys; a segment costs
 * its pages, and each block takes an equal, contiguous share of the summed cost. Every block works
 * that out for itself, so no kernel has to run first. */
#ifndef TKG_INDEXER_WGMMA_SHARE_H
#define TKG_INDEXER_WGMMA_SHARE_H

#include "blocks/scan.h"
#include "ops/indexer/wgmma_state.h"
#include "ops/indexer/window.h"

typedef struct tkg_segment {
    u32 rows, request;
    u32 first_page, pages;
    u32 cost_shift; /* 1 where both groups score every page */
} tkg_segment;

/* The longest run from `row`, and before `end`, of one request's rows whose windows overlap. */
TKG_DEVICE tkg_segment segment_at(const tkg_wgmma_launch *launch, u32 row, u32 end) {
    const tkg_index_params *call = &launch->call;
    const u32 most = min_u32(end - row, launch->capacity);
    tkg_window all = tkg_window_of(call, call->first_row + row);
    u32 rows = 1;
    for (; rows < most && all.start < all.end; rows++) {
        const tkg_window next = tkg_window_of(call, call->first_row + row + rows);
        if (next.request != all.request ||
            max_u32(next.start, all.start) >= min_u32(next.end, all.end))
            break;
        all.start = min_u32(all.start, next.start);
        all.end = max_u32(all.end, next.end);
    }
    const u32 first_page = all.start / TKG_PAGE_KEYS;
    const u32 pages = all.start < all.end ? (all.end - 1) / TKG_PAGE_KEYS + 1 - first_page : 0;
    const tkg_segment segment = {rows, all.request, first_page, pages, rows > launch->group_rows};
    return segment;
}

TKG_DEVICE u32 cost_of(tkg_segment segment) {
    return segment.pages << segment.cost_shift;
}

/* What is left of a block's share: from `cost_before` past the start of the segment at `row`. */
typedef struct tkg_share {
    u32 row, span_end;
    u32 cost_before, cost;
} tkg_share;

TKG_DEVICE u32 span_end_of(const tkg_wgmma_launch *launch, u32 first_row) {
    return min_u32(first_row + launch->span, launch->call.rows);
}

TKG_DEVICE u32 cost_of_span(const tkg_wgmma_launch *launch, u32 row) {
    u32 cost = 0;
    for (const u32 end = span_end_of(launch, row); row < end;) {
        const tkg_segment segment = segment_at(launch, row, end);
        cost += cost_of(segment);
        row += segment.rows;
    }
    return cost;
}

TKG_DEVICE tkg_share share_of_total(const tkg_wgmma_launch *launch, u32 total) {
    const u32 each = (total + simt_grid_x() - 1) / simt_grid_x();
    const u32 before = simt_block_x() * each;
    const tkg_share share = {0, span_end_of(launch, 0), before,
                             min_u32(each, minus_or_zero(total, before))};
    return share;
}

/* Every thread of the block calls it. */
TKG_DEVICE tkg_share find_share(const tkg_wgmma_launch *launch) {
    if (launch->call.rows <= launch->span) return share_of_total(launch, cost_of_span(launch, 0));

    const tkg_warps warps = {TKG_WGMMA_THREADS, warp_id()};
    const u32 row = simt_thread() * launch->span;
    const u32 cost = cost_of_span(launch, row);
    publish_sum(warps, state()->warp_costs, cost);
    u32 before = sum_before_lane(cost);
    simt_sync_block();
    before += sum_before_warp(warps.own, state()->warp_costs);
    tkg_share share =
        share_of_total(launch, simt_sum(sum_of_each_warp(warps, state()->warp_costs)));
    if (share.cost == 0) return share;
    if (before <= share.cost_before && share.cost_before < before + cost) {
        state()->first_row = row;
        state()->cost_before = share.cost_before - before;
    }
    simt_sync_block();
    share.row = state()->first_row;
    share.span_end = span_end_of(launch, share.row);
    share.cost_before = state()->cost_before;
    return share;
}

/* Takes the next task from the share. A page belongs to the block that has the start of its cost.
 */
TKG_DEVICE tkg_task next_task(const tkg_wgmma_launch *launch, tkg_share *share, u32 *request) {
    tkg_task task = {0, 0, 0, 0};
    while (task.pages == 0 && share->cost > 0 && share->row < launch->call.rows) {
        const tkg_segment segment = segment_at(launch, share->row, share->span_end);
        const u32 begin = min_u32(share->cost_before, cost_of(segment));
        const u32 end = min_u32(share->cost_before + share->cost, cost_of(segment));
        const u32 passed = (begin + segment.cost_shift) >> segment.cost_shift;
        task.first_row = share->row;
        task.rows = segment.rows;
        task.first_page = segment.first_page + passed;
        task.pages = ((end + segment.cost_shift) >> segment.cost_shift) - passed;
        *request = segment.request;
        share->cost_before -= begin;
        share->cost -= end - begin;
        share->row += segment.rows;
        if (share->row == share->span_end) share->span_end = span_end_of(launch, share->row);
    }
    return task;
}

#endif
