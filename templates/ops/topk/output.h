/* Writing a block's winners: pool expansion, translation, second outputs and padding. */
#ifndef TKG_DEVICE_OUTPUT_H
#define TKG_DEVICE_OUTPUT_H

#include "ops/topk/pages.h"
#include "ops/topk/select.h"

TKG_DEVICE u32 *kept_indices(const tkg_params *params) {
    return (u32 *)shared_at(params->kept_offset) + params->kept_capacity;
}

/* Indices count among the scores that were selected from. */
TKG_DEVICE u32 index_in_slot(const tkg_params *params, const tkg_winners *winners, u32 slot) {
    return winners->sieved ? kept_indices(params)[slot] : winners->origin + slot;
}
TKG_DEVICE u32 winner_index(const tkg_params *params, const tkg_block *block,
                            const tkg_winners *winners, u32 n) {
    return winners->ranked ? index_in_slot(params, winners, stage(block)[n]) : n;
}

enum { TKG_MAX_BATCH = 8, TKG_GENERAL_BATCH = 4 };

/* One column for each winner, `batch` at a time. */
TKG_DEVICE void write_plain(const tkg_params *params, const tkg_block *block, tkg_destination to,
                            const tkg_winners *winners, u32 batch) {
    const u32 count = winners->count;
    u32 *out = to.out + (winners->before + simt_thread());
    TKG_UNROLL_BY(1)
    for (u32 done = 0; done + block->warp * SIMT_LANES < count; done += batch * block->threads) {
        u32 tokens[TKG_MAX_BATCH];
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++) {
            const u32 n = done + at * block->threads + simt_thread();
            tokens[at] = winner_index(params, block, winners, min_u32(n, count - 1));
        }
        translate(paging_of(params), to, tokens, batch, false);
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            if (done + at * block->threads + simt_thread() < count)
                (out + done)[(size_t)at * block->threads] = tokens[at];
    }
}

/* The same for all k winners, four neighbours to a thread, which takes half the instructions. */
TKG_DEVICE void write_quads(const tkg_params *params, const tkg_block *block, tkg_destination to,
                            const tkg_winners *winners) {
    TKG_UNROLL_BY(2)
    for (u32 done = 0; done < k_of(params); done += 4 * block->threads) {
        const u32 first = done + 4 * simt_thread();
        if (first >= k_of(params)) break;
        const u32x2 slots = *(const u32x2 *)(stage(block) + first);
        u32x4 tokens;
        TKG_UNROLL
        for (u32 at = 0; at < 4; at++)
            tokens.at[at] =
                index_in_slot(params, winners, slots.at[at / 2] >> at % 2 * 16 & 0xFFFF);
        translate(paging_of(params), to, tokens.at, 4, false);
        *(u32x4 *)(to.out + first) = tokens;
    }
}

/* The tokens of a batch of the block's columns. */
TKG_DEVICE void find_tokens(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            const tkg_winners *winners, u32 *columns) {
    const u32 size = params->pool_size;
    u32 pools[TKG_GENERAL_BATCH], indices[TKG_GENERAL_BATCH];
    TKG_UNROLL
    for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
        pools[at] = columns[at] >> simt_top_bit(size);
    if (size & (size - 1)) {
        TKG_UNROLL
        for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
            pools[at] = columns[at] / size;
    }
    TKG_UNROLL
    for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
        indices[at] = row->first_index + winner_index(params, block, winners, pools[at]);
    if (params->pass == TKG_PASS_MERGE) {
        TKG_UNROLL
        for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
            indices[at] = (u32)(params->piece_indices + row->offset)[indices[at]];
    }
    TKG_UNROLL
    for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
        columns[at] += (indices[at] - pools[at]) * size;
}

TKG_DEVICE void store_batch(const tkg_block *block, u32 *out, u32 first, u32 columns,
                            const u32 *tokens) {
    TKG_UNROLL
    for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
        if (first + at * block->threads < columns)
            (out + first)[(size_t)at * block->threads] = tokens[at];
}

TKG_DEVICE void write_tokens(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             tkg_destination to, const tkg_winners *winners) {
    const u32 skipped = winners->before * params->pool_size;
    const u32 columns = winners->count * params->pool_size;
    TKG_UNROLL_BY(1)
    for (u32 first = simt_thread(); first < columns; first += TKG_GENERAL_BATCH * block->threads) {
        u32 tokens[TKG_GENERAL_BATCH];
        TKG_UNROLL
        for (u32 at = 0; at < TKG_GENERAL_BATCH; at++)
            tokens[at] = min_u32(first + at * block->threads, columns - 1);
        find_tokens(params, block, row, winners, tokens);
        if (params->out_indices) {
            u32 *raw = (u32 *)params->out_indices + row->out_row * params->out_indices_pitch;
            store_batch(block, raw + skipped, first, columns, tokens);
        }
        translate(paging_of(params), to, tokens, TKG_GENERAL_BATCH, true);
        store_batch(block, to.out + skipped, first, columns, tokens);
    }
}

/* Copies the winners' own bits; a row with fewer than k is one block's, which pads it. */
TKG_DEVICE void write_values(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             const tkg_winners *winners) {
    const int64_t first = row->out_row * params->out_values_pitch + winners->before;
    const u32 columns = winners->ranked ? winners->count : k_of(params);
    const u16 narrow_padding = params->dtype == TKG_SCORES_BF16 ? 0xFF80 : 0xFC00;
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < columns; n += block->threads) {
        const bool wins = n < winners->count;
        const int64_t from = row->offset + winner_index(params, block, winners, n);
        if (scores_are_wide(params->dtype))
            ((u32 *)params->out_values)[first + n] =
                wins ? ((const u32 *)params->scores)[from] : TKG_MINUS_INFINITY_BITS;
        else
            ((u16 *)params->out_values)[first + n] =
                wins ? ((const u16 *)params->scores)[from] : narrow_padding;
    }
}

/* The columns after the winners: the incomplete last pool, and -1. */
TKG_DEVICE void write_rest(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                           tkg_destination to) {
    const u32 size = params->pool_size;
    const u32 filled = min_u32(row->length, k_of(params)) * size;
    if (filled + simt_thread() >= params->columns) return;
    const u32 tail_column = params->tail_is_fixed ? k_of(params) * size : filled;
    const u32 tail = tail_tokens(to, size);
    TKG_UNROLL_BY(1)
    for (u32 column = filled + simt_thread(); column < params->columns; column += block->threads) {
        const bool in_tail = column - tail_column < tail;
        u32 token = in_tail ? row->live_length * size + column - tail_column : TKG_NO_INDEX;
        if (params->out_indices)
            ((u32 *)params->out_indices)[row->out_row * params->out_indices_pitch + column] = token;
        if (in_tail) translate(paging_of(params), to, &token, 1, true);
        to.out[column] = token;
    }
}

/* A row of at most k scores, all of which win. */
TKG_DEVICE tkg_winners whole_row(const tkg_row *row) {
    const tkg_winners winners = {false, false, 0, 0, 0, row->length};
    return winners;
}

TKG_DEVICE u32 columns_per_thread(const tkg_block *block) {
    return (TKG_MAX_K + block->threads - 1) / block->threads;
}

/* `to` is the nearby destination if the winners are ranked. `batch` is the columns that a thread
 * usually writes. */
TKG_DEVICE void write_output_to(const tkg_params *params, tkg_block *block, const tkg_row *row,
                                tkg_destination to, tkg_winners winners, u32 batch) {
    simt_assume_global(to.out);
    const bool plain = row->length - 1 < to.plain_length;
    if (winners.ranked) {
        const tkg_places places = places_of(block, shared()->winners, winners.marks);
        winners.count = is_team(block) ? places.total : k_of(params);
        await_pages(block, params->table != NULL);
        stage_marks(block, &places, winners.marks);
        if (plain && !is_team(block) && ((u32)(uintptr_t)to.out | 4 * k_of(params)) % 16 == 0) {
            write_quads(params, block, to, &winners);
            return;
        }
        if (__builtin_expect(plain, 1)) {
            write_plain(params, block, to, &winners, min_u32(batch, TKG_MAX_BATCH));
            return;
        }
    } else if (plain) {
        write_plain(params, block, to, &winners, min_u32(columns_per_thread(block), TKG_MAX_BATCH));
        TKG_UNROLL_BY(1)
        for (u32 column = row->length + simt_thread(); column < k_of(params);
             column += block->threads)
            to.out[column] = TKG_NO_INDEX;
        return;
    }
    write_tokens(params, block, row, to, &winners);
    if (params->out_values) write_values(params, block, row, &winners);
    if (block->team.rank == 0)
        write_rest(params, block, row, winners.ranked ? shared()->destination : to);
}

/* To the destination that the block has shared. Ranked winners all lie where `nearby` is good. */
TKG_DEVICE void write_output(const tkg_params *params, tkg_block *block, const tkg_row *row,
                             tkg_winners winners, u32 batch) {
    write_output_to(params, block, row,
                    *(winners.ranked ? &shared()->nearby : &shared()->destination), winners, batch);
}

#endif
