/* The integer keys that rank scores. */
#ifndef TKG_BLOCKS_KEYS_H
#define TKG_BLOCKS_KEYS_H

#include "blocks/basics.h"

#define TKG_MINUS_INFINITY_BITS 0xFF800000U
#define TKG_LOWEST_KEY 0x007FFFFFU /* of -inf */
#define TKG_INFINITY_KEY 0xFF800000U
#define TKG_MINUS_ZERO_KEY 0x7FFFFFFFU

TKG_DEVICE float minus_infinity(void) {
    return simt_float(TKG_MINUS_INFINITY_BITS);
}

/* Orders numbers as unsigned integers, with -0 just below +0. */
TKG_DEVICE u32 key_of_number(float number) {
    const u32 bits = simt_bits(number);
    return bits ^ ((u32)((int32_t)bits >> 31) | 0x80000000U);
}
TKG_DEVICE float number_of_key(u32 key) {
    return simt_float(key ^ (~(u32)((int32_t)key >> 31) | 0x80000000U));
}

/* How equal scores rank. */
typedef struct tkg_order {
    float zero;      /* added to a score: +0 merges the zeros, -0 keeps them apart */
    u32 tie_flip;    /* position ^ tie_flip is larger for the position that wins a tie */
    bool is_applied; /* the scores already rank as their bits do, NaNs too */
} tkg_order;

/* Unless the order is applied, NaN ranks as -inf. */
TKG_DEVICE u32 key_of_score(float score, tkg_order order) {
    if (order.is_applied) return key_of_number(score);
    return key_of_number(simt_fmax(score + order.zero, minus_infinity()));
}
/* A total order: of two scores, the one with the larger full key wins. */
TKG_DEVICE u64 full_key(float score, u32 position, tkg_order order) {
    return (u64)key_of_score(score, order) << 32 | (position ^ order.tie_flip);
}

#endif
