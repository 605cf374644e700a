/* The deep level's search for a cut, among listed entries or straight in the row. */
#ifndef TKG_DEVICE_DEEP_CUT_H
#define TKG_DEVICE_DEEP_CUT_H

#include "ops/topk/entries.h"
#include "ops/topk/select.h"

/* Some of the scores to select among. */
typedef struct tkg_stretch {
    u32 begin, end;
} tkg_stretch;

/* Starts to load the block's capacity of scores from `origin`, or what is left of the stretch. */
TKG_DEVICE void request_chunk(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                              tkg_stretch stretch, u32 origin, tkg_held *held) {
    held->count = min_u32(minus_or_zero(stretch.end, origin), block_capacity(block));
    request_held(block, reader_of(params, block, row, origin, held->count), held, params->dtype);
}

/* Rewrites loaded scores as the keys of their ranks. */
TKG_DEVICE void hold_rank_keys(const tkg_params *params, const tkg_block *block, tkg_held *held) {
    prepare_quads(params, held->quads, block->vectors);
    hold_keys(order_of(params), block, held, true);
}

TKG_DEVICE u64 held_entry(const tkg_params *params, const tkg_block *block, const tkg_held *keys,
                          u32 origin, u32 vector, u32 element) {
    return entry_of(params, keys->quads[vector].at[element],
                    params->keep_first + origin + slot_of(block, vector, element));
}

/* The entries that are still in doubt: by their keys at first, and once those are all the same, by
 * their indices. */
typedef struct tkg_doubt {
    tkg_bounds words;
    u32 shift; /* a bin holds 2^shift words */
    u32 key;   /* that they share; 0 until then */
} tkg_doubt;

TKG_DEVICE void bin_if_in_doubt(const tkg_doubt *doubt, u64 entry) {
    const u32 key = (u32)(entry >> 32), depth = doubt->words.high - (doubt->key ? (u32)entry : key);
    if ((depth <= doubt->words.high - doubt->words.low) & ((doubt->key == 0) | (key == doubt->key)))
        add_to_bin(histogram(), depth >> doubt->shift, 1);
}

TKG_DEVICE void bin_stretch(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            tkg_stretch stretch, const tkg_doubt *doubt) {
    TKG_UNROLL_BY(1)
    for (u32 origin = stretch.begin; origin < stretch.end; origin += block_capacity(block)) {
        tkg_held held;
        request_chunk(params, block, row, stretch, origin, &held);
        hold_rank_keys(params, block, &held);
        const u32 live = live_marks(block, &held);
        TKG_UNROLL
        for (u32 vector = 0; vector < block->vectors; vector++) {
            TKG_UNROLL
            for (u32 element = 0; element < 4; element++)
                if (live & mark_of(vector, element))
                    bin_if_in_doubt(doubt,
                                    held_entry(params, block, &held, origin, vector, element));
        }
    }
}

/* What a block searches: listed entries, or if `list` is NULL, its stretch of the row. */
typedef struct tkg_source {
    const u64 *list;
    tkg_stretch stretch;
    tkg_bounds keys; /* of the whole team's */
} tkg_source;

/* A full key that the team's best `need` reach, and at most `slack` others. Each round settles ten
 * bits. */
TKG_DEVICE u64 find_cut(const tkg_params *params, tkg_block *block, const tkg_row *row,
                        tkg_source source, u32 need, u32 slack) {
    tkg_doubt doubt = {source.keys, 0, 0};
    for (;;) {
        if (doubt.words.low == doubt.words.high) {
            if (doubt.key) break;
            const u32 first = params->tie_flip, last = (row->live_length - 1) ^ params->tie_flip;
            const tkg_doubt tied = {
                {min_u32(first, last), max_u32(first, last)}, 0, doubt.words.low};
            doubt = tied;
        }
        doubt.shift = minus_or_zero(simt_top_bit((doubt.words.high - doubt.words.low) | 1), 9);
        if (source.list) {
            TKG_UNROLL_BY(4)
            for (u32 n = simt_thread(); n < source.stretch.end; n += block->threads)
                bin_if_in_doubt(&doubt, source.list[n]);
        } else {
            bin_stretch(params, block, row, source.stretch, &doubt);
        }
        const tkg_found found = search_bins(search_of(block), &block->team, need);
        doubt.words.high -= found.bin << doubt.shift;
        doubt.words.low =
            max_u32(doubt.words.low, minus_or_zero(doubt.words.high, (1U << doubt.shift) - 1));
        need = found.need;
        if (found.population - need <= slack) break;
    }
    return doubt.key ? (u64)doubt.key << 32 | doubt.words.low : (u64)doubt.words.low << 32;
}

#endif
