/* Ranks a few keys by comparing all pairs, which takes no branch that depends on them. */
#ifndef TKG_CPU_PLACES_H
#define TKG_CPU_PLACES_H

#include "ops/topk/cpu/vector.h"

enum { MOST_COUNTED = 48 + 2 * LANES }; /* up to here, this beats sorting by digits */

/* For each of the LANES keys from `first` on, how many of the `count` keys beat it. No key, nor the
 * padding up to a whole vector, is INT32_MIN. */
TKG_CPU_INLINE int32_lanes places_of(const int32_t *keys, int32_t count, int32_t first,
                                     bool ties_high) {
    /* A key that wins the tie has only to exceed one less. A window that slides over these says in
     * which lanes it does. */
    static const int32_t nudges[48] = {[16] = -1, -1, -1, -1, -1, -1, -1, -1,
                                       -1,        -1, -1, -1, -1, -1, -1, -1};
    const int32_t *nudge = nudges + (ties_high ? 32 : 15);
    const int32_lanes own = load_lanes(keys + first);
    const int32_t end = first + LANES < count ? first + LANES : count;
    int32_lanes places = {0};
    for (int32_t i = 0; i < first; i++)
        places = tally_above(places, all_lanes(keys[i]), own - !ties_high);
    for (int32_t i = first; i < end; i++)
        places = tally_above(places, all_lanes(keys[i]), own + load_lanes(nudge--));
    for (int32_t i = end; i < count; i++)
        places = tally_above(places, all_lanes(keys[i]), own - (int32_t)ties_high);
    return places;
}

/* The k-th best of `count` keys, a multiple of LANES. */
TKG_CPU_INLINE int32_t kth_by_counting(const int32_t *keys, int32_t count, int32_t k) {
    int32_lanes found = {0};
    for (int32_t first = 0; first < count; first += LANES)
        found |= load_lanes(keys + first) & (places_of(keys, count, first, false) == k - 1);
    int32_t key = 0;
    for (int32_t lane = 0; lane < LANES; lane++)
        key |= found[lane];
    return key;
}

/* Moves the indices of the k best candidates to the front, in the order they were in. Padding must
 * be below them. */
TKG_CPU_INLINE void keep_by_counting(tkg_cpu_scratch scratch, int32_t count, int32_t k,
                                     bool ties_high) {
    int32_t *kept = scratch.indices;
    for (int32_t first = 0; first < count; first += LANES)
        kept += store_above(kept, load_lanes(scratch.indices + first), all_lanes(k),
                            places_of(scratch.keys, count, first, ties_high));
}

/* Puts the indices of up to MOST_COUNTED candidates in score order. */
TKG_CPU_INLINE void sort_by_counting(tkg_cpu_scratch scratch, int32_t count, bool ties_high) {
    int32_t *unsorted = scratch.indices + MOST_COUNTED, *places = scratch.keys + MOST_COUNTED;
    for (int32_t first = 0; first < count; first += LANES) {
        store_lanes(unsorted + first, load_lanes(scratch.indices + first));
        store_lanes(places + first, places_of(scratch.keys, count, first, ties_high));
    }
    for (int32_t i = 0; i < count; i++)
        scratch.indices[places[i]] = unsorted[i];
}

#endif
