/* Streaming a slice of a row through shared memory. Each warp has its own ring of tiles, filled
 * by asynchronous copies that run ahead while the block samples and filters.
 *
 * A position counts scores from the 16-byte boundary at or before the window's start. */
#ifndef TKG_DEVICE_RING_H
#define TKG_DEVICE_RING_H

#include "device/scores.h"

typedef struct tkg_slice {
    u32 skew;                 /* the position of index 0 */
    u32 begin, end;           /* positions */
    u32 first_tile, end_tile; /* the tiles that cover them */
} tkg_slice;

TKG_DEVICE u32 window_skew(const tkg_params *params, const tkg_row *row) {
    return misalignment(params, row, 8) & (scores_are_wide(params) ? 3 : 7);
}

TKG_DEVICE tkg_slice slice_of(const tkg_params *params, const tkg_block *block,
                              const tkg_row *row) {
    const u32 skew = window_skew(params, row);
    const u32 end = skew + row->length, tiles = (end + TKG_TILE - 1) / TKG_TILE;
    tkg_slice slice = {skew, skew, end, 0, tiles};
    if (is_team(block)) {
        slice.first_tile = tiles * block->rank / block->team_size;
        slice.end_tile = tiles * (block->rank + 1) / block->team_size;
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
 * overhang the window but not the tensor: there the last few scores are peeled off. */
TKG_DEVICE void fetch_tile(const tkg_params *params, const tkg_row *row, const tkg_slice *slice,
                           u32 tile, u32 slot) {
    const u32 shift = score_shift(params), per_vector = 16 >> shift;
    const int64_t offset = row->offset - slice->skew + (int64_t)(tile * TKG_TILE);
    u8 *to = ring_tile(params, slot);
    const u32 live = min_u32(slice->end - tile * TKG_TILE, TKG_TILE);
    u32 begin = 0, end = (live + per_vector - 1) & (0 - per_vector);
    if (__builtin_expect(offset < 0 || offset + end > params->scores_extent, 0)) {
        if (offset < 0) begin = per_vector;
        end = max_u32(live & (0 - per_vector), begin);
        const u32 at = lane_id() < begin ? lane_id() : end + lane_id() - begin;
        if (offset + at >= 0 && at < live) {
            const u8 *from = score_address(params, offset + at);
            if (scores_are_wide(params))
                ((u32 *)to)[at] = *(const u32 *)from;
            else
                ((u16 *)to)[at] = *(const u16 *)from;
        }
        simt_fence_fetches();
        simt_sync_warp();
    }
    simt_fetch(to + (begin << shift), score_address(params, offset + begin), (end - begin) << shift,
               ring_mailbox(params, slot));
}

TKG_DEVICE void fill_ring(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                          const tkg_slice *slice) {
    u32 tile = slice->first_tile + warp_id();
    TKG_UNROLL_BY(1)
    for (u32 slot = 0; slot < params->ring_slots && tile < slice->end_tile; slot++) {
        fetch_tile(params, row, slice, tile, slot);
        tile += block->threads / 32;
    }
}

TKG_DEVICE void await_tile(const tkg_params *params, tkg_block *block, u32 slot) {
    simt_mailbox_wait(ring_mailbox(params, slot), block->ring_phases >> slot & 1);
    block->ring_phases ^= 1U << slot;
}

#endif
