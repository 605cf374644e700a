/* How a full kernel ends: its entries become the row's outputs. */
#ifndef TKG_DEVICE_FINISH_H
#define TKG_DEVICE_FINISH_H

#include "ops/topk/gather.h"

enum { TKG_MAX_ENTRY_BATCH = 4 };

/* A thread's columns whose lookups are in flight together: a block writes 1024 or more at once. */
TKG_DEVICE u32 entry_batch(const tkg_block *block) {
    return max_u32((1024 + block->threads - 1) / block->threads, 2);
}

typedef struct tkg_batch {
    u32 columns[TKG_MAX_ENTRY_BATCH];
    u32 winners[TKG_MAX_ENTRY_BATCH]; /* whose pools they lie in */
    u64 entries[TKG_MAX_ENTRY_BATCH];
} tkg_batch;

/* The thread's columns from `own`; the last column stands in for those past it. */
TKG_DEVICE tkg_batch batch_at(const tkg_params *params, const tkg_block *block, const u16 *order,
                              u32 own, u32 last) {
    tkg_batch batch;
    TKG_UNROLL
    for (u32 at = 0; at < entry_batch(block); at++)
        batch.winners[at] = batch.columns[at] = min_u32(own + at * block->threads, last);
    if (__builtin_expect(params->pool_size != 1, 0)) {
        TKG_UNROLL
        for (u32 at = 0; at < entry_batch(block); at++)
            batch.winners[at] /= params->pool_size;
    }
    TKG_UNROLL
    for (u32 at = 0; at < entry_batch(block); at++)
        batch.entries[at] =
            entries(params)[params->sorts ? order[batch.winners[at]] : batch.winners[at]];
    return batch;
}

/* Threads that meet the same winner store the same bits. */
TKG_DEVICE void store_values(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             const tkg_batch *batch, u32 first) {
    u32 bits[TKG_MAX_ENTRY_BATCH];
    bool all_told = true;
    TKG_UNROLL
    for (u32 at = 0; at < entry_batch(block); at++) {
        bits[at] = bits_of_key(params, (u32)(batch->entries[at] >> 32));
        all_told &= key_tells_bits((u32)(batch->entries[at] >> 32));
    }
    if (__builtin_expect(!all_told, 0)) {
        TKG_UNROLL
        for (u32 at = 0; at < entry_batch(block); at++)
            bits[at] = given_bits(params, row, index_of_entry(params, batch->entries[at]));
    }
    TKG_UNROLL
    for (u32 at = 0; at < entry_batch(block); at++)
        store_value(params, row->out_row, first + batch->winners[at], bits[at]);
}

/* Writes entries as the row's winners from the `first` on; in score order, as sort_words() gave
 * `order`. Returns the thread's part of out_counts. */
TKG_DEVICE u32 write_entries(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             tkg_destination to, const u16 *order, u32 first, u32 count) {
    const u32 size = params->pool_size, skipped = first * size, columns = count * size;
    u32 valid = 0;
    simt_assume_global(to.out);
    TKG_UNROLL_BY(1)
    for (u32 own = simt_thread(); own < columns; own += entry_batch(block) * block->threads) {
        const tkg_batch batch = batch_at(params, block, order, own, columns - 1);
        u32 tokens[TKG_MAX_ENTRY_BATCH];
        int64_t slots[TKG_MAX_ENTRY_BATCH];
        TKG_UNROLL
        for (u32 at = 0; at < entry_batch(block); at++)
            tokens[at] = batch.columns[at] +
                         (index_of_entry(params, batch.entries[at]) - batch.winners[at]) * size;
        translate_widely(params, to, tokens, slots, entry_batch(block));
        if (params->out_values) store_values(params, block, row, &batch, first);
        valid += store_tokens(params, to, row->out_row, skipped + own, block->threads,
                              skipped + columns, tokens, slots, entry_batch(block));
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
    const u32 tail = tail_tokens(to, size);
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
    publish_sum(warps_of(block), shared()->warp_sums, valid);
    simt_sync_block();
    valid =
        tally_team(block, simt_sum(sum_of_each_warp(warps_of(block), shared()->warp_sums))).total;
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
