/* Turns a row's winners into the call's outputs. */
#ifndef TKG_CPU_OUTPUT_H
#define TKG_CPU_OUTPUT_H

#include <string.h>

#include "ops/topk/cpu/row.h"

static void write_values(const topkgen_args *args, int64_t row, const char *scores,
                         const int32_t *winners, int32_t count) {
    int64_t first = row * args->out_values_pitch;
    if (args->dtype == TOPKGEN_F32) {
        uint32_t *values = (uint32_t *)args->out_values + first;
        for (int32_t i = 0; i < count; i++)
            memcpy(&values[i], scores + winners[i] * sizeof *values, sizeof *values);
        for (int32_t i = count; i < args->k; i++)
            values[i] = 0xFF800000;
        return;
    }
    uint16_t *values = (uint16_t *)args->out_values + first;
    for (int32_t i = 0; i < count; i++)
        memcpy(&values[i], scores + winners[i] * sizeof *values, sizeof *values);
    for (int32_t i = count; i < args->k; i++)
        values[i] = args->dtype == TOPKGEN_BF16 ? 0xFF80 : 0xFC00;
}

static void expand_pools(int32_t *out, const int32_t *winners, int32_t count, int32_t pool_size) {
    if (pool_size == 1) {
        memcpy(out, winners, (size_t)count * sizeof *out);
        return;
    }
    for (int32_t i = 0; i < count; i++)
        for (int32_t token = 0; token < pool_size; token++)
            *out++ = winners[i] * pool_size + token;
}

static void write_tail(const topkgen_args *args, int64_t row, int32_t length, int32_t count,
                       int32_t *out) {
    int32_t pools_before = args->tail == TOPKGEN_TAIL_FIXED ? args->k : count;
    int32_t *tail = out + (ptrdiff_t)pools_before * args->pool_size;
    /* A negative length leaves a remainder of at most 0, and so no tail. */
    int32_t tokens = args->token_lens[row] % args->pool_size;
    for (int32_t token = 0; token < tokens; token++)
        tail[token] = length * args->pool_size + token;
}

static void add_offset(int32_t *out, int32_t columns, uint32_t offset) {
    for (int32_t i = 0; i < columns; i++)
        out[i] = out[i] < 0 ? -1 : (int32_t)((uint32_t)out[i] + offset);
}

static void look_up_pages(const topkgen_args *args, int64_t row, int32_t *out, int32_t columns) {
    int64_t batch = args->row_to_batch ? args->row_to_batch[row] : row;
    if (batch < 0 || batch >= args->table_rows) {
        memset(out, 0xFF, (size_t)columns * sizeof *out);
        return;
    }
    const int32_t *pages = args->page_table + batch * args->table_pitch;
    const int64_t first_page = args->table_starts ? args->table_starts[row] : 0;
    const uint64_t page_count = (uint64_t)args->table_width;
    const int shift = __builtin_ctzll((uint64_t)args->page_size);
    const uint32_t within_page = (1U << shift) - 1;
    for (int32_t i = 0; i < columns; i++) {
        uint32_t token = (uint32_t)out[i];
        uint64_t page = (uint64_t)(first_page + (token >> shift));
        bool mapped = out[i] >= 0 && page < page_count;
        out[i] = mapped ? (int32_t)((uint32_t)pages[page] << shift | (token & within_page)) : -1;
    }
}

/* `winners` holds the min(length, k) selected indices of `window`, ascending. */
static void write_row(const topkgen_args *args, int64_t row, const tkg_cpu_row *window,
                      const int32_t *winners) {
    int32_t count = window->length < args->k ? window->length : args->k;
    int32_t filled = count * args->pool_size;
    int32_t columns = args->k * args->pool_size + (args->token_lens ? args->pool_size - 1 : 0);
    int32_t *out = args->out + row * args->out_pitch;

    expand_pools(out, winners, count, args->pool_size);
    memset(out + filled, 0xFF, (size_t)(columns - filled) * sizeof *out);
    if (args->token_lens) write_tail(args, row, window->length, count, out);
    if (args->out_indices)
        memmove(args->out_indices + row * args->out_indices_pitch, out, columns * sizeof *out);
    if (args->offsets) add_offset(out, columns, (uint32_t)args->offsets[row]);
    if (args->page_table) look_up_pages(args, row, out, columns);
    if (args->out_values) write_values(args, row, window->scores, winners, count);
}

#endif
