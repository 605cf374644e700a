/* The layout of shared memory, which the host sizes and the kernels use:
 * tkg_shared | late marks | stage | inboxes | ring | kept scores, kept indices | pages */
#ifndef TKG_DEVICE_LAYOUT_H
#define TKG_DEVICE_LAYOUT_H

#include <stdint.h>

#include "ops/topk/params.h"
#include "simt/lanes.h"

enum {
    TKG_BINS = 1024,
    TKG_EDGE_CAPACITY = 256, /* members of the cut's bin that are ranked pair by pair */
    TKG_LANE_SCORES = 32,    /* that a lane sieves at a time: a bit of a word for each */
    TKG_TILE = SIMT_LANES * TKG_LANE_SCORES,
    TKG_MAX_RING_SLOTS = 8,
    TKG_INBOX_BYTES = 2 * TKG_MAX_BLOCKS * SIMT_LANES * 4,
    TKG_FIXED_SHARED_BYTES = 7424, /* holds tkg_shared */
    TKG_PLAN_SEARCHED_ROWS = 2048, /* larger batches fill the GPU without clusters */
    TKG_PLAN_SHARED_BYTES = 4 * (TKG_BINS + TKG_PLAN_SEARCHED_ROWS + 2 * SIMT_MAX_WARPS),
};

#define TKG_STAGE_OFFSET(threads) (TKG_FIXED_SHARED_BYTES + 4 * (threads))
/* The stage holds 16-bit slots, and before that a cluster's cumulative bin counts. */
#define TKG_INBOX_OFFSET(threads, max_k)                                                           \
    (TKG_STAGE_OFFSET(threads) + (2 * (max_k) > 4 * TKG_BINS ? 2 * (max_k) : 4 * TKG_BINS))

#endif
