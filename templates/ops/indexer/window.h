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

TKG_ANYWHERE uint32_t tkg_divide(uint32_t number, tkg_divisor by) {
    return ((uint32_t)((uint64_t)number * by.multiplier >> 32) + number) >> by.shift;
}

TKG_ANYWHERE uint32_t tkg_at_least(int32_t count, uint32_t least) {
    return (uint32_t)(count > (int32_t)least ? count : (int32_t)least);
}

TKG_ANYWHERE uint32_t tkg_at_most(uint32_t count, uint32_t most) {
    return count < most ? count : most;
}

/* `row` counts from the call's first. A small call waits for this, so it has no branch, and its
 * loads share one latency. */
TKG_ANYWHERE tkg_window tkg_window_of(const tkg_index_params *params, uint32_t row) {
    const uint32_t own_request = tkg_divide(row, params->by_next_n);
    const uint32_t counted = params->counts_requests ? own_request : row;
    const int32_t count = params->counts ? params->counts[counted] : INT32_MAX;
    const int32_t given_start = params->row_starts ? params->row_starts[row] : 0;
    uint32_t request = params->table ? own_request : 0;
    if (params->row_to_batch) request = (uint32_t)params->row_to_batch[row];

    const uint32_t later_rows = (own_request + 1) * params->next_n - 1 - row;
    const uint32_t start = tkg_at_most(tkg_at_least(given_start, 0), params->width);
    const uint32_t surplus = (start & params->counts_ends) | (later_rows & params->counts_requests);
    const uint32_t given =
        tkg_divide(tkg_at_least(count, surplus) - surplus, params->by_compress_ratio);
    const uint32_t length = tkg_at_most(given, params->width - start);
    const tkg_window window = {start, length < params->least_length ? start : start + length,
                               request};
    return window;
}

/* Whether two rows gain from reading their keys together. */
TKG_ANYWHERE bool tkg_share_keys(tkg_window a, tkg_window b) {
    const uint32_t start = a.start > b.start ? a.start : b.start;
    return a.request == b.request && start < a.end && start < b.end;
}

/* Widens `all` to cover `next`, if they share keys. */
TKG_ANYWHERE bool tkg_join_window(tkg_window *all, tkg_window next) {
    if (!tkg_share_keys(*all, next)) return false;
    if (next.start < all->start) all->start = next.start;
    if (next.end > all->end) all->end = next.end;
    return true;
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
