/* What the Hopper scorer's warps share, and the rings through which they hand it on. */
#ifndef TKG_INDEXER_WGMMA_STATE_H
#define TKG_INDEXER_WGMMA_STATE_H

#include "blocks/basics.h"
#include "ops/indexer/wgmma_params.h"
#include "simt/matrix.h"

typedef struct tkg_wgmma_params {
    simt_tile_map keys, scales;
    tkg_wgmma_launch launch;
} tkg_wgmma_params;

/* The scoring groups come first, then the warp that fetches keys, then those that copy queries. */
enum {
    TKG_SCORING_THREADS = (int)TKG_SCORING_GROUPS * SIMT_GROUP_THREADS,
    TKG_KEY_WARP = TKG_SCORING_THREADS / SIMT_LANES,
    TKG_QUERY_THREADS = SIMT_GROUP_THREADS - SIMT_LANES,
    TKG_WGMMA_THREADS = TKG_SCORING_THREADS + SIMT_GROUP_THREADS
};

/* Some neighbouring rows, and pages of keys that they all score. No pages means the end. */
typedef struct __attribute__((aligned(16))) tkg_task {
    u32 first_row, rows; /* among the launch's */
    u32 first_page, pages;
} tkg_task;

typedef struct tkg_query_slot {
    tkg_task task;
    u32x2 windows[TKG_MOST_SEGMENT_ROWS]; /* each row's start and length */
    float weights[TKG_MOST_COLUMNS];
} tkg_query_slot;

typedef struct tkg_handover {
    simt_mailbox filled, emptied;
} tkg_handover;

typedef struct tkg_wgmma_state {
    tkg_query_slot slots[TKG_QUERY_SLOTS];
    tkg_handover of_slots[TKG_QUERY_SLOTS], of_stages[TKG_MOST_STAGES];
    u32 bin_costs[TKG_MOST_BINS];
} tkg_wgmma_state;

static_assert(sizeof(tkg_wgmma_state) <= TKG_SCALES_OFFSET, "the state outgrew its room");
static_assert((int)TKG_KEYS_OFFSET % SIMT_TILE_ALIGNMENT == 0, "keys are swizzled tiles");

TKG_DEVICE tkg_wgmma_state *state(void) {
    return (tkg_wgmma_state *)simt_shared();
}
TKG_DEVICE u8 *stage_keys(u32 stage, u32 page) {
    return (u8 *)shared_at(TKG_KEYS_OFFSET + stage * TKG_STAGE_KEY_BYTES +
                           page * TKG_PAGE_KEY_BYTES);
}
TKG_DEVICE float *stage_scales(u32 stage, u32 page) {
    return (float *)shared_at(TKG_SCALES_OFFSET + stage * TKG_STAGE_SCALE_BYTES +
                              page * TKG_PAGE_SCALE_BYTES);
}
TKG_DEVICE u8 *slot_queries(const tkg_wgmma_launch *launch, u32 slot) {
    return (u8 *)shared_at(launch->queries_offset + slot * launch->slot_bytes);
}

/* A place in a ring, and the parity of the lap. */
typedef struct tkg_turn {
    u32 at, lap;
} tkg_turn;

TKG_DEVICE void next_turn(tkg_turn *turn, u32 places) {
    if (++turn->at < places) return;
    turn->at = 0;
    turn->lap ^= 1;
}
TKG_DEVICE void await_filled(tkg_handover *ring, tkg_turn turn) {
    simt_mailbox_wait(&ring[turn.at].filled, turn.lap);
}
/* The phase before a mailbox's first counts as over, so the first lap does not wait. */
TKG_DEVICE void await_emptied(tkg_handover *ring, tkg_turn turn) {
    simt_mailbox_wait(&ring[turn.at].emptied, turn.lap ^ 1);
}

/* Each scoring warp gives a stage back, with one arrival, as that is in the loop over pages. */
TKG_DEVICE void release_stage(tkg_turn turn) {
    simt_sync_warp();
    if (lane_id() == 0) simt_mailbox_arrive(&state()->of_stages[turn.at].emptied);
}
/* Each scoring thread gives a slot back. */
TKG_DEVICE void release_slot(tkg_turn turn) {
    simt_mailbox_arrive(&state()->of_slots[turn.at].emptied);
}

TKG_DEVICE void init_handover(tkg_handover *handover, u32 fillers, u32 emptiers) {
    simt_mailbox_init_for(&handover->filled, fillers);
    simt_mailbox_init_for(&handover->emptied, emptiers);
}

/* How a task's rows are dealt to a scoring group. Rows that one group can hold go to both, which
 * take a page of each stage. Otherwise each has rows of its own, and takes every page. */
typedef struct tkg_hand {
    u32 first_row, rows; /* in the task */
    u32 queries;         /* the rows, padded to a power of two */
    u32 first_column;    /* in the slot */
    u32 pages;           /* a bit for each of a stage */
} tkg_hand;

TKG_DEVICE u32 padded_heads(const tkg_wgmma_launch *launch) {
    return launch->call.heads > TKG_FEW_HEADS ? 2 * TKG_FEW_HEADS : TKG_FEW_HEADS;
}

TKG_DEVICE tkg_hand hand_of(const tkg_wgmma_launch *launch, u32 task_rows, u32 group) {
    const bool is_split = task_rows > launch->group_rows;
    tkg_hand hand;
    hand.first_row = is_split ? group * launch->group_rows : 0;
    hand.rows = min_u32(task_rows - hand.first_row, launch->group_rows);
    hand.queries = 1U << simt_top_bit(2 * hand.rows - 1);
    hand.first_column = hand.first_row * padded_heads(launch);
    hand.pages = is_split ? (1U << TKG_STAGE_PAGES) - 1 : 1U << group;
    return hand;
}

#endif
