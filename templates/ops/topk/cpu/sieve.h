/* One pass over a row that collects the scores from a given key up.
 *
 * It starts at the end that wins ties, so an earlier candidate always beats an equal later one.
 * When the buffer fills, only its k best stay and later scores must beat them outright: memory
 * stays O(k), and a plateau is collected once. */
#ifndef TKG_CPU_SIEVE_H
#define TKG_CPU_SIEVE_H

#include "ops/topk/cpu/cut.h"
#include "ops/topk/cpu/filter.h"

enum {
    CHUNK_BLOCKS = 64,    /* blocks tested before their survivors are fetched, still from L1 */
    PREFETCH_BLOCKS = 16, /* keeps memory busy while that happens */
    CACHE_LINE = 64,
};

typedef struct sieve {
    const tkg_cpu_row *row;
    tkg_cpu_scratch *scratch;
    int32_t least; /* the least key that may still win */
    int32_t count; /* candidates in scratch */
    int32_t room;  /* the buffer is full at this many */
    int32_t taken; /* candidates ever added */
} sieve;

TKG_CPU_INLINE uint64_t reverse_bits(uint64_t mask) {
    mask = (mask & 0x5555555555555555U) << 1 | (mask >> 1 & 0x5555555555555555U);
    mask = (mask & 0x3333333333333333U) << 2 | (mask >> 2 & 0x3333333333333333U);
    mask = (mask & 0x0F0F0F0F0F0F0F0FU) << 4 | (mask >> 4 & 0x0F0F0F0F0F0F0F0FU);
    return __builtin_bswap64(mask);
}

/* Appends the indices of a block's survivors. It writes four at a time, wanted or not, because
 * a branch on each bit would be mispredicted. */
TKG_CPU_INLINE int32_t *append_indices(int32_t *end, uint64_t mask, int32_t start, bool backwards) {
    int32_t *new_end = end + __builtin_popcountll(mask);
    int32_t flip = backwards ? TKG_CPU_BLOCK - 1 : 0;
    if (backwards) mask = reverse_bits(mask);
    do {
        for (int i = 0; i < 4; i++) {
            *end++ = start + (__builtin_ctzll(mask | UINT64_C(1) << 63) ^ flip);
            mask &= mask - 1;
        }
    } while (mask);
    return new_end;
}

/* Adopts the indices appended up to `end`, and fetches their keys. */
TKG_CPU_INLINE void add_keys(score_format format, sieve *state, const int32_t *end) {
    int32_t *keys = state->scratch->keys;
    const int32_t *indices = state->scratch->indices;
    const char *scores = state->row->scores;
    int32_t old_count = state->count, count = (int32_t)(end - indices);
    for (int32_t i = old_count; i < count; i++)
        keys[i] = bits_at(format, scores, indices[i]);
    const bool are_own_keys = state->least > 0 && !format.smallest && !format.nan_high;
    if (!are_own_keys)
        for (int32_t i = old_count; i < count; i++)
            keys[i] = key_of(format, keys[i]);
    state->count = count;
    state->taken += count - old_count;
}

/* The index at which the pass's `block`-th whole block starts. */
TKG_CPU_INLINE int32_t block_start(const tkg_cpu_row *row, int32_t block) {
    return row->ties_high ? row->length - (block + 1) * TKG_CPU_BLOCK : block * TKG_CPU_BLOCK;
}

/* Sieves blocks [first, last), or fewer if the buffer fills. Returns the next block to do. */
TKG_CPU_INLINE int32_t sieve_chunk(score_format format, sieve *state, int32_t first, int32_t last) {
    const tkg_cpu_row row = *state->row;
    const filter test = filter_from(format, state->least);
    const ptrdiff_t block_bytes = TKG_CPU_BLOCK * (ptrdiff_t)format.size;
    const ptrdiff_t step = row.ties_high ? -block_bytes : block_bytes;
    const bool more_follows = last + PREFETCH_BLOCKS <= row.length / TKG_CPU_BLOCK;
    const ptrdiff_t ahead = more_follows ? PREFETCH_BLOCKS * step : 0;

    uint64_t masks[CHUNK_BLOCKS];
    int32_t blocks[CHUNK_BLOCKS];
    size_t hits = 0;
    ptrdiff_t offset = block_start(&row, first) * (ptrdiff_t)format.size;
    for (int32_t block = first; block < last; block++, offset += step) {
        for (ptrdiff_t line = 0; line < block_bytes; line += CACHE_LINE)
            __builtin_prefetch(row.scores + offset + ahead + line);
        uint64_t mask = wanted_in(format, row.scores + offset, test);
        masks[hits] = mask;
        blocks[hits] = block;
        hits += mask != 0;
    }

    int32_t *end = state->scratch->indices + state->count;
    const int32_t *full = state->scratch->indices + state->room;
    size_t hit = 0;
    for (; hit < hits && end < full; hit++) {
        int32_t start = block_start(&row, blocks[hit]);
        uint64_t mask =
            without_unwanted(format, score_at(format, row.scores, start), test, masks[hit]);
        end = row.ties_high ? append_indices(end, mask, start, true)
                            : append_indices(end, mask, start, false);
    }
    add_keys(format, state, end);
    return hit < hits ? blocks[hit] : last;
}

/* Sieves what is left after the whole blocks, from a copy: nothing past the row may be read. */
TKG_CPU_INLINE void sieve_remainder(score_format format, sieve *state) {
    const tkg_cpu_row *row = state->row;
    int32_t left = row->length % TKG_CPU_BLOCK;
    int32_t start = row->ties_high ? 0 : row->length - left;
    char block[TKG_CPU_BLOCK * sizeof(float)] = {0};
    memcpy(block, score_at(format, row->scores, start), (size_t)left * format.size);
    const filter test = filter_from(format, state->least);
    uint64_t mask = wanted_in(format, block, test);
    mask = without_unwanted(format, block, test, mask) & ((UINT64_C(1) << left) - 1);
    int32_t *end = state->scratch->indices + state->count;
    add_keys(format, state, append_indices(end, mask, start, row->ties_high));
}

/* True if scratch now holds all the winners. False if the first state->least was a bad guess:
 * fewer than k scores reach it, or more than `patience` do and are not merely its equals. */
TKG_CPU_INLINE bool sieve_row(score_format format, sieve *state, int32_t patience) {
    const int32_t k = state->row->k, blocks = state->row->length / TKG_CPU_BLOCK;
    for (int32_t block = 0; block < blocks;) {
        int32_t last = block + CHUNK_BLOCKS < blocks ? block + CHUNK_BLOCKS : blocks;
        block = sieve_chunk(format, state, block, last);
        if (state->count < state->room) continue;
        cut found = find_cut(state->scratch->keys, state->count, k);
        if (found.key > state->least && state->taken > patience) return false;
        keep_winners(*state->scratch, state->count, found, true);
        state->least = found.key + 1;
        state->count = k;
        state->room = TKG_CPU_ROOM(k);
        if (found.key >= top_key(format)) return true; /* nothing can beat them */
    }
    sieve_remainder(format, state);
    return state->count >= k || state->least == floor_key(format);
}

#endif
