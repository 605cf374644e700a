/* Scores held in a block's registers. Slot (vector * threads + thread) * 4 + element follows
 * index order, so a short row leaves whole vectors idle and is spread over all warps. */
#ifndef TKG_DEVICE_HELD_H
#define TKG_DEVICE_HELD_H

#include "blocks/scan.h"
#include "ops/topk/scores.h"

typedef struct tkg_held {
    u32x4 quads[TKG_MAX_VECTORS];
    u32 count; /* live slots; the others hold anything */
} tkg_held;

TKG_DEVICE u32 slot_of(const tkg_block *block, u32 vector, u32 element) {
    return (vector * block->threads + simt_thread()) * 4 + element;
}
TKG_DEVICE float held_score(const tkg_held *held, u32 vector, u32 element) {
    return simt_float(held->quads[vector].at[element]);
}
/* Whether any lane of this warp has a live slot in the vector. */
TKG_DEVICE bool warp_holds(const tkg_block *block, const tkg_held *held, u32 vector) {
    return (vector * block->threads + block->warp * SIMT_LANES) * 4 < held->count;
}

TKG_DEVICE u32 live_marks(const tkg_block *block, const tkg_held *held) {
    u32 marks = 0;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 live = min_u32(minus_or_zero(held->count, slot_of(block, vector, 0)), 4);
        marks |= ((1U << 2 * live) - 1) << 8 * vector;
    }
    return marks & TKG_EVERY_MARK;
}

/* The entry for a mark's vector. Registers cannot be indexed, so this is a tree of selections. */
TKG_DEVICE u32 of_vector(const tkg_block *block, const u32 *entries, u32 bit) {
    const u32 low = bit & 8 ? entries[1] : entries[0];
    const u32 high = bit & 8 ? entries[3] : entries[2];
    return block->vectors > 2 && (bit & 16) ? high : low;
}

TKG_DEVICE float marked_score(const tkg_block *block, const tkg_held *held, u32 bit) {
    u32 scores[TKG_MAX_VECTORS] = {0, 0, 0, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32x4 quad = held->quads[vector];
        const u32 low = bit & 2 ? quad.at[1] : quad.at[0];
        const u32 high = bit & 2 ? quad.at[3] : quad.at[2];
        scores[vector] = bit & 4 ? high : low;
    }
    return simt_float(of_vector(block, scores, bit));
}

/* Sets the idle slots of the one warp vector that is partly live to -inf, and takes them off the
 * count of the last bin, where they will fall. */
TKG_DEVICE void blank_idle_slots(const tkg_block *block, tkg_held *held) {
    const u32 per_warp = 4 * SIMT_LANES;
    if (held->count % per_warp == 0 ||
        held->count / per_warp % (block->threads / SIMT_LANES) != block->warp)
        return;
    if (lane_id() == 0) add_to_bin(histogram(), TKG_BINS - 1, held->count % per_warp - per_warp);
    const int32_t live = (int32_t)(held->count - slot_of(block, 0, 0));
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            if (live <= (int32_t)(vector * block->threads * 4 + element))
                held->quads[vector].at[element] = TKG_MINUS_INFINITY_BITS;
    }
}

/* `mine` is the thread's first quad, and `left` the live scores from there on. */
TKG_DEVICE void request_aligned(const tkg_block *block, bool wide, const u8 *mine, int32_t left,
                                u32x4 *quads) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32 ahead = vector * block->threads * 4;
        if ((int32_t)ahead < left)
            load_quad(wide, mine + (size_t)ahead * (wide ? 4 : 2), &quads[vector]);
    }
}

/* Each quad is cut from the two aligned ones that it straddles. */
TKG_DEVICE void request_straddling(const tkg_block *block, bool wide, const u8 *mine, int32_t left,
                                   u32x4 *quads) {
    const u32 quad_bytes = wide ? 16 : 8, overhang = (u32)(uintptr_t)mine % quad_bytes;
    const u32 skew = overhang / (quad_bytes / 4);
    u32x4 next[TKG_MAX_VECTORS] = {{{0}}};
    request_aligned(block, wide, mine - overhang, left, quads);
    request_aligned(block, wide, mine - overhang + quad_bytes, left, next);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32x4 a = quads[vector], b = next[vector];
        const bool far = skew & 2, odd = skew & 1;
        if (wide) {
            const u32 words[5] = {far ? a.at[2] : a.at[0], far ? a.at[3] : a.at[1],
                                  far ? b.at[0] : a.at[2], far ? b.at[1] : a.at[3],
                                  far ? b.at[2] : b.at[0]};
            TKG_UNROLL
            for (u32 word = 0; word < 4; word++)
                quads[vector].at[word] = odd ? words[word + 1] : words[word];
        } else {
            const u32 words[3] = {far ? a.at[1] : a.at[0], far ? b.at[0] : a.at[1],
                                  far ? b.at[1] : b.at[0]};
            TKG_UNROLL
            for (u32 word = 0; word < 2; word++)
                quads[vector].at[word] =
                    odd ? simt_funnel_left(words[word], words[word + 1], 16) : words[word];
        }
    }
}

TKG_DEVICE void request_one_by_one(const tkg_block *block, bool wide, const u8 *mine, int32_t left,
                                   u32x4 *quads) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        u32 scores[4] = {0, 0, 0, 0};
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32 ahead = vector * block->threads * 4 + element;
            if ((int32_t)ahead < left)
                scores[element] = wide ? ((const u32 *)mine)[ahead] : ((const u16 *)mine)[ahead];
        }
        const u32x4 quad = {{wide ? scores[0] : scores[1] << 16 | scores[0],
                             wide ? scores[1] : scores[3] << 16 | scores[2], scores[2], scores[3]}};
        quads[vector] = quad;
    }
}

enum { TKG_READ_ALIGNED, TKG_READ_STRADDLING, TKG_READ_ONE_BY_ONE };

/* How a thread reads its part of `count` scores from index `origin`. */
typedef struct tkg_reader {
    const u8 *mine;
    int32_t left;
    u32 way;
} tkg_reader;

TKG_DEVICE tkg_reader reader_of(const tkg_params *params, const tkg_block *block,
                                const tkg_row *row, u32 origin, u32 count) {
    const int64_t offset = row->offset + origin;
    tkg_reader reader = {score_address(params, offset + slot_of(block, 0, 0)),
                         (int32_t)(count - slot_of(block, 0, 0)), TKG_READ_ALIGNED};
    if (params->regular) return reader;
    /* Whole quads may overhang the window, but never the tensor. */
    const u32 skew = misalignment(params, row, 4), padded = (count + 3) / 4 * 4;
    if (skew != 0) reader.way = TKG_READ_STRADDLING;
    if (offset < skew || offset + padded + (0 - skew) % 4 > params->scores_extent)
        reader.way = TKG_READ_ONE_BY_ONE;
    return reader;
}

TKG_DEVICE void request_held_as(const tkg_block *block, bool wide, tkg_reader reader,
                                u32x4 *quads) {
    simt_assume_global(reader.mine);
    if (__builtin_expect(reader.way == TKG_READ_ALIGNED, 1))
        request_aligned(block, wide, reader.mine, reader.left, quads);
    else if (reader.way == TKG_READ_STRADDLING)
        request_straddling(block, wide, reader.mine, reader.left, quads);
    else
        request_one_by_one(block, wide, reader.mine, reader.left, quads);
}

/* Starts the loads; widen_quads() must follow. */
TKG_DEVICE void request_held(const tkg_block *block, tkg_reader reader, tkg_held *held, u32 dtype) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++)
        held->quads[vector] = zeros;
    if (__builtin_expect(scores_are_wide(dtype), 1))
        request_held_as(block, true, reader, held->quads);
    else
        request_held_as(block, false, reader, held->quads);
}

#endif
