/* What the blocks of a team tell each other. Warp 0 speaks for its block. */
#ifndef TKG_DEVICE_TEAM_H
#define TKG_DEVICE_TEAM_H

#include "ops/topk/block.h"

#if TKG_CLUSTERS

/* A row is what one block sends: a word for each lane. */
#define TKG_ROW_QUADS (SIMT_LANES / 4)

/* Two inboxes of TKG_MAX_BLOCKS rows. */
TKG_DEVICE u32x4 *inboxes(const tkg_block *block) {
    return (u32x4 *)shared_at(TKG_INBOX_OFFSET(block->threads, TKG_MAX_K));
}

/* The first 256 threads zero the rows that no peer writes, so that sums need no bounds. */
TKG_DEVICE void clear_unused_rows(const tkg_block *block) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    if (simt_thread() / TKG_ROW_QUADS % TKG_MAX_BLOCKS >= block->team_size)
        inboxes(block)[simt_thread()] = zeros;
}

/* Sends a row to every block, `words` being its quad lane % TKG_ROW_QUADS, and returns everyone's
 * rows. The inboxes take turns: a peer cannot be two exchanges ahead, as it needs this block's part
 * of each.
 */
TKG_DEVICE const u32 *team_exchange(tkg_block *block, u32x4 words) {
    const u32 turn = block->exchanges % 2, phase = block->exchanges / 2 % 2;
    block->exchanges++;
    u32x4 *inbox = inboxes(block) + (size_t)turn * TKG_MAX_BLOCKS * TKG_ROW_QUADS;
    simt_mailbox *ready = &shared()->inbox_ready[turn];
    simt_sync_warp();
    TKG_UNROLL_BY(1)
    for (u32 peer = lane_id() / TKG_ROW_QUADS; peer < block->team_size; peer += 4)
        simt_send_u32x4(peer, &inbox[block->rank * TKG_ROW_QUADS + lane_id() % TKG_ROW_QUADS],
                        words, ready);
    if (lane_id() == 0) simt_mailbox_expect(ready, block->team_size * SIMT_LANES * 4);
    simt_mailbox_wait(ready, phase);
    return (const u32 *)inbox;
}

/* Word `lane`, summed over the team. */
TKG_DEVICE u32 sum_rows(const u32 *rows) {
    u32 sum = 0;
    TKG_UNROLL
    for (u32 peer = 0; peer < TKG_MAX_BLOCKS; peer++)
        sum += rows[peer * SIMT_LANES + lane_id()];
    return sum;
}

/* One word of block `lane`; 0 where there is none. */
TKG_DEVICE u32 word_of_each(const tkg_block *block, const u32 *rows, u32 word) {
    return lane_id() < block->team_size ? rows[lane_id() * SIMT_LANES + word] : 0;
}

#endif

typedef struct tkg_bounds {
    u32 low, high;
} tkg_bounds;

/* The bounds over all threads of the block. A barrier must come before the next call. */
TKG_DEVICE tkg_bounds block_bounds(const tkg_block *block, tkg_bounds mine) {
    const tkg_bounds warp = {simt_min(mine.low), simt_max(mine.high)};
    if (lane_id() == 0) {
        shared()->lows[block->warp] = warp.low;
        shared()->highs[block->warp] = warp.high;
    }
    simt_sync_block();
    const u32 other = lane_id() % (block->threads / SIMT_LANES);
    const tkg_bounds all = {simt_min(shared()->lows[other]), simt_max(shared()->highs[other])};
    return all;
}

TKG_DEVICE tkg_bounds team_bounds(tkg_block *block, tkg_bounds mine) {
    tkg_bounds bounds = block_bounds(block, mine);
#if TKG_CLUSTERS
    if (!is_team(block)) return bounds;
    if (block->warp == 0) {
        const u32x4 message = {{~bounds.low, bounds.high, 0, 0}};
        const u32 *rows = team_exchange(block, message);
        const tkg_bounds all = {~simt_max(word_of_each(block, rows, 0)),
                                simt_max(word_of_each(block, rows, 1))};
        if (lane_id() == 0) {
            shared()->low = all.low;
            shared()->high = all.high;
        }
    }
    simt_sync_block();
    bounds.low = shared()->low;
    bounds.high = shared()->high;
#endif
    return bounds;
}

#endif
