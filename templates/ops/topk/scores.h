/* Reading scores of any type and alignment. */
#ifndef TKG_DEVICE_SCORES_H
#define TKG_DEVICE_SCORES_H

#include "blocks/keys.h"
#include "ops/topk/rank.h"
#include "ops/topk/row.h"

TKG_DEVICE tkg_order order_of(const tkg_params *params) {
    const tkg_order order = {params->zero, params->tie_flip, TKG_FULL};
    return order;
}

TKG_DEVICE bool scores_are_wide(u32 dtype) {
    return dtype == TKG_SCORES_F32;
}
TKG_DEVICE const u8 *score_address(const tkg_params *params, int64_t offset) {
    return (const u8 *)params->scores + (int64_t)((u64)offset << params->score_shift);
}
/* How far the window starts past a multiple of `elements` (a power of two) in memory. */
TKG_DEVICE u32 misalignment(const tkg_params *params, const tkg_row *row, u32 elements) {
    return (((u32)(uintptr_t)params->scores >> params->score_shift) + (u32)row->offset) % elements;
}

TKG_DEVICE float widen_low(u32 dtype, u32 pair) {
    return dtype == TKG_SCORES_BF16 ? simt_float(pair << 16) : simt_half(pair);
}
TKG_DEVICE float widen_high(u32 dtype, u32 pair) {
    return dtype == TKG_SCORES_BF16 ? simt_float(pair & 0xFFFF0000U) : simt_half(pair >> 16);
}
TKG_DEVICE float score_at(u32 dtype, const void *scores, int64_t index) {
    if (dtype == TKG_SCORES_F32) return simt_float(((const u32 *)scores)[index]);
    return widen_low(dtype, ((const u16 *)scores)[index]);
}

/* A quad is four scores as they lie in memory: 16-bit ones fill only the first two words. Loading
 * and widening are separate steps, so that many loads are in flight before the first is used. */
TKG_DEVICE void load_quad(bool wide, const u8 *aligned, u32x4 *quad) {
    if (wide) {
        *quad = *(const u32x4 *)aligned;
    } else {
        const u32x2 pairs = *(const u32x2 *)aligned;
        quad->at[0] = pairs.at[0];
        quad->at[1] = pairs.at[1];
    }
}

/* Rewrites quads as four fp32 each. */
TKG_DEVICE void widen_quads_as(u32 dtype, u32x4 *quads, u32 count) {
    TKG_UNROLL
    for (u32 q = 0; q < count; q++) {
        const u32 first = quads[q].at[0], second = quads[q].at[1];
        quads[q].at[0] = simt_bits(widen_low(dtype, first));
        quads[q].at[1] = simt_bits(widen_high(dtype, first));
        quads[q].at[2] = simt_bits(widen_low(dtype, second));
        quads[q].at[3] = simt_bits(widen_high(dtype, second));
    }
}
TKG_DEVICE void widen_quads(u32 dtype, u32x4 *quads, u32 count) {
    if (__builtin_expect(scores_are_wide(dtype), 1)) return;
    if (dtype == TKG_SCORES_BF16)
        widen_quads_as(TKG_SCORES_BF16, quads, count);
    else
        widen_quads_as(TKG_SCORES_F16, quads, count);
}

/* Rewrites loaded quads as what is selected among. */
TKG_DEVICE void prepare_quads(const tkg_params *params, u32x4 *quads, u32 count) {
    widen_quads(params->dtype, quads, count);
    rank_quads(params, quads, count);
}

#endif
