/* Turns a row's winners into the call's outputs. */
#ifndef TKG_CPU_OUTPUT_H
#define TKG_CPU_OUTPUT_H

#include <string.h>

#include "ops/topk/cpu/keys.h"
#include "ops/topk/pitch.h"

static inline uint32_t minus_infinity_bits(int32_t dtype) {
    if (dtype == TOPKGEN_F32) return 0xFF800000;
    return dtype == TOPKGEN_BF16 ? 0xFF80 : 0xFC00;
}

TKG_CPU_INLINE void store_value(void *values, size_t size, int64_t at, uint32_t bits) {
    if (size == 4)
        ((uint32_t *)values)[at] = bits;
    else
        ((uint16_t *)values)[at] = (uint16_t)bits;
}

TKG_CPU_INLINE void write_values(score_format format, const topkgen_args *args, int64_t row,
                                 const char *scores, const int32_t *winners, int32_t count) {
    void *values = args->out_values;
    const int64_t at = row * args->out_values_pitch;
    const int32_t k = args->k;
    const uint32_t padding = minus_infinity_bits(args->dtype);
    for (int32_t i = 0; i < count; i++)
        store_value(values, format.size, at + i, (uint32_t)bits_at(format, scores, winners[i]));
    for (int32_t i = count; i < k; i++)
        store_value(values, format.size, at + i, padding);
}

/* These write `out` or, if `wide`, `out_int64`, from its entry `at` on. */

TKG_CPU_INLINE void store_entry(const topkgen_args *args, bool wide, int64_t at, int64_t entry) {
    if (wide)
        args->out_int64[at] = entry;
    else
        args->out[at] = (int32_t)(uint32_t)entry;
}

TKG_CPU_INLINE void look_up_pages(const topkgen_args *args, bool wide, int64_t row, int64_t at,
                                  const int32_t *tokens, int32_t count) {
    const int64_t batch = args->row_to_batch ? args->row_to_batch[row] : row;
    const bool has_pages = batch >= 0 && batch < args->table_rows;
    const int32_t *pages =
        args->page_table + (has_pages ? batch * tkg_row_step(args->table_pitch) : 0);
    const int64_t first_page = args->table_starts ? args->table_starts[row] : 0;
    const uint64_t page_count = has_pages ? (uint64_t)args->table_width : 0;
    const int64_t stride = args->page_stride;
    const int shift = __builtin_ctzll((uint64_t)args->page_size);
    const uint32_t within_page = (1U << shift) - 1;
    for (int32_t i = 0; i < count; i++) {
        const uint32_t token = (uint32_t)tokens[i];
        const uint64_t page = (uint64_t)(first_page + (token >> shift));
        store_entry(args, wide, at + i,
                    page < page_count ? pages[page] * stride + (token & within_page) : -1);
    }
}

TKG_CPU_INLINE void translate(const topkgen_args *args, bool wide, int64_t row, int64_t at,
                              const int32_t *tokens, int32_t count) {
    if (args->page_table) {
        look_up_pages(args, wide, row, at, tokens, count);
        return;
    }
    const int64_t offset = args->offsets ? args->offsets[row] : 0;
    for (int32_t i = 0; i < count; i++)
        store_entry(args, wide, at + i, tokens[i] + offset);
}

/* No token is -1. */
TKG_CPU_INLINE void write_tokens(const topkgen_args *args, int64_t row, int32_t column,
                                 const int32_t *tokens, int32_t count) {
    if (args->out_indices)
        memcpy(args->out_indices + row * args->out_indices_pitch + column, tokens,
               (size_t)count * sizeof *tokens);
    const int64_t at = row * args->out_pitch + column;
    if (args->out_int64)
        translate(args, true, row, at, tokens, count);
    else
        translate(args, false, row, at, tokens, count);
}

static void write_padding(const topkgen_args *args, int64_t row, int32_t column, int32_t end) {
    const size_t count = (size_t)(end - column);
    const int64_t at = row * args->out_pitch + column;
    if (args->out_indices)
        memset(args->out_indices + row * args->out_indices_pitch + column, 0xFF,
               count * sizeof(int32_t));
    if (args->out_int64)
        memset(args->out_int64 + at, 0xFF, count * sizeof(int64_t));
    else
        memset(args->out + at, 0xFF, count * sizeof(int32_t));
}

/* Writes the first `size` tokens of each pool, a batch at a time: all may not fit in scratch. */
static void write_pools(const topkgen_args *args, int64_t row, int32_t column, const int32_t *pools,
                        int32_t count, int32_t size) {
    enum { BATCH = 256 };
    int32_t tokens[BATCH];
    const int32_t pool_size = args->pool_size;
    for (int32_t done = 0; done < size; done += BATCH) { /* once, unless a pool exceeds a batch */
        const int32_t part = size - done < BATCH ? size - done : BATCH;
        const int32_t step = size < BATCH ? BATCH / size : 1;
        for (int32_t first = 0; first < count; first += step) {
            const int32_t end = first + step < count ? first + step : count;
            int32_t *token = tokens;
            for (int32_t pool = first; pool < end; pool++)
                for (int32_t i = 0; i < part; i++)
                    *token++ = pools[pool] * pool_size + done + i;
            write_tokens(args, row, column + first * size + done, tokens, (end - first) * part);
        }
    }
}

static void write_tail(const topkgen_args *args, int64_t row, int32_t length, int32_t count) {
    const int32_t pools_before = args->tail == TOPKGEN_TAIL_FIXED ? args->k : count;
    /* A negative length leaves a remainder of at most 0, and so no tail. */
    write_pools(args, row, pools_before * args->pool_size, &length, 1,
                args->token_lens[row] % args->pool_size);
}

/* Counted afterwards, because a translation may give -1 too. */
static int32_t count_entries(const topkgen_args *args, int64_t row, int32_t columns) {
    const int64_t at = row * args->out_pitch;
    int32_t count = 0;
    for (int32_t i = 0; i < columns; i++)
        count += args->out_int64 ? args->out_int64[at + i] != -1 : args->out[at + i] != -1;
    return count;
}

/* `winners` holds `count` indices of `window`, in their order. */
static void write_row(const topkgen_args *args, int64_t row, const tkg_cpu_row *window,
                      const int32_t *winners, int32_t count) {
    const int32_t filled = count * args->pool_size;
    const int32_t columns =
        args->k * args->pool_size + (args->token_lens ? args->pool_size - 1 : 0);
    if (args->pool_size == 1)
        write_tokens(args, row, 0, winners, count);
    else
        write_pools(args, row, 0, winners, count, args->pool_size);
    if (filled < columns) write_padding(args, row, filled, columns);
    if (args->token_lens) write_tail(args, row, window->length, count);
    if (args->out_values && args->dtype == TOPKGEN_F32)
        write_values(format_of(window, 4), args, row, window->scores, winners, count);
    else if (args->out_values)
        write_values(format_of(window, 2), args, row, window->scores, winners, count);
    if (args->out_counts) args->out_counts[row] = count_entries(args, row, columns);
}

#endif
