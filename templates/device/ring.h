/* Streaming a slice of a row through shared memory. Each warp has its own ring of tiles, filled
 * by asynchronous copies that run ahead while the block samples and filters.
 *
 * A position counts scores from the 16-byte boundary at or before the window's start. */
#ifndef TKG_DEVICE_RING_H
#define TKG_DEVICE_RING_H

#include "device/scores.h"

typedef struct tkg_slice {
    const u8 *base;           /* the address of position 0 */
    u32 skew;                 /* the position of index 0 */
    u32 begin, end;           /* positions */
    u32 first_tile, end_tile; /* the tiles that cover them */
    bool peels;               /* whole 16-byte vectors would reach outside the tensor */
} tkg_slice;

TKG_DEVICE tkg_slice slice_of(const tkg_params *params, const tkg_block *block,
                              const tkg_row *row) {
    const u32 per_vector = 16 >> score_shift(params);
    const u32 skew = misalignment(params, row, 8) & (per_vector - 1);
    const u32 end = skew + row->length, tiles = (end + TKG_TILE - 1) / TKG_TILE;
    const int64_t offset = row->offset - skew;
    const u32 padded = (end + per_vector - 1) & (0 - per_vector);
    tkg_slice slice = {score_address(params, offset),
                       skew,
                       skew,
                       end,
                       0,
                       tiles,
                       offset < 0 || offset + padded > params->scores_extent};
    if (is_team(block)) {
        /* rank_step is a little short of 2^32 / blocks, which rounding up makes good. */
        const u64 per_rank = (u64)tiles * params->rank_step;
        slice.first_tile = (u32)((per_rank * block->rank + UINT32_MAX) >> 32);
        slice.end_tile = (u32)((per_rank * (block->rank + 1) + UINT32_MAX) >> 32);
        slice.begin = max_u32(slice.first_tile * TKG_TILE, skew);
        slice.end = max_u32(min_u32(slice.end_tile * TKG_TILE, end), slice.begin);
    }
    return slice;
}

TKG_DEVICE simt_mailbox *ring_mailbox(const tkg_params *params, u32 slot) {
    return (simt_mailbox *)shared_at(params->ring_offset - TKG_RING_MAILBOX_BYTES) +
           (warp_id() * TKG_MAX_RING_SLOTS + slot);
}
TKG_DEVICE u8 *ring_tile(const tkg_params *params, u32 slot) {
    const u32 tile = warp_id() * params->ring_slots + slot;
    return (u8 *)shared_at(params->ring_offset + (tile * TKG_TILE << score_shift(params)));
}

/* Before block_ready(). */
TKG_DEVICE void ring_init(const tkg_params *params) {
    if (lane_id() < TKG_MAX_RING_SLOTS) simt_mailbox_init(ring_mailbox(params, lane_id()));
    simt_fence_fetches();
}

/* The warp starts to copy a tile of the slice. Copies are whole 16-byte vectors, which may
 * overhang the window; at the tensor's ends, partial vectors are peeled off instead. */
TKG_DEVICE void fetch_tile(const tkg_params *params, const tkg_slice *slice, u32 tile, u32 slot) {
    const u32 shift = score_shift(params);
    const u8 *from = slice->base + (tile * TKG_TILE << shift);
    u8 *to = ring_tile(params, slot);
    const u32 live = min_u32(slice->end - tile * TKG_TILE, TKG_TILE) << shift;
    u32 bytes = (live + 15) / 16 * 16;
    if (__builtin_expect(slice->peels, 0)) {
        const u32 skipped = tile == 0 ? slice->skew << shift : 0, head = skipped != 0 ? 16 : 0;
        const u32 tail = max_u32(live / 16 * 16, head);
        const u32 at = lane_id() < 8 ? 2 * lane_id() : tail + 2 * (lane_id() - 8);
        if (at >= skipped && at < (lane_id() < 8 ? min_u32(head, live) : live))
            *(u16 *)(to + at) = *(const u16 *)(from + at);
        simt_fence_fetches();
        simt_sync_warp();
        from += head;
        to += head;
        bytes = tail - head;
    }
    simt_fetch(to, from, bytes, ring_mailbox(params, slot));
}

TKG_DEVICE void fill_ring(const tkg_params *params, const tkg_block *block,
                          const tkg_slice *slice) {
    u32 tile = slice->first_tile + warp_id();
    TKG_UNROLL_BY(1)
    for (u32 slot = 0; slot < params->ring_slots && tile < slice->end_tile; slot++) {
        fetch_tile(params, slice, tile, slot);
        tile += block->threads / 32;
    }
}

TKG_DEVICE void await_tile(const tkg_params *params, tkg_block *block, u32 slot) {
    simt_mailbox_wait(ring_mailbox(params, slot), block->ring_phases >> slot & 1);
    block->ring_phases ^= 1U << slot;
}

#endif
