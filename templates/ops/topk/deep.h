/* Any k, of a row of any length. Survivors of a sampled cut fill a block's shared memory, and are
 * selected among there. When they cannot, the row is read again for each ten bits of the cut. */
#ifndef TKG_DEVICE_DEEP_H
#define TKG_DEVICE_DEEP_H

#include "ops/topk/deep_list.h"
#include "ops/topk/deep_sort.h"

enum { TKG_DEEP_GRAIN = 128, TKG_DEEP_SAMPLE_GAP = 32, TKG_DEEP_MOST_SAMPLED = 16384 };

TKG_DEVICE u32 stretch_length(const tkg_block *block, const tkg_row *row) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a grid has at least one block a column */
    return (row->length / block->team.size / TKG_DEEP_GRAIN + 1) * TKG_DEEP_GRAIN;
}

TKG_DEVICE tkg_stretch own_stretch(const tkg_block *block, const tkg_row *row) {
    const u32 length = stretch_length(block, row);
    const tkg_stretch stretch = {min_u32(block->team.rank * length, row->length),
                                 min_u32((block->team.rank + 1) * length, row->length)};
    return stretch;
}

/* Every score that may win reaches it. */
TKG_DEVICE u64 lowest_cut(const tkg_params *params) {
    return (u64)(params->ranking.dropped_key + 1) << 32;
}

TKG_DEVICE u64 cut_among(const tkg_params *params, tkg_block *block, const tkg_row *row,
                         const u64 *list, tkg_stretch stretch, u32 need, u32 slack) {
    const tkg_source source = {list, stretch, {params->ranking.lowest_key, TKG_HIGHEST_RANK_KEY}};
    const u64 cut = find_cut(params, block, row, source, need, slack);
    return cut > lowest_cut(params) ? cut : lowest_cut(params);
}

/* The one that just the winners reach. */
TKG_DEVICE u64 exact_cut(const tkg_params *params, tkg_block *block, const tkg_row *row) {
    if (row->length <= k_of(params)) return lowest_cut(params);
    return cut_among(params, block, row, NULL, own_stretch(block, row), k_of(params), 0);
}

/* One that a little more than k scores probably reach, unless all of them have room. */
TKG_DEVICE u64 guessed_cut(const tkg_params *params, tkg_block *block, const tkg_row *row,
                           tkg_room room) {
    const u32 length = stretch_length(block, row);
    const u32 wanted =
        min_u32(length / TKG_DEEP_SAMPLE_GAP + block->threads, TKG_DEEP_MOST_SAMPLED);
    const u32 size = min_u32(wanted, room.capacity) / block->threads * block->threads;
    if (row->length <= k_of(params) || length <= min_u32(room.capacity, params->resident_max) ||
        size == 0 || size > length)
        return lowest_cut(params);
    list_sample(params, block, row, room.list, size);

    const u32 sampled = size * block->team.size;
    const float share = simt_divide((float)sampled, (float)row->length);
    const float expected = share * (float)k_of(params);
    const u32 safe = (u32)simt_fma(params->margin, simt_sqrt(expected), expected + 3);
    const u32 halfway = (k_of(params) + block->team.size * room.capacity) / 2;
    const u32 fitting = (u32)(share * (float)halfway);
    const u32 need = min_u32(min_u32(safe, fitting + 1), sampled);
    const tkg_stretch all = {0, size};
    return cut_among(params, block, row, room.list, all, need, need / 32);
}

TKG_DEVICE tkg_bounds keys_of_list(tkg_block *block, const u64 *list, u32 count) {
    tkg_bounds keys = {UINT32_MAX, 0};
    TKG_UNROLL_BY(4)
    for (u32 n = simt_thread(); n < count; n += block->threads) {
        keys.low = min_u32(keys.low, (u32)(list[n] >> 32));
        keys.high = max_u32(keys.high, (u32)(list[n] >> 32));
    }
    return team_bounds(bounder_of(block), &block->team, keys);
}

/* For winners that fit one block's shared memory. */
TKG_DEVICE void select_in_shared(const tkg_params *params, tkg_block *block, const tkg_row *row) {
    const tkg_ends ends = ends_of(params, row);
    const tkg_room room = {entries(params) + own_ends(block, ends).first,
                           params->entries_capacity - ends.first};
    u64 cut = guessed_cut(params, block, row, room);
    tkg_tally list;
    for (;;) {
        list =
            tally_team(block, list_stretch(params, block, row, own_stretch(block, row), cut, room));
        const bool too_many = list.most > room.capacity;
        if (!too_many && (list.total >= k_of(params) || cut == lowest_cut(params))) break;
        count_rare_path(params, too_many ? TKG_RARE_TOO_MANY : TKG_RARE_TOO_FEW);
        cut = exact_cut(params, block, row);
    }
    if (list.total > k_of(params)) {
        const tkg_source survivors = {
            room.list, {0, list.own}, keys_of_list(block, room.list, list.own)};
        cut = find_cut(params, block, row, survivors, k_of(params), 0);
        list = tally_team(block, thin_list(block, room.list, list.own, cut));
    }
    finish_entries(params, block, row, list, &shared()->destination);
}

/* For more winners than that: they pass through it on their way out. */
TKG_DEVICE void select_in_passes(const tkg_params *params, tkg_block *block, const tkg_row *row) {
    const tkg_ends ends = ends_of(params, row), own = own_ends(block, ends);
    const tkg_room room = {entries(params), params->entries_capacity};
    const tkg_room none = {entries(params), 0};
    const u32 step =
        min_u32(room.capacity / block->threads * block->threads, block_capacity(block));
    const u64 cut = exact_cut(params, block, row);
    const tkg_stretch middle = own_stretch(block, row);
    const tkg_tally list = tally_team(block, list_stretch(params, block, row, middle, cut, none));
    count_rare_path(params, TKG_RARE_FULL_COUNT);

    u32 winner = list.before + ends.first - own.first, valid = 0;
    for (u32 part = 0; part < 3; part++) {
        const tkg_stretch head = {0, own.first},
                          tail = {row->live_length - own.last, row->live_length};
        const tkg_stretch whole = part == 0 ? head : part == 1 ? middle : tail;
        for (u32 begin = whole.begin; begin < whole.end; begin += step) {
            const tkg_stretch stretch = {begin, min_u32(begin + step, whole.end)};
            u32 count = stretch.end - begin;
            if (part == 1) {
                count = list_stretch(params, block, row, stretch, cut, room);
            } else {
                list_kept(params, block, row, room.list, begin, count);
                simt_sync_block();
            }
            if (params->sorts)
                park_entries(params, block, NULL, winner, count);
            else
                valid +=
                    write_entries(params, block, row, shared()->destination, NULL, winner, count);
            winner += count;
            simt_sync_block();
        }
    }
    const u32 total = list.total + ends.first + ends.last;
    if (params->sorts) valid = write_parked(params, block, row, total);
    close_row(params, block, row, total, valid);
}

/* One grid column a row. */
TKG_DEVICE void deep_level(const tkg_params *params, u32 threads, u32 vectors) {
    tkg_block block = block_start(threads, vectors, true);
    warm_params(params, &block);
    await_team(&block.team);
    await_call(params);

    const tkg_row row = load_row(params, simt_block_x());
    if (block.warp == TKG_ADDRESSING_WARP) share_destination(params, &row);
    simt_sync_block();
    if (row.live_length <= params->solo_max) {
        if (block.team.rank != 0) return;
        block.team.size = 1;
    }
    const u32 most = params->sorts ? most_sorted(params, &block) : params->entries_capacity;
    if (min_u32(params->value_columns, row.live_length) <= most)
        select_in_shared(params, &block, &row);
    else
        select_in_passes(params, &block, &row);
}

#endif
