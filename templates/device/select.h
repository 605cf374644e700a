/* The exact k best of the scores that a team holds in registers. A histogram settles all but the
 * members of one bin, the edge; those are binned again until they are few, or all equal. */
#ifndef TKG_DEVICE_SELECT_H
#define TKG_DEVICE_SELECT_H

#include "device/place.h"
#include "device/range.h"
#include "device/search.h"

typedef struct tkg_verdict {
    u32 winners, edge;  /* marks */
    u32 winners_before; /* in the team's earlier blocks */
    tkg_found found;
} tkg_verdict;

TKG_DEVICE tkg_verdict bin_by_value(const tkg_params *params, tkg_block *block, tkg_held *held,
                                    tkg_range range) {
    float bins[TKG_MAX_VECTORS][4];
    blank_idle_slots(block, held);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            bins[vector][element] = rounded_bin(range, held_score(held, vector, element));
        if (!warp_holds(block, held, vector)) continue;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            simt_shared_add(bin_counter(simt_bits(bins[vector][element]) - TKG_ROUNDER_BITS), 1);
    }
    const u32 blanks = (0 - held->count) % 128;
    if (blanks != 0 && simt_thread() == 0) simt_shared_add(bin_counter(TKG_BINS - 1), 0 - blanks);

    const tkg_found found = search_bins(block, k_of(params));

    /* Two multiply-adds give a score both its bits: 1 wins, 0.5 is on the edge, 0 loses. */
    const float half_next_bin = 0.5F * simt_float(TKG_ROUNDER_BITS + found.bin + 1);
    u32 both = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        float packed = TKG_ROUNDER;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const float side = simt_saturate(simt_fma(bins[vector][element], -0.5F, half_next_bin));
            packed = simt_fma(side, (float)(2U << 2 * element), packed);
        }
        if (warp_holds(block, held, vector))
            both += (simt_bits(packed) - TKG_ROUNDER_BITS) << 8 * vector;
    }
    tkg_verdict verdict = {both >> 1 & TKG_EVERY_MARK, both & TKG_EVERY_MARK, found.better_before,
                           found};
    if (found.bin == TKG_BINS - 1) verdict.edge &= live_marks(block, held);
    return verdict;
}

TKG_DEVICE tkg_bounds edge_bounds(const tkg_params *params, tkg_block *block, const tkg_held *held,
                                  u32 edge) {
    tkg_bounds bounds = {UINT32_MAX, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (!warp_holds(block, held, vector)) break;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (!(edge & mark_of(vector, element))) continue;
            const u32 key = key_of_score(params, held_score(held, vector, element));
            bounds.low = min_u32(bounds.low, key);
            bounds.high = max_u32(bounds.high, key);
        }
    }
    return team_bounds(block, bounds);
}

/* Spreads the edge over the bins by its keys, which settles ten more of their 32 bits. */
TKG_DEVICE void bin_by_key(const tkg_params *params, tkg_block *block, const tkg_held *held,
                           tkg_bounds bounds, tkg_verdict *verdict) {
    const u32 shift = minus_or_zero(simt_top_bit(bounds.high - bounds.low), 9);
    u32 bins[TKG_MAX_VECTORS][4];
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32 key = key_of_score(params, held_score(held, vector, element));
            bins[vector][element] = (bounds.high - key) >> shift;
            if (verdict->edge & mark_of(vector, element))
                simt_shared_add(bin_counter(bins[vector][element]), 1);
        }
    }
    verdict->found = search_bins(block, verdict->found.need);
    verdict->winners_before += verdict->found.better_before;
    u32 better = 0, same = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (bins[vector][element] < verdict->found.bin) better |= mark_of(vector, element);
            if (bins[vector][element] == verdict->found.bin) same |= mark_of(vector, element);
        }
    }
    verdict->winners |= verdict->edge & better;
    verdict->edge &= same;
}

/* The edge's scores are all equal, so its first or last members win. */
TKG_DEVICE void settle_plateau(const tkg_params *params, const tkg_block *block,
                               tkg_verdict *verdict) {
    const tkg_found found = verdict->found;
    const u32 first_winner = params->tie_flip ? 0 : found.population - found.need;
    publish_marks(shared()->members, verdict->edge);
    simt_sync_block();
    const tkg_places places = place_marks(block, shared()->members, verdict->edge);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        u32 place = found.members_before + places.before[vector] - first_winner;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (!(verdict->edge & mark_of(vector, element))) continue;
            if (place < found.need) verdict->winners |= mark_of(vector, element);
            place++;
        }
    }
    verdict->winners_before +=
        min_u32(minus_or_zero(found.members_before, first_winner), found.need);
    publish_marks(shared()->winners, verdict->winners);
    simt_sync_block();
}

/* Gives every block of the team the full keys of the whole edge. */
TKG_DEVICE void gather_edge(const tkg_params *params, tkg_block *block, const tkg_held *held,
                            const tkg_verdict *verdict) {
    const u32 origin = block->rank * block_capacity(block);
    for (u32 marks = verdict->edge; marks != 0;) {
        const u32 bit = simt_top_bit(marks);
        marks ^= 1U << bit;
        u64 *entry = shared()->edge + verdict->found.members_before +
                     simt_shared_ticket(&shared()->edge_count);
        const u64 key = full_key(params, marked_score(block, held, bit),
                                 origin + slot_of(block, bit / 8, bit % 8 / 2));
        if (!is_team(block)) *entry = key;
#if TKG_CLUSTERS
        else
            for (u32 peer = 0; peer < block->team_size; peer++)
                simt_send_u64(peer, entry, key, &shared()->edge_ready);
#endif
    }
    publish_marks(shared()->winners, verdict->winners);
#if TKG_CLUSTERS
    if (is_team(block)) {
        if (simt_thread() == 0)
            simt_mailbox_expect(&shared()->edge_ready, verdict->found.population * 8);
        simt_mailbox_wait(&shared()->edge_ready, block->edge_exchanges++ % 2);
    }
#endif
    simt_sync_block();
}

TKG_DEVICE void admit_late_winner(const tkg_block *block, u32 position) {
    const u32 origin = block->rank * block_capacity(block);
    const u32 slot = position - origin;
    if (!is_team(block) || slot < block_capacity(block)) {
        const u32 vector = slot / 4 / block->threads, thread = slot / 4 % block->threads;
        simt_shared_or(late_marks() + thread, mark_of(vector, slot % 4));
        simt_shared_add(&shared()->winners[thread / 32], 1U << 8 * vector);
    } else if (position < origin) {
        simt_shared_add(&shared()->late_before, 1);
    }
}

/* Ranks a small edge pair by pair, eight lanes to a member. */
TKG_DEVICE void settle_edge(const tkg_params *params, tkg_block *block, const tkg_held *held,
                            tkg_verdict *verdict) {
    const u32 population = verdict->found.population;
    gather_edge(params, block, held, verdict);
    TKG_UNROLL_BY(1)
    for (u32 first = warp_id() * 4; first < population; first += block->threads / 8) {
        const u32 member = first + lane_id() / 8;
        const u64 key = member < population ? shared()->edge[member] : 0;
        u32 better = 0;
        TKG_UNROLL_BY(1)
        for (u32 batch = lane_id() % 8; batch < population; batch += 32) {
            TKG_UNROLL
            for (u32 step = 0; step < 32; step += 8)
                if (batch + step < population && shared()->edge[batch + step] > key) better++;
        }
        better = simt_sum(better << 8 * (lane_id() / 8)) >> 8 * (lane_id() / 8) & 0xFF;
        if (lane_id() % 8 == 0 && member < population && better < verdict->found.need)
            admit_late_winner(block, (u32)key ^ params->tie_flip);
    }
    simt_sync_block();
    verdict->winners |= late_marks()[simt_thread()];
    late_marks()[simt_thread()] = 0;
    if (is_team(block)) verdict->winners_before += shared()->late_before;
}

/* The block's run of the row's winners. */
typedef struct tkg_share {
    u32 before, count;
} tkg_share;

/* Stages the block's winners. False, for the whole team, if it holds fewer than k scores; a block
 * that works alone must hold enough. */
TKG_DEVICE bool select_held(const tkg_params *params, tkg_block *block, tkg_held *held,
                            tkg_range range, tkg_share *share) {
    tkg_verdict verdict = bin_by_value(params, block, held, range);
    if (is_team(block) && verdict.found.bin == TKG_BINS) return false;
    while (__builtin_expect(verdict.found.population > TKG_EDGE_CAPACITY, 0)) {
        const tkg_bounds bounds = edge_bounds(params, block, held, verdict.edge);
        if (bounds.low == bounds.high) break;
        count_rare_path(params, TKG_RARE_CROWDED_BIN);
        bin_by_key(params, block, held, bounds, &verdict);
    }
    if (__builtin_expect(verdict.found.population > TKG_EDGE_CAPACITY, 0)) {
        count_rare_path(params, TKG_RARE_PLATEAU);
        settle_plateau(params, block, &verdict);
    } else {
        settle_edge(params, block, held, &verdict);
    }
    const u32 staged = stage_winners(block, held, verdict.winners);
    share->before = is_team(block) ? verdict.winners_before : 0;
    share->count = is_team(block) ? staged : k_of(params);
    return true;
}

#endif
