/* The sizes of the building blocks. Plain C, so that host code can lay out shared memory. */
#ifndef TKG_BLOCKS_SIZES_H
#define TKG_BLOCKS_SIZES_H

#include "simt/lanes.h"

enum {
    TKG_MAX_BLOCKS = 16, /* in a team */
    TKG_INBOX_BYTES = 2 * TKG_MAX_BLOCKS * SIMT_LANES * 4,
    TKG_BINS = 1024,
    TKG_LANE_SCORES = 32, /* that a lane sieves at a time: a bit of a word for each */
    TKG_TILE = SIMT_LANES * TKG_LANE_SCORES,
    TKG_MAX_RING_SLOTS = 8,
    TKG_MAX_SORT_ITEMS = 16, /* words of a sort for each thread */
    TKG_SORT_PADDING = 4,
};

/* The words of a sort, some zeros, and two u16 for each. */
#define TKG_SORT_BYTES(count) (12 * (count) + 8 * TKG_SORT_PADDING)
#define TKG_MOST_SORTED(bytes) (((bytes) - 8 * TKG_SORT_PADDING) / 12)

#endif
