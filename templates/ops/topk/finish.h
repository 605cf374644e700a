/* How a full kernel ends: its entries become the row's outputs. */
#ifndef TKG_DEVICE_FINISH_H
#define TKG_DEVICE_FINISH_H

#include "ops/topk/gather.h"

/* `order` comes from sort_words(), and counts only for score order. */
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
    if (gathers && !gather_entries(params, block, row, &list)) return;
    const u16 *order = params->sorts ? sort_words(sort_of(params, block, row), list.own) : NULL;
    const u32 valid =
        write_entries(params, block, row, *(gathers || keeps ? &shared()->destination : nearby),
                      order, list.before, list.own);
    close_row(params, block, row, list.total, valid);
}

#endif
