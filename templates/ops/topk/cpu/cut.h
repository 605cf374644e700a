/* Exact selection among the keys in scratch. */
#ifndef TKG_CPU_CUT_H
#define TKG_CPU_CUT_H

#include "ops/topk/cpu/vector.h"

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
        for (ptrdiff_t i = 0; i < SUMS; i++) {
            int32_lanes some;
            memcpy(&some, at + i * LANES, sizeof some);
            sums[i] -= some > bar; /* true is -1 */
        }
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

/* Appends the candidates in [first, last) that are above `bar` to the `kept` before them. */
static int32_t keep_above(tkg_cpu_scratch *scratch, int32_t kept, int32_t first, int32_t last,
                          int32_t bar) {
    int32_t *keys = scratch->keys, *indices = scratch->indices;
    size_t to = (uint32_t)kept;
    for (size_t from = (uint32_t)first; from < (uint32_t)last; from++) {
        int32_t key = keys[from];
        keys[to] = key;
        indices[to] = indices[from];
        to += key > bar;
    }
    return (int32_t)to;
}

/* Moves the candidates that win to the front, in the order they were in. */
static void keep_winners(tkg_cpu_scratch *scratch, int32_t count, cut found) {
    int32_t split = end_of_ties(scratch->keys, count, found);
    int32_t kept = keep_above(scratch, 0, 0, split, found.key - 1);
    keep_above(scratch, kept, split, count, found.key);
}

#endif
