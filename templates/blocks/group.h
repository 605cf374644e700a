/* Aligned groups of a warp's lanes, each of which marks some places of one list. A lane has
 * `octets` runs of 8 places, and a bit of a word for each place. All lanes of a warp make the same
 * calls. */
#ifndef TKG_BLOCKS_GROUP_H
#define TKG_BLOCKS_GROUP_H

#include "blocks/basics.h"

static_assert(SIMT_LANES == 32, "a group has at most 2^5 lanes");

typedef struct tkg_group {
    u32 shift;  /* log2 of its lanes */
    u32 octets; /* a constant of the kernel, which folds away */
} tkg_group;

TKG_DEVICE u32 group_lanes(tkg_group group) {
    return 1U << group.shift;
}
TKG_DEVICE u32 lane_in_group(tkg_group group) {
    return lane_id() & (group_lanes(group) - 1);
}
TKG_DEVICE u32 group_in_warp(tkg_group group) {
    return lane_id() >> group.shift;
}

TKG_DEVICE u32 group_sum(u32 shift, u32 value) {
    if (1U << shift == SIMT_LANES) return simt_sum(value);
    TKG_UNROLL
    for (u32 bit = 0; bit < shift; bit++)
        value += simt_shuffle_xor(value, 1U << bit);
    return value;
}

typedef struct tkg_group_count {
    u32 before, total;
} tkg_group_count;

TKG_DEVICE tkg_group_count count_in_group(tkg_group group, u32 marks) {
    const u32 own = simt_popcount(marks), through = simt_scan(own, group_lanes(group));
    const tkg_group_count count = {through - own,
                                   simt_shuffle(through, lane_id() | (group_lanes(group) - 1))};
    return count;
}

/* `count` is at most 32. */
TKG_DEVICE u32 low_bits(u32 count) {
    return (u32)(((u64)1 << count) - 1);
}

/* The lowest `count` of the marks, or all if there are fewer. */
TKG_DEVICE u32 lowest_marks(u32 marks, u32 count) {
    u32 width = 0;
    TKG_UNROLL
    for (u32 step = 16; step != 0; step /= 2)
        if (simt_popcount(marks << (32 - width - step)) < count) width += step;
    return count ? marks & ((2U << width) - 1) : 0;
}

/* ---- Dealt marks: the lanes take the list's octets in turn, as loads coalesce that way. */

TKG_DEVICE u32 dealt_place(tkg_group group, u32 octet) {
    return 8 * ((octet << group.shift) + lane_in_group(group));
}

/* The places below `end`, which is at most the number that the group has. */
TKG_DEVICE u32 dealt_below(tkg_group group, u32 end) {
    const u32 ahead = minus_or_zero(end, dealt_place(group, 0));
    const u32 turn = 8 * group_lanes(group);
    return low_bits(8 * (ahead >> (group.shift + 3)) + min_u32(ahead & (turn - 1), 8));
}

/* ---- Gathered marks: each lane has one run of the list, so prefix counts follow its order. */

TKG_DEVICE u32 gathered_place(tkg_group group) {
    return 8 * group.octets * lane_in_group(group);
}

TKG_DEVICE u32 gather_marks(tkg_group group, u32 dealt) {
    if (group.octets == 1) return dealt;
    const u32 last = group_lanes(group) - 1;
    u32 gathered = 0;
    TKG_UNROLL
    for (u32 at = 0; at < group.octets; at++) {
        const u32 octet = group.octets * lane_in_group(group) + at;
        const u32 theirs = simt_shuffle(dealt, (lane_id() & ~last) | (octet & last));
        gathered += simt_pick_from_pair(theirs, 0, 0x4440 + (octet >> group.shift)) << 8 * at;
    }
    return gathered;
}

#endif
