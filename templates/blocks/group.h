/* Aligned groups of a warp's lanes, each of which marks some places of one list. A lane has some
 * runs of places, and a bit for each place. All lanes of a warp make the same calls. */
#ifndef TKG_BLOCKS_GROUP_H
#define TKG_BLOCKS_GROUP_H

#include "blocks/basics.h"

static_assert(SIMT_LANES == 32, "a group has at most 2^5 lanes");

typedef struct tkg_group {
    u32 shift; /* log2 of its lanes */
    /* Constants of the code, which fold away. */
    u32 runs;      /* of a lane: at most 4 */
    u32 run_shift; /* log2 of a run's places: 3 or 4 */
} tkg_group;

/* Up to 32 places, nothing reads the high word, so it costs no instruction. */
typedef u64 tkg_marks;

TKG_DEVICE u32 run_places(tkg_group group) {
    return 1U << group.run_shift;
}
TKG_DEVICE u32 lane_places(tkg_group group) {
    return group.runs << group.run_shift;
}
TKG_DEVICE u32 mark_words(tkg_group group) {
    return (lane_places(group) + 31) / 32;
}
TKG_DEVICE u32 mark_word(tkg_group group, tkg_marks marks, u32 word) {
    return word < mark_words(group) ? (u32)(marks >> 32 * word) : 0;
}
TKG_DEVICE tkg_marks marks_of(u32 low, u32 high) {
    return (tkg_marks)high << 32 | low;
}
TKG_DEVICE u32 count_in_lane(tkg_group group, tkg_marks marks) {
    return simt_popcount((u32)marks) + simt_popcount(mark_word(group, marks, 1));
}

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

TKG_DEVICE tkg_group_count count_in_group(tkg_group group, tkg_marks marks) {
    const u32 own = count_in_lane(group, marks), through = simt_scan(own, group_lanes(group));
    const tkg_group_count count = {through - own,
                                   simt_shuffle(through, lane_id() | (group_lanes(group) - 1))};
    return count;
}

/* `count` is at most the number that a lane has. */
TKG_DEVICE tkg_marks first_places(tkg_group group, u32 count) {
    if (mark_words(group) == 1) return (u32)(((tkg_marks)1 << count) - 1);
    return count < 64 ? ((tkg_marks)1 << count) - 1 : UINT64_MAX;
}

TKG_DEVICE u32 lowest_in_word(u32 marks, u32 count) {
    u32 width = 0;
    TKG_UNROLL
    for (u32 step = 16; step != 0; step /= 2)
        if (simt_popcount(marks << (32 - width - step)) < count) width += step;
    return count ? marks & ((2U << width) - 1) : 0;
}

/* The lowest `count` of the marks, or all if there are fewer. */
TKG_DEVICE tkg_marks lowest_marks(tkg_group group, tkg_marks marks, u32 count) {
    const u32 low = (u32)marks, in_low = simt_popcount(low);
    const bool ends_high = mark_words(group) > 1 && count > in_low;
    const u32 last = lowest_in_word(ends_high ? mark_word(group, marks, 1) : low,
                                    ends_high ? count - in_low : count);
    return ends_high ? marks_of(low, last) : last;
}

/* ---- Dealt marks: the lanes take the list's runs in turn, as loads coalesce that way. */

TKG_DEVICE u32 dealt_place(tkg_group group, u32 run) {
    return run_places(group) * ((run << group.shift) + lane_in_group(group));
}

/* The places below `end`, which is at most the number that the group has. */
TKG_DEVICE tkg_marks dealt_below(tkg_group group, u32 end) {
    const u32 ahead = minus_or_zero(end, dealt_place(group, 0));
    const u32 turn = run_places(group) * group_lanes(group);
    return first_places(group, run_places(group) * (ahead >> (group.shift + group.run_shift)) +
                                   min_u32(ahead & (turn - 1), run_places(group)));
}

/* ---- Gathered marks: each lane has one stretch of the list, so prefix counts follow its order. */

TKG_DEVICE u32 gathered_place(tkg_group group) {
    return lane_places(group) * lane_in_group(group);
}

/* The marks of one of a lane's runs. */
TKG_DEVICE u32 marks_from(tkg_group group, tkg_marks dealt, u32 lane, u32 run) {
    const u32 low = simt_shuffle((u32)dealt, lane);
    if (run_places(group) == 8) return simt_pick_from_pair(low, 0, 0x4440 + run);
    const u32 high = mark_words(group) > 1 ? simt_shuffle(mark_word(group, dealt, 1), lane) : 0;
    return simt_pick_from_pair(low, high, 0x10 + 0x22 * run) & 0xFFFF;
}

TKG_DEVICE tkg_marks gather_marks(tkg_group group, tkg_marks dealt) {
    if (group.runs == 1) return dealt;
    const u32 last = group_lanes(group) - 1;
    u32 words[2] = {0, 0};
    TKG_UNROLL
    for (u32 at = 0; at < group.runs; at++) {
        const u32 run = group.runs * lane_in_group(group) + at, place = at * run_places(group);
        words[place / 32] +=
            marks_from(group, dealt, (lane_id() & ~last) | (run & last), run >> group.shift)
            << place % 32;
    }
    return marks_of(words[0], words[1]);
}

#endif
