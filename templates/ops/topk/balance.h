/* What a plan would say, worked out by each block of a pool from the lengths: rows from the longest
 * down, and how many of them take a whole cluster. A thread stands for each row, and a lane for
 * each class of lengths. Every block comes to the same result. */
#ifndef TKG_DEVICE_BALANCE_H
#define TKG_DEVICE_BALANCE_H

#include "ops/topk/row.h"
#include "ops/topk/schedule.h"

static_assert(SIMT_LANES == 32, "a class of lengths has five bits");

/* Three classes to a doubling, the longest first, from 2^21 down. */
#define TKG_LONGEST_CLASS_BITS 0x4A000000U
#define TKG_CLASS_STEP 0x2AAAABU

TKG_DEVICE u32 class_of_length(u32 length) {
    return min_u32(minus_or_zero(TKG_LONGEST_CLASS_BITS, simt_bits((float)length)) / TKG_CLASS_STEP,
                   SIMT_LAST_LANE);
}
/* In units of 64 scores. */
TKG_DEVICE u32 length_of_class(u32 length_class) {
    const u32 top = TKG_LONGEST_CLASS_BITS - length_class * TKG_CLASS_STEP;
    return (u32)simt_float(top - TKG_CLASS_STEP / 2) / 64;
}

/* The lanes whose row is of class `lane`. */
TKG_DEVICE simt_mask members_of_class(bool has_row, u32 length_class) {
    simt_mask members = simt_ballot(has_row);
    TKG_UNROLL
    for (u32 bit = 0; bit < 5; bit++)
        members &= simt_ballot(length_class >> bit & 1) ^ ((lane_id() >> bit & 1) - 1);
    return members;
}

/* Each lane estimates when the pool would finish if clusters took the `longer` rows, those before
 * its class: no sooner than its longest job, nor than its work allows, with the gaps of the last
 * round. */
TKG_DEVICE u32 team_rows_for(const tkg_params *params, u32 blocks, u32 in_class, u32 longer) {
    const u32 length = length_of_class(lane_id());
    const simt_mask classes = simt_ballot(in_class != 0);
    const u32 last_class = simt_top_bit(classes);
    const float share = simt_divide(1, (float)blocks), clusters = (float)simt_grid_x();
    const float solo_cost = (float)(params->row_cost >> 6), team_cost = 1.25F * solo_cost;
    const float longest = (float)simt_max(in_class ? length : 0);
    const float shortest = (float)simt_shuffle(length, last_class);
    const float solo_jobs = (float)(params->rows - longer) * share;
    const float jobs = solo_jobs + (float)longer;
    const float scores = (float)simt_sum(in_class * length);
    const float work = scores * share + (float)longer * team_cost + solo_jobs * solo_cost;
    const float rounds = simt_divide(jobs, clusters), gaps = (float)(u32)(rounds + 0.999F) - rounds;
    const bool all_by_teams = lane_id() > last_class;
    float finish = simt_divide(1.1F * work, clusters) +
                   gaps * (all_by_teams ? shortest * share + team_cost : shortest + solo_cost);
    if (!all_by_teams) finish = simt_fmax(finish, (float)length + solo_cost);
    if (longer != 0) finish = simt_fmax(finish, longest * share + team_cost);
    finish += crowding(params, scores, longer, blocks, simt_grid_x());
    const bool is_choice = longer == 0 || length_of_class(lane_id() - 1) > params->solo_max / 64;
    /* The low bits of the earliest finish carry its choice. */
    return simt_min(is_choice ? (simt_bits(finish) & ~0x3FFU) | longer : UINT32_MAX) & 0x3FF;
}

/* The stage has room for a row of each thread. */
TKG_DEVICE tkg_job *rows_by_slot(const tkg_block *block) {
    return (tkg_job *)stage(block);
}

/* Lists the rows, and returns the team rows to the addressing warp. A barrier must follow. */
TKG_DEVICE u32 balance_rows(const tkg_params *params, const tkg_block *block) {
    u8 *counts = (u8 *)shared()->edge + 16 * lane_id(); /* of the lane's class, in each warp */
    const bool has_row = simt_thread() < params->rows;
    tkg_job job = {simt_thread(), 0};
    u32 length_class = 0;
    if (has_row) {
        job.count = load_count(count_address(params, job.id));
        tkg_row row = row_at(params, job.id);
        set_length(params, &row, job.count);
        length_class = class_of_length(row.length);
    }
    const simt_mask members = members_of_class(has_row, length_class);
    counts[block->warp] = (u8)simt_popcount(members);
    simt_sync_block();
    if (block->warp * SIMT_LANES >= params->rows && block->warp != TKG_ADDRESSING_WARP) return 0;

    const u32x4 of_warps = *(const u32x4 *)counts;
    u32 in_class = 0, in_earlier_warps = 0;
    TKG_UNROLL
    for (u32 word = 0; word < block->threads / SIMT_LANES / 4; word++) {
        const u32 earlier = min_u32(minus_or_zero(block->warp, 4 * word), 4);
        in_class = simt_dot_bytes(of_warps.at[word], 0x01010101U, in_class);
        in_earlier_warps = simt_dot_bytes(
            of_warps.at[word], (u32)(((u64)0x01010101U << 8 * earlier) >> 32), in_earlier_warps);
    }
    const u32 longer = sum_before_lane(in_class);
    const simt_mask alike = simt_shuffle(members, length_class) & ((1U << lane_id()) - 1);
    const u32 slot = simt_shuffle(longer + in_earlier_warps, length_class) + simt_popcount(alike);
    if (has_row) rows_by_slot(block)[slot] = job;
    if (block->warp != TKG_ADDRESSING_WARP) return 0;
    return team_rows_for(params, block->team.size, in_class, longer);
}

#endif
