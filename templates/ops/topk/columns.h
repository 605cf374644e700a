/* One column of a full kernel's outputs. */
#ifndef TKG_DEVICE_COLUMNS_H
#define TKG_DEVICE_COLUMNS_H

#include "ops/topk/pages.h"
#include "ops/topk/scores.h"

/* What `out` holds for a token, which may be TKG_NO_INDEX. */
TKG_DEVICE int64_t translated(const tkg_params *params, tkg_destination to, u32 token) {
    if (!params->table) return token == TKG_NO_INDEX ? -1 : (int64_t)(int32_t)to.shift + token;
    const u32 column = to.shift + (token >> params->page_shift);
    if ((token == TKG_NO_INDEX) | (column >= to.table_columns)) return -1;
    return (int64_t)to.pages[column] * (int32_t)params->page_stride +
           (token & ((1U << params->page_shift) - 1));
}

/* Writes `out` and `out_indices`. Returns 1 if the entry counts towards `out_counts`. */
TKG_DEVICE u32 store_token(const tkg_params *params, tkg_destination to, u32 out_row, u32 column,
                           u32 token, int64_t slot) {
    if (params->out_indices)
        ((u32 *)params->out_indices)[out_row * params->out_indices_pitch + column] = token;
    if (params->out_is_wide) {
        ((int64_t *)to.out)[column] = slot;
        return slot != -1;
    }
    to.out[column] = (u32)slot;
    return (u32)slot != TKG_NO_INDEX;
}

/* The score at an index of the caller's window, as it lies in memory. */
TKG_DEVICE u32 given_bits(const tkg_params *params, const tkg_row *row, u32 index) {
    const int64_t at = row->id * params->given_pitch + row->start + index;
    return scores_are_wide(params->dtype) ? ((const u32 *)params->given_scores)[at]
                                          : ((const u16 *)params->given_scores)[at];
}

TKG_DEVICE u32 padding_bits(u32 dtype) {
    if (scores_are_wide(dtype)) return TKG_MINUS_INFINITY_BITS;
    return dtype == TKG_SCORES_BF16 ? 0xFF80 : 0xFC00;
}

/* A winner's own bits. Its key gives them, unless several scores share that key. */
TKG_DEVICE u32 value_bits(const tkg_params *params, const tkg_row *row, u32 key, u32 index) {
    const u32 size = simt_bits(magnitude(number_of_key(key)));
    if (__builtin_expect(size - 1 >= 0x7F800000U - 1, 0)) return given_bits(params, row, index);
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
