/* Streaming a slice of a row through shared memory. A slot of the ring holds one round, a tile for
 * each warp; asynchronous copies run ahead while the block does other work.
 *
 * A position counts scores from the start of the window's first cache line, as copies of whole
 * lines are the fastest. */
#ifndef TKG_BLOCKS_RING_H
#define TKG_BLOCKS_RING_H

#include "blocks/basics.h"

typedef struct tkg_slice {
    const u8 *base; /* the address of position 0 */
    u32 skew;       /* the position of index 0 */
    u32 begin, end; /* positions */
    u32 first;      /* of the first round: begin, or just before it */
    bool peels;     /* whole 16-byte vectors would reach outside the tensor */
} tkg_slice;

/* Its slots start on 128-byte boundaries. */
typedef struct tkg_ring {
    tkg_warps warps;
    u32 offset;
    u32 mailboxes;   /* the offset of TKG_MAX_RING_SLOTS of them */
    u32 score_shift; /* log2 of the bytes of a score */
    u32 evict_first; /* not 0 if L2 need not keep the scores */
} tkg_ring;

TKG_DEVICE u32 round_scores(tkg_warps warps) {
    return warp_count(warps) * TKG_TILE;
}
/* Its offset in shared memory. */
TKG_DEVICE u32 ring_slot(tkg_ring ring, u32 slot) {
    return ring.offset + slot * (round_scores(ring.warps) << ring.score_shift);
}
TKG_DEVICE simt_mailbox *slot_ready(tkg_ring ring, u32 slot) {
    return (simt_mailbox *)shared_at(ring.mailboxes) + slot;
}
/* The last warp does, as it is the first to run out of other work. */
TKG_DEVICE bool fetches(tkg_warps warps) {
    return warps.own == warp_count(warps) - 1;
}

/* A barrier must follow. */
TKG_DEVICE void ring_init(tkg_ring ring) {
    if (!fetches(ring.warps)) return;
    if (lane_id() == 0) {
        TKG_UNROLL
        for (u32 slot = 0; slot < TKG_MAX_RING_SLOTS; slot++)
            simt_mailbox_init(slot_ready(ring, slot));
    }
    simt_fence_fetches();
}

/* Starts to copy the round at `position`. Copies are whole 16-byte vectors, which may overhang the
 * window. At the tensor's ends, partial vectors are peeled off instead, and a barrier must follow.
 */
TKG_DEVICE void fetch_round(tkg_ring ring, const tkg_slice *slice, u32 position, u32 slot) {
    const u32 shift = ring.score_shift;
    const u8 *from = slice->base + (position << shift);
    u8 *to = (u8 *)shared_at(ring_slot(ring, slot));
    const u32 live = min_u32(slice->end - position, round_scores(ring.warps)) << shift;
    simt_mailbox *ready = slot_ready(ring, slot);
    if (__builtin_expect(!slice->peels, 1)) {
        simt_fetch(to, from, (live + 15) / 16 * 16, ready, ring.evict_first != 0);
        return;
    }
    const u32 skipped = position == 0 ? slice->skew << shift : 0, head = (skipped + 15) / 16 * 16;
    const u32 tail = max_u32(live / 16 * 16, head);
    simt_fetch(to + head, from + head, tail - head, ready, false);
    const u32 at = lane_id() < 8 ? head - 16 + 2 * lane_id() : tail + 2 * (lane_id() - 8);
    if (at >= skipped && at < (lane_id() < 8 ? min_u32(head, live) : live)) {
        *(u16 *)(to + at) = *(const u16 *)(from + at);
        simt_fence_fetches();
    }
}

/* `phases` has a bit for each slot, and is 0 after ring_init(). */
TKG_DEVICE void await_round(tkg_ring ring, u32 *phases, u32 slot) {
    simt_mailbox_wait(slot_ready(ring, slot), *phases >> slot & 1);
    *phases ^= 1U << slot;
}

#endif
