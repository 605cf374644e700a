/* Puts a row's winners in score order. */
#ifndef TKG_CPU_SORT_H
#define TKG_CPU_SORT_H

#include "ops/topk/cpu/keys.h"
#include "ops/topk/cpu/places.h"

enum {
    MOST_COUNTED = 16 * LANES, /* up to here, comparing all pairs beats sorting by digits */
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
};

static void sort_by_counting(tkg_cpu_scratch *scratch, int32_t count, bool ties_high) {
    int32_t *keys = scratch->keys, *indices = scratch->indices;
    int32_t unsorted[MOST_COUNTED];
    for (int32_t first = 0; first < count; first += LANES)
        store_lanes(unsorted + first, load_lanes(indices + first));
    for (int32_t first = 0; first < count; first += LANES) {
        int32_t places[LANES];
        store_lanes(places, places_of(keys, count, first, ties_high));
        for (int32_t lane = 0; lane < LANES && first + lane < count; lane++)
            indices[places[lane]] = unsorted[first + lane];
    }
}

/* A stable radix sort on the distance from the best key, which seldom needs all its digits. It
 * moves the winners between the first and the second `count` slots of scratch. */
static void sort_by_digits(tkg_cpu_scratch *scratch, int32_t count, bool ties_high) {
    if (ties_high) {
        reverse(scratch->keys, (uint32_t)count);
        reverse(scratch->indices, (uint32_t)count);
    }
    uint32_t *distances = (uint32_t *)scratch->keys, *moved_distances = distances + count;
    int32_t *indices = scratch->indices, *moved_indices = indices + count;
    int32_t best = INT32_MIN;
    for (int32_t i = 0; i < count; i++)
        best = scratch->keys[i] > best ? scratch->keys[i] : best;
    uint32_t used_bits = 0;
    for (int32_t i = 0; i < count; i++) {
        distances[i] = (uint32_t)best - distances[i];
        used_bits |= distances[i];
    }
    for (int shift = 0; shift < 32; shift += DIGIT_BITS) {
        if ((used_bits >> shift) % DIGIT_VALUES == 0) continue;
        uint32_t starts[DIGIT_VALUES] = {0};
        for (int32_t i = 0; i < count; i++)
            starts[(distances[i] >> shift) % DIGIT_VALUES]++;
        for (uint32_t digit = 0, start = 0; digit < DIGIT_VALUES; digit++) {
            const uint32_t size = starts[digit];
            starts[digit] = start;
            start += size;
        }
        for (int32_t i = 0; i < count; i++) {
            const uint32_t distance = distances[i];
            const uint32_t to = starts[(distance >> shift) % DIGIT_VALUES]++;
            moved_distances[to] = distance;
            moved_indices[to] = indices[i];
        }
        uint32_t *free_distances = distances;
        int32_t *free_indices = indices;
        distances = moved_distances;
        indices = moved_indices;
        moved_distances = free_distances;
        moved_indices = free_indices;
    }
    if (indices != scratch->indices)
        memcpy(scratch->indices, indices, (size_t)count * sizeof *indices);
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
        sort_by_counting(scratch, count, row->ties_high);
    else
        sort_by_digits(scratch, count, row->ties_high);
}

#endif
