/* How a pool of clusters shares the slots of a plan. The first `team_rows` slots are one job each;
 * later jobs give one slot to each block of a cluster. */
#ifndef TKG_DEVICE_SCHEDULE_H
#define TKG_DEVICE_SCHEDULE_H

#include "simt/simt.h"

/* Rounds run back and forth, so the cluster with the longest job gets the shortest next. */
TKG_DEVICE u32 job_in_round(u32 round, u32 cluster, u32 clusters) {
    return round * clusters + (round % 2 == 0 ? cluster : clusters - 1 - cluster);
}

/* A slot past the last row means that the block has no more work. */
TKG_DEVICE u32 slot_of_job(u32 job, u32 rank, u32 team_rows, u32 blocks) {
    return job < team_rows ? job : team_rows + (job - team_rows) * blocks + rank;
}

#endif
