/* Writing a block's winners: pool expansion, translation, second outputs and padding. */
#ifndef TKG_DEVICE_OUTPUT_H
#define TKG_DEVICE_OUTPUT_H

#include "device/select.h"

#define TKG_NO_INDEX 0xFFFFFFFFU

/* A row's translation, loaded early so that its latency is hidden. */
typedef struct tkg_translation {
    u32 table_row;
    u32 shift; /* the row's offset, or its first table column */
    int32_t tokens;
} tkg_translation;

/* Where the winners' indices are. */
typedef struct tkg_winners {
    tkg_share share;
    bool staged; /* if not, they are simply 0, 1, ... */
    bool sieved; /* a slot names a survivor, not an offset from origin */
    u32 origin;
} tkg_winners;

TKG_DEVICE tkg_translation load_translation(const tkg_params *params, u32 id) {
    const int32_t *shifts = params->table ? params->table_starts : params->offsets;
    tkg_translation translation = {id, 0, 0};
    if (params->row_to_batch) translation.table_row = (u32)params->row_to_batch[id];
    if (shifts) translation.shift = (u32)shifts[id];
    if (!params->plain_output && params->token_lens) translation.tokens = params->token_lens[id];
    return translation;
}

/* Negative rows and columns are huge as unsigned numbers, and so out of range too. */
TKG_DEVICE u32 table_columns(const tkg_params *params, tkg_translation translation) {
    return translation.table_row < params->table_rows ? params->table_width : 0;
}
TKG_DEVICE const int32_t *table_row(const tkg_params *params, tkg_translation translation) {
    const bool exists = translation.table_row < params->table_rows;
    return params->table + (exists ? translation.table_row : 0) * params->table_pitch;
}

/* Warms the cache with the pages of indices [begin, end), if one sector a thread covers them. */
TKG_DEVICE void prefetch_pages(const tkg_params *params, const tkg_block *block,
                               tkg_translation translation, u32 begin, u32 end) {
    if (!params->table || begin >= end) return;
    const u32 first = begin * params->pool_size >> params->page_shift;
    const u32 pages = ((end * params->pool_size - 1) >> params->page_shift) - first + 1;
    const u32 column = translation.shift + first + 8 * simt_thread();
    if (8 * simt_thread() < pages && pages <= 8 * block->threads &&
        column < table_columns(params, translation))
        simt_prefetch(table_row(params, translation) + column);
}

/* Translates a batch of tokens in place, with all its lookups in flight together. */
TKG_DEVICE void translate(const tkg_params *params, tkg_translation translation, u32 *tokens,
                          u32 batch) {
    if (!params->table) {
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            tokens[at] += translation.shift;
        return;
    }
    const int32_t *pages = table_row(params, translation);
    const u32 columns = table_columns(params, translation);
    const u32 within_page = (1U << params->page_shift) - 1;
    TKG_UNROLL
    for (u32 at = 0; at < batch; at++) {
        const u32 column = translation.shift + (tokens[at] >> params->page_shift);
        const u32 page = column < columns ? (u32)pages[column] : TKG_NO_INDEX;
        const u32 low_bits = column < columns ? tokens[at] & within_page : within_page;
        tokens[at] = page << params->page_shift | low_bits;
    }
}

TKG_DEVICE u32 *kept_indices(const tkg_params *params) {
    return (u32 *)shared_at(params->kept_offset) + params->kept_capacity;
}

/* The index of the block's n-th winner, among the scores that were selected from. */
TKG_DEVICE u32 winner_index(const tkg_params *params, const tkg_block *block,
                            const tkg_winners *winners, u32 n) {
    if (!winners->staged) return n;
    const u32 slot = stage(block)[n];
    return winners->sieved ? kept_indices(params)[slot] : winners->origin + slot;
}

TKG_DEVICE u32 token_in_column(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                               const tkg_winners *winners, u32 column) {
    const u32 size = params->pool_size;
    const u32 n = (size & (size - 1)) == 0 ? column >> simt_top_bit(size) : column / size;
    u32 index = row->first_index + winner_index(params, block, winners, n);
    if (params->pass == TKG_PASS_MERGE) index = (u32)params->piece_indices[row->offset + index];
    return (index - n) * size + column;
}

enum { TKG_MAX_BATCH = 8 };

TKG_DEVICE void write_winners(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                              tkg_translation translation, const tkg_winners *winners, bool plain,
                              u32 batch) {
    const u32 size = plain ? 1 : params->pool_size;
    const u32 skipped = winners->share.before * size, columns = winners->share.count * size;
    u32 *out = (u32 *)params->out + row->out_row * params->out_pitch + skipped;
    TKG_UNROLL_BY(1)
    for (u32 first = simt_thread(); first < columns; first += batch * block->threads) {
        u32 tokens[TKG_MAX_BATCH];
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++) {
            const u32 column = min_u32(first + at * block->threads, columns - 1);
            tokens[at] = plain ? winner_index(params, block, winners, column)
                               : token_in_column(params, block, row, winners, column);
        }
        if (!plain && params->out_indices) {
            u32 *raw = (u32 *)params->out_indices + row->out_row * params->out_indices_pitch;
            TKG_UNROLL
            for (u32 at = 0; at < batch; at++)
                if (first + at * block->threads < columns)
                    raw[skipped + first + at * block->threads] = tokens[at];
        }
        translate(params, translation, tokens, batch);
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            if (first + at * block->threads < columns)
                (out + first)[(size_t)at * block->threads] = tokens[at];
    }
}

/* Copies the winners' own bits; a row with fewer than k is one block's, which pads it. */
TKG_DEVICE void write_values(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             const tkg_winners *winners) {
    const int64_t first = row->out_row * params->out_values_pitch + winners->share.before;
    const u32 columns = winners->staged ? winners->share.count : k_of(params);
    const u16 narrow_padding = params->dtype == TKG_SCORES_BF16 ? 0xFF80 : 0xFC00;
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < columns; n += block->threads) {
        const bool wins = n < winners->share.count;
        const int64_t from = row->offset + winner_index(params, block, winners, n);
        if (scores_are_wide(params))
            ((u32 *)params->out_values)[first + n] =
                wins ? ((const u32 *)params->scores)[from] : TKG_MINUS_INFINITY_BITS;
        else
            ((u16 *)params->out_values)[first + n] =
                wins ? ((const u16 *)params->scores)[from] : narrow_padding;
    }
}

/* The columns after the winners: the incomplete last pool, and -1. */
TKG_DEVICE void write_rest(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                           tkg_translation translation) {
    const u32 size = params->pool_size;
    const u32 filled = min_u32(row->length, k_of(params)) * size;
    const u32 tail_column = params->tail_is_fixed ? k_of(params) * size : filled;
    const u32 tail = translation.tokens > 0 ? (u32)translation.tokens % size : 0;
    TKG_UNROLL_BY(1)
    for (u32 column = filled + simt_thread(); column < params->columns; column += block->threads) {
        const bool in_tail = column - tail_column < tail;
        u32 token = in_tail ? row->live_length * size + column - tail_column : TKG_NO_INDEX;
        if (params->out_indices)
            ((u32 *)params->out_indices)[row->out_row * params->out_indices_pitch + column] = token;
        if (in_tail) translate(params, translation, &token, 1);
        ((u32 *)params->out)[row->out_row * params->out_pitch + column] = token;
    }
}

/* A row of at most k scores, all of which win. */
TKG_DEVICE tkg_winners whole_row(const tkg_row *row) {
    const tkg_winners winners = {{0, row->length}, false, false, 0};
    return winners;
}

/* `batch` is the columns that a thread usually writes. */
TKG_DEVICE void write_output(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             tkg_translation translation, const tkg_winners *winners, u32 batch) {
    if (params->plain_output) {
        write_winners(params, block, row, translation, winners, true,
                      min_u32(batch, TKG_MAX_BATCH));
        if (winners->staged) return;
    } else {
        write_winners(params, block, row, translation, winners, false, 4);
        if (params->out_values) write_values(params, block, row, winners);
    }
    if (block->rank == 0) write_rest(params, block, row, translation);
}

TKG_DEVICE u32 columns_per_thread(const tkg_block *block) {
    return (TKG_MAX_K + block->threads - 1) / block->threads;
}

#endif
