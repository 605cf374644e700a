/* The scores from a given key up, as ranges of bit patterns that a block can be tested against. */
#ifndef TKG_CPU_FILTER_H
#define TKG_CPU_FILTER_H

#include "ops/topk/cpu/block.h"
#include "ops/topk/cpu/keys.h"

/* A score passes if it is in `wanted` or `also`, and not in `unwanted`. */
typedef struct filter {
    bit_range wanted, also, unwanted;
    bool has_also, has_unwanted;
} filter;

/* From `first` to `last`, which may wrap, once the format has flipped the sign. */
TKG_CPU_INLINE bit_range range_of(score_format format, uint32_t first, uint32_t last) {
    return (bit_range){first + (format.smallest ? sign_bit(format) : 0), last - first};
}

/* `least` is from floor_key() to top_key(). In a circle, the bit patterns are: the positive numbers
 * rising, NaNs, the negative numbers falling, and NaNs again. */
TKG_CPU_INLINE filter filter_from(score_format format, int32_t least) {
    const uint32_t sign = sign_bit(format), infinity = (uint32_t)format.infinity;
    const uint32_t top = (uint32_t)top_number(format), negative_nan = sign + infinity + 1;
    const bool nans_pass = nan_key(format) >= least;
    if (least > 0) {
        const bool nans_win = nans_pass && format.smallest != format.nan_high;
        return (filter){.wanted = range_of(format, (uint32_t)least, nans_win ? sign - 1 : top),
                        .also = range_of(format, negative_nan, 2 * sign - 1),
                        .has_also = nans_win};
    }
    const int32_t lowest = least > lowest_key(format) ? least : lowest_key(format);
    const uint32_t last = sign + (uint32_t)(-lowest - format.ordered);
    return (filter){.wanted = range_of(format, nans_pass ? negative_nan : 0, last),
                    .unwanted = range_of(format, top + 1, nans_pass ? infinity : sign - 1),
                    .has_unwanted = !nans_pass || top < infinity};
}

/* Which of a block's scores are in either range. The same range twice costs one test. */
TKG_CPU_INLINE uint64_t within(score_format format, const char *block, bit_range one,
                               bit_range other) {
    return format.size == 4 ? within32(block, one, other) : within16(block, one, other);
}

/* Those that pass, and those that are unwanted too. */
TKG_CPU_INLINE uint64_t wanted_in(score_format format, const char *block, filter test) {
    return test.has_also ? within(format, block, test.wanted, test.also)
                         : within(format, block, test.wanted, test.wanted);
}

TKG_CPU_INLINE uint64_t without_unwanted(score_format format, const char *block, filter test,
                                         uint64_t mask) {
    return test.has_unwanted ? mask & ~within(format, block, test.unwanted, test.unwanted) : mask;
}

#endif
