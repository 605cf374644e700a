/* Which keys a row scores, whatever the arrays hold. Plain C, for GPUs and the CPU alike. */
#ifndef TKG_INDEXER_WINDOW_H
#define TKG_INDEXER_WINDOW_H

#include <stdbool.h>

#include "ops/indexer/params.h"

#ifdef TKG_DEVICE
#define TKG_ANYWHERE TKG_DEVICE
#else
#define TKG_ANYWHERE static inline
#endif

/* Keys from `start` to before `end`, through row `request` of the table, which may not exist. */
typedef struct tkg_window {
    uint32_t start, end, request;
} tkg_window;

TKG_ANYWHERE uint32_t tkg_clamp_count(int32_t count, uint32_t most) {
    if (count < 0) return 0;
    return (uint32_t)count < most ? (uint32_t)count : most;
}

/* `row` counts from the call's first. */
TKG_ANYWHERE tkg_window tkg_window_of(const tkg_index_params *params, uint32_t row) {
    const uint32_t own_request = params->next_n > 1 ? row / params->next_n : row;
    const int32_t *counts = params->lengths ? params->lengths : params->row_ends;
    if (params->seq_lens) counts = params->seq_lens;
    /* All loads come before any use, so that they share one latency. */
    const int32_t given_start = params->row_starts ? params->row_starts[row] : 0;
    const int32_t count = counts ? counts[params->seq_lens ? own_request : row] : INT32_MAX;
    uint32_t request = params->table ? own_request : 0;
    if (params->row_to_batch) request = (uint32_t)params->row_to_batch[row];

    const uint32_t start = tkg_clamp_count(given_start, params->width);
    uint32_t length = tkg_clamp_count(count, INT32_MAX);
    uint32_t surplus = params->row_ends ? start : 0;
    if (params->seq_lens) surplus = (own_request + 1) * params->next_n - 1 - row;
    length = length > surplus ? length - surplus : 0;
    if (params->compress_ratio > 1) length /= params->compress_ratio;
    if (length > params->width - start) length = params->width - start;
    if (length < params->least_length) length = 0;
    const tkg_window window = {start, start + length, request};
    return window;
}

/* Whether two rows gain from reading their keys together. */
TKG_ANYWHERE bool tkg_share_keys(tkg_window a, tkg_window b) {
    const uint32_t start = a.start > b.start ? a.start : b.start;
    return a.request == b.request && start < a.end && start < b.end;
}

/* The page of a request's keys from TKG_PAGE_KEYS * column on, which are within the width. It is
 * missing unless it is below params->pages. */
TKG_ANYWHERE uint32_t tkg_page_of(const tkg_index_params *params, uint32_t request,
                                  uint32_t column) {
    if (!params->table) return column;
    if (request >= params->table_rows) return params->pages;
    return (uint32_t)params->table[request * params->table_pitch + column];
}

#endif
