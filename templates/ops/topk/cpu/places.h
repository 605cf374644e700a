/* Ranks a few keys by comparing all pairs, which takes no branch that depends on them. */
#ifndef TKG_CPU_PLACES_H
#define TKG_CPU_PLACES_H

#include "ops/topk/cpu/vector.h"

/* For each of the LANES keys from `first` on, how many of the `count` keys beat it. */
TKG_CPU_INLINE int32_lanes places_of(const int32_t *keys, int32_t count, int32_t first,
                                     bool ties_high) {
    const int32_lanes own = load_lanes(keys + first);
    const int32_t end = first + LANES < count ? first + LANES : count;
    /* A comparison gives -1 for true. A key that wins ties has only to exceed one less. */
    const int32_lanes for_earlier = own - !ties_high, for_later = own - (int32_t)ties_high;
    int32_lanes places = {0};
    for (int32_t i = 0; i < first; i++)
        places -= keys[i] > for_earlier;
    const int32_t flip = -ties_high;
    const int32_lanes turns = (lane_numbers() + first) ^ flip;
    for (int32_t i = first; i < end; i++)
        places -= keys[i] > own + (turns > (i ^ flip));
    for (int32_t i = end; i < count; i++)
        places -= keys[i] > for_later;
    return places;
}

#endif
