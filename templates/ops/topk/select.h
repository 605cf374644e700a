/* The exact k best of the scores that a team holds in registers. A histogram settles all but the
 * members of one bin, the edge; those are binned again until they are few, or all equal. */
#ifndef TKG_DEVICE_SELECT_H
#define TKG_DEVICE_SELECT_H

#include "ops/topk/place.h"
#include "ops/topk/range.h"

typedef struct tkg_verdict {
    u32 winners, edge;  /* marks */
    u32 winners_before; /* in the team's earlier blocks */
    tkg_found found;
} tkg_verdict;

TKG_DEVICE tkg_verdict bin_by_value(tkg_block *block, tkg_held *held, tkg_range range, u32 k) {
    /* Left unset, they would hold their registers all through the sieve. */
    float bins[TKG_MAX_VECTORS][4] = {{0}};
    blank_idle_slots(block, held);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (!warp_holds(block, held, vector)) break;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            bins[vector][element] = float_bin(range, binned(held_score(held, vector, element)));
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            count_in_bin(histogram(), bins[vector][element]);
    }

    const tkg_found found = search_bins(search_of(block), &block->team, k);

#ifdef TKG_SAVES_REGISTERS
    /* After a shuffle the compiler bins the scores anew, and need not keep their bins meanwhile. */
    range.scale = simt_float(simt_shuffle(simt_bits(range.scale), 0));
#endif
    /* Two multiply-adds give a score both its bits: 1 wins, 0.5 is on the edge, 0 loses. */
    const float per_step = 0.5F / TKG_BIN_STEP;
    const float bias = per_step * simt_float(TKG_BIN_ZERO_BITS + found.bin + 1);
    u32 both = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (!warp_holds(block, held, vector)) break;
        float packed = 2;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
#ifdef TKG_SAVES_REGISTERS
            bins[vector][element] = float_bin(range, held_score(held, vector, element));
#endif
            const float side = simt_saturate(simt_fma(bins[vector][element], -per_step, bias));
            packed = simt_fma(side, (float)(2U << 2 * element) * TKG_BIN_STEP, packed);
        }
        both += (simt_bits(packed) - TKG_BIN_ZERO_BITS) << 8 * vector;
    }
    tkg_verdict verdict = {both >> 1 & TKG_EVERY_MARK, both & TKG_EVERY_MARK, found.better_before,
                           found};
    if (__builtin_expect(found.bin == TKG_BINS - 1, 0)) verdict.edge &= live_marks(block, held);
    return verdict;
}

/* Swaps the held scores for their keys, or back: holding both would spill registers. */
TKG_DEVICE void hold_keys(tkg_order order, const tkg_block *block, tkg_held *held, bool keys) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            u32 *word = &held->quads[vector].at[element];
            *word = keys ? key_of_score(simt_float(*word), order) : simt_bits(number_of_key(*word));
        }
    }
}

TKG_DEVICE tkg_bounds edge_bounds(tkg_block *block, const tkg_held *keys, u32 edge) {
    tkg_bounds bounds = {UINT32_MAX, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (!(edge & mark_of(vector, element))) continue;
            bounds.low = min_u32(bounds.low, keys->quads[vector].at[element]);
            bounds.high = max_u32(bounds.high, keys->quads[vector].at[element]);
        }
    }
    return team_bounds(bounder_of(block), &block->team, bounds);
}

/* Spreads the edge over the bins by its keys, which settles ten more of their 32 bits. */
TKG_DEVICE void bin_by_key(tkg_block *block, const tkg_held *keys, tkg_bounds bounds,
                           tkg_verdict *verdict) {
    const u32 shift = minus_or_zero(simt_top_bit((bounds.high - bounds.low) | 1), 9);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        if (!simt_ballot(verdict->edge >> 8 * vector & 0xFF)) continue;
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32 bin = (bounds.high - keys->quads[vector].at[element]) >> shift;
            if (verdict->edge & mark_of(vector, element)) add_to_bin(histogram(), bin, 1);
        }
    }
    verdict->found = search_bins(search_of(block), &block->team, verdict->found.need);
    verdict->winners_before += verdict->found.better_before;
    const u32 highest = bounds.high - (verdict->found.bin << shift);
    const u32 lowest = minus_or_zero(highest, (1U << shift) - 1);
    u32 better = 0, worse = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            if (keys->quads[vector].at[element] > highest) better |= mark_of(vector, element);
            if (keys->quads[vector].at[element] < lowest) worse |= mark_of(vector, element);
        }
    }
    verdict->winners |= verdict->edge & better;
    verdict->edge &= ~(better | worse);
}

/* Bounds on the keys of scores, from bounds on their bits. */
TKG_DEVICE tkg_bounds keys_within(tkg_bounds bits, tkg_order order) {
    const u32 sign = 0x80000000U;
    const u32 of_low = key_of_score(simt_float(bits.low), order),
              of_high = key_of_score(simt_float(bits.high), order);
    const tkg_bounds alike = {min_u32(of_low, of_high), max_u32(of_low, of_high)},
                     any = {0, UINT32_MAX};
    return (bits.low ^ bits.high) < sign && (bits.high | sign) <= TKG_MINUS_INFINITY_BITS ? alike
                                                                                          : any;
}

/* Shrinks a crowded edge. False if it stays crowded, because its scores are all equal. */
TKG_DEVICE bool thin_edge(const tkg_params *params, tkg_block *block, tkg_held *held,
                          tkg_verdict *verdict) {
    bool holds_keys = false, is_crowded = true;
    do {
        /* Most plateaus have the same bits, and need no keys. */
        tkg_bounds bounds = edge_bounds(block, held, verdict->edge);
        if (bounds.low == bounds.high) break;
        if (!holds_keys) {
            bounds = keys_within(bounds, order_of(params));
            hold_keys(order_of(params), block, held, holds_keys = true);
        }
        count_rare_path(params, TKG_RARE_CROWDED_BIN);
        bin_by_key(block, held, bounds, verdict);
        is_crowded = verdict->found.population > TKG_EDGE_CAPACITY;
    } while (is_crowded);
    if (holds_keys && (TKG_FULL || !is_crowded)) hold_keys(order_of(params), block, held, false);
    return !is_crowded;
}

/* The edge's scores are all equal, so its first or last members win. */
TKG_DEVICE void settle_plateau(const tkg_block *block, tkg_verdict *verdict, u32 tie_flip) {
    const tkg_found found = verdict->found;
    const u32 first_winner = tie_flip ? 0 : found.population - found.need;
    publish_marks(warps_of(block), shared()->members, verdict->edge);
    simt_sync_block();
    const tkg_places places = places_of(block, shared()->members, verdict->edge);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 own = verdict->edge & 0xFFU << 8 * vector;
        const u32 place = found.members_before + places.before[vector] - first_winner;
        const u32 last = place + simt_popcount(own) - 1;
        /* Only one quad of the row has members that win and others that lose. */
        if (__builtin_expect(((place < found.need) != (last < found.need)) & (own != 0), 0)) {
            for (u32 at = last, rest = own; rest != 0; at--) {
                const u32 mark = 1U << simt_top_bit(rest);
                rest ^= mark;
                if (at < found.need) verdict->winners |= mark;
            }
        } else if (place < found.need) {
            verdict->winners |= own;
        }
    }
    verdict->winners_before +=
        min_u32(minus_or_zero(found.members_before, first_winner), found.need);
    publish_marks(warps_of(block), shared()->winners, verdict->winners);
    simt_sync_block();
}

#if TKG_CLUSTERS
/* Blocks before the edge's first member or after its last have no need to rank it. */
TKG_DEVICE bool spans_edge(const tkg_found *found, u32 rank) {
    return (found->holders >> rank != 0) & (found->holders << (SIMT_LAST_LANE - rank) != 0);
}

/* Sends the block's members to its peers, a thread for each pair, and waits for theirs. */
TKG_DEVICE void exchange_edge(tkg_block *block, const tkg_found *found) {
    const u32 own = shared()->tallies.members, peer = simt_thread() % TKG_MAX_BLOCKS;
    if (spans_edge(found, peer) & (peer != block->team.rank)) {
        TKG_UNROLL_BY(1)
        for (u32 n = simt_thread() / TKG_MAX_BLOCKS; n < own;
             n += block->threads / TKG_MAX_BLOCKS) {
            u64 *entry = shared()->edge + found->members_before + n;
            simt_send_u64(peer, entry, *entry, &shared()->edge_ready);
        }
    }
    if (simt_thread() == block->threads - 1)
        simt_mailbox_expect(&shared()->edge_ready, (found->population - own) * 8);
    simt_sync_warp();
    simt_await_sends(&shared()->edge_ready, block->edge_exchanges++ % 2);
}
#endif

/* A member is compared with this many others at a time. */
enum { TKG_EDGE_BATCH = 32 };

/* Lists the full keys of the block's members, and zeros up to a whole batch. */
TKG_DEVICE void gather_edge(const tkg_params *params, const tkg_block *block, const tkg_held *held,
                            const tkg_verdict *verdict) {
    const tkg_found *found = &verdict->found;
    const u32 origin = block->team.rank * block_capacity(block);
    for (u32 marks = verdict->edge; marks != 0;) {
        const u32 bit = simt_top_bit(marks);
        marks ^= 1U << bit;
        shared()->edge[found->members_before + simt_shared_ticket(&shared()->tallies.members)] =
            full_key(marked_score(block, held, bit), origin + slot_of(block, bit / 8, bit % 8 / 2),
                     order_of(params));
    }
    if (simt_thread() < (0 - found->population) % TKG_EDGE_BATCH)
        shared()->edge[found->population + simt_thread()] = 0;
    publish_marks(warps_of(block), shared()->winners, verdict->winners);
    simt_sync_block();
}

TKG_DEVICE void admit_late_winner(const tkg_block *block, u32 position) {
    const u32 origin = block->team.rank * block_capacity(block);
    const u32 slot = position - origin;
    if (!is_team(block) || slot < block_capacity(block)) {
        const u32 vector = slot / 4 / block->threads, thread = slot / 4 % block->threads;
        simt_shared_or(late_marks() + thread, mark_of(vector, slot % 4));
        simt_shared_add(&shared()->winners[thread / SIMT_LANES], 1U << 8 * vector);
    } else if (position < origin) {
        simt_shared_add(&shared()->tallies.winners_before, 1);
    }
}

static_assert(SIMT_LANES == 32, "a warp ranks four members, in the four bytes of one sum");

/* Ranks a small edge pair by pair, eight lanes to a member. */
TKG_DEVICE void settle_edge(const tkg_params *params, tkg_block *block, const tkg_held *held,
                            tkg_verdict *verdict) {
    u32 population = verdict->found.population;
    gather_edge(params, block, held, verdict);
#if TKG_CLUSTERS
    if (is_team(block) && spans_edge(&verdict->found, block->team.rank)) {
        exchange_edge(block, &verdict->found);
    } else if (is_team(block)) {
        if (verdict->found.members_before != 0) verdict->winners_before += verdict->found.need;
        population = 0;
    }
#endif
    TKG_UNROLL_BY(1)
    for (u32 first = block->warp * 4; first < population; first += block->threads / 8) {
        const u32 member = first + lane_id() / 8;
        const u64 key = shared()->edge[member];
        u32 better = 0;
        TKG_UNROLL_BY(1)
        for (u32 batch = 0; batch < population; batch += TKG_EDGE_BATCH) {
            TKG_UNROLL
            for (u32 step = 0; step < TKG_EDGE_BATCH; step += 16) {
                const u32x4 two =
                    *(const u32x4 *)(shared()->edge + 2 * (lane_id() % 8) + batch + step);
                better += ((u64)two.at[1] << 32 | two.at[0]) > key;
                better += ((u64)two.at[3] << 32 | two.at[2]) > key;
            }
        }
        better = simt_sum(better << 8 * (lane_id() / 8)) >> 8 * (lane_id() / 8) & 0xFF;
        if (lane_id() % 8 == 0 && member < population && better < verdict->found.need)
            admit_late_winner(block, (u32)key ^ params->tie_flip);
    }
    simt_sync_block();
    verdict->winners |= late_marks()[simt_thread()];
    late_marks()[simt_thread()] = 0;
    if (is_team(block)) verdict->winners_before += shared()->tallies.winners_before;
}

/* Marks the block's winners, and publishes their counts. False, for the whole team, if it holds
 * fewer than k scores; a block that works alone must hold enough. */
TKG_DEVICE bool select_held(const tkg_params *params, tkg_block *block, tkg_held *held,
                            tkg_range range, tkg_winners *winners) {
    if (is_blind(range)) range = range_of_all(block, &block->team, held->quads, held->count);
    tkg_verdict verdict = bin_by_value(block, held, range, k_of(params));
    if (is_team(block) && verdict.found.bin == TKG_BINS) return false;
    if (__builtin_expect(verdict.found.population > TKG_EDGE_CAPACITY, 0) &&
        !thin_edge(params, block, held, &verdict)) {
        count_rare_path(params, TKG_RARE_PLATEAU);
        settle_plateau(block, &verdict, params->tie_flip);
    } else {
        settle_edge(params, block, held, &verdict);
    }
    winners->ranked = true;
    winners->marks = verdict.winners;
    winners->before = is_team(block) ? verdict.winners_before : 0;
    return true;
}

#endif
