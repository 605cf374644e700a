/* How a pool of clusters shares the slots of a plan. The first `team_rows` slots are one job each;
 * later jobs give one slot to each block of a cluster. */
#ifndef TKG_DEVICE_SCHEDULE_H
#define TKG_DEVICE_SCHEDULE_H

#include "blocks/basics.h"
#include "ops/topk/params.h"

/* Rounds run back and forth, so the cluster with the longest job gets the shortest next. */
TKG_DEVICE u32 job_in_round(u32 round, u32 cluster, u32 clusters) {
    return round * clusters + (round % 2 == 0 ? cluster : clusters - 1 - cluster);
}

/* A slot past the last row means that the block has no more work. */
TKG_DEVICE u32 slot_of_job(u32 job, u32 rank, u32 team_rows, u32 blocks) {
    return job < team_rows ? job : team_rows + (job - team_rows) * blocks + rank;
}

/* More blocks than saturate memory only share it. This is what that adds to the time of each, in
 * the unit of `scores`, the batch's. It favours a schedule that ends with no thin last round. */
TKG_DEVICE float crowding(const tkg_params *params, float scores, u32 team_rows, u32 blocks,
                          u32 clusters) {
    const u32 busy = min_u32(params->rows + team_rows * (blocks - 1), clusters * blocks);
    return scores * simt_fmax(params->saturated_share - simt_divide(1, (float)busy), 0);
}

#endif
