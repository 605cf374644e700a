/* The sieve's one pass: it keeps, in index order, every score of a slice that reaches a cut.
 * A lane owns 32 neighbouring scores of its warp's tile; bit 31 - n of its mask is the n-th. */
#ifndef TKG_DEVICE_FILTER_H
#define TKG_DEVICE_FILTER_H

#include "ops/topk/output.h"
#include "ops/topk/ring.h"

#define TKG_LAST_SCORE (TKG_LANE_SCORES - 1U)
static_assert(TKG_LANE_SCORES == 32, "a lane's mask is one word");

/* Above this many survivors in one lane, copying whole vectors beats visiting them one by one. */
enum { TKG_SPARSE_SURVIVORS = 20 };

/* A full key, as limits to exceed. Lanes keep scores equal to its score if any of their positions
 * would win the tie: that keeps up to 31 more, and is still a cut in the contract's order. */
typedef struct tkg_cut {
    u32 with_ties, without_ties; /* a word of scores, all equal */
    u32 tie_order;
    u32 ties_mask; /* all ones if the tied score is -inf, which no limit lies below */
} tkg_cut;

TKG_DEVICE u32 limit_of_key(const tkg_params *params, u32 key) {
    const bool zeros_are_equal = simt_bits(params->zero) == 0;
    const float limit = number_of_key(key == TKG_MINUS_ZERO_KEY && zeros_are_equal ? key - 1 : key);
    const u32 bits = simt_bits(limit);
    if (__builtin_expect(scores_are_wide(params), 1)) return bits;
    /* The same 16-bit scores exceed a limit that is rounded down. */
    const u32 brain = (bits + (bits >> 31) * 0xFFFF) >> 16;
    return (params->dtype == TKG_SCORES_BF16 ? brain : simt_half_below(limit)) * 0x10001U;
}

TKG_DEVICE tkg_cut cut_at(const tkg_params *params, u64 full) {
    const u32 key = (u32)(full >> 32);
    const tkg_cut cut = {limit_of_key(params, key - 1), limit_of_key(params, key), (u32)full,
                         key == TKG_LOWEST_KEY ? UINT32_MAX : 0};
    return cut;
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

TKG_DEVICE u32 wide_mask_above(u32 mine, float limit) {
    u32 halves[2] = {0, 0};
    TKG_UNROLL
    for (u32 step = 0; step < 8; step++) {
        const u32x4 words = vector_in_turn(mine, true, step);
        TKG_UNROLL
        for (u32 word = 0; word < 4; word++) {
            const u32 sign = simt_sign_if_above(simt_float(words.at[word]), limit);
            halves[step / 4] = simt_funnel_left(sign, halves[step / 4], 1);
        }
    }
    const u32 bytes = swap_bytes((halves[0] << 16) + halves[1], first_vector(true) / 2);
    const u32 shift = first_vector(true) % 2 * 4;
    return (bytes << shift & 0xF0F0F0F0U) | (bytes >> shift & 0x0F0F0F0FU);
}

/* Weighing bytes of 255 gives 255 times the mask, which its inverse modulo 2^32 takes out. */
TKG_DEVICE u32 narrow_mask_above(bool brain, u32 mine, u32 limits) {
    const u32 inverse_of_255 = 0xFEFEFEFFU;
    u32 sum = 0;
    TKG_UNROLL
    for (u32 step = 0; step < 4; step++) {
        const u32x4 words = vector_in_turn(mine, false, step);
        const u32 earlier = simt_bytes_if_above(brain, words.at[0], words.at[1], limits);
        const u32 later = simt_bytes_if_above(brain, words.at[2], words.at[3], limits);
        sum = simt_dot_bytes(later, 0x01020408U, simt_dot_bytes(earlier, 0x10204080U, sum << 8));
    }
    return swap_bytes(sum * inverse_of_255, first_vector(false));
}

/* The mask bits of a lane's first n scores. */
TKG_DEVICE u32 first_scores(u32 n) {
    return n >= TKG_LANE_SCORES ? UINT32_MAX : ~(UINT32_MAX >> n);
}

TKG_DEVICE u32 survivor_mask(const tkg_params *params, const tkg_slice *slice, const tkg_cut *cut,
                             u32 mine, u32 position) {
    const bool keeps_ties = ((position ^ params->tie_flip) | TKG_LAST_SCORE) >= cut->tie_order;
    const u32 limit = keeps_ties ? cut->with_ties : cut->without_ties;
    u32 mask = keeps_ties ? cut->ties_mask : 0;
    if (__builtin_expect(scores_are_wide(params), 1))
        mask |= wide_mask_above(mine, simt_float(limit));
    else if (params->dtype == TKG_SCORES_BF16)
        mask |= narrow_mask_above(true, mine, limit);
    else
        mask |= narrow_mask_above(false, mine, limit);
    if (__builtin_expect(position < slice->begin || position + TKG_LANE_SCORES > slice->end, 0))
        mask &= first_scores(minus_or_zero(slice->end, position)) &
                ~first_scores(minus_or_zero(slice->begin, position));
    return mask;
}

TKG_DEVICE u32 *kept_scores(const tkg_params *params) {
    return (u32 *)shared_at(params->kept_offset);
}

/* The lane's survivors, and where they go. */
typedef struct tkg_survivors {
    const u8 *scores; /* its 32 */
    u32 mask;
    u32 index; /* of the first of the 32 */
    u32 *kept; /* for the first survivor's score; its index goes `to_index` words on */
    u32 to_index;
} tkg_survivors;

TKG_DEVICE u32 score_of_bit(u32 dtype, const tkg_survivors *own, u32 bit) {
    if (dtype == TKG_SCORES_F32) return *((const u32 *)own->scores + TKG_LAST_SCORE - bit);
    return simt_bits(widen_low(dtype, *((const u16 *)own->scores + TKG_LAST_SCORE - bit)));
}

/* From both ends at once, as each step waits for a load. The middle one may be kept twice. */
TKG_DEVICE void keep_sparse(u32 dtype, tkg_survivors own, u32 count) {
    u32 *front = own.kept, *back = own.kept + count - 1;
    TKG_UNROLL_BY(1)
    for (; own.mask != 0; front++, back--) {
        const u32 rest = own.mask & (own.mask - 1);
        const u32 first = simt_top_bit(own.mask), last = simt_top_bit(own.mask ^ rest);
        const u32 scores[2] = {score_of_bit(dtype, &own, first), score_of_bit(dtype, &own, last)};
        own.mask = rest & ~(1U << first);
        front[own.to_index] = own.index + TKG_LAST_SCORE - first;
        back[own.to_index] = own.index + TKG_LAST_SCORE - last;
        *front = scores[0];
        *back = scores[1];
    }
}

TKG_DEVICE void keep_dense(const tkg_params *params, tkg_survivors own) {
    TKG_UNROLL_BY(1)
    for (u32 half = 0; half < 8; half += 4) {
        u32x4 quads[4] = {{{0}}};
        TKG_UNROLL
        for (u32 step = 0; step < 4; step++) {
            const u32 first = (lane_id() % 8 ^ half ^ step) * 4;
            load_quad(scores_are_wide(params), own.scores + (first << params->score_shift),
                      &quads[step]);
        }
        widen_quads(params, quads, 4);
        TKG_UNROLL
        for (u32 step = 0; step < 4; step++) {
            const u32 first = (lane_id() % 8 ^ half ^ step) * 4;
            u32 *next = own.kept + simt_popcount(simt_funnel_left(own.mask, 0, first));
            TKG_UNROLL
            for (u32 element = 0; element < 4; element++) {
                if (!(own.mask << first & 0x80000000U >> element)) continue;
                next[own.to_index] = own.index + first + element;
                *next++ = quads[step].at[element];
            }
        }
    }
}

/* With the ring filled. Returns how many scores reach the cut; all are kept if that many fit. */
TKG_DEVICE u32 filter_slice(const tkg_params *params, tkg_block *block, const tkg_slice *slice,
                            tkg_cut cut) {
    const u32 lead = params->ring_slots * round_scores(block);
    /* A shuffle keeps it in a register, or each store would load the parameter anew. */
    const u32 capacity = simt_shuffle(lane_id() == 0 ? params->kept_capacity : 0, 0);
    u32 total = 0, slot = 0;
    u32 *counts = shared()->kept;
    TKG_UNROLL_BY(1)
    for (u32 round = slice->first; round < slice->end; round += round_scores(block)) {
        const u32 position = round + TKG_LANE_SCORES * simt_thread();
        const u32 mine = ring_slot(params, block, slot) +
                         (TKG_LANE_SCORES * simt_thread() << params->score_shift);
        u32 mask = 0;
        await_round(block, slot);
        if (round + block->warp * TKG_TILE < slice->end)
            mask = survivor_mask(params, slice, &cut, mine, position);
        const u32 count = simt_popcount(mask), in_warp = simt_sum(count);
        if (lane_id() == 0) counts[block->warp] = in_warp;
        u32 place = total + simt_scan(count, SIMT_LANES) - count;
        simt_sync_block();

        const u32 of_warp = lane_id() < block->threads / SIMT_LANES ? counts[lane_id()] : 0;
        place += simt_sum(lane_id() < block->warp ? of_warp : 0);
        total += simt_sum(of_warp);
        const tkg_survivors own = {(const u8 *)shared_at(mine), total > capacity ? 0 : mask,
                                   position - slice->skew, kept_scores(params) + place, capacity};
        if (__builtin_expect(simt_ballot(count > TKG_SPARSE_SURVIVORS) != 0, 0))
            keep_dense(params, own);
        else if (__builtin_expect(scores_are_wide(params), 1))
            keep_sparse(TKG_SCORES_F32, own, count);
        else
            keep_sparse(params->dtype == TKG_SCORES_BF16 ? TKG_SCORES_BF16 : TKG_SCORES_F16, own,
                        count);
        simt_sync_block();

        if (fetches(block) && round + lead < slice->end)
            fetch_round(params, block, slice, round + lead, slot);
        if (__builtin_expect(slice->peels, 0)) simt_sync_block();
        slot = slot + 1 == params->ring_slots ? 0 : slot + 1;
    }
    return total;
}

TKG_DEVICE void hold_survivors(const tkg_params *params, const tkg_block *block, u32 count,
                               tkg_held *held) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    held->count = count;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 slot = slot_of(block, vector, 0);
        held->quads[vector] = zeros;
        if (slot < count) held->quads[vector] = *(const u32x4 *)(kept_scores(params) + slot);
    }
}

#endif
