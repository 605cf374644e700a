/* Numbering marked slots in index order: the prefix count that replaces a sort. */
#ifndef TKG_DEVICE_PLACE_H
#define TKG_DEVICE_PLACE_H

#include "ops/topk/held.h"

static_assert(4 * SIMT_LANES < 256, "a warp's marks in one vector are summed in a byte");

/* A byte for each vector. */
TKG_DEVICE u32 count_marks(u32 marks) {
    const u32 pairs = (marks + (marks >> 2)) & 0x33333333U;
    return (pairs + (pairs >> 4)) & 0x0F0F0F0FU;
}

TKG_DEVICE void publish_marks(const tkg_block *block, u32 *warp_counts, u32 marks) {
    const u32 counts = simt_sum(count_marks(marks));
    if (lane_id() == 0) warp_counts[block->warp] = counts;
}

typedef struct tkg_places {
    u32 before[TKG_MAX_VECTORS]; /* the block's marks before each of the thread's quads */
    u32 total;
} tkg_places;

/* After a barrier that follows publish_marks(). */
TKG_DEVICE tkg_places place_marks(const tkg_block *block, const u32 *warp_counts, u32 marks) {
    const u32 ones = 0x01010101U;
    const u32 of_warp = lane_id() < block->threads / SIMT_LANES ? warp_counts[lane_id()] : 0;
    const u32 of_earlier_warp = lane_id() < block->warp ? of_warp : 0;
    const u32 counts = count_marks(marks);
    const u32 of_earlier_lanes = simt_scan(counts, SIMT_LANES) - counts;
    tkg_places places = {{0, 0, 0, 0}, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 byte = 1U << 8 * vector;
        const u32 in_earlier_vectors = simt_dot_bytes(of_warp, ones & (byte - 1), 0);
        const u32 before_warp = simt_sum(simt_dot_bytes(of_earlier_warp, byte, in_earlier_vectors));
        places.before[vector] = simt_dot_bytes(of_earlier_lanes, byte, before_warp);
    }
    if (is_team(block)) places.total = simt_sum(simt_dot_bytes(of_warp, ones, 0));
    return places;
}

/* A block's run of the row's winners. */
typedef struct tkg_winners {
    bool ranked; /* if not, they are simply 0, 1, ... */
    bool sieved; /* a slot names a survivor, not an offset from origin */
    u32 origin;
    u32 marks;
    u32 before; /* in the team's earlier blocks */
    u32 count;
} tkg_winners;

/* Writes the marked slots to the stage, ascending. */
TKG_DEVICE void stage_marks(const tkg_block *block, const tkg_places *places, u32 marks) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (vector != 0 && !simt_ballot(marks >> 8 * vector != 0)) break;
        u16 *next = stage(block) + places->before[vector];
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            if (marks & mark_of(vector, element)) *next++ = (u16)slot_of(block, vector, element);
    }
    simt_sync_block();
}

#endif
