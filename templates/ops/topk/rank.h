/* A full kernel selects among ranks, which are scores with the call's order applied: see
 * tkg_ranking. */
#ifndef TKG_DEVICE_RANK_H
#define TKG_DEVICE_RANK_H

#include "blocks/keys.h"
#include "ops/topk/params.h"

#define TKG_HIGHEST_RANK_KEY (TKG_ABOVE_ALL_BITS | 0x80000000U)

/* What a rank is binned as: a bin's number would put every NaN last. */
TKG_DEVICE float binned(float rank) {
    if (!TKG_FULL) return rank;
    const int32_t bits = (int32_t)simt_bits(rank), infinity = 0x7F800000;
    return simt_float((u32)(bits < infinity ? bits : infinity));
}

/* For a score above -inf. */
TKG_DEVICE u32 rank_of_number(const tkg_params *params, float score) {
    return simt_bits(simt_fma(score, params->ranking.sign, params->zero));
}

TKG_DEVICE u32 rank_of(const tkg_params *params, float score) {
    const u32 special =
        score == minus_infinity() ? params->ranking.masked_rank : params->ranking.nan_rank;
    return score > minus_infinity() ? rank_of_number(params, score) : special;
}

/* Larger for the score that wins, and never 0. */
TKG_DEVICE u32 rank_key(const tkg_params *params, float score) {
    return key_of_number(simt_float(rank_of(params, score)));
}

/* A kept end is never dropped, so it sorts as it would without drop_masked. */
TKG_DEVICE u32 kept_key(const tkg_params *params, float score) {
    const u32 key = rank_key(params, score);
    return key == params->ranking.dropped_key
               ? key_of_number(minus_infinity() * params->ranking.sign)
               : key;
}

/* Rewrites widened quads as ranks. A plain kernel's scores are their own. */
TKG_DEVICE void rank_quads(const tkg_params *params, u32x4 *quads, u32 count) {
    if (!TKG_FULL) return;
    float nothing = 0; /* NaN after any score that is not finite */
    TKG_UNROLL
    for (u32 at = 0; at < 4 * count; at++)
        nothing = simt_fma(simt_float(quads[at / 4].at[at % 4]), 0, nothing);
    if (__builtin_expect(nothing == 0, 1)) {
        TKG_UNROLL
        for (u32 at = 0; at < 4 * count; at++)
            quads[at / 4].at[at % 4] = rank_of_number(params, simt_float(quads[at / 4].at[at % 4]));
    } else {
        TKG_UNROLL
        for (u32 at = 0; at < 4 * count; at++)
            quads[at / 4].at[at % 4] = rank_of(params, simt_float(quads[at / 4].at[at % 4]));
    }
}

#endif
