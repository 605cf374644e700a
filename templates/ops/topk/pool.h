/* Persistent clusters that work through a plan, or else share the rows by their lengths. */
#ifndef TKG_DEVICE_POOL_H
#define TKG_DEVICE_POOL_H

#include "ops/topk/balance.h"
#include "ops/topk/sieve.h"

/* Finding a row takes a chain of loads. With these in L1, only the first one leaves the SM. A
 * prefetch stops at L2, so they are real loads, whose values go where nothing reads them. */
TKG_DEVICE void touch_plan(const tkg_params *params, const tkg_block *block) {
    const u32 word = 8 * simt_thread();
    int32_t touched = word <= 2 * (u64)params->rows ? params->plan[word] : 0;
    if (params->counts && (u64)word * params->next_n < params->rows)
        touched ^= params->counts[word];
    stage(block)[simt_thread()] = (u16)touched;
}

/* One warp lists the block's rows for some rounds. Each round has a lane for the row in its slot,
 * and one for the row of the slot's number.
 *
 * The plan is not trusted. A row belongs to a slot only if the two name each other, and a row that
 * belongs to none is done with the slot of its own number: so each is done exactly once. */
TKG_DEVICE void list_jobs(const tkg_params *params, u32 team_rows, u32 first_round, u32 rank,
                          u32 blocks) {
    const u32 job = job_in_round(first_round + lane_id() / 2, simt_block_x(), simt_grid_x());
    const u32 slot = slot_of_job(job, rank, team_rows, blocks), last = params->rows - 1;
    const bool seeks_orphan = lane_id() % 2 == 1;
    const int32_t *there =
        params->plan + (seeks_orphan ? TKG_PLAN_SLOT_OF_ROW : TKG_PLAN_ROW_IN_SLOT);
    const int32_t *back =
        params->plan + (seeks_orphan ? TKG_PLAN_ROW_IN_SLOT : TKG_PLAN_SLOT_OF_ROW);

    const u32 named = (u32)there[2 * (size_t)min_u32(slot, last)];
    const u32 id = min_u32(seeks_orphan ? slot : named, last);
    const u32 returned = (u32)back[2 * (size_t)min_u32(named, last)];
    const tkg_job found = {id, load_count(count_address(params, id))};
    const bool mutual = (named <= last) & (returned == slot);

    const simt_mask listed = simt_ballot((slot <= last) & (mutual != seeks_orphan));
    const simt_mask by_team = simt_ballot(job < team_rows);
    shared()->jobs[lane_id()] = found;
    if (lane_id() != SIMT_LAST_LANE) return;
    shared()->listed_jobs = listed;
    shared()->team_jobs = by_team;
    shared()->more_jobs = slot <= last;
}

/* The same without a plan: there are no orphans, and no more rounds. */
TKG_DEVICE void list_balanced_jobs(const tkg_params *params, const tkg_block *block,
                                   u32 team_rows) {
    const u32 job = job_in_round(lane_id() / 2, simt_block_x(), simt_grid_x());
    const u32 slot = slot_of_job(job, block->team.rank, team_rows, block->team.size);
    const bool is_listed = slot < params->rows && lane_id() % 2 == 0;
    if (is_listed) shared()->jobs[lane_id()] = rows_by_slot(block)[slot];
    const simt_mask listed = simt_ballot(is_listed), by_team = simt_ballot(job < team_rows);
    if (lane_id() != 0) return;
    shared()->listed_jobs = listed;
    shared()->team_jobs = by_team;
    shared()->more_jobs = false;
}

TKG_DEVICE void run_pool(const tkg_params *params, tkg_block block) {
    const u32 rank = block.team.rank, blocks = block.team.size;
    await_team(&block.team);
    await_call(params);

    u32 team_rows = 0;
    if (params->plan) {
        team_rows = clamp_to(params->plan[TKG_PLAN_TEAM_ROWS], params->rows);
        touch_plan(params, &block);
    } else {
        team_rows = balance_rows(params, &block);
        simt_sync_block();
    }
    for (u32 round = 0;; round += TKG_LISTED_ROUNDS) {
        if (block.warp == TKG_ADDRESSING_WARP && params->plan)
            list_jobs(params, team_rows, round, rank, blocks);
        else if (block.warp == TKG_ADDRESSING_WARP)
            list_balanced_jobs(params, &block, team_rows);
        simt_sync_block();
        for (simt_mask left = shared()->listed_jobs; left != 0; left &= left - 1) {
            const u32 at = simt_top_bit(left & (0 - left));
            const bool shares_row = shared()->team_jobs >> at & 1;
            block.team.rank = shares_row ? rank : 0;
            block.team.size = shares_row ? blocks : 1;
            const tkg_job job = shared()->jobs[at];
            tkg_row row = row_at(params, job.id);
            set_length(params, &row, job.count);
            sieve_row(params, &block, &row);
            if (__builtin_expect(at % 2 == 1, 0)) count_rare_path(params, TKG_RARE_ORPHAN_ROW);
            simt_sync_block(); /* the next row reuses shared memory */
        }
        if (!shared()->more_jobs) return;
        simt_sync_block();
    }
}

TKG_DEVICE void pool_level(const tkg_params *params, u32 threads, u32 vectors) {
    tkg_block block = block_start(threads, vectors, true);
    block.is_pooled = true;
    ring_init(ring_of(params, &block));
    warm_params(params, &block);
    if (is_usual(params)) {
        const tkg_params usual = as_usual(params);
        run_pool(&usual, block);
    } else {
        run_pool(params, block);
    }
}

#endif
