/* Which scores a block computes. Rows fall into segments that have the same keys; a segment costs
 * its pages, and each block takes an equal, contiguous share of the summed cost. Every block works
 * that out for itself, so no kernel has to run first. */
#ifndef TKG_INDEXER_WGMMA_SHARE_H
#define TKG_INDEXER_WGMMA_SHARE_H

#include "blocks/pdl.h"
#include "ops/indexer/wgmma_state.h"
#include "ops/indexer/window.h"

/* A warp looks at a sheet of rows at once, a lane at each. No segment leaves its sheet. */
typedef struct tkg_sheet_row {
    tkg_window window;
    /* Of the segment that starts at this row. If none does, it has no pages. */
    u32 rows, first_page, pages;
} tkg_sheet_row;

TKG_DEVICE u32 lowest_lane(simt_mask lanes) {
    return simt_popcount(~lanes & (lanes - 1));
}

/* The window of this lane's row, which is empty past the sheet or the launch. */
TKG_DEVICE tkg_window read_sheet(const tkg_wgmma_launch *launch, u32 first_row) {
    const tkg_index_params *call = &launch->call;
    const u32 row = first_row + lane_id();
    tkg_window window = tkg_window_of(call, call->first_row + min_u32(row, call->rows - 1));
    if (row >= call->rows || lane_id() >= launch->sheet_rows) window.end = window.start;
    return window;
}

/* A run of rows that each share keys with the one before is cut into segments. */
TKG_DEVICE tkg_sheet_row find_segments(const tkg_wgmma_launch *launch, tkg_window all) {
    const u32 lane = lane_id();
    tkg_sheet_row own = {all, 1, 0, 0};

    if (launch->capacity > 1) {
        const tkg_window before = {simt_shuffle(all.start, lane - 1),
                                   simt_shuffle(all.end, lane - 1),
                                   simt_shuffle(all.request, lane - 1)};
        const simt_mask runs = simt_ballot(lane == 0 || !tkg_share_keys(before, all));
        const u32 place = lane - simt_top_bit(runs & (SIMT_ALL_LANES >> (SIMT_LAST_LANE - lane)));
        const bool leads = (place & (launch->capacity - 1)) == 0;
        const simt_mask later = simt_ballot(leads) & (SIMT_ALL_LANES << lane << 1);
        own.rows = lowest_lane(later) - lane;
        TKG_UNROLL
        for (u32 step = 1; step < TKG_MOST_SEGMENT_ROWS; step *= 2) {
            if (step >= launch->capacity) break;
            const u32 other = min_u32(step, own.rows - 1) + lane;
            all.start = min_u32(all.start, simt_shuffle(all.start, other));
            all.end = max_u32(all.end, simt_shuffle(all.end, other));
        }
        if (!leads) all.end = all.start;
    }
    own.first_page = all.start / TKG_PAGE_KEYS;
    own.pages = all.start < all.end ? (all.end - 1) / TKG_PAGE_KEYS + 1 - own.first_page : 0;
    return own;
}

/* The unit is one group's time for a page. Taking up the queries comes first. */
TKG_DEVICE u32 cost_shift(const tkg_wgmma_launch *launch, tkg_sheet_row row) {
    return row.rows > launch->group_rows;
}
TKG_DEVICE u32 cost_of(const tkg_wgmma_launch *launch, tkg_sheet_row row) {
    return row.pages > 0 ? launch->query_cost + (row.pages << cost_shift(launch, row)) : 0;
}

/* How many of the segment's pages begin before `bound`, if the segment does at `cost_before`. */
TKG_DEVICE u32 pages_before(const tkg_wgmma_launch *launch, tkg_sheet_row row, u32 cost_before,
                            u32 bound) {
    const u32 shift = cost_shift(launch, row);
    return min_u32((minus_or_zero(bound, cost_before + launch->query_cost) + shift) >> shift,
                   row.pages);
}

/* With more than one sheet, every thread of the block calls it. */
TKG_DEVICE void measure_bins(const tkg_wgmma_launch *launch, u32 warp) {
    enum { WARPS = TKG_WGMMA_THREADS / SIMT_LANES, AT_ONCE = 4 }; /* so that loads overlap */
    await_inputs(launch->call.releases_early);
    for (u32 first = warp; first < launch->bins; first += AT_ONCE * WARPS) {
        for (u32 row = 0; row < launch->bin_rows; row += launch->sheet_rows) {
            tkg_window windows[AT_ONCE];
            TKG_UNROLL
            for (u32 at = 0; at < AT_ONCE; at++)
                windows[at] = read_sheet(launch, (first + at * WARPS) * launch->bin_rows + row);
            TKG_UNROLL
            for (u32 at = 0; at < AT_ONCE; at++) {
                const u32 bin = first + at * WARPS;
                if (bin >= launch->bins) break;
                const u32 cost = simt_sum(cost_of(launch, find_segments(launch, windows[at])));
                if (lane_id() == 0)
                    state()->bin_costs[bin] = cost + (row > 0 ? state()->bin_costs[bin] : 0);
            }
        }
    }
    simt_sync_block();
}

/* A warp's way through the block's share. */
typedef struct tkg_walk {
    u32 begin, end;            /* the share, in cost */
    u32 next_row, cost_before; /* of the next sheet */
    tkg_sheet_row own;         /* of the last one, cut down to the share */
    simt_mask todo;            /* its lanes whose tasks are still to come */
} tkg_walk;

TKG_DEVICE void take_share(const tkg_wgmma_launch *launch, u32 total, tkg_walk *walk) {
    const u32 block = simt_block_x();
    walk->begin = simt_multiply_high(total, block * launch->block_step);
    walk->end = block + 1 == simt_grid_x()
                    ? total
                    : simt_multiply_high(total, (block + 1) * launch->block_step);
}

TKG_DEVICE u32 cost_of_bin(const tkg_wgmma_launch *launch, u32 bin) {
    return bin < launch->bins ? state()->bin_costs[bin] : 0;
}

/* With one sheet, the share is not known until that is read. */
TKG_DEVICE tkg_walk start_walk(const tkg_wgmma_launch *launch) {
    tkg_walk walk = {0, 1, 0, 0, {{0, 0, 0}, 0, 0, 0}, 0};
    if (launch->bins == 1) return walk;
    u32 total = 0;
    for (u32 first = 0; first < launch->bins; first += SIMT_LANES)
        total += cost_of_bin(launch, first + lane_id());
    take_share(launch, simt_sum(total), &walk);
    for (u32 first = 0; first < launch->bins; first += SIMT_LANES) {
        const u32 cost = cost_of_bin(launch, first + lane_id());
        const bool is_passed = walk.cost_before + simt_scan(cost, SIMT_LANES) <= walk.begin;
        const simt_mask passed = simt_ballot(is_passed);
        walk.cost_before += simt_sum(is_passed ? cost : 0);
        walk.next_row += simt_popcount(passed) * launch->bin_rows;
        if (passed != SIMT_ALL_LANES) break;
    }
    return walk;
}

/* Gives the next task, and the lane of its first row. A page belongs to the block that has the
 * start of its cost. */
TKG_DEVICE tkg_task next_task(const tkg_wgmma_launch *launch, tkg_walk *walk, u32 *lane) {
    tkg_task task = {0, 0, 0, 0};
    while (walk->todo == 0) {
        if (walk->cost_before >= walk->end || walk->next_row >= launch->call.rows) return task;
        await_inputs(launch->call.releases_early); /* as late as can be; only the first one waits */
        tkg_sheet_row own = find_segments(launch, read_sheet(launch, walk->next_row));
        const u32 cost = cost_of(launch, own), total = simt_sum(cost);
        const u32 before = walk->cost_before + simt_scan(cost, SIMT_LANES) - cost;
        if (launch->bins == 1) take_share(launch, total, walk);
        const u32 passed = pages_before(launch, own, before, walk->begin);
        own.pages = pages_before(launch, own, before, walk->end) - passed;
        own.first_page += passed;
        walk->own = own;
        walk->todo = simt_ballot(own.pages > 0);
        walk->cost_before += total;
        walk->next_row += launch->sheet_rows;
    }
    *lane = lowest_lane(walk->todo);
    walk->todo &= walk->todo - 1;
    task.first_row = walk->next_row - launch->sheet_rows + *lane;
    task.rows = simt_shuffle(walk->own.rows, *lane);
    task.first_page = simt_shuffle(walk->own.first_page, *lane);
    task.pages = simt_shuffle(walk->own.pages, *lane);
    return task;
}

#endif
