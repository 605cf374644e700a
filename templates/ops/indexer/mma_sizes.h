/* What the host and the `mma` kernels agree on. */
#ifndef TKG_INDEXER_MMA_SIZES_H
#define TKG_INDEXER_MMA_SIZES_H

#include "ops/indexer/params.h"
#include "simt/lanes.h"

enum {
    TKG_MMA_WARPS = 8,
    TKG_MMA_THREADS = TKG_MMA_WARPS * SIMT_LANES,
    /* A step is a tile of keys for each warp to load. */
    TKG_MMA_TILE_KEYS = 16,
    TKG_MMA_STEP_KEYS = TKG_MMA_WARPS * TKG_MMA_TILE_KEYS,
    /* Two steps of fp16 keys and their scales, then the ledger of mma_share.h. */
    TKG_MMA_SHARED_BYTES =
        (2 * TKG_MMA_STEP_KEYS * ((2 * TKG_HEAD_DIM) + 4)) + (8 * (TKG_MMA_THREADS + 2))
};

#endif
