/* Writing a plan: rows from the longest down, and how many of them a whole cluster should take.
 * One block of TKG_BINS threads. */
#ifndef TKG_DEVICE_PLAN_H
#define TKG_DEVICE_PLAN_H

#include "ops/topk/row.h"
#include "ops/topk/schedule.h"

enum { TKG_PLAN_CHOICES = 128, TKG_PLAN_WARPS = TKG_BINS / SIMT_LANES };
static_assert(TKG_PLAN_WARPS == SIMT_LANES, "each lane reads the choice of one warp");

typedef struct tkg_plan_shared {
    u32 next_slot[TKG_BINS];
    u32 lengths[TKG_PLAN_SEARCHED_ROWS]; /* by slot */
    u32 warp_sums[SIMT_MAX_WARPS], warp_choices[SIMT_MAX_WARPS];
} tkg_plan_shared;

/* 32 buckets for each doubling, the longest rows first. */
TKG_DEVICE u32 length_bucket(u32 length) {
    return TKG_BINS - 1 - ((simt_bits((float)(length + 1)) - simt_bits(1)) >> 18);
}

TKG_DEVICE void sort_rows(const tkg_params *params, tkg_plan_shared *state) {
    for (u32 id = simt_thread(); id < params->rows; id += TKG_BINS)
        simt_shared_add(&state->next_slot[length_bucket(load_row(params, id).length)], 1);
    simt_sync_block();
    const u32 count = state->next_slot[simt_thread()], through = simt_scan(count, SIMT_LANES);
    if (lane_id() == SIMT_LAST_LANE) state->warp_sums[warp_id()] = through;
    simt_sync_block();
    state->next_slot[simt_thread()] =
        simt_sum(lane_id() < warp_id() ? state->warp_sums[lane_id()] : 0) + through - count;
    simt_sync_block();
    for (u32 id = simt_thread(); id < params->rows; id += TKG_BINS) {
        const u32 length = load_row(params, id).length;
        const u32 slot = simt_shared_ticket(&state->next_slot[length_bucket(length)]);
        params->plan_out[2 * (size_t)slot + TKG_PLAN_ROW_IN_SLOT] = (int32_t)id;
        params->plan_out[2 * (size_t)id + TKG_PLAN_SLOT_OF_ROW] = (int32_t)slot;
        if (slot < TKG_PLAN_SEARCHED_ROWS) state->lengths[slot] = length;
    }
    simt_sync_block();
}

/* A warp estimates when the busiest cluster would finish, in units of 256 scores. */
TKG_DEVICE u32 finish_time(const tkg_params *params, const tkg_plan_shared *state, u32 scores,
                           u32 team_rows) {
    u32 latest = 0;
    for (u32 cluster = lane_id(); cluster < params->pool_clusters; cluster += SIMT_LANES) {
        u32 time = 0;
        for (u32 round = 0;; round++) {
            const u32 job = job_in_round(round, cluster, params->pool_clusters);
            const u32 slot = slot_of_job(job, 0, team_rows, params->pool_blocks);
            if (slot >= params->rows) break;
            const u32 length = state->lengths[slot];
            /* A team's exchanges add about a quarter to a row's fixed cost. */
            const u32 cost = job < team_rows
                                 ? length / params->pool_blocks + params->row_cost / 4 * 5
                                 : length + params->row_cost;
            time += cost / 256;
        }
        latest = max_u32(latest, time);
    }
    return simt_max(latest) + (u32)crowding(params, (float)scores, team_rows, params->pool_blocks,
                                            params->pool_clusters);
}

TKG_DEVICE u32 choose_team_rows(const tkg_params *params, tkg_plan_shared *state) {
    const u32 step = (params->rows + TKG_PLAN_CHOICES - 2) / (TKG_PLAN_CHOICES - 1);
    u32 scores = 0;
    for (u32 slot = lane_id(); slot < params->rows; slot += SIMT_LANES)
        scores += state->lengths[slot] / 256;
    scores = simt_sum(scores);
    u32 best = UINT32_MAX; /* the time, then the choice */
    for (u32 choice = warp_id(); choice < TKG_PLAN_CHOICES; choice += TKG_PLAN_WARPS) {
        const u32 team_rows = min_u32(choice * step, params->rows);
        if (team_rows != 0 && state->lengths[team_rows - 1] <= params->solo_max) break;
        const u32 time =
            min_u32(finish_time(params, state, scores, team_rows), UINT32_MAX / TKG_PLAN_CHOICES);
        best = min_u32(best, time * TKG_PLAN_CHOICES + choice);
    }
    if (lane_id() == 0) state->warp_choices[warp_id()] = best;
    simt_sync_block();
    return min_u32(simt_min(state->warp_choices[lane_id()]) % TKG_PLAN_CHOICES * step,
                   params->rows);
}

TKG_DEVICE void plan_level(const tkg_params *params) {
    tkg_plan_shared *state = (tkg_plan_shared *)simt_shared();
    state->next_slot[simt_thread()] = 0;
    simt_sync_block();
    sort_rows(params, state);
    const bool has_choice = params->pool_blocks > 1 && params->rows <= TKG_PLAN_SEARCHED_ROWS;
    const u32 team_rows = has_choice ? choose_team_rows(params, state) : 0;
    if (simt_thread() < 2)
        params->plan_out[TKG_PLAN_TEAM_ROWS + simt_thread()] =
            simt_thread() == 0 ? (int32_t)team_rows : 0;
}

#endif
