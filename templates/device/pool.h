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

enum { TKG_LISTED_ROUNDS = 16 };

/* Finding a row takes a chain of loads. With these in L1, only the first one leaves the SM. A
 * prefetch stops at L2, so they are real loads, whose values go where nothing reads them. */
TKG_DEVICE void touch_plan(const tkg_params *params, const tkg_block *block) {
    const u32 word = 8 * simt_thread();
    int32_t touched = word <= 2 * (u64)params->rows ? params->plan[word] : 0;
    if (params->counts && (u64)word * params->next_n < params->rows)
        touched ^= params->counts[word];
    stage(block)[simt_thread()] = (u16)touched;
}

/* One warp lists the block's rows for some rounds, those of the team first. Each round has a lane
 * for the row in its slot, and one for the slot's orphan. */
TKG_DEVICE void list_jobs(const tkg_params *params, u32 team_rows, u32 first_round, u32 rank,
                          u32 blocks) {
    const u32 job = job_in_round(first_round + lane_id() / 2, simt_block_x(), simt_grid_x());
    const u32 slot = slot_of_job(job, rank, team_rows, blocks);
    const bool seeks_orphan = lane_id() % 2 == 1;
    u32 id = TKG_NO_INDEX;
    if (slot < params->rows) {
        id = follow_plan(params, slot, seeks_orphan ? TKG_PLAN_SLOT_OF_ROW : TKG_PLAN_ROW_IN_SLOT,
                         seeks_orphan ? TKG_PLAN_ROW_IN_SLOT : TKG_PLAN_SLOT_OF_ROW);
        if (seeks_orphan) id = id == TKG_NO_INDEX ? slot : TKG_NO_INDEX;
    }
    const bool listed = id != TKG_NO_INDEX;
    const u32 lanes = simt_ballot(listed), team_lanes = simt_ballot(listed && job < team_rows);
    if (listed) {
        const tkg_job found = {id, load_count(count_address(params, id))};
        shared()->jobs[simt_popcount(lanes & ((1U << lane_id()) - 1))] = found;
        if (seeks_orphan && params->rare_counts)
            simt_global_add(params->rare_counts + TKG_RARE_ORPHAN_ROW, 1);
    }
    if (lane_id() != 31) return;
    shared()->job_count = simt_popcount(lanes);
    shared()->team_jobs = simt_popcount(team_lanes);
    shared()->more_jobs = slot < params->rows;
}

TKG_DEVICE void pool_level(const tkg_params *params, u32 threads, u32 vectors) {
    tkg_block block = block_start(threads, vectors, true);
    const u32 rank = block.rank, blocks = block.team_size;
    ring_init(&block);
    await_team(&block);
    await_inputs();

    const u32 team_rows = clamp_to(params->plan[TKG_PLAN_TEAM_ROWS], params->rows);
    touch_plan(params, &block);
    for (u32 round = 0;; round += TKG_LISTED_ROUNDS) {
        if (block.warp == TKG_ADDRESSING_WARP) list_jobs(params, team_rows, round, rank, blocks);
        simt_sync_block();
        for (u32 at = 0; at < shared()->job_count; at++) {
            const bool shares_row = at < shared()->team_jobs;
            block.rank = shares_row ? rank : 0;
            block.team_size = shares_row ? blocks : 1;
            const tkg_job job = shared()->jobs[at];
            const tkg_row row = open_row(params, &block, job.id, job.id, job.count);
            sieve_row(params, &block, &row);
            simt_sync_block(); /* the next row reuses shared memory */
        }
        if (!shared()->more_jobs) return;
        simt_sync_block();
    }
}

#endif
