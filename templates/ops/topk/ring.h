/* Streaming a slice of a row through shared memory. A slot of the ring holds one round, a tile for
 * each warp; asynchronous copies run ahead while the block samples and filters.
 *
 * A position counts scores from the start of the window's first cache line, as copies of whole
 * lines are the fastest. */
#ifndef TKG_DEVICE_RING_H
#define TKG_DEVICE_RING_H

#include "ops/topk/scores.h"

enum { TKG_SLICE_GRAIN = 256 };

typedef struct tkg_slice {
    const u8 *base; /* the address of position 0 */
    u32 skew;       /* the position of index 0 */
    u32 begin, end; /* positions */
    u32 first;      /* of the first round: begin, or just before it */
    bool peels;     /* whole 16-byte vectors would reach outside the tensor */
} tkg_slice;

TKG_DEVICE tkg_slice slice_of(const tkg_params *params, const tkg_block *block,
                              const tkg_row *row) {
    tkg_slice slice = {score_address(params, row->offset), 0, 0, row->length, 0, false};
    if (__builtin_expect(!params->starts_on_lines, 0)) {
        const u32 overhang = (u32)(uintptr_t)slice.base % TKG_LINE_BYTES;
        slice.base -= overhang;
        slice.skew = slice.begin = overhang >> params->score_shift;
        slice.end += slice.skew;
        const int64_t offset = row->offset - slice.skew;
        const u32 padded =
            ((slice.end << params->score_shift) + 15) / 16 * 16 >> params->score_shift;
        slice.peels = offset < 0 || offset + padded > params->scores_extent;
    }
    if (is_team(block)) {
        /* rank_step is a little short of 2^32 / blocks, so the last slice ends past the row. */
        const u32 grains = slice.end / TKG_SLICE_GRAIN + 2, share = params->rank_step * block->rank;
        slice.first = simt_multiply_high(grains, share) * TKG_SLICE_GRAIN;
        const u32 next = simt_multiply_high(grains, share + params->rank_step) * TKG_SLICE_GRAIN;
        slice.end = min_u32(slice.end, next);
        slice.begin = min_u32(max_u32(slice.begin, slice.first), slice.end);
    }
    if (slice.begin == slice.end) slice.first = slice.end;
    return slice;
}

TKG_DEVICE u32 round_scores(const tkg_block *block) {
    return block->threads / SIMT_LANES * TKG_TILE;
}
/* Its offset in shared memory. */
TKG_DEVICE u32 ring_slot(const tkg_params *params, const tkg_block *block, u32 slot) {
    return params->ring_offset + slot * (round_scores(block) << params->score_shift);
}
/* The last warp does, as it is the first to run out of other work. */
TKG_DEVICE bool fetches(const tkg_block *block) {
    return block->warp == block->threads / SIMT_LANES - 1;
}

/* A barrier must follow. */
TKG_DEVICE void ring_init(const tkg_block *block) {
    if (!fetches(block)) return;
    if (lane_id() == 0) {
        TKG_UNROLL
        for (u32 slot = 0; slot < TKG_MAX_RING_SLOTS; slot++)
            simt_mailbox_init(&shared()->ring_ready[slot]);
    }
    simt_fence_fetches();
}

/* Starts to copy the round at `position`. Copies are whole 16-byte vectors, which may overhang the
 * window. At the tensor's ends, partial vectors are peeled off instead, and a barrier must follow.
 */
TKG_DEVICE void fetch_round(const tkg_params *params, const tkg_block *block,
                            const tkg_slice *slice, u32 position, u32 slot) {
    const u32 shift = params->score_shift;
    const u8 *from = slice->base + (position << shift);
    u8 *to = (u8 *)shared_at(ring_slot(params, block, slot));
    const u32 live = min_u32(slice->end - position, round_scores(block)) << shift;
    simt_mailbox *ready = &shared()->ring_ready[slot];
    if (__builtin_expect(!slice->peels, 1)) {
        simt_fetch(to, from, (live + 15) / 16 * 16, ready, params->evict_first != 0);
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

TKG_DEVICE void fill_ring(const tkg_params *params, const tkg_block *block, const tkg_slice *slice,
                          u32 first_slot, u32 end_slot) {
    TKG_UNROLL_BY(1)
    for (u32 slot = first_slot; slot < end_slot; slot++) {
        const u32 position = slice->first + slot * round_scores(block);
        if (position >= slice->end) return;
        fetch_round(params, block, slice, position, slot);
    }
}

TKG_DEVICE void await_round(tkg_block *block, u32 slot) {
    simt_mailbox_wait(&shared()->ring_ready[slot], block->ring_phases >> slot & 1);
    block->ring_phases ^= 1U << slot;
}

#endif
