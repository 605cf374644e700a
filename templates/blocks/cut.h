/* Which scores reach a cut. A lane tests TKG_LANE_SCORES neighbours in shared memory; bit 31 - n of
 * its mask is the n-th. */
#ifndef TKG_BLOCKS_CUT_H
#define TKG_BLOCKS_CUT_H

#include "blocks/keys.h"

#define TKG_LAST_SCORE (TKG_LANE_SCORES - 1U)
static_assert(TKG_LANE_SCORES == 32, "a lane's mask is one word");

/* A full key, as limits to exceed. Lanes keep scores equal to its score if any of their positions
 * would win the tie: that keeps up to 31 more, and is still a cut in the order of full keys. */
typedef struct tkg_cut {
    u32 with_ties, without_ties; /* a word of scores, all equal */
    u32 tie_order;
    u32 ties_mask; /* all ones if the tied score is -inf, which no limit lies below */
    bool negates;  /* a score, before it meets a limit */
    u32 inverts;   /* all ones if those that do not exceed it are wanted */
} tkg_cut;

/* The number that exactly the scores with larger keys exceed, if the zeros count as equal. */
TKG_DEVICE float limit_above(u32 key) {
    return number_of_key(key == TKG_MINUS_ZERO_KEY ? key - 1 : key);
}

/* Whether a key is one of two zeros that differ in the order, but not to a comparison. */
TKG_DEVICE bool is_ordered_zero(u32 key, float zero) {
    return simt_bits(zero) != 0 && key - TKG_MINUS_ZERO_KEY <= 1;
}

/* The same 16-bit scores exceed a limit that is rounded down. This is a word of two. */
TKG_DEVICE u32 narrow_limits(float limit, bool brain) {
    const u32 bits = simt_bits(limit), brain_below = (bits + (bits >> 31) * 0xFFFF) >> 16;
    return (brain ? brain_below : simt_half_below(limit)) * 0x10001U;
}

/* For the lane whose scores start at `position`, a multiple of TKG_LANE_SCORES. */
TKG_DEVICE bool lane_keeps_ties(const tkg_cut *cut, u32 position, u32 tie_flip) {
    return ((position ^ tie_flip) | TKG_LAST_SCORE) >= cut->tie_order;
}

/* Lanes start at different vectors, so that their 16-byte reads fall in different banks. */
TKG_DEVICE u32 first_vector(bool wide) {
    return wide ? lane_id() % 8 : lane_id() / 2 % 4;
}

/* `mine` is the offset of the lane's scores in shared memory. */
TKG_DEVICE u32x4 vector_in_turn(u32 mine, bool wide, u32 step) {
    return *(const u32x4 *)shared_at((mine | first_vector(wide) * 16) ^ step * 16);
}

/* Byte n of the result is byte n ^ turn. */
TKG_DEVICE u32 swap_bytes(u32 bytes, u32 turn) {
    return simt_pick_bytes(bytes, 0x3210 ^ turn * 0x1111);
}

/* Each half of the mask adds up in the low bits of a float. */
TKG_DEVICE u32 wide_mask_above(bool negated, u32 mine, float limit) {
    float halves[2] = {0x1p23F, 0x1p23F};
    TKG_UNROLL
    for (u32 step = 0; step < 8; step++) {
        const u32x4 words = vector_in_turn(mine, true, step);
        TKG_UNROLL
        for (u32 word = 0; word < 4; word++) {
            const float score = simt_float(words.at[word]);
            const float above =
                negated ? simt_one_if_above(-limit, score) : simt_one_if_above(score, limit);
            halves[step / 4] =
                simt_fma(above, (float)(0x8000 >> (step % 4 * 4 + word)), halves[step / 4]);
        }
    }
    const u32 joined = simt_pick_from_pair(simt_bits(halves[1]), simt_bits(halves[0]), 0x5410);
    const u32 bytes = swap_bytes(joined, first_vector(true) / 2);
    const u32 shift = first_vector(true) % 2 * 4;
    return (bytes << shift & 0xF0F0F0F0U) | (bytes >> shift & 0x0F0F0F0FU);
}

/* Weighing bytes of 255 gives 255 times the mask, which its inverse modulo 2^32 takes out. */
TKG_DEVICE u32 narrow_mask_above(bool brain, bool negated, u32 mine, u32 limits) {
    const u32 inverse_of_255 = 0xFEFEFEFFU;
    u32 sum = 0;
    TKG_UNROLL
    for (u32 step = 0; step < 4; step++) {
        const u32x4 words = vector_in_turn(mine, false, step);
        const u32 earlier = simt_bytes_if_above(brain, negated, words.at[0], words.at[1], limits);
        const u32 later = simt_bytes_if_above(brain, negated, words.at[2], words.at[3], limits);
        sum = simt_dot_bytes(later, 0x01020408U, simt_dot_bytes(earlier, 0x10204080U, sum << 8));
    }
    return swap_bytes(sum * inverse_of_255, first_vector(false));
}

/* The mask bits of a lane's first n scores. */
TKG_DEVICE u32 first_scores(u32 n) {
    return n >= TKG_LANE_SCORES ? UINT32_MAX : ~(UINT32_MAX >> n);
}

#endif
