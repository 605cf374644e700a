/* The sieve's one pass: it keeps, in index order, every score of a slice that reaches a cut.
 * A lane owns 32 neighbouring scores of its warp's tile; bit 31 - n of its mask is the n-th. */
#ifndef TKG_DEVICE_FILTER_H
#define TKG_DEVICE_FILTER_H

#include "device/output.h"
#include "device/ring.h"

/* Above this many survivors in one lane, copying whole vectors beats visiting them one by one. */
enum { TKG_SPARSE_SURVIVORS = 12 };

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

TKG_DEVICE u32x4 vector_in_turn(const u8 *mine, bool wide, u32 step) {
    return *(const u32x4 *)(mine + ((first_vector(wide) + step) * 16 & (wide ? 7 : 3) * 16));
}

TKG_DEVICE u32 wide_mask_above(const u8 *mine, float limit) {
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
    const u32 rotated = halves[0] << 16 | halves[1];
    return simt_funnel_left(rotated, rotated, 32 - first_vector(true) * 4);
}

/* Weighing bytes of 255 gives 255 times the mask, which its inverse modulo 2^32 takes out. */
TKG_DEVICE u32 narrow_mask_above(bool brain, const u8 *mine, u32 limits) {
    const u32 inverse_of_255 = 0xFEFEFEFFU;
    u32 sum = 0;
    TKG_UNROLL
    for (u32 step = 0; step < 4; step++) {
        const u32x4 words = vector_in_turn(mine, false, step);
        const u32 earlier = simt_bytes_if_above(brain, words.at[0], words.at[1], limits);
        const u32 later = simt_bytes_if_above(brain, words.at[2], words.at[3], limits);
        sum = simt_dot_bytes(later, 0x01020408U, simt_dot_bytes(earlier, 0x10204080U, sum << 8));
    }
    const u32 rotated = sum * inverse_of_255;
    return simt_funnel_left(rotated, rotated, 32 - first_vector(false) * 8);
}

/* The mask bits of a lane's first n scores. */
TKG_DEVICE u32 first_scores(u32 n) {
    return n >= 32 ? UINT32_MAX : ~(UINT32_MAX >> n);
}

TKG_DEVICE u32 survivor_mask(const tkg_params *params, const tkg_slice *slice, const tkg_cut *cut,
                             const u8 *mine, u32 position) {
    const bool keeps_ties = ((position ^ params->tie_flip) | 31) >= cut->tie_order;
    const u32 limit = keeps_ties ? cut->with_ties : cut->without_ties;
    u32 mask = keeps_ties ? cut->ties_mask : 0;
    if (__builtin_expect(scores_are_wide(params), 1))
        mask |= wide_mask_above(mine, simt_float(limit));
    else if (params->dtype == TKG_SCORES_BF16)
        mask |= narrow_mask_above(true, mine, limit);
    else
        mask |= narrow_mask_above(false, mine, limit);
    if (__builtin_expect(position < slice->begin || position + 32 > slice->end, 0))
        mask &= first_scores(minus_or_zero(slice->end, position)) &
                ~first_scores(minus_or_zero(slice->begin, position));
    return mask;
}

TKG_DEVICE u32 *kept_scores(const tkg_params *params) {
    return (u32 *)shared_at(params->kept_offset);
}

TKG_DEVICE void keep_sparse(const tkg_params *params, bool wide, const u8 *mine, u32 mask,
                            u32 index, u32 place) {
    u32 *scores = kept_scores(params) + place, *indices = kept_indices(params) + place;
    const u8 *last = mine + (wide ? 31 * 4 : 31 * 2);
    TKG_UNROLL_BY(1)
    while (mask != 0) {
        const u32 bit = simt_top_bit(mask);
        mask ^= 1U << bit;
        const u32 bits = wide ? *((const u32 *)last - bit)
                              : simt_bits(widen_low(params->dtype, *((const u16 *)last - bit)));
        *indices++ = index + 31 - bit;
        *scores++ = bits;
    }
}

TKG_DEVICE void keep_dense(const tkg_params *params, const u8 *mine, u32 mask, u32 index,
                           u32 place) {
    TKG_UNROLL_BY(1)
    for (u32 step = 0; step < 8; step++) {
        const u32 first = (lane_id() + step) % 8 * 4;
        u32x4 quad = {{0, 0, 0, 0}};
        load_quad(scores_are_wide(params), mine + (first << params->score_shift), &quad);
        widen_quads(params, &quad, 1);
        u32 next = place + simt_popcount(mask & ~(UINT32_MAX >> first));
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (!(mask << first & 0x80000000U >> element)) continue;
            kept_scores(params)[next] = quad.at[element];
            kept_indices(params)[next++] = index + first + element;
        }
    }
}

/* With the ring filled. Returns how many scores reach the cut; all are kept if that many fit. */
TKG_DEVICE u32 filter_slice(const tkg_params *params, tkg_block *block, const tkg_slice *slice,
                            tkg_cut cut) {
    const u32 lead = params->ring_slots * round_scores(block);
    u32 total = 0, slot = 0;
    u32 *counts = shared()->kept;
    TKG_UNROLL_BY(1)
    for (u32 round = slice->first; round < slice->end; round += round_scores(block)) {
        const u32 position = round + 32 * simt_thread();
        const u8 *mine =
            ring_slot(params, block, slot) + (32 * simt_thread() << params->score_shift);
        u32 mask = 0;
        await_round(block, slot);
        if (round + block->warp * TKG_TILE < slice->end)
            mask = survivor_mask(params, slice, &cut, mine, position);
        const u32 count = simt_popcount(mask), in_warp = simt_sum(count);
        if (lane_id() == 0) counts[block->warp] = in_warp;
        u32 place = total + simt_scan(count, 32) - count;
        simt_sync_block();

        const u32 of_warp = lane_id() < block->threads / 32 ? counts[lane_id()] : 0;
        place += simt_sum(lane_id() < block->warp ? of_warp : 0);
        total += simt_sum(of_warp);
        if (total > params->kept_capacity) mask = 0;
        const u32 index = position - slice->skew;
        if (__builtin_expect(simt_ballot(count > TKG_SPARSE_SURVIVORS) != 0, 0))
            keep_dense(params, mine, mask, index, place);
        else if (__builtin_expect(scores_are_wide(params), 1))
            keep_sparse(params, true, mine, mask, index, place);
        else
            keep_sparse(params, false, mine, mask, index, place);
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
