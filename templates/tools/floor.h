/* The least that any top-k must do. */
#ifndef TKG_TOOLS_FLOOR_H
#define TKG_TOOLS_FLOOR_H

#include "simt/simt.h"
#include "tools/floor_params.h"

TKG_DEVICE void read_and_write(const tkg_floor_params *params) {
    const tkg_floor_share share = params->shares[simt_block_x()];
    const u32x4 *vectors = (const u32x4 *)params->scores + share.first_vector;
    const u32 threads = params->threads;
    u32 mixed = 0;
    for (u32 first = simt_thread(); first < share.vectors; first += TKG_FLOOR_LOADS * threads) {
        u32x4 loaded[TKG_FLOOR_LOADS] = {{{0}}};
        TKG_UNROLL
        for (u32 i = 0; i < TKG_FLOOR_LOADS; i++)
            if (first + i * threads < share.vectors) loaded[i] = vectors[first + i * threads];
        TKG_UNROLL
        for (u32 i = 0; i < TKG_FLOOR_LOADS; i++)
            mixed ^= loaded[i].at[0] ^ loaded[i].at[1] ^ loaded[i].at[2] ^ loaded[i].at[3];
    }
    /* Every thread may have to store, so the compiler can drop no load. */
    if (mixed == 0x9E3779B9U) params->out[0] = 0;
    if (share.out_row < 0) return;
    int32_t *out = params->out + (u64)share.out_row * params->columns;
    for (u32 column = simt_thread(); column < params->columns; column += threads)
        out[column] = (int32_t)mixed;
}

#endif
