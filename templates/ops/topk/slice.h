/* The part of a row that a block sieves, and the ring that it streams through. */
#ifndef TKG_DEVICE_SLICE_H
#define TKG_DEVICE_SLICE_H

#include "blocks/ring.h"
#include "ops/topk/scores.h"

enum { TKG_SLICE_GRAIN = 256 };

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
        const u32 grains = slice.end / TKG_SLICE_GRAIN + 2;
        const u32 share = params->rank_step * block->team.rank;
        slice.first = simt_multiply_high(grains, share) * TKG_SLICE_GRAIN;
        const u32 next = simt_multiply_high(grains, share + params->rank_step) * TKG_SLICE_GRAIN;
        slice.end = min_u32(slice.end, next);
        slice.begin = min_u32(max_u32(slice.begin, slice.first), slice.end);
    }
    if (slice.begin == slice.end) slice.first = slice.end;
    return slice;
}

TKG_DEVICE tkg_ring ring_of(const tkg_params *params, const tkg_block *block) {
    const tkg_ring ring = {.warps = warps_of(block),
                           .offset = params->ring_offset,

                           .mailboxes = offsetof(tkg_shared, ring_ready),
                           .score_shift = params->score_shift,
                           .evict_first = params->evict_first};
    return ring;
}

TKG_DEVICE void fill_ring(const tkg_params *params, const tkg_block *block, const tkg_slice *slice,
                          u32 first_slot, u32 end_slot) {
    TKG_UNROLL_BY(1)
    for (u32 slot = first_slot; slot < end_slot; slot++) {
        const u32 position = slice->first + slot * round_scores(warps_of(block));
        if (position >= slice->end) return;
        fetch_round(ring_of(params, block), slice, position, slot);
    }
}

#endif
