/* Scores held in a block's registers. Slot (vector * threads + thread) * 4 + element follows
 * index order, so a short row leaves whole vectors idle and is spread over all warps. */
#ifndef TKG_DEVICE_HELD_H
#define TKG_DEVICE_HELD_H

#include "device/scores.h"

enum { TKG_MAX_VECTORS = 4 };

typedef struct tkg_held {
    u32x4 quads[TKG_MAX_VECTORS];
    u32 count; /* live slots; the others hold anything */
} tkg_held;

/* A set of a thread's slots has bit 8 * vector + 2 * element for each. */
#define TKG_EVERY_MARK 0x55555555U

TKG_DEVICE u32 mark_of(u32 vector, u32 element) {
    return 1U << (8 * vector + 2 * element);
}
TKG_DEVICE u32 slot_of(const tkg_block *block, u32 vector, u32 element) {
    return (vector * block->threads + simt_thread()) * 4 + element;
}
TKG_DEVICE float held_score(const tkg_held *held, u32 vector, u32 element) {
    return simt_float(held->quads[vector].at[element]);
}
/* Whether any lane of this warp has a live slot in the vector. */
TKG_DEVICE bool warp_holds(const tkg_block *block, const tkg_held *held, u32 vector) {
    return (vector * block->threads + warp_id() * 32) * 4 < held->count;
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

/* The score at a mark's bit. Registers cannot be indexed, so this is a tree of selections. */
TKG_DEVICE float marked_score(const tkg_block *block, const tkg_held *held, u32 bit) {
    u32 of_vector[TKG_MAX_VECTORS] = {0, 0, 0, 0};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        const u32x4 quad = held->quads[vector];
        const u32 low = bit & 2 ? quad.at[1] : quad.at[0];
        const u32 high = bit & 2 ? quad.at[3] : quad.at[2];
        of_vector[vector] = bit & 4 ? high : low;
    }
    const u32 low = bit & 8 ? of_vector[1] : of_vector[0];
    const u32 high = bit & 8 ? of_vector[3] : of_vector[2];
    return simt_float(block->vectors > 2 && (bit & 16) ? high : low);
}

/* Sets the idle slots of the one warp vector that is partly live to -inf. */
TKG_DEVICE void blank_idle_slots(const tkg_block *block, tkg_held *held) {
    if (held->count % 128 == 0 || held->count / 128 % (block->threads / 32) != warp_id()) return;
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++)
            if (slot_of(block, vector, element) >= held->count)
                held->quads[vector].at[element] = TKG_MINUS_INFINITY_BITS;
    }
}

TKG_DEVICE void request_aligned(const tkg_block *block, bool wide, const u8 *first, u32 count,
                                u32x4 *quads) {
    const u32 size = wide ? 4 : 2;
    const u8 *mine = first + (size_t)(slot_of(block, 0, 0) * size);
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++)
        if (slot_of(block, vector, 0) < count)
            load_quad(wide, mine + (size_t)(vector * block->threads * 4 * size), &quads[vector]);
}

/* Each quad is cut from the two aligned ones that it straddles. */
TKG_DEVICE void request_straddling(const tkg_block *block, bool wide, const u8 *first, u32 count,
                                   u32 skew, u32x4 *quads) {
    const size_t size = wide ? 4 : 2;
    u32x4 next[TKG_MAX_VECTORS] = {{{0}}};
    request_aligned(block, wide, first - skew * size, count, quads);
    request_aligned(block, wide, first + (4 - skew) * size, count, next);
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

TKG_DEVICE void request_one_by_one(const tkg_block *block, bool wide, const u8 *first, u32 count,
                                   u32x4 *quads) {
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++) {
        TKG_UNROLL
        for (u32 element = 0; element < 4; element++) {
            const u32 slot = slot_of(block, vector, element);
            if (slot >= count) continue;
            if (wide)
                quads[vector].at[element] = ((const u32 *)first)[slot];
            else
                quads[vector].at[element / 2] |= (u32)((const u16 *)first)[slot]
                                                 << 16 * (element % 2);
        }
    }
}

TKG_DEVICE void request_held_as(const tkg_params *params, const tkg_block *block, bool wide,
                                const tkg_row *row, u32 origin, u32 count, u32x4 *quads) {
    const int64_t offset = row->offset + origin;
    const u8 *first = (const u8 *)params->scores + offset * (wide ? 4 : 2);
    const u32 skew = (u32)(uintptr_t)first / (wide ? 4 : 2) % 4;
    const u32 padded = (count + 3) / 4 * 4;
    /* Whole quads may overhang the window, but never the tensor. */
    if (skew == 0 && (origin + padded <= row->room || offset + padded <= params->scores_extent))
        request_aligned(block, wide, first, count, quads);
    else if (skew != 0 && offset >= skew && offset + padded + 4 - skew <= params->scores_extent)
        request_straddling(block, wide, first, count, skew, quads);
    else
        request_one_by_one(block, wide, first, count, quads);
}

/* Starts to load `count` scores from index `origin`; widen_quads() must follow. */
TKG_DEVICE void request_held(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             u32 origin, u32 count, tkg_held *held) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 vector = 0; vector < block->vectors; vector++)
        held->quads[vector] = zeros;
    if (scores_are_wide(params))
        request_held_as(params, block, true, row, origin, count, held->quads);
    else
        request_held_as(params, block, false, row, origin, count, held->quads);
}

#endif
