/* What the host and the Hopper scorer agree on: its parameters and its shared memory. */
#ifndef TKG_INDEXER_WGMMA_PARAMS_H
#define TKG_INDEXER_WGMMA_PARAMS_H

#include "ops/indexer/params.h"

enum {
    TKG_SCORING_GROUPS = 2,  /* warp groups; one more feeds them */
    TKG_VECTOR_COLUMNS = 32, /* a column is one head of one row */
    TKG_MOST_COLUMNS = TKG_SCORING_GROUPS * 256,
    TKG_MOST_SEGMENT_ROWS = TKG_MOST_COLUMNS / TKG_FEW_HEADS,
    TKG_STAGE_PAGES = TKG_SCORING_GROUPS,
    TKG_STAGE_KEYS = TKG_STAGE_PAGES * TKG_PAGE_KEYS,
    TKG_STAGE_KEY_BYTES = TKG_STAGE_PAGES * TKG_PAGE_KEY_BYTES,
    TKG_STAGE_SCALE_BYTES = TKG_STAGE_PAGES * TKG_PAGE_SCALE_BYTES,
    TKG_MOST_STAGES = 12,
    TKG_QUERY_SLOTS = 2,
    TKG_MOST_BINS = 256
};

/* Shared memory starts with the kernel's own state, and the stages' scales. Their keys follow, and
 * then the slots' queries. */
enum {
    TKG_SCALES_OFFSET = 6 << 10,
    TKG_KEYS_OFFSET = TKG_SCALES_OFFSET + TKG_MOST_STAGES * TKG_STAGE_SCALE_BYTES
};

/* Two tile maps come before it, of the keys and of their scales. */
typedef struct tkg_wgmma_launch {
    tkg_index_params call;
    uint32_t sheet_rows;     /* that a warp reads at once */
    uint32_t bin_rows, bins; /* whole sheets, whose cost is kept; one bin is one sheet */
    uint32_t block_step;     /* 2^32 / blocks */
    uint32_t capacity;       /* a power of two: the most rows of a segment */
    uint32_t group_rows;     /* those that one scoring group holds */
    uint32_t stages, evict_first;
    uint32_t queries_offset, slot_bytes;
    uint32_t query_cost; /* of starting a segment, in pages */
    /* To prefetch: the starts of small arrays, and the first pages of every request. */
    uint32_t row_bytes, count_bytes, table_bytes, q_bytes, weight_bytes;
    uint32_t requests, early_pages;
    tkg_divisor by_requests;
} tkg_wgmma_launch;

#endif
