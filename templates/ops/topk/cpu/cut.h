/* Exact selection among the keys in scratch. */
#ifndef TKG_CPU_CUT_H
#define TKG_CPU_CUT_H

#include "ops/topk/cpu/block.h"

/* The winners are the keys above `key`, and the first `ties` that equal it. */
typedef struct cut {
    int32_t key, ties;
} cut;

enum { SUMS = 4, COUNT_STEP = SUMS * LANES }; /* independent sums keep the adders busy */
_Static_assert((int)COUNT_STEP <= TKG_CPU_BLOCK, "a block of padding must be enough");

/* `keys` is padded to a multiple of COUNT_STEP. */
static int32_t count_above(const int32_t *keys, int32_t count, int32_t bar) {
    int32_lanes sums[SUMS] = {{0}};
    for (const int32_t *at = keys; at < keys + count; at += COUNT_STEP) {
        for (ptrdiff_t i = 0; i < SUMS; i++)
            sums[i] = tally_above(sums[i], load_lanes(at + i * LANES), all_lanes(bar));
    }
    int32_lanes all = sums[0] + sums[1] + sums[2] + sums[3];
    int32_t total = 0;
    for (int lane = 0; lane < LANES; lane++)
        total += all[lane];
    return total;
}

/* Bisects the keys' range: at most 33 counts whatever they hold, each a few vector instructions
 * for dozens of keys. Needs 1 <= k <= count, and pads the keys with a block. */
static cut find_cut(int32_t *keys, int32_t count, int32_t k) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int32_t i = 0; i < count; i++) {
        low = keys[i] < low ? keys[i] : low;
        high = keys[i] > high ? keys[i] : high;
    }
    for (size_t lane = 0; lane < TKG_CPU_BLOCK; lane++)
        keys[(uint32_t)count + lane] = INT32_MIN;

    /* The k-th best key is in [low, high]. Try low first: that is where a plateau usually lies. */
    int32_t above_high = 0;
    for (int32_t bar = low; low < high; bar = (int32_t)(low + ((int64_t)high - low) / 2)) {
        int32_t above = count_above(keys, count, bar);
        if (above == k) return (cut){bar + 1, k};
        if (above > k) {
            low = bar + 1;
        } else {
            high = bar;
            above_high = above;
        }
    }
    return (cut){high, k - above_high};
}

/* The position after the last key that wins its tie, or `count` if they all do. */
static int32_t end_of_ties(const int32_t *keys, int32_t count, cut found) {
    const bit_range tie = {(uint32_t)found.key, 0};
    for (int32_t start = 0; start < count; start += TKG_CPU_BLOCK) {
        uint64_t equal = within32((const char *)(keys + start), tie, tie);
        int32_t ties_here = __builtin_popcountll(equal);
        if (ties_here >= found.ties) {
            while (--found.ties)
                equal &= equal - 1;
            return start + __builtin_ctzll(equal) + 1;
        }
        found.ties -= ties_here;
    }
    return count;
}

/* Moves the indices of the candidates that win to the front, in the order they were in, and their
 * keys too if the selection goes on. */
TKG_CPU_INLINE void keep_winners(tkg_cpu_scratch scratch, int32_t count, cut found,
                                 bool with_keys) {
    const int32_t split = end_of_ties(scratch.keys, count, found);
    int32_lanes positions = lane_numbers();
    for (ptrdiff_t at = 0, kept = 0; at < count; at += LANES, positions += LANES) {
        const int32_lanes keys = load_lanes(scratch.keys + at),
                          bars = found.key + (positions < split);
        if (with_keys) store_above(scratch.keys + kept, keys, keys, bars);
        kept += store_above(scratch.indices + kept, load_lanes(scratch.indices + at), keys, bars);
    }
}

/* Leaves the k best candidates' indices, ascending. They come in the order in which they win ties.
 */
static void finish(tkg_cpu_scratch scratch, int32_t count, int32_t k, bool ties_high) {
    if (count > k) keep_winners(scratch, count, find_cut(scratch.keys, count, k), false);
    if (ties_high) reverse(scratch.indices, (uint32_t)k);
}

#endif
