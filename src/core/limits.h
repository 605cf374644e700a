/* What is left of a device's limits under a mask, or beside another kernel. */
#ifndef TKG_LIMITS_H
#define TKG_LIMITS_H

#include "core/backend.h"

/* Makes a device look smaller, so that it takes the routes of another. Zero changes nothing. */
typedef struct tkg_mask {
    bool no_clusters;
    bool no_pdl;
    int32_t shared_per_block; /* at most this many bytes; shared_per_sm shrinks with it */
    int32_t sm_count;         /* at most this many */
    const char *arch;         /* a built one to run, in place of the best */
} tkg_mask;

/* Returns whether the mask took anything away. */
bool tkg_mask_limits(const tkg_mask *mask, tkg_limits *limits);

/* The SMs that a neighbour may hold on a shared GPU: 64, or if there are no more, under half. */
int32_t tkg_neighbour_sms(const tkg_limits *limits);

/* The SMs that a cluster is sure to find free in one GPC, whichever that neighbour holds. */
int32_t tkg_sure_cluster_sms(const tkg_limits *limits);

/* The largest cluster that a route may have, if an SM holds this many of its blocks. */
static inline int32_t tkg_most_blocks(const tkg_limits *limits, int32_t blocks_per_sm) {
    const int32_t most = limits->cluster_sms * blocks_per_sm;
    return most > 0 && most < TKG_LARGEST_CLUSTER ? most : TKG_LARGEST_CLUSTER;
}

#endif
