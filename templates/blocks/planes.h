/* A radix selection by bit planes. A plane holds the same bit of each of a lane's floats,
 * so one instruction compares them all, and the time does not depend on how many are wanted. */
#ifndef TKG_BLOCKS_PLANES_H
#define TKG_BLOCKS_PLANES_H

#include "blocks/group.h"

/* A group's selection so far, as marks. */
typedef struct tkg_contest {
    tkg_marks won;
    tkg_marks open;     /* equal in every bit that was looked at */
    u32 need;           /* winners still to come from among the group's open ones */
    tkg_marks reversed; /* where a 0 is better than a 1: at first all, if the smallest win */
} tkg_contest;

TKG_DEVICE bool any_contest_is_open(const tkg_contest *contest) {
    return simt_ballot(contest->need != 0) != 0;
}

/* One byte of each of a lane's floats. That of place 32 w + 8 n + j is byte n of at[w][j]. */
typedef struct tkg_bytes {
    u32 at[2][8];
} tkg_bytes;

TKG_DEVICE u32 float_in_octet(const u32x4 *quads, u32 octet, u32 at) {
    return quads[2 * octet + at / 4].at[at % 4];
}

TKG_DEVICE tkg_bytes byte_of_floats(tkg_group group, const u32x4 *quads, u32 byte) {
    const u32 choices = 0x4040 + 0x1111 * byte, octets = lane_places(group) / 8;
    tkg_bytes bytes = {{{0}}};
    TKG_UNROLL
    for (u32 at = 0; at < 8; at++) {
        bytes.at[0][at] = simt_pick_from_pair(float_in_octet(quads, 0, at),
                                              float_in_octet(quads, octets > 1, at), choices);
        if (octets <= 2) continue;
        const u32 high = simt_pick_from_pair(float_in_octet(quads, 2, at),
                                             float_in_octet(quads, octets - 1, at), choices);
        bytes.at[0][at] = simt_pick_from_pair(bytes.at[0][at], high, 0x5410);
    }
    return bytes;
}

/* The same for 16-bit floats, of which a vector holds an octet. */
TKG_DEVICE tkg_bytes byte_of_halves(tkg_group group, const u32x4 *octets, u32 byte) {
    const u32 choices = 0x6240 + 0x1111 * byte;
    tkg_bytes bytes = {{{0}}};
    TKG_UNROLL
    for (u32 word = 0; word < mark_words(group); word++) {
        const u32x4 *own = octets + 4 * word;
        const bool is_full = 32 * (word + 1) <= lane_places(group);
        TKG_UNROLL
        for (u32 pair = 0; pair < 4; pair++) {
            const u32 low = simt_pick_from_pair(own[0].at[pair], own[1].at[pair], choices);
            const u32 high =
                is_full ? simt_pick_from_pair(own[2].at[pair], own[3].at[pair], choices) : 0;
            bytes.at[word][2 * pair] = is_full ? simt_pick_from_pair(low, high, 0x5410) : low;
            bytes.at[word][2 * pair + 1] = simt_pick_from_pair(low, high, 0x7632);
        }
    }
    return bytes;
}

/* In each byte, bit b of word j changes places with bit j of word b. */
TKG_DEVICE void transpose_bytes(u32 *words) {
    TKG_UNROLL
    for (u32 round = 0; round < 3; round++) {
        const u32 step = 1U << round, stays = UINT32_MAX / ((1U << step) + 1);
        TKG_UNROLL
        for (u32 at = 0; at < 8; at++) {
            if (at & step) continue;
            const u32 low = words[at], high = words[at + step];
            words[at] = simt_blend(stays, low, high << step);
            words[at + step] = simt_blend(stays, low >> step, high);
        }
    }
}

/* `better` marks those that this bit favours. They all win, or if they are too many, only they stay
 * open. A mask takes fewer instructions than a condition. */
TKG_DEVICE void judge_plane(tkg_group group, tkg_marks better, tkg_contest *contest) {
    const tkg_marks ahead = contest->open & better;
    const u32 rest = contest->need - group_sum(group.shift, count_in_lane(group, ahead));
    const u32 sign = (u32)((int32_t)rest >> 31);
    const tkg_marks too_many = marks_of(sign, sign);
    contest->won |= ahead & ~too_many;
    contest->open = (contest->open & ~too_many) ^ ahead;
    contest->need = min_u32(contest->need, rest);
}

TKG_DEVICE bool judge_planes_in(tkg_group group, u32 shift, const tkg_marks *planes,
                                tkg_contest *contest) {
    group.shift = shift;
    TKG_UNROLL
    for (u32 done = 1; done <= 8; done++) {
        judge_plane(group, planes[8 - done] ^ contest->reversed, contest);
        if (done % 4 == 0 && !any_contest_is_open(contest)) return false;
    }
    return true;
}

/* Each size of group has its own code, so that its sums have no branches. */
TKG_DEVICE bool judge_planes(tkg_group group, const tkg_marks *planes, tkg_contest *contest) {
    switch (group.shift) {
    case 0:
        return judge_planes_in(group, 0, planes, contest);
    case 1:
        return judge_planes_in(group, 1, planes, contest);
    case 2:
        return judge_planes_in(group, 2, planes, contest);
    case 3:
        return judge_planes_in(group, 3, planes, contest);
    case 4:
        return judge_planes_in(group, 4, planes, contest);
    default:
        return judge_planes_in(group, 5, planes, contest);
    }
}

/* Returns whether a group of the warp needs further bytes. */
TKG_DEVICE bool judge_byte(tkg_group group, tkg_bytes bytes, bool has_sign, tkg_contest *contest) {
    TKG_UNROLL
    for (u32 word = 0; word < mark_words(group); word++)
        transpose_bytes(bytes.at[word]);
    tkg_marks planes[8];
    TKG_UNROLL
    for (u32 bit = 0; bit < 8; bit++)
        planes[bit] = marks_of(bytes.at[0][bit], bytes.at[1][bit]);
    if (has_sign) {
        contest->reversed ^= planes[7];
        planes[7] = UINT64_MAX;
    }
    return judge_planes(group, planes, contest);
}

/* Lets the best open floats win, in the order of key_of_number(). If a need is left, the open ones
 * are equal, and may be fewer than it. */
TKG_DEVICE void select_floats(tkg_group group, const u32x4 *quads, tkg_contest *contest) {
    if (!any_contest_is_open(contest)) return;
    TKG_UNROLL_BY(1)
    for (u32 byte = 3;; byte--)
        if (!judge_byte(group, byte_of_floats(group, quads, byte), byte == 3, contest) || byte == 0)
            return;
}

/* The same for 16-bit floats. Both bytes are picked at once, which frees the floats' registers. */
TKG_DEVICE void select_halves(tkg_group group, const u32x4 *octets, tkg_contest *contest) {
    if (!any_contest_is_open(contest)) return;
    const tkg_bytes high = byte_of_halves(group, octets, 1), low = byte_of_halves(group, octets, 0);
    if (judge_byte(group, high, true, contest)) judge_byte(group, low, false, contest);
}

/* Of gathered marks: meets the need with the first or the last open ones. */
TKG_DEVICE tkg_marks tie_winners(tkg_group group, tkg_marks open, u32 need, bool first) {
    const tkg_group_count count = count_in_group(group, open);
    const u32 boundary = first ? need : minus_or_zero(count.total, need);
    const tkg_marks early = lowest_marks(group, open, minus_or_zero(boundary, count.before));
    return first ? early : open ^ early;
}

#endif
