/* A small seeded generator (SplitMix64): every check can be repeated from its seed. */
#ifndef TKG_CHECK_RANDOM_H
#define TKG_CHECK_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct tkg_random {
    uint64_t state;
} tkg_random;

static inline uint64_t tkg_random_bits(tkg_random *random) {
    uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

/* Generators of one seed and different salts are unrelated. */
static inline tkg_random tkg_random_for(uint64_t seed, uint64_t salt) {
    tkg_random random = {seed};
    random.state = tkg_random_bits(&random) ^ (salt * 0xD1342543DE82EF95U);
    return (tkg_random){tkg_random_bits(&random)};
}

/* Both ends are included. */
static inline int32_t tkg_random_between(tkg_random *random, int32_t least, int32_t most) {
    const uint64_t count = (uint64_t)((int64_t)most - least) + 1;
    return (int32_t)(least + (int64_t)(((tkg_random_bits(random) >> 32) * count) >> 32));
}

static inline bool tkg_random_one_in(tkg_random *random, int32_t odds) {
    return tkg_random_between(random, 1, odds) == 1;
}

static inline float tkg_random_unit(tkg_random *random) {
    return (float)(tkg_random_bits(random) >> 40) * 0x1p-24F;
}

/* Each doubling from least (at least 1) to most is as likely as any other. */
static inline int32_t tkg_random_scale(tkg_random *random, int32_t least, int32_t most) {
    return (int32_t)(least * pow((most + 1.0) / least, tkg_random_unit(random)));
}

#define TKG_COUNT_OF(array) ((int32_t)(sizeof(array) / sizeof *(array)))
#define TKG_RANDOM_ITEM(random, array)                                                             \
    ((array)[tkg_random_between(random, 0, TKG_COUNT_OF(array) - 1)])

#endif
