/* Puts a row's winners in score order. */
#ifndef TKG_CPU_SORT_H
#define TKG_CPU_SORT_H

#include "ops/topk/cpu/keys.h"
#include "ops/topk/cpu/places.h"

enum {
    MOST_DIGIT_BITS = 10,
    MOST_ROUGHLY_SORTED = 1 << 15, /* beyond this, two digits leave too much to do */
};

/* Winners, each with its key's distance from the best. */
typedef struct entries {
    uint32_t *distances;
    int32_t *indices;
} entries;

static inline int bit_width(uint32_t number) {
    return number ? 32 - __builtin_clz(number) : 0;
}

static void move_by_digit(entries from, entries to, int32_t count, int shift, int digit_bits) {
    const uint32_t last_digit = (1U << digit_bits) - 1;
    uint32_t starts[1 << MOST_DIGIT_BITS];
    memset(starts, 0, sizeof *starts << digit_bits);
#pragma GCC unroll 4
    for (int32_t i = 0; i < count; i++)
        starts[from.distances[i] >> shift & last_digit]++;
    uint32_t start = 0;
#pragma GCC unroll 4
    for (uint32_t digit = 0; digit <= last_digit; digit++) {
        const uint32_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
#pragma GCC unroll 4
    for (int32_t i = 0; i < count; i++) {
        const uint32_t distance = from.distances[i];
        const uint32_t place = starts[distance >> shift & last_digit]++;
        to.distances[place] = distance;
        to.indices[place] = from.indices[i];
    }
}

/* A stable radix sort on the bits from `low` to before `high`. Digits come in pairs, so the entries
 * move to the slots after them and back. */
static void sort_by_bits(entries all, int32_t count, int low, int high) {
    const entries spare = {all.distances + count, all.indices + count};
    const int digits = high - low <= 2 * MOST_DIGIT_BITS ? 2 : 4;
    const int digit_bits = (high - low + digits - 1) / digits;
    const int lowest = high > digits * digit_bits ? high - digits * digit_bits : 0;
    for (int shift = lowest; shift < high; shift += 2 * digit_bits) {
        move_by_digit(all, spare, count, shift, digit_bits);
        move_by_digit(spare, all, count, shift + digit_bits, digit_bits);
    }
}

/* A stable insertion sort, which gives up before it costs more than the digits would. */
static bool finish_by_insertion(entries all, int32_t count) {
    int32_t moves_left = 2 * count;
    for (int32_t i = 1; i < count; i++) {
        const uint32_t distance = all.distances[i];
        if (distance >= all.distances[i - 1]) continue;
        const int32_t index = all.indices[i];
        int32_t place = i;
        for (; place > 0 && distance < all.distances[place - 1]; place--) {
            all.distances[place] = all.distances[place - 1];
            all.indices[place] = all.indices[place - 1];
        }
        all.distances[place] = distance;
        all.indices[place] = index;
        moves_left -= i - place;
        if (moves_left < 0) return false;
    }
    return true;
}

/* The two top digits nearly always tell the winners apart, so it tries those first. */
static void sort_by_digits(tkg_cpu_scratch scratch, int32_t count, bool ties_high) {
    if (ties_high) reverse_candidates(scratch, count);
    const entries all = {(uint32_t *)scratch.keys, scratch.indices};
    int32_t best = INT32_MIN;
    for (int32_t i = 0; i < count; i++)
        best = scratch.keys[i] > best ? scratch.keys[i] : best;
    uint32_t used_bits = 0;
    for (int32_t i = 0; i < count; i++) {
        all.distances[i] = (uint32_t)best - all.distances[i];
        used_bits |= all.distances[i];
    }
    if (used_bits == 0) return;
    const int low = __builtin_ctz(used_bits), high = bit_width(used_bits);
    const int wanted_bits = bit_width((uint32_t)count - 1);
    const int rough_bits = 2 * (wanted_bits < MOST_DIGIT_BITS ? wanted_bits : MOST_DIGIT_BITS);
    if (high - low > rough_bits && count <= MOST_ROUGHLY_SORTED) {
        sort_by_bits(all, count, high - rough_bits, high);
        if (finish_by_insertion(all, count)) return;
    }
    sort_by_bits(all, count, low, high);
}

TKG_CPU_INLINE void fetch_keys(score_format format, const char *scores, tkg_cpu_scratch *scratch,
                               int32_t count) {
    int32_t *keys = scratch->keys;
    format.drops = false; /* a masked score that is kept takes its own place */
    for (int32_t i = 0; i < count; i++)
        keys[i] = key_of(format, bits_at(format, scores, scratch->indices[i]));
}

/* scratch->indices holds `count` winners of the row, ascending. */
static void sort_winners(const tkg_cpu_row *row, tkg_cpu_scratch *scratch, int32_t count) {
    store_lanes(scratch->keys + count, all_lanes(0));
    if (row->dtype == TOPKGEN_F32)
        fetch_keys(format_of(row, 4), row->scores, scratch, count);
    else
        fetch_keys(format_of(row, 2), row->scores, scratch, count);
    if (count <= MOST_COUNTED)
        sort_by_counting(*scratch, count, row->ties_high);
    else
        sort_by_digits(*scratch, count, row->ties_high);
}

#endif
