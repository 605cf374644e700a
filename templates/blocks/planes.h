/* A radix selection by bit planes. A plane is a word with the same bit of each of a lane's floats,
 * so one instruction compares them all, and the time does not depend on how many are wanted. */
#ifndef TKG_BLOCKS_PLANES_H
#define TKG_BLOCKS_PLANES_H

#include "blocks/group.h"

/* A group's selection so far, as marks. */
typedef struct tkg_contest {
    u32 won;
    u32 open; /* equal in every bit that was looked at */
    u32 need; /* winners still to come from among the group's open ones */
} tkg_contest;

TKG_DEVICE bool any_contest_is_open(const tkg_contest *contest) {
    return simt_ballot(contest->need != 0) != 0;
}

TKG_DEVICE u32 float_in_octet(const u32x4 *quads, u32 octet, u32 at) {
    return quads[2 * octet + at / 4].at[at % 4];
}

/* Byte n of word j becomes the chosen byte of float j in octet n. */
TKG_DEVICE void pick_byte(const u32x4 *quads, u32 octets, u32 byte, u32 *words) {
    const u32 choices = 0x4040 + 0x1111 * byte;
    TKG_UNROLL
    for (u32 at = 0; at < 8; at++) {
        words[at] = simt_pick_from_pair(float_in_octet(quads, 0, at),
                                        float_in_octet(quads, octets > 1, at), choices);
        if (octets <= 2) continue;
        const u32 high = simt_pick_from_pair(float_in_octet(quads, 2, at),
                                             float_in_octet(quads, octets - 1, at), choices);
        words[at] = simt_pick_from_pair(words[at], high, 0x5410);
    }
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
TKG_DEVICE void judge_plane(u32 shift, u32 better, tkg_contest *contest) {
    const u32 ahead = contest->open & better;
    const u32 rest = contest->need - group_sum(shift, simt_popcount(ahead));
    const u32 too_many = (u32)((int32_t)rest >> 31);
    contest->won |= ahead & ~too_many;
    contest->open = (contest->open & ~too_many) ^ ahead;
    contest->need = min_u32(contest->need, rest);
}

/* Returns whether a group of the warp needs further planes. */
TKG_DEVICE bool judge_byte_in(u32 shift, const u32 *planes, u32 reversed, tkg_contest *contest) {
    TKG_UNROLL
    for (u32 done = 1; done <= 8; done++) {
        judge_plane(shift, planes[8 - done] ^ reversed, contest);
        if (done % 4 == 0 && !any_contest_is_open(contest)) return false;
    }
    return true;
}

/* Each size of group has its own code, so that its sums have no branches. */
TKG_DEVICE bool judge_byte(tkg_group group, const u32 *planes, u32 reversed, tkg_contest *contest) {
    switch (group.shift) {
    case 0:
        return judge_byte_in(0, planes, reversed, contest);
    case 1:
        return judge_byte_in(1, planes, reversed, contest);
    case 2:
        return judge_byte_in(2, planes, reversed, contest);
    case 3:
        return judge_byte_in(3, planes, reversed, contest);
    case 4:
        return judge_byte_in(4, planes, reversed, contest);
    default:
        return judge_byte_in(5, planes, reversed, contest);
    }
}

/* Lets the largest or the smallest open floats win, in the order of key_of_number(). Bytes below
 * `last_byte` are ignored. If a need is left, the open ones are equal, and may be fewer than it. */
TKG_DEVICE void select_by_planes(tkg_group group, const u32x4 *quads, bool smallest, u32 last_byte,
                                 tkg_contest *contest) {
    if (!any_contest_is_open(contest)) return;
    u32 reversed = smallest ? UINT32_MAX : 0; /* the floats for which a 0 is better than a 1 */
    TKG_UNROLL_BY(1)
    for (u32 byte = 3;; byte--) {
        u32 planes[8];
        pick_byte(quads, group.octets, byte, planes);
        transpose_bytes(planes);
        if (byte == 3) {
            reversed ^= planes[7];
            planes[7] = UINT32_MAX;
        }
        if (!judge_byte(group, planes, reversed, contest) || byte == last_byte) return;
    }
}

/* Of gathered marks: meets the need with the first or the last open ones. */
TKG_DEVICE u32 tie_winners(tkg_group group, u32 open, u32 need, bool first) {
    const tkg_group_count count = count_in_group(group, open);
    const u32 boundary = first ? need : minus_or_zero(count.total, need);
    const u32 early = lowest_marks(open, minus_or_zero(boundary, count.before));
    return first ? early : open ^ early;
}

#endif
