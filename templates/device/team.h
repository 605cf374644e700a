/* What the blocks of a team tell each other. Warp 0 speaks for its block. */
#ifndef TKG_DEVICE_TEAM_H
#define TKG_DEVICE_TEAM_H

#include "device/block.h"

#if TKG_CLUSTERS

/* Sends 32 words to every block, and returns everyone's as rows, padded with zeros to a multiple
 * of 8 rows. Two inboxes take turns: a peer cannot be two exchanges ahead, as it needs this
 * block's part of each. */
TKG_DEVICE const u32 *team_exchange(tkg_block *block, const u32x4 *message) {
    const u32 turn = block->exchanges % 2, phase = block->exchanges / 2 % 2;
    block->exchanges++;
    u32x4 *inbox = (u32x4 *)shared_at(TKG_INBOX_OFFSET(block->threads, TKG_MAX_K) +
                                      turn * (TKG_INBOX_BYTES / 2));
    simt_mailbox *ready = &shared()->inbox_ready[turn];
    const u32x4 words = message[lane_id() % 8];
    simt_sync_warp();
    TKG_UNROLL
    for (u32 first = 0; first < TKG_MAX_BLOCKS; first += 4) {
        const u32 peer = first + lane_id() / 8;
        if (peer < block->team_size)
            simt_send_u32x4(peer, &inbox[block->rank * 8 + lane_id() % 8], words, ready);
    }
    if (lane_id() == 0) simt_mailbox_expect(ready, block->team_size * 32 * 4);
    TKG_UNROLL_BY(1)
    for (u32 row = block->team_size; row % 8 != 0; row++)
        ((u32 *)inbox)[row * 32 + lane_id()] = 0;
    simt_mailbox_wait(ready, phase);
    return (const u32 *)inbox;
}

typedef struct tkg_team_sum {
    u32 all, before;
} tkg_team_sum;

/* Sums word `lane` of the message over the team, and over the blocks before this one. */
TKG_DEVICE tkg_team_sum team_sum(tkg_block *block, const u32x4 *message) {
    const u32 *words = team_exchange(block, message) + lane_id();
    const u32 earlier = (1U << block->rank) - 1;
    tkg_team_sum sum = {0, 0};
    TKG_UNROLL
    for (u32 peer = 0; peer < TKG_MAX_BLOCKS; peer++) {
        if (peer == 8 && block->team_size <= 8) break;
        const u32 word = words[(size_t)peer * 32];
        sum.all += word;
        if (earlier & 1U << peer) sum.before += word;
    }
    return sum;
}

#endif

typedef struct tkg_bounds {
    u32 low, high;
} tkg_bounds;

/* The bounds over all threads of the block. A barrier must come before the next call. */
TKG_DEVICE tkg_bounds block_bounds(const tkg_block *block, tkg_bounds mine) {
    const tkg_bounds warp = {simt_min(mine.low), simt_max(mine.high)};
    if (lane_id() == 0) {
        shared()->lows[warp_id()] = warp.low;
        shared()->highs[warp_id()] = warp.high;
    }
    simt_sync_block();
    const u32 other = lane_id() % (block->threads / 32);
    const tkg_bounds all = {simt_min(shared()->lows[other]), simt_max(shared()->highs[other])};
    return all;
}

TKG_DEVICE tkg_bounds team_bounds(tkg_block *block, tkg_bounds mine) {
    tkg_bounds bounds = block_bounds(block, mine);
#if TKG_CLUSTERS
    if (!is_team(block)) return bounds;
    if (warp_id() == 0) {
        const u32x4 message = {{bounds.low, bounds.high, 0, 0}};
        if (lane_id() < 8) shared()->bin_groups[lane_id()] = message;
        simt_sync_warp();
        const u32 *theirs = team_exchange(block, shared()->bin_groups) +
                            (size_t)32 * min_u32(lane_id(), block->team_size - 1);
        const tkg_bounds all = {simt_min(theirs[0]), simt_max(theirs[1])};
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
