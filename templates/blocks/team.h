/* The blocks of a cluster that work together, and what they tell each other. One warp speaks for
 * its block. The unit defines TKG_CLUSTERS; without it, every block is alone. */
#ifndef TKG_BLOCKS_TEAM_H
#define TKG_BLOCKS_TEAM_H

#include "blocks/basics.h"

/* A row is what one block sends: a word for each lane. */
#define TKG_ROW_QUADS (SIMT_LANES / 4)
static_assert(TKG_MAX_BLOCKS <= SIMT_LANES, "a lane stands for each block");

typedef struct tkg_team {
    u32 rank, size;
    u32 exchanges; /* so far: they give mailbox phases */
    u32 inboxes;   /* the offset of TKG_INBOX_BYTES: two inboxes of TKG_MAX_BLOCKS rows */
    u32 mailboxes; /* the offset of one for each inbox */
} tkg_team;

TKG_DEVICE bool has_peers(const tkg_team *team) {
    return TKG_CLUSTERS && team->size > 1;
}

/* Waits until the team's mailboxes are set up. It empties L1, so it goes before any load. */
TKG_DEVICE void await_team(const tkg_team *team) {
#if TKG_CLUSTERS
    if (has_peers(team)) simt_cluster_wait();
#else
    (void)team;
#endif
}

#if TKG_CLUSTERS

TKG_DEVICE u32x4 *inboxes(const tkg_team *team) {
    return (u32x4 *)shared_at(team->inboxes);
}
TKG_DEVICE simt_mailbox *inbox_ready(const tkg_team *team, u32 turn) {
    return (simt_mailbox *)shared_at(team->mailboxes) + turn;
}

/* By one thread. Then all threads call simt_cluster_arrive() and await_team(). */
TKG_DEVICE void team_init(const tkg_team *team) {
    simt_mailbox_init(inbox_ready(team, 0));
    simt_mailbox_init(inbox_ready(team, 1));
}

/* Zeroes the rows that no peer writes, so that sums need no bounds. By the first
 * TKG_INBOX_BYTES / 16 threads. */
TKG_DEVICE void clear_unused_rows(const tkg_team *team) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    if (simt_thread() / TKG_ROW_QUADS % TKG_MAX_BLOCKS >= team->size)
        inboxes(team)[simt_thread()] = zeros;
}

/* Sends a row to every block, and returns everyone's rows. `words` is the row's quad number
 * lane % TKG_ROW_QUADS. The inboxes take turns: a peer cannot be two exchanges ahead, as it needs
 * this block's part of each. */
TKG_DEVICE const u32 *team_exchange(tkg_team *team, u32x4 words) {
    const u32 turn = team->exchanges % 2, phase = team->exchanges / 2 % 2;
    team->exchanges++;
    u32x4 *inbox = inboxes(team) + (size_t)turn * TKG_MAX_BLOCKS * TKG_ROW_QUADS;
    simt_mailbox *ready = inbox_ready(team, turn);
    simt_sync_warp();
    TKG_UNROLL_BY(1)
    for (u32 peer = lane_id() / TKG_ROW_QUADS; peer < team->size; peer += 4)
        simt_send_u32x4(peer, &inbox[team->rank * TKG_ROW_QUADS + lane_id() % TKG_ROW_QUADS], words,
                        ready);
    if (lane_id() == 0) simt_mailbox_expect(ready, team->size * SIMT_LANES * 4);
    simt_await_sends(ready, phase);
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
TKG_DEVICE u32 word_of_each(const tkg_team *team, const u32 *rows, u32 word) {
    return lane_id() < team->size ? rows[lane_id() * SIMT_LANES + word] : 0;
}

#endif

#endif
