/* Prefix sums over a warp and a block, and the numbering of marked slots that replaces a sort. */
#ifndef TKG_BLOCKS_SCAN_H
#define TKG_BLOCKS_SCAN_H

#include "blocks/basics.h"

TKG_DEVICE u32 sum_before_lane(u32 value) {
    return simt_scan(value, SIMT_LANES) - value;
}

/* A block's scan has two halves with a barrier between. First each warp publishes its sum. */
TKG_DEVICE void publish_sum(tkg_warps warps, u32 *warp_sums, u32 value) {
    const u32 sum = simt_sum(value);
    if (lane_id() == 0) warp_sums[warps.own] = sum;
}
TKG_DEVICE u32 sum_before_warp(u32 warp, const u32 *warp_sums) {
    return simt_sum(lane_id() < warp ? warp_sums[lane_id()] : 0);
}
/* The sum of warp `lane`; 0 where there is none. */
TKG_DEVICE u32 sum_of_each_warp(tkg_warps warps, const u32 *warp_sums) {
    return lane_id() < warp_count(warps) ? warp_sums[lane_id()] : 0;
}

/* A thread has slots in some vectors of four. They are ordered by vector, thread and element. */
enum { TKG_MAX_VECTORS = 4 };

/* A set of a thread's slots has bit 8 * vector + 2 * element for each. */
#define TKG_EVERY_MARK 0x55555555U

TKG_DEVICE u32 mark_of(u32 vector, u32 element) {
    return 1U << (8 * vector + 2 * element);
}

static_assert(4 * SIMT_LANES < 256, "a warp's marks in one vector are summed in a byte");

/* A byte for each vector. */
TKG_DEVICE u32 count_marks(u32 marks) {
    const u32 pairs = (marks + (marks >> 2)) & 0x33333333U;
    return (pairs + (pairs >> 4)) & 0x0F0F0F0FU;
}

TKG_DEVICE void publish_marks(tkg_warps warps, u32 *warp_counts, u32 marks) {
    publish_sum(warps, warp_counts, count_marks(marks));
}

typedef struct tkg_places {
    u32 before[TKG_MAX_VECTORS]; /* the block's marks before each of the thread's quads */
    u32 total;                   /* if it was wanted */
} tkg_places;

/* After a barrier that follows publish_marks(). */
TKG_DEVICE tkg_places place_marks(tkg_warps warps, u32 vectors, const u32 *warp_counts, u32 marks,
                                  bool wants_total) {
    const u32 ones = 0x01010101U;
    const u32 of_warp = sum_of_each_warp(warps, warp_counts);
    const u32 of_earlier_warp = lane_id() < warps.own ? of_warp : 0;
    const u32 counts = count_marks(marks);
    const u32 of_earlier_lanes = sum_before_lane(counts);
    tkg_places places = {{0, 0, 0, 0}, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < vectors; vector++) {
        const u32 byte = 1U << 8 * vector;
        const u32 in_earlier_vectors = simt_dot_bytes(of_warp, ones & (byte - 1), 0);
        const u32 before_warp = simt_sum(simt_dot_bytes(of_earlier_warp, byte, in_earlier_vectors));
        places.before[vector] = simt_dot_bytes(of_earlier_lanes, byte, before_warp);
    }
    if (wants_total) places.total = simt_sum(simt_dot_bytes(of_warp, ones, 0));
    return places;
}

#endif
