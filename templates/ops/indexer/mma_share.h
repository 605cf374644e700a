/* Divides a launch among its blocks by the windows' true lengths. Each block adds up the costs of
 * all rows by itself, and takes one stretch of them. The costs decide only who scores a key. */
#ifndef TKG_INDEXER_MMA_SHARE_H
#define TKG_INDEXER_MMA_SHARE_H

#include "blocks/basics.h"
#include "ops/indexer/mma_sizes.h"
#include "ops/indexer/window.h"

/* Neighbouring rows of one request whose windows overlap, so that they can read their keys once.
 * `keys` covers all of the windows. */
typedef struct tkg_run {
    u32 first_row, rows;
    tkg_window keys;
} tkg_run;

/* Runs end at the multiples of this, which lie between requests wherever that can be known. */
TKG_DEVICE u32 rows_of_band(const tkg_index_params *params) {
    if (params->next_n > TKG_MMA_WARPS) return TKG_MMA_WARPS;
    if (params->table && !params->row_to_batch) return params->next_n;
    return TKG_MMA_WARPS / params->next_n * params->next_n;
}

TKG_DEVICE u32 end_of_rows(const tkg_index_params *params) {
    return params->first_row + params->rows;
}

TKG_DEVICE tkg_run run_from(const tkg_index_params *params, u32 row) {
    const u32 band = rows_of_band(params);
    const u32 most = min_u32(band - (row % band), end_of_rows(params) - row);
    tkg_run run = {row, 1, tkg_window_of(params, row)};
    while (run.rows < most && tkg_join_window(&run.keys, tkg_window_of(params, row + run.rows)))
        run.rows++;
    return run;
}

/* Tiles are aligned, so that none spans two pages. */
TKG_DEVICE u32 first_key_of_step(const tkg_run *run, u32 step) {
    return (run->keys.start / TKG_MMA_TILE_KEYS * TKG_MMA_TILE_KEYS) + (step * TKG_MMA_STEP_KEYS);
}

TKG_DEVICE u32 steps_of(const tkg_run *run) {
    if (run->keys.start == run->keys.end) return 0;
    return (run->keys.end - first_key_of_step(run, 0) + TKG_MMA_STEP_KEYS - 1) / TKG_MMA_STEP_KEYS;
}

/* The warps that hold the same row take turns at a step's tiles. */
TKG_DEVICE u32 warps_of_row(const tkg_run *run) {
    return TKG_MMA_WARPS / run->rows;
}

/* The unit is a warp's time for one tile. Loading a step takes about one, and the queries two. */
enum { QUERY_COST = 2 };

TKG_DEVICE u32 cost_of_step(const tkg_run *run) {
    return 1 + (TKG_MMA_WARPS / warps_of_row(run));
}

TKG_DEVICE u32 cost_of_run(const tkg_run *run) {
    return QUERY_COST + (steps_of(run) * cost_of_step(run));
}

/* How many of the run's steps begin before `bound`, if the run does at `cost_before`. */
TKG_DEVICE u32 steps_before(const tkg_run *run, u64 cost_before, u64 bound) {
    if (bound <= cost_before + QUERY_COST) return 0;
    if (bound >= cost_before + cost_of_run(run)) return steps_of(run);
    return ((u32)(bound - cost_before) - QUERY_COST + cost_of_step(run) - 1) / cost_of_step(run);
}

/* A row that starts a run, and the cost of the launch's rows before it. */
typedef struct tkg_milestone {
    u64 cost_before;
    u32 row;
} tkg_milestone;

typedef struct tkg_ledger {
    u64 costs[TKG_MMA_THREADS];
    tkg_milestone start;
} tkg_ledger;

/* A block scores the steps that begin from the cost `first` to before `end`. */
typedef struct tkg_share {
    u64 first, end;
    tkg_milestone next; /* none that is left comes before it */
} tkg_share;

/* The whole block calls it. */
TKG_DEVICE tkg_share share_of_block(const tkg_index_params *params, tkg_ledger *ledger) {
    const u32 band = rows_of_band(params), thread = simt_thread();
    const u32 origin = params->first_row / band * band, rows = end_of_rows(params) - origin;
    const u32 rows_each = (((rows - 1) / band / TKG_MMA_THREADS) + 1) * band;
    const u32 own_first = max_u32(origin + (thread * rows_each), params->first_row);
    const u32 own_end = min_u32(origin + ((thread + 1) * rows_each), end_of_rows(params));
    u64 own_cost = 0;
    for (u32 row = own_first; row < own_end;) {
        const tkg_run run = run_from(params, row);
        own_cost += cost_of_run(&run);
        row += run.rows;
    }
    ledger->costs[thread] = own_cost;
    simt_sync_block();

    u64 total = 0, before = 0;
    for (u32 other = 0; other <= (rows - 1) / rows_each; other++) {
        if (other == thread) before = total;
        total += ledger->costs[other];
    }
    const u64 first = total * simt_block_x() / simt_grid_x();
    if (before <= first && first < before + own_cost) {
        ledger->start.cost_before = before;
        ledger->start.row = own_first;
    }
    simt_sync_block();
    const tkg_share share = {first, total * (simt_block_x() + 1) / simt_grid_x(), ledger->start};
    return share;
}

/* Takes the share's steps in its next run, which make up `keys`. False if none is left. */
TKG_DEVICE bool take_steps(const tkg_index_params *params, tkg_share *share, tkg_run *run,
                           tkg_window *keys) {
    while (share->next.cost_before < share->end && share->next.row < end_of_rows(params)) {
        *run = run_from(params, share->next.row);
        const u32 first = steps_before(run, share->next.cost_before, share->first);
        const u32 end = steps_before(run, share->next.cost_before, share->end);
        share->next.cost_before += cost_of_run(run);
        share->next.row += run->rows;
        keys->start = first_key_of_step(run, first);
        keys->end = min_u32(first_key_of_step(run, end), run->keys.end);
        keys->request = run->keys.request;
        if (first < end) return true;
    }
    return false;
}

#endif
