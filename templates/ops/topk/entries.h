/* How a full kernel ends. Each block lists its winners as entries, in index order; for score order
 * the first block then gathers and sorts them all. */
#ifndef TKG_DEVICE_ENTRIES_H
#define TKG_DEVICE_ENTRIES_H

#include "blocks/sort.h"
#include "ops/topk/columns.h"
#include "ops/topk/place.h"

/* An entry is a full key: the key of a rank, and then the index in the caller's window. */
TKG_DEVICE u64 entry_of(const tkg_params *params, u32 key, u32 index) {
    return (u64)key << 32 | (index ^ params->tie_flip);
}
TKG_DEVICE u32 index_of_entry(const tkg_params *params, u64 entry) {
    return (u32)entry ^ params->tie_flip;
}
TKG_DEVICE u64 *entries(const tkg_params *params) {
    return (u64 *)shared_at(params->entries_offset);
}

/* For a winner that is known by its index alone. */
TKG_DEVICE u64 read_entry(const tkg_params *params, const tkg_row *row, u32 index) {
    const u32 bits = given_bits(params, row, index);
    const float score =
        scores_are_wide(params->dtype) ? simt_float(bits) : widen_low(params->dtype, bits);
    return entry_of(params, kept_key(params, score), index);
}

/* The kept scores at each end of the window. A piece leaves them to the merge. */
typedef struct tkg_ends {
    u32 first, last;
} tkg_ends;

TKG_DEVICE tkg_ends ends_of(const tkg_params *params, const tkg_row *row) {
    const u32 length = params->pass == TKG_PASS_PIECES ? 0 : row->live_length;
    const u32 first = min_u32(params->keep_first, length);
    const tkg_ends ends = {first, min_u32(params->keep_last, length - first)};
    return ends;
}

/* Those that this block lists. */
TKG_DEVICE tkg_ends own_ends(const tkg_block *block, tkg_ends ends) {
    const tkg_ends own = {block->team.rank == 0 ? ends.first : 0,
                          block->team.rank == block->team.size - 1 ? ends.last : 0};
    return own;
}

TKG_DEVICE void list_kept(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                          u64 *list, u32 first_index, u32 count) {
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        list[n] = read_entry(params, row, first_index + n);
}

/* Adds up a count of each block. Two calls need a barrier between them. */
TKG_DEVICE tkg_tally tally_team(tkg_block *block, u32 count) {
    const tkg_tally alone = {count, 0, count, count};
#if TKG_CLUSTERS
    if (!is_team(block)) return alone;
    if (block->warp == 0) {
        const u32x4 message = {{count, 0, 0, 0}};
        const u32 each = word_of_each(&block->team, team_exchange(&block->team, message), 0);
        const tkg_tally tally = {count, simt_sum(lane_id() < block->team.rank ? each : 0),
                                 simt_sum(each), simt_max(each)};
        if (lane_id() == 0) shared()->tally = tally;
    }
    simt_sync_block();
    return shared()->tally;
#else
    (void)block;
    return alone;
#endif
}

static_assert(TKG_EDGE_CAPACITY >= 2 * TKG_MOST_SEGMENTS, "the splitters take the edge's room");

/* The bins take the stage, which is that large in a full kernel. */
TKG_DEVICE const u16 *sort_entries(const tkg_params *params, const tkg_block *block,
                                   const tkg_row *row, u32 count) {
    const u32 narrow_gap = params->dtype == TKG_SCORES_BF16 ? 16 : 13;
    const tkg_sort sort = {.bounder = bounder_of(block),
                           .words = params->entries_offset,
                           .bins = TKG_STAGE_OFFSET(block->threads),
                           .splitters = offsetof(tkg_shared, edge),
                           .sums = offsetof(tkg_shared, bin_groups),
                           .high_gap = scores_are_wide(params->dtype) ? 0 : narrow_gap,
                           .low_gap = 31 - simt_top_bit((row->live_length - 1) | 1)};
    return sort_words(sort, count);
}

/* `order` comes from sort_entries(), and counts only for score order. */
TKG_DEVICE u64 nth_entry(const tkg_params *params, const u16 *order, u32 n) {
    return entries(params)[params->sorts ? order[n] : n];
}

/* Columns whose page lookups are in flight together. */
enum { TKG_ENTRY_BATCH = 2 };

/* Rewrites columns as their tokens. */
TKG_DEVICE void tokens_of_entries(const tkg_params *params, const u16 *order, u32 *columns) {
    const u32 size = params->pool_size;
    u32 winners[TKG_ENTRY_BATCH];
    TKG_UNROLL
    for (u32 at = 0; at < TKG_ENTRY_BATCH; at++)
        winners[at] = columns[at];
    if (__builtin_expect(size != 1, 0)) {
        TKG_UNROLL
        for (u32 at = 0; at < TKG_ENTRY_BATCH; at++)
            winners[at] /= size;
    }
    TKG_UNROLL
    for (u32 at = 0; at < TKG_ENTRY_BATCH; at++)
        columns[at] +=
            (index_of_entry(params, nth_entry(params, order, winners[at])) - winners[at]) * size;
}

/* Writes entries as the row's winners from the `first` on. Returns the thread's part of
 * out_counts. */
TKG_DEVICE u32 write_entries(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             tkg_destination to, const u16 *order, u32 first, u32 count) {
    const u32 skipped = first * params->pool_size, columns = count * params->pool_size;
    u32 valid = 0;
    simt_assume_global(to.out);
    TKG_UNROLL_BY(1)
    for (u32 own = simt_thread(); own < columns; own += TKG_ENTRY_BATCH * block->threads) {
        u32 tokens[TKG_ENTRY_BATCH];
        int64_t slots[TKG_ENTRY_BATCH];
        TKG_UNROLL
        for (u32 at = 0; at < TKG_ENTRY_BATCH; at++)
            tokens[at] = min_u32(own + at * block->threads, columns - 1);
        tokens_of_entries(params, order, tokens);
        translate_widely(params, to, tokens, slots, TKG_ENTRY_BATCH);
        valid += store_tokens(params, to, row->out_row, skipped + own, block->threads,
                              skipped + columns, tokens, slots, TKG_ENTRY_BATCH);
    }
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); params->out_values && n < count; n += block->threads) {
        const u64 entry = nth_entry(params, order, n);
        store_value(params, row->out_row, first + n,
                    value_bits(params, row, (u32)(entry >> 32), index_of_entry(params, entry)));
    }
    return valid;
}

/* The columns after `total` winners: the incomplete last pool, and padding. */
TKG_DEVICE u32 write_after_entries(const tkg_params *params, const tkg_block *block,
                                   const tkg_row *row, u32 total) {
    const u32 size = params->pool_size;
    if (total * size + simt_thread() >= params->columns) return 0;
    const tkg_destination to = shared()->destination;
    const u32 tail_column = (params->tail_is_fixed ? params->value_columns : total) * size;
    const u32 tail = to.tokens > 0 ? (u32)to.tokens % size : 0;
    u32 valid = 0;
    TKG_UNROLL_BY(1)
    for (u32 column = total * size + simt_thread(); column < params->columns;
         column += block->threads) {
        const u32 token = column - tail_column < tail
                              ? row->live_length * size + column - tail_column
                              : TKG_NO_INDEX;
        valid +=
            store_token(params, to, row->out_row, column, token, translated(params, to, token));
    }
    TKG_UNROLL_BY(1)
    for (u32 n = total + simt_thread(); params->out_values && n < params->value_columns;
         n += block->threads)
        store_value(params, row->out_row, n, padding_bits(params->dtype));
    return valid;
}

/* By every block that wrote entries, with each thread's part of out_counts. */
TKG_DEVICE void close_row(const tkg_params *params, tkg_block *block, const tkg_row *row, u32 total,
                          u32 valid) {
    if (block->team.rank == 0) valid += write_after_entries(params, block, row, total);
    if (!params->out_counts) return;
    publish_sum(warps_of(block), shared()->kept, valid);
    simt_sync_block();
    valid = tally_team(block, simt_sum(sum_of_each_warp(warps_of(block), shared()->kept))).total;
    if (block->team.rank == 0 && simt_thread() == 0) params->out_counts[row->id] = (int32_t)valid;
}

#if TKG_CLUSTERS
/* Brings the team's entries to its first block, which then works alone. That block must have
 * joined an exchange since it last used their room for anything else. */
TKG_DEVICE void gather_entries(const tkg_params *params, tkg_block *block, tkg_tally *list) {
    simt_mailbox *ready = &shared()->entries_ready;
    if (block->team.rank != 0) {
        TKG_UNROLL_BY(1)
        for (u32 n = simt_thread(); n < list->own; n += block->threads)
            simt_send_u64(0, entries(params) + list->before + n, entries(params)[n], ready);
        return;
    }
    if (simt_thread() == 0) simt_mailbox_expect(ready, (list->total - list->own) * 8);
    simt_sync_warp();
    simt_mailbox_wait(ready, block->gatherings++ % 2);
    list->own = list->total;
    block->team.size = 1;
}
#endif

/* `list` counts the selected entries, which the block has put after room for its first ends.
 * `nearby` is good for those. */
TKG_DEVICE void finish_entries(const tkg_params *params, tkg_block *block, const tkg_row *row,
                               tkg_tally list, const tkg_destination *nearby) {
    const tkg_ends ends = ends_of(params, row), own = own_ends(block, ends);
    const bool gathers = params->sorts && is_team(block), keeps = ends.first + ends.last != 0;
    if (__builtin_expect(keeps, 0)) {
        list_kept(params, block, row, entries(params), 0, own.first);
        list_kept(params, block, row, entries(params) + own.first + list.own,
                  row->live_length - own.last, own.last);
        list.own += own.first + own.last;
        list.before += ends.first - own.first;
        list.total += ends.first + ends.last;
    }
    simt_sync_block();
#if TKG_CLUSTERS
    if (gathers) gather_entries(params, block, &list);
    if (gathers && block->team.rank != 0) return;
#endif
    const u16 *order = params->sorts ? sort_entries(params, block, row, list.own) : NULL;
    const u32 valid =
        write_entries(params, block, row, *(gathers || keeps ? &shared()->destination : nearby),
                      order, list.before, list.own);
    close_row(params, block, row, list.total, valid);
}

#endif
