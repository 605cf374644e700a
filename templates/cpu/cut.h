/* Exact selection among a few thousand keys. */
#ifndef TKG_CPU_CUT_H
#define TKG_CPU_CUT_H

#include "cpu/vector.h"

/* The winners are the keys above `key`, and the first `ties` that equal it. */
typedef struct cut {
    int32_t key, ties;
} cut;

enum { SUMS = 4, COUNT_STEP = SUMS * LANES }; /* independent sums keep the adders busy */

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
 * for dozens of keys. Needs 1 <= k <= count, and overwrites COUNT_STEP keys past the end. */
static cut find_cut(int32_t *keys, int32_t count, int32_t k) {
    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int32_t i = 0; i < count; i++) {
        low = keys[i] < low ? keys[i] : low;
        high = keys[i] > high ? keys[i] : high;
    }
    for (int lane = 0; lane < COUNT_STEP; lane++)
        keys[count + lane] = INT32_MIN;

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

/* Moves the k candidates that win at `found` to the front, in the order they were in. */
static void keep_winners(tkg_cpu_scratch *scratch, cut found, int32_t k) {
    int32_t *keys = scratch->keys, *indices = scratch->indices;
    ptrdiff_t kept = 0;
    int32_t bar = found.key - 1;
    for (int32_t i = 0; kept < k; i++) {
        int32_t key = keys[i];
        keys[kept] = key;
        indices[kept] = indices[i];
        kept += key > bar;
        if (__builtin_expect(key == found.key, 0) && --found.ties == 0) bar = found.key;
    }
}

#endif
