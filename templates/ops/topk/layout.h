/* The layout of shared memory, which the host sizes and the kernels use:
 * tkg_shared | late marks | stage | inboxes | ring | kept scores, kept indices | pages |
 * entries. A kernel that has a ring lists its entries there. */
#ifndef TKG_DEVICE_LAYOUT_H
#define TKG_DEVICE_LAYOUT_H

#include <stdint.h>

#include "blocks/sizes.h"

enum {
    TKG_EDGE_CAPACITY = 256,            /* members of the cut's bin that are ranked pair by pair */
    TKG_FIXED_SHARED_BYTES = 7424,      /* holds tkg_shared */
    TKG_LISTED_ROUNDS = SIMT_LANES / 2, /* of a pool's jobs, at a time */
    TKG_PLAN_SEARCHED_ROWS = 2048,      /* larger batches fill the GPU without clusters */
    TKG_PLAN_SHARED_BYTES = 4 * (TKG_BINS + TKG_PLAN_SEARCHED_ROWS + 2 * SIMT_MAX_WARPS),
};

#define TKG_STAGE_OFFSET(threads) (TKG_FIXED_SHARED_BYTES + 4 * (threads))
/* The stage holds 16-bit slots, and before that a cluster's cumulative bin counts. */
#define TKG_INBOX_OFFSET(threads, max_k)                                                           \
    (TKG_STAGE_OFFSET(threads) + (2 * (max_k) > 4 * TKG_BINS ? 2 * (max_k) : 4 * TKG_BINS))

/* A team shares a sort if that spares a block enough entries to pay for sending them to all. */
#define TKG_SHARES_SORT(entries, blocks) ((entries) * ((blocks) - 1) >= 1536 * (blocks))

#endif
