/* One column of a full kernel's outputs. */
#ifndef TKG_DEVICE_COLUMNS_H
#define TKG_DEVICE_COLUMNS_H

#include "ops/topk/pages.h"
#include "ops/topk/scores.h"

/* What `out` holds for a batch of tokens, in 64 bits. */
TKG_DEVICE void translate_widely(const tkg_params *params, tkg_destination to, const u32 *tokens,
                                 int64_t *slots, u32 batch) {
    if (!params->table) {
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            slots[at] = (int64_t)(int32_t)to.shift + tokens[at];
        return;
    }
    TKG_UNROLL
    for (u32 at = 0; at < batch; at++) {
        const u32 column = to.shift + (tokens[at] >> params->page_shift);
        const bool hits = column < to.table_columns;
        const int32_t within = (int32_t)(tokens[at] & ((1U << params->page_shift) - 1));
        slots[at] = (int64_t)(hits ? to.pages[column] : 0) * (int32_t)params->page_stride +
                    (hits ? within : -1);
    }
}

/* The same for one, which may be TKG_NO_INDEX. */
TKG_DEVICE int64_t translated(const tkg_params *params, tkg_destination to, u32 token) {
    int64_t slot = -1;
    if (token != TKG_NO_INDEX) translate_widely(params, to, &token, &slot, 1);
    return slot;
}

/* Writes `out` and `out_indices` at every `step`-th column from `column`, up to `end`, which is
 * past the first. Returns how many entries count towards `out_counts`. */
TKG_DEVICE u32 store_tokens(const tkg_params *params, tkg_destination to, u32 out_row, u32 column,
                            u32 step, u32 end, const u32 *tokens, const int64_t *slots, u32 batch) {
    u32 valid = 0;
    if (__builtin_expect(params->out_indices != NULL, 0)) {
        u32 *raw = (u32 *)params->out_indices + out_row * params->out_indices_pitch + column;
        TKG_UNROLL
        for (u32 at = 0; at < batch; at++)
            if (at == 0 || column + at * step < end) raw[(size_t)at * step] = tokens[at];
    }
    TKG_UNROLL
    for (u32 at = 0; at < batch; at++) {
        const bool stores = at == 0 || column + at * step < end, wide = params->out_is_wide;
        if (stores & wide) ((int64_t *)to.out + column)[(size_t)at * step] = slots[at];
        if (stores & !wide) (to.out + column)[(size_t)at * step] = (u32)slots[at];
        valid += stores & (wide ? slots[at] != -1 : (u32)slots[at] != TKG_NO_INDEX);
    }
    return valid;
}

TKG_DEVICE u32 store_token(const tkg_params *params, tkg_destination to, u32 out_row, u32 column,
                           u32 token, int64_t slot) {
    return store_tokens(params, to, out_row, column, 0, 0, &token, &slot, 1);
}

/* The score at an index of the caller's window, as it lies in memory. */
TKG_DEVICE u32 given_bits(const tkg_params *params, const tkg_row *row, u32 index) {
    const int64_t at = row->id * params->given_pitch + row->start + index;
    return scores_are_wide(params->dtype) ? ((const u32 *)params->given_scores)[at]
                                          : ((const u16 *)params->given_scores)[at];
}

/* The key of a winner that is known by its index alone. */
TKG_DEVICE u32 given_key(const tkg_params *params, const tkg_row *row, u32 index) {
    const u32 bits = given_bits(params, row, index);
    return kept_key(params, scores_are_wide(params->dtype) ? simt_float(bits)
                                                           : widen_low(params->dtype, bits));
}

TKG_DEVICE u32 padding_bits(u32 dtype) {
    if (scores_are_wide(dtype)) return TKG_MINUS_INFINITY_BITS;
    return dtype == TKG_SCORES_BF16 ? 0xFF80 : 0xFC00;
}

/* False for zeros, infinities and NaN, of which several may share a key. */
TKG_DEVICE bool key_tells_bits(u32 key) {
    return simt_bits(magnitude(number_of_key(key))) - 1 < 0x7F800000U - 1;
}

TKG_DEVICE u32 bits_of_key(const tkg_params *params, u32 key) {
    const float score = number_of_key(key) * params->ranking.sign;
    if (scores_are_wide(params->dtype)) return simt_bits(score);
    return params->dtype == TKG_SCORES_BF16 ? simt_bits(score) >> 16 : simt_half_below(score);
}

TKG_DEVICE void store_value(const tkg_params *params, u32 out_row, u32 column, u32 bits) {
    const int64_t at = out_row * params->out_values_pitch + column;
    if (scores_are_wide(params->dtype))
        ((u32 *)params->out_values)[at] = bits;
    else
        ((u16 *)params->out_values)[at] = (u16)bits;
}

#endif
