#include "core/limits.h"

enum { NEIGHBOUR_SMS = 64 };

bool tkg_mask_limits(const tkg_mask *mask, tkg_limits *limits) {
    bool changed = mask->no_pdl && limits->pdl;
    limits->pdl = limits->pdl && !mask->no_pdl;
    limits->poses_as_older |= mask->no_clusters;
    if (mask->shared_per_block > 0 && mask->shared_per_block < limits->shared_per_block) {
        limits->shared_per_sm -= limits->shared_per_block - mask->shared_per_block;
        limits->shared_per_block = mask->shared_per_block;
        changed = true;
    }
    if (mask->sm_count > 0 && mask->sm_count < limits->sm_count) limits->sm_count = mask->sm_count;
    for (int32_t size = 1; size <= TKG_LARGEST_CLUSTER; size++) {
        const int32_t most = mask->no_clusters && size > 1 ? 0 : limits->sm_count / size;
        if (limits->clusters[size] > most) {
            limits->clusters[size] = most;
            changed = true;
        }
    }
    return changed;
}

int32_t tkg_neighbour_sms(const tkg_limits *limits) {
    return limits->sm_count > NEIGHBOUR_SMS ? NEIGHBOUR_SMS : (limits->sm_count - 1) / 2;
}

/* To keep out a cluster of s, a neighbour must hold n - s + 1 of the n SMs of each GPC. The driver
 * does not tell n, but that is at least the sum of n / t for t from s to 2 s - 1, and the sum of
 * n / t over the GPCs is clusters[t]. */
static int32_t sms_to_keep_out(const tkg_limits *limits, int32_t size) {
    int32_t sms = 0;
    for (int32_t larger = size; larger < 2 * size && larger <= TKG_LARGEST_CLUSTER; larger++)
        sms += limits->clusters[larger];
    return sms;
}

int32_t tkg_sure_cluster_sms(const tkg_limits *limits) {
    int32_t size = TKG_LARGEST_CLUSTER;
    while (size > 1 && sms_to_keep_out(limits, size) <= tkg_neighbour_sms(limits))
        size--;
    return size;
}
