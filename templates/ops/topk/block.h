/* A thread block's shared state, and its place in the team of blocks that shares a row.
 * The unit defines TKG_MAX_K, TKG_FIXED_K (0 for any), TKG_PDL, TKG_CLUSTERS and TKG_FULL. */
#ifndef TKG_DEVICE_BLOCK_H
#define TKG_DEVICE_BLOCK_H

#include "blocks/bounds.h"
#include "blocks/pdl.h"
#include "blocks/search.h"
#include "ops/topk/layout.h"
#include "ops/topk/params.h"

/* Where a row's output goes, and how it is translated. */
typedef struct __attribute__((aligned(16))) tkg_destination {
    u32 *out;
    const int32_t *pages; /* the row of the page table */
    u32 shift;            /* the row's offset, or its first table column */
    u32 table_columns;    /* 0 if the table has no such row */
    u32 plain_length;     /* up to this length: one column a winner, and no lookup can miss */
    int32_t tokens;
} tkg_destination;

/* A row that a block of the pool has to do. */
typedef struct __attribute__((aligned(8))) tkg_job {
    u32 id;
    int32_t count;
} tkg_job;

/* A count of each block in a team. */
typedef struct __attribute__((aligned(16))) tkg_tally {
    u32 own, before, total, most;
} tkg_tally;

typedef struct tkg_shared {
    u32x4 bins[TKG_BINS / 4];
    u64 edge[TKG_EDGE_CAPACITY];
    u32x4 bin_groups[TKG_ROW_QUADS]; /* partial sums of the bins */
    u32 winners[SIMT_MAX_WARPS];     /* a warp's winners, one byte for each vector */
    u32 members[SIMT_MAX_WARPS];     /* the same for a plateau's members */
    tkg_warp_bounds warp_bounds;
    u32 warp_sums[SIMT_MAX_WARPS];
    union {
        tkg_found found;
        tkg_tally tally;
    };
    /* Worked out by one warp for all: short rows are bound by instruction issue. */
    tkg_range range;
    tkg_destination destination, nearby;
    u32 length;
    tkg_tallies tallies;
    union {
        tkg_bounds team_bounds;
        tkg_bounds fruitful; /* the first and last round of a sieve that had survivors */
    };
    tkg_job jobs[SIMT_LANES];
    simt_mask listed_jobs, team_jobs; /* a bit for each */
    u32 more_jobs;
    simt_mailbox inbox_ready[2], edge_ready, pages_ready, ring_ready[TKG_MAX_RING_SLOTS];
    simt_mailbox entries_ready;
} tkg_shared;

static_assert(sizeof(tkg_shared) <= TKG_FIXED_SHARED_BYTES, "the host sizes shared memory");

/* threads and vectors are constants of the kernel, and fold away when it is inlined. */
typedef struct tkg_block {
    u32 threads, vectors;
    u32 warp;
    tkg_team team;
    u32 edge_exchanges, page_copies, gatherings; /* so far: they give mailbox phases */
    u32 ring_phases;                             /* one bit for each slot of the ring */
    bool is_pooled;
} tkg_block;

enum { TKG_PROBING_WARP = 0, TKG_ADDRESSING_WARP = 1, TKG_SPARE_WARP = 2 };

TKG_DEVICE u32 k_of(const tkg_params *params) {
    return TKG_FIXED_K ? TKG_FIXED_K : params->k;
}
TKG_DEVICE tkg_warps warps_of(const tkg_block *block) {
    const tkg_warps warps = {block->threads, block->warp};
    return warps;
}
TKG_DEVICE bool is_team(const tkg_block *block) {
    return has_peers(&block->team);
}
/* Scores that the block's registers hold. */
TKG_DEVICE u32 block_capacity(const tkg_block *block) {
    return block->threads * block->vectors * 4;
}

TKG_DEVICE tkg_shared *shared(void) {
    return (tkg_shared *)simt_shared();
}
/* Two arrays of the warps' counts take turns, so that a round needs only one barrier. */
TKG_DEVICE u32 *counts_of_round(u32 round) {
    return round % 2 ? shared()->members : shared()->winners;
}
/* For each thread, its members of the cut's bin that turned out to win. Zero between rows. */
TKG_DEVICE u32 *late_marks(void) {
    return (u32 *)shared_at(TKG_FIXED_SHARED_BYTES);
}
/* The slots of the block's winners, ascending. */
TKG_DEVICE u16 *stage(const tkg_block *block) {
    return (u16 *)shared_at(TKG_STAGE_OFFSET(block->threads));
}

TKG_DEVICE tkg_team team_of_one(u32 threads) {
    const tkg_team team = {.rank = 0,
                           .size = 1,
                           .exchanges = 0,
                           .inboxes = TKG_INBOX_OFFSET(threads, TKG_MAX_K),
                           .mailboxes = offsetof(tkg_shared, inbox_ready)};
    return team;
}
TKG_DEVICE tkg_histogram histogram(void) {
    const tkg_histogram bins = {offsetof(tkg_shared, bins)};
    return bins;
}
TKG_DEVICE tkg_search search_of(const tkg_block *block) {
    const tkg_search search = {.warps = warps_of(block),
                               .histogram = histogram(),
                               .sums = offsetof(tkg_shared, bin_groups),
                               .found = offsetof(tkg_shared, found),
                               .tallies = offsetof(tkg_shared, tallies),
                               .running = TKG_STAGE_OFFSET(block->threads)};
    return search;
}
TKG_DEVICE tkg_bounder bounder_of(const tkg_block *block) {
    const tkg_bounder bounder = {.warps = warps_of(block),
                                 .of_warps = offsetof(tkg_shared, warp_bounds),
                                 .of_team = offsetof(tkg_shared, team_bounds)};
    return bounder;
}

/* The usual call takes a second copy of a level, in which its options are constants. That doubles a
 * unit's compile time, so only those that tables nearly always choose have it. */
TKG_DEVICE bool is_usual(const tkg_params *params) {
    return TKG_PDL && TKG_FIXED_K && params->is_usual;
}
TKG_DEVICE tkg_params as_usual(const tkg_params *params) {
    tkg_params usual = *params;
    usual.dtype = TKG_SCORES_F32;
    usual.score_shift = 2;
    usual.regular = usual.starts_on_lines = usual.plain_output = usual.pool_size = 1;
    usual.pass = TKG_PASS_WHOLE;
    usual.row_starts = NULL;
    usual.out_indices = NULL;
    usual.out_values = NULL;
    return usual;
}

TKG_DEVICE void await_call(const tkg_params *params) {
    await_inputs(params->releases_early);
}

TKG_DEVICE void count_rare_path(const tkg_params *params, u32 path) {
    if (params->rare_counts && simt_thread() == 0) simt_global_add(params->rare_counts + path, 1);
}

TKG_DEVICE u32 param_word(const tkg_params *params, u32 word) {
    return ((const u32 *)params)[word];
}

/* Each launch finds the constant caches cold. In the first blocks of each SM, a warp of each
 * scheduler reads every line of the parameters now, so that no miss is left for the row's time. */
TKG_DEVICE void warm_params(const tkg_params *params, const tkg_block *block) {
    const u32 words = (TKG_FULL ? sizeof *params : (offsetof(tkg_params, ranking) + 7) / 8 * 8) / 4;
    const u32 per_line = 16, warmers = 4 * SIMT_LANES;
    const u32 turn = simt_thread() - warmers;
    if (turn >= warmers || simt_block_x() >= params->first_columns) return;
    u32 mixed = param_word(params, min_u32(lane_id() * per_line, words - 1));
    TKG_UNROLL
    for (u32 word = 0; word < words + per_line; word += per_line)
        mixed ^= param_word(params, min_u32(word, words - 1));
    stage(block)[simt_thread()] = (u16)mixed; /* nothing reads it */
}

/* Sets up shared memory. await_team() and a barrier must come before its use. */
TKG_DEVICE tkg_block block_start(u32 threads, u32 vectors, bool may_be_team) {
    simt_start();
    /* After a shuffle, the compiler knows that branches on the warp do not diverge. */
    tkg_block block = {.threads = threads,
                       .vectors = vectors,
                       .warp = simt_shuffle(warp_id(), 0),
                       .team = team_of_one(threads),
                       .edge_exchanges = 0,
                       .page_copies = 0,
                       .gatherings = 0,
                       .ring_phases = 0,
                       .is_pooled = false};
    clear_bins(histogram());
    late_marks()[simt_thread()] = 0;
    if (simt_thread() == SIMT_LANES * TKG_ADDRESSING_WARP)
        simt_mailbox_init(&shared()->pages_ready);
    if (block.warp == TKG_ADDRESSING_WARP) simt_fence_fetches();
#if TKG_CLUSTERS
    if (may_be_team) {
        block.team.rank = simt_block_y();
        block.team.size = simt_grid_y();
    }
    if (is_team(&block)) {
        if (simt_thread() == 0) {
            team_init(&block.team);
            simt_mailbox_init(&shared()->edge_ready);
            if (TKG_FULL) simt_mailbox_init(&shared()->entries_ready);
        }
        simt_cluster_arrive();
    }
#else
    (void)may_be_team;
#endif
    return block;
}

#endif
