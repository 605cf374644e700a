/* Reading a window into the registers of a group of lanes. */
#ifndef TKG_DEVICE_WARP_READ_H
#define TKG_DEVICE_WARP_READ_H

#include "blocks/group.h"
#include "ops/topk/scores.h"

enum { TKG_MAX_OCTETS = 4 };

/* The score of index i is dealt to place i + skew. Other places hold anything. */
typedef struct tkg_dealt {
    u32x4 quads[2 * TKG_MAX_OCTETS];
    u32 skew;
} tkg_dealt;

/* `first` is the address of place 0, and `end` the place after the last score. */
TKG_DEVICE void deal_quads(tkg_group group, bool wide, const u8 *first, u32 end, u32x4 *quads) {
    const u32 size = wide ? 4 : 2, turn = 8 * group_lanes(group);
    const u8 *mine = first + (size_t)dealt_place(group, 0) * size;
    int32_t left = (int32_t)(end - dealt_place(group, 0));
    TKG_UNROLL
    for (u32 octet = 0; octet < group.octets; octet++) {
        if (left > 0) load_quad(wide, mine, &quads[2 * octet]);
        if (left > 4) load_quad(wide, mine + (size_t)4 * size, &quads[2 * octet + 1]);
        mine += (size_t)turn * size;
        left -= (int32_t)turn;
    }
}

TKG_DEVICE void deal_one_by_one(tkg_group group, bool wide, const u8 *first, u32 end,
                                u32x4 *quads) {
    const u32 live = dealt_below(group, end);
    TKG_UNROLL
    for (u32 octet = 0; octet < group.octets; octet++) {
        const u8 *mine = first + (size_t)dealt_place(group, octet) * (wide ? 4 : 2);
        u32 scores[8] = {0, 0, 0, 0, 0, 0, 0, 0};
        TKG_UNROLL
        for (u32 at = 0; at < 8; at++)
            if (live & 1U << (8 * octet + at))
                scores[at] = wide ? ((const u32 *)mine)[at] : ((const u16 *)mine)[at];
        TKG_UNROLL
        for (u32 half = 0; half < 2; half++) {
            const u32 *four = scores + 4 * half;
            const u32x4 quad = {{wide ? four[0] : four[1] << 16 | four[0],
                                 wide ? four[1] : four[3] << 16 | four[2], four[2], four[3]}};
            quads[2 * octet + half] = quad;
        }
    }
}

TKG_DEVICE void deal_as(tkg_group group, bool wide, bool in_quads, const u8 *first, u32 end,
                        u32x4 *quads) {
    if (__builtin_expect(in_quads, 1))
        deal_quads(group, wide, first, end, quads);
    else
        deal_one_by_one(group, wide, first, end, quads);
}

/* Starts the loads of the window's first `count` scores; finish_dealt() must follow. */
TKG_DEVICE void request_dealt(const tkg_params *params, tkg_group group, tkg_row row, u32 count,
                              tkg_dealt *dealt) {
    row.offset = row.id * params->scores_pitch + row.start; /* with the kept ends */
    bool in_quads = true;
    dealt->skew = 0;
    if (!params->regular) {
        /* Whole quads may overhang the window, but neither the tensor nor the group's places. */
        const u32 skew = count ? misalignment(params, &row, 4) : 0;
        const u32 padded = (skew + count + 3) / 4 * 4;
        in_quads = !simt_ballot((padded > 8 * group.octets << group.shift) | (row.offset < skew) |
                                (row.offset - skew + padded > params->scores_extent));
        if (in_quads) dealt->skew = skew;
    }
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 quad = 0; quad < 2 * group.octets; quad++)
        dealt->quads[quad] = zeros;
    const u8 *first = score_address(params, row.offset - dealt->skew);
    if (__builtin_expect(scores_are_wide(params->dtype), 1))
        deal_as(group, true, in_quads, first, dealt->skew + count, dealt->quads);
    else
        deal_as(group, false, in_quads, first, dealt->skew + count, dealt->quads);
}

/* Widens the scores, and gives those that count as equal the same bits. A high NaN then lies above
 * +inf. This is cheaper than ranks, as planes can be judged in either direction. */
TKG_DEVICE void finish_dealt(const tkg_params *params, tkg_group group, tkg_dealt *dealt) {
    widen_quads(params->dtype, dealt->quads, 2 * group.octets);
    float mixed = 0; /* NaN if a score is */
    TKG_UNROLL
    for (u32 at = 0; at < 8 * group.octets; at += 2) {
        u32 *pair = &dealt->quads[at / 4].at[at % 4];
        mixed = simt_fma(simt_float(pair[0]), simt_float(pair[1]), mixed);
        pair[0] = simt_bits(simt_fma(simt_float(pair[0]), 1, params->zero));
        pair[1] = simt_bits(simt_fma(simt_float(pair[1]), 1, params->zero));
    }
    const bool nan_is_low = params->ranking.nan_rank == params->ranking.masked_rank;
    if (!simt_ballot(nan_is_low && mixed != mixed)) return;
    TKG_UNROLL
    for (u32 at = 0; at < 8 * group.octets; at++) {
        u32 *score = &dealt->quads[at / 4].at[at % 4];
        *score = simt_bits(simt_fmax(simt_float(*score), minus_infinity()));
    }
}

/* The lowest byte in which widened scores can differ. */
TKG_DEVICE u32 last_byte_of(u32 dtype) {
    if (scores_are_wide(dtype)) return 0;
    return dtype == TKG_SCORES_BF16 ? 2 : 1;
}

#endif
