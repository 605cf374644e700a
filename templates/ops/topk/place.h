/* A block's winners, and their places in index order. */
#ifndef TKG_DEVICE_PLACE_H
#define TKG_DEVICE_PLACE_H

#include "ops/topk/held.h"

/* A block's run of the row's winners. */
typedef struct tkg_winners {
    bool ranked; /* if not, they are simply 0, 1, ... */
    bool sieved; /* a slot names a survivor, not an offset from origin */
    u32 origin;
    u32 marks;
    u32 before; /* in the team's earlier blocks */
    u32 count;
} tkg_winners;

TKG_DEVICE tkg_places places_of(const tkg_block *block, const u32 *warp_counts, u32 marks) {
    return place_marks(warps_of(block), block->vectors, warp_counts, marks, is_team(block));
}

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
