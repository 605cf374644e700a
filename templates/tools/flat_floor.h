/* The floor for short rows and large outputs: the whole grid strides over all rows at once. */
#ifndef TKG_TOOLS_FLAT_FLOOR_H
#define TKG_TOOLS_FLAT_FLOOR_H

#include "simt/simt.h"
#include "tools/floor_params.h"

TKG_DEVICE u32 live_vectors(const tkg_flat_floor_params *params, u32 slot) {
    if (slot >= params->slots) return 0;
    if (!params->lengths) return params->pitch_vectors;
    return ((u32)params->lengths[slot >> params->slot_bits] * params->score_bytes + 15) / 16;
}

/* The mixed bits of the thread's slots in the block's tile. */
TKG_DEVICE u32 read_tile(const tkg_flat_floor_params *params, u32 first) {
    const u32x4 *vectors = (const u32x4 *)params->scores;
    u32 live[TKG_FLOOR_LOADS];
    TKG_UNROLL
    for (u32 i = 0; i < TKG_FLOOR_LOADS; i++)
        live[i] = live_vectors(params, first + i * params->threads);
    u32x4 loaded[TKG_FLOOR_LOADS] = {{{0}}};
    TKG_UNROLL
    for (u32 i = 0; i < TKG_FLOOR_LOADS; i++) {
        const u32 slot = first + i * params->threads;
        const u32 row = slot >> params->slot_bits;
        const u32 column = slot - (row << params->slot_bits);
        if (column < live[i]) loaded[i] = vectors[row * params->pitch_vectors + column];
    }
    u32 mixed = 0;
    TKG_UNROLL
    for (u32 i = 0; i < TKG_FLOOR_LOADS; i++)
        mixed ^= loaded[i].at[0] ^ loaded[i].at[1] ^ loaded[i].at[2] ^ loaded[i].at[3];
    return mixed;
}

TKG_DEVICE void read_and_write_flat(const tkg_flat_floor_params *params) {
    const u32 threads = params->threads;
    const u32 tile = TKG_FLOOR_LOADS * threads;
    u32 mixed = 0;
    for (u32 first = simt_block_x() * tile + simt_thread(); first < params->slots;
         first += simt_grid_x() * tile)
        mixed ^= read_tile(params, first);

    u32x4 *out = (u32x4 *)params->out;
    const u32x4 written = {{mixed, mixed, mixed, mixed}};
    /* Every thread may have to store, so the compiler can drop no load. */
    if (mixed == 0x9E3779B9U) out[0] = written;
    for (u32 at = simt_block_x() * threads + simt_thread(); at < params->out_vectors;
         at += simt_grid_x() * threads)
        out[at] = written;
}

#endif
