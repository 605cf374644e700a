/* A row of any length. Its live length picks the way: all of it wins, it is held in registers, or
 * it is sieved and the survivors are held. */
#ifndef TKG_DEVICE_SIEVE_H
#define TKG_DEVICE_SIEVE_H

#include "ops/topk/full_output.h"
#include "ops/topk/guess.h"

/* After this many samples, a block counts its whole slice instead. */
enum { TKG_SAMPLED_ATTEMPTS = 3 };

/* Keeps a superset of the slice's winners, and returns its size.
 *
 * Attempt 0 samples the whole row, so a team shares one cut; it is good if the team keeps at least
 * k in all. Later attempts keep the k best of the block's own slice, which needs no agreement.
 * They sample by the clock, so that no input can mislead them twice. */
TKG_DEVICE u32 sieve_slice(const tkg_params *params, tkg_block *block, const tkg_row *row,
                           u32 attempt) {
    tkg_slice slice = slice_of(params, block, row);
    for (;; attempt++) {
        const u32 length = slice.end - slice.begin;
        const bool keeps_all = attempt != 0 && length <= params->kept_capacity;
        tkg_sample sample =
            sample_of(block, slice.skew, slice.skew + row->length,
                      is_team(block) ? params->team_sample_rate : params->solo_sample_rate);
        if (__builtin_expect(attempt != 0 && !keeps_all, 0)) {
            const tkg_bounds clock = {0, simt_clock()};
            sample = sample_of(block, slice.begin, slice.end, params->retry_sample_rate);
            sample.seed = block_bounds(bounder_of(block), clock).high * 0x85EBCA6BU + attempt;
            sample.is_complete = attempt >= TKG_SAMPLED_ATTEMPTS;
        }
        sample.is_first = attempt == 0;
        u64 cut = guess_cut(params, block, row, &slice, sample);
        if (keeps_all) cut = (u64)(TKG_FULL ? params->ranking.lowest_key : TKG_LOWEST_KEY) << 32;
        const u32 kept = filter_slice(params, block, &slice, filter_at(params, &slice, cut));
        const bool too_many = kept > params->kept_capacity;
        const bool enough =
            (attempt == 0 && is_team(block)) || kept >= min_u32(k_of(params), length);
        if (__builtin_expect(enough && !too_many, 1)) return kept;
        count_rare_path(params, too_many ? TKG_RARE_TOO_MANY : TKG_RARE_TOO_FEW);
        if (too_many) narrow_slice(block, &slice);
    }
}

/* The scores that each block holds of a row that fits the team's registers: whole vectors. */
TKG_DEVICE u32 held_slice(const tkg_block *block, u32 length) {
    const u32 per_vector = 4 * block->threads;
    u32 slice = per_vector;
    TKG_UNROLL
    for (u32 vectors = 1; vectors < block->vectors; vectors++)
        if (length > vectors * per_vector * block->team.size) slice += per_vector;
    return slice;
}

TKG_DEVICE bool is_held(const tkg_block *block, const tkg_row *row, u32 resident_max) {
    return row->length <= min_u32(resident_max, block->team.size * block_capacity(block));
}

TKG_DEVICE tkg_range hold_slice(const tkg_params *params, const tkg_block *block,
                                const tkg_row *row, u32 origin, u32 count, tkg_held *held) {
    const bool probes = block->warp == TKG_PROBING_WARP;
    tkg_probe probe = {NULL, UINT32_MAX, {{0, 0, 0, 0}}};
    if (probes) {
        probe = probe_of(params, row, row->length);
        request_probe(params->dtype, &probe);
    }
    held->count = count;
    request_held(block, reader_of(params, block, row, origin, count), held, params->dtype);
    if (probes)
        share_probed_range(params, probe, row->length);
    else if (block->warp == TKG_ADDRESSING_WARP)
        request_pages(params, sieve_destination(params, block, row), origin, origin + count);
    simt_sync_block();
    prepare_quads(params, held->quads, block->vectors);
    return shared()->range;
}

TKG_DEVICE tkg_range hold_share(const tkg_params *params, const tkg_block *block,
                                const tkg_row *row, tkg_winners *winners, tkg_held *held) {
    const u32 slice = held_slice(block, row->length);
    winners->origin = block->team.rank * slice;
    return hold_slice(params, block, row, winners->origin,
                      min_u32(minus_or_zero(row->length, winners->origin), slice), held);
}

/* A full kernel also writes the winners, while it still holds their ranks. It holds a row of at
 * most k too, on one block. */
TKG_DEVICE tkg_winners select_row(const tkg_params *params, tkg_block *block, tkg_row *row) {
    tkg_winners winners = {true, !is_held(block, row, params->resident_max), 0, 0, 0, 0};
    if (TKG_FULL && row->length <= k_of(params)) winners = whole_row(row);
    for (u32 attempt = 0;; attempt++) {
        /* The loop seldom repeats, and whatever is worked out before it costs time and registers.
         */
        row->length = simt_opaque(row->length);
        tkg_held held;
        tkg_range range;
        if (winners.sieved) {
            hold_survivors(block, sieve_slice(params, block, row, attempt), &held,
                           kept_scores(params));
            range = *survivors_range();
            rank_quads(params, held.quads, block->vectors);
        } else {
            range = hold_share(params, block, row, &winners, &held);
        }
        const bool all_win = TKG_FULL && !winners.ranked;
        if (__builtin_expect(all_win || select_held(params, block, &held, range, &winners), 1)) {
            if (TKG_FULL) write_held(params, block, row, &held, winners);
            return winners;
        }
        count_rare_path(params, TKG_RARE_TOO_FEW);
    }
}

/* Every block of the team calls this with the same row. */
TKG_DEVICE void sieve_row(const tkg_params *params, tkg_block *block, tkg_row *row) {
    if (TKG_FULL) {
        if (row->length <= k_of(params)) block->team.size = 1;
        if (block->team.rank < block->team.size) select_row(params, block, row);
        if (block->is_pooled) simt_fence_fetches(); /* the entries lay in the ring */
        return;
    }
    tkg_winners winners = whole_row(row);
    if (row->length > k_of(params)) {
        winners = select_row(params, block, row);
    } else if (block->team.rank != 0) {
        return;
    } else if (block->is_pooled) {
        if (block->warp == TKG_ADDRESSING_WARP) share_destination(params, row);
        simt_sync_block();
    }
    write_output(params, block, row, winners, min_u32(columns_per_thread(block), 4));
}

/* One grid column a row, or a piece of one. Blocks that a short row does not need leave. */
TKG_DEVICE void run_sieve(const tkg_params *params, tkg_block block) {
    const u32 id = row_of_unit(params, simt_block_x());
    const int32_t *count_at = count_address(params, id);
    await_team(&block.team);
    await_call(params);

    const int32_t count = load_count(count_at);
    tkg_row row = row_at(params, id);
    row.out_row = simt_block_x();
    if (block.warp == TKG_ADDRESSING_WARP) share_destination(params, &row);
    simt_sync_block();
    set_length(params, &row, count);
    if (__builtin_expect(params->pass != TKG_PASS_WHOLE, 0)) split_row(params, &row);
    if (row.length <= params->solo_max) {
        block.team.size = 1;
    } else if (is_team(&block) && is_held(&block, &row, params->resident_max)) {
        /* The count of slices that start inside the row. */
        const u32 slice = held_slice(&block, row.length);
        block.team.size = simt_popcount(simt_ballot(lane_id() * slice < row.length));
    }
    if (block.team.rank < block.team.size) sieve_row(params, &block, &row);
}

TKG_DEVICE void sieve_level(const tkg_params *params, u32 threads, u32 vectors) {
    const tkg_block block = block_start(threads, vectors, true);
    ring_init(ring_of(params, &block));
    warm_params(params, &block);
    if (is_usual(params)) {
        const tkg_params usual = as_usual(params);
        run_sieve(&usual, block);
    } else {
        run_sieve(params, block);
    }
}

#endif
