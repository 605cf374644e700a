/* A row of any length. Its live length picks the way: all of it wins, it is held in registers, or
 * it is sieved and the survivors are held. */
#ifndef TKG_DEVICE_SIEVE_H
#define TKG_DEVICE_SIEVE_H

#include "device/sample.h"

/* After this many samples, a block counts its whole slice instead. */
enum { TKG_SAMPLED_ATTEMPTS = 3 };

/* Keeps a superset of the slice's winners, and returns its size.
 *
 * Attempt 0 samples the whole row, so a team shares one cut; it is good if the team keeps at least
 * k in all. Later attempts keep the k best of the block's own slice, which needs no agreement.
 * They sample by the clock, so that no input can mislead them twice. */
TKG_DEVICE u32 sieve_slice(const tkg_params *params, tkg_block *block, const tkg_row *row,
                           u32 attempt, tkg_range *range) {
    const tkg_slice slice = slice_of(params, block, row);
    const u32 length = slice.end - slice.begin;
    for (;; attempt++) {
        const bool whole_row = attempt == 0, shared_cut = whole_row && is_team(block);
        u64 cut = (u64)TKG_LOWEST_KEY << 32;
        if (whole_row || length > params->kept_capacity) {
            u32 seed = 0;
            if (!whole_row) {
                const tkg_bounds clock = {0, simt_clock()};
                seed = block_bounds(block, clock).high * 0x85EBCA6BU + attempt;
            }
            tkg_sample sample =
                sample_of(block, whole_row ? slice.skew : slice.begin,
                          whole_row ? slice.skew + row->length : slice.end,
                          shared_cut ? params->team_sample_rate : params->solo_sample_rate, seed);
            sample.is_complete = attempt >= TKG_SAMPLED_ATTEMPTS;
            const tkg_guess guess = guess_cut(params, block, row, &slice, sample);
            cut = guess.cut;
            if (whole_row || !is_team(block)) *range = guess.range;
        } else {
            fill_ring(params, block, &slice);
        }
        const u32 kept = filter_slice(params, block, &slice, cut_at(params, cut));
        const bool too_many = kept > params->kept_capacity;
        if (!too_many && (shared_cut || kept >= min_u32(k_of(params), length))) return kept;
        count_rare_path(params, too_many ? TKG_RARE_TOO_MANY : TKG_RARE_TOO_FEW);
    }
}

/* The scores that each block holds of a row that fits the team's registers: whole vectors. */
TKG_DEVICE u32 held_slice(const tkg_block *block, u32 length) {
    const u32 per_vector = 4 * block->threads;
    u32 slice = per_vector;
    TKG_UNROLL
    for (u32 vectors = 1; vectors < block->vectors; vectors++)
        if (length > vectors * per_vector * block->team_size) slice += per_vector;
    return slice;
}

TKG_DEVICE bool is_held(const tkg_params *params, const tkg_block *block, const tkg_row *row) {
    return row->length <= min_u32(params->resident_max, block->team_size * block_capacity(block));
}

TKG_DEVICE tkg_range hold_slice(const tkg_params *params, const tkg_block *block,
                                const tkg_row *row, u32 origin, u32 count, tkg_held *held) {
    const bool probes = warp_id() == TKG_PROBING_WARP;
    tkg_probe probe = {NULL, UINT32_MAX, {{0, 0, 0, 0}}};
    if (probes) {
        probe = probe_of(params, row, 0, row->length);
        request_probe(params, &probe);
    }
    held->count = count;
    request_held(params, block, reader_of(params, block, row, origin, count), held);
    if (probes) guess_range(params, probe, row->length, row->length);
    simt_sync_block();
    widen_quads(params, held->quads, block->vectors);
    return shared()->range;
}

TKG_DEVICE tkg_winners select_row(const tkg_params *params, tkg_block *block, const tkg_row *row) {
    const u32 slice = held_slice(block, row->length);
    tkg_winners winners = {{0, 0}, true, !is_held(params, block, row), block->rank * slice};
    tkg_range range = {0, 0, 0, 0};
    for (u32 attempt = 0;; attempt++) {
        tkg_held held;
        u32 begin = winners.origin, end = max_u32(min_u32(begin + slice, row->length), begin);
        if (winners.sieved) {
            hold_survivors(params, block, sieve_slice(params, block, row, attempt, &range), &held);
            begin = held.count != 0 ? kept_indices(params)[0] : 0;
            end = held.count != 0 ? kept_indices(params)[held.count - 1] + 1 : 0;
        } else {
            range = hold_slice(params, block, row, begin, end - begin, &held);
        }
        /* The searchers are the busy ones now. */
        if (params->pass == TKG_PASS_WHOLE && simt_thread() >= block->threads - 128)
            prefetch_pages(params, shared()->destination, begin, end,
                           block->threads - 1 - simt_thread(), 128);
        if (select_held(params, block, &held, range, &winners.share)) return winners;
        count_rare_path(params, TKG_RARE_TOO_FEW);
    }
}

/* Every block of the team calls this with the same row. */
TKG_DEVICE void sieve_row(const tkg_params *params, tkg_block *block, const tkg_row *row) {
    if (warp_id() == TKG_ADDRESSING_WARP) share_destination(params, row);
    tkg_winners winners = whole_row(row);
    if (row->length > k_of(params)) {
        winners = select_row(params, block, row);
    } else {
        simt_sync_block();
        if (block->rank != 0) return;
    }
    write_output(params, block, row, &winners, min_u32(columns_per_thread(block), 4));
}

/* One grid column a row, or a piece of one. Blocks that a short row does not need leave. */
TKG_DEVICE void sieve_level(const tkg_params *params, u32 threads, u32 vectors) {
    tkg_block block = block_start(threads, vectors, true);
    ring_init(params);
    block_ready(&block);
    await_inputs();

    const tkg_row row = params->pass == TKG_PASS_WHOLE ? load_row(params, simt_block_x())
                                                       : load_split_row(params, simt_block_x());
    if (row.length <= params->solo_max) {
        block.team_size = 1;
    } else if (is_team(&block) && is_held(params, &block, &row)) {
        /* The count of slices that start inside the row. */
        const u32 slice = held_slice(&block, row.length);
        block.team_size = simt_popcount(simt_ballot(lane_id() * slice < row.length));
    }
    if (block.rank < block.team_size) sieve_row(params, &block, &row);
}

#endif
