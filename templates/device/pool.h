/* Persistent clusters that work through a plan. */
#ifndef TKG_DEVICE_POOL_H
#define TKG_DEVICE_POOL_H

#include "device/schedule.h"
#include "device/sieve.h"

/* The plan is not trusted. A row belongs to a slot only if the two name each other, and a row that
 * belongs to none is done with the slot of its own number: so each is done exactly once. */
TKG_DEVICE u32 follow_plan(const tkg_params *params, u32 from, u32 there, u32 back) {
    const u32 to = (u32)params->plan[2 * (size_t)from + there];
    const bool mutual = to < params->rows && (u32)params->plan[2 * (size_t)to + back] == from;
    return mutual ? to : TKG_NO_INDEX;
}

TKG_DEVICE void pool_level(const tkg_params *params, u32 threads, u32 vectors) {
    tkg_block block = block_start(threads, vectors, true);
    const u32 rank = block.rank, blocks = block.team_size;
    ring_init(&block);
    await_team(&block);
    await_inputs();

    /* Finding a row takes a chain of loads; this way only the first one leaves the SM. */
    if (4 * simt_thread() <= params->rows) simt_prefetch(params->plan + (size_t)8 * simt_thread());
    if (params->counts && params->next_n == 1 && 8 * simt_thread() < params->rows)
        simt_prefetch(params->counts + (size_t)8 * simt_thread());
    const u32 team_rows = clamp_to(params->plan[TKG_PLAN_TEAM_ROWS], params->rows);

    for (u32 round = 0;; round++) {
        const u32 job = job_in_round(round, simt_block_x(), simt_grid_x());
        const u32 slot = slot_of_job(job, rank, team_rows, blocks);
        if (slot >= params->rows) return;
        block.rank = job < team_rows ? rank : 0;
        block.team_size = job < team_rows ? blocks : 1;
        u32 id = follow_plan(params, slot, TKG_PLAN_ROW_IN_SLOT, TKG_PLAN_SLOT_OF_ROW);
        bool orphan =
            follow_plan(params, slot, TKG_PLAN_SLOT_OF_ROW, TKG_PLAN_ROW_IN_SLOT) == TKG_NO_INDEX;
        for (;; id = slot, orphan = false) {
            if (id != TKG_NO_INDEX) {
                const tkg_row row = open_row(params, id, id, count_address(params, id));
                sieve_row(params, &block, &row);
                simt_sync_block(); /* the next row reuses shared memory */
            }
            if (!orphan) break;
            count_rare_path(params, TKG_RARE_ORPHAN_ROW);
        }
    }
}

#endif
