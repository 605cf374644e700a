/* Where a row's output goes, and the part of the page table that a block needs. */
#ifndef TKG_DEVICE_PAGES_H
#define TKG_DEVICE_PAGES_H

#include "ops/topk/row.h"

#define TKG_NO_INDEX 0xFFFFFFFFU

/* Negative table rows and columns are huge as unsigned numbers, and so out of range too. */
TKG_DEVICE tkg_destination destination_of(const tkg_params *params, const tkg_row *row) {
    tkg_destination to = {(u32 *)params->out + row->out_row * params->out_pitch,
                          NULL,
                          0,
                          0,
                          params->plain_output ? UINT32_MAX : 0,
                          0};
    if (params->token_lens) to.tokens = params->token_lens[row->id];
    if (params->offsets) to.shift = (u32)params->offsets[row->id];
    if (!params->table) return to;
    const u32 table_row = params->row_to_batch ? (u32)params->row_to_batch[row->id] : row->id;
    if (params->table_starts) to.shift = (u32)params->table_starts[row->id];
    to.pages = params->table;
    if (table_row < params->table_rows) {
        to.pages += table_row * params->table_pitch;
        to.table_columns = params->table_width;
    }
    const u64 covered = (u64)minus_or_zero(to.table_columns, to.shift) << params->page_shift;
    if (covered < to.plain_length) to.plain_length = (u32)covered;
    return to;
}

/* The tokens of the row's incomplete last pool. */
TKG_DEVICE u32 tail_tokens(tkg_destination to, u32 pool_size) {
    return to.tokens > 0 ? (u32)to.tokens % pool_size : 0;
}

/* By one warp; a barrier must follow. */
TKG_DEVICE tkg_destination share_destination(const tkg_params *params, const tkg_row *row) {
    const tkg_destination to = destination_of(params, row);
    if (lane_id() == 0) shared()->destination = to;
    return to;
}

/* A sieve shares it while it waits for the row's length. A pool has the length by then, so it does
 * while it waits for scores. */
TKG_DEVICE tkg_destination sieve_destination(const tkg_params *params, const tkg_block *block,
                                             const tkg_row *row) {
    return block->is_pooled ? share_destination(params, row) : shared()->destination;
}

TKG_DEVICE void prefetch_pages(const int32_t *pages, u32 count) {
    const u32 per_sector = 8, most_pages = 4096;
    if (count > most_pages) return;
    TKG_UNROLL_BY(1)
    for (u32 page = per_sector * lane_id(); page < count; page += per_sector * SIMT_LANES)
        simt_prefetch(pages + page);
}

/* Shares `nearby`, a destination that is good for indices [begin, end) alone. Their pages are
 * copied to shared memory if they fit, so that the output need not wait for L2. By the addressing
 * warp, once a row; a barrier and await_pages() must follow. */
TKG_DEVICE void request_pages(const tkg_params *params, tkg_destination to, u32 begin, u32 end) {
    if (params->table) {
        const u32 first_page = begin * params->pool_size >> params->page_shift;
        const u32 last_page = (end * params->pool_size - 1) >> params->page_shift;
        const u32 column = to.shift + first_page;
        u32 count = min_u32(last_page - first_page + 1, minus_or_zero(to.table_columns, column));
        if (begin >= end || params->pass != TKG_PASS_WHOLE) count = 0;

        /* The copy is of whole vectors, all inside the table's row. */
        const int32_t *from = to.pages + column;
        const u32 skew = (u32)(uintptr_t)from / 4 % 4, padded = (skew + count + 3) / 4 * 4;
        const bool fits = (count != 0) & (padded <= params->pages_capacity) & (skew <= column) &
                          (column - skew + padded <= to.table_columns);
        int32_t *copy = (int32_t *)shared_at(params->pages_offset);
        simt_fetch(copy, from - skew, fits ? 4 * padded : 0, &shared()->pages_ready, false);
        if (fits) {
            to.pages = copy + skew;
            to.shift = 0 - first_page;
            to.table_columns = count;
        } else {
            prefetch_pages(from, count);
        }
    }
    if (lane_id() == 0) shared()->nearby = to;
}

TKG_DEVICE void await_pages(tkg_block *block, bool has_table) {
    if (has_table) simt_mailbox_wait(&shared()->pages_ready, block->page_copies++ % 2);
}

typedef struct tkg_paging {
    bool has_table; /* if not, a token is only shifted */
    u32 page_shift;
} tkg_paging;

TKG_DEVICE tkg_paging paging_of(const tkg_params *params) {
    const tkg_paging paging = {params->table != NULL, params->page_shift};
    return paging;
}

/* Translates a batch of tokens in place, with all its lookups in flight together. */
TKG_DEVICE void translate(tkg_paging paging, tkg_destination to, u32 *tokens, u32 batch,
                          bool may_miss) {
    if (!paging.has_table) {
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            tokens[at] += to.shift;
        return;
    }
    const u32 within_page = (1U << paging.page_shift) - 1;
    TKG_UNROLL
    for (u32 at = 0; at < batch; at++) {
        const u32 column = to.shift + (tokens[at] >> paging.page_shift);
        const bool hits = !may_miss || column < to.table_columns;
        const u32 page = hits ? (u32)to.pages[column] : 0;
        tokens[at] = page << paging.page_shift | (hits ? tokens[at] & within_page : TKG_NO_INDEX);
    }
}

#endif
