#include "ops/indexer/check/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "topkgen.h"

/* Every e4m3 value is a whole number of 512ths, so integers sum their products exactly. */
enum { STEPS_IN_ONE = 512, SIGN = 0x80 };

#define MAGNITUDE(bits) ((bits) < 8 ? (bits) : (8 + ((bits) % 8)) << ((bits) / 8) >> 1)
#define STEPS(bits) ((bits) < SIGN ? MAGNITUDE((bits) % SIGN) : -MAGNITUDE((bits) % SIGN))
#define STEPS_4(from) STEPS(from), STEPS((from) + 1), STEPS((from) + 2), STEPS((from) + 3)
#define STEPS_16(from) STEPS_4(from), STEPS_4((from) + 4), STEPS_4((from) + 8), STEPS_4((from) + 12)
#define STEPS_64(from)                                                                             \
    STEPS_16(from), STEPS_16((from) + 16), STEPS_16((from) + 32), STEPS_16((from) + 48)
static const int32_t steps[256] = {STEPS_64(0), STEPS_64(64), STEPS_64(128), STEPS_64(192)};

float tkg_e4m3_value(uint8_t bits) {
    if (bits % SIGN == TKG_E4M3_NAN) return NAN;
    return copysignf((float)steps[bits] / STEPS_IN_ONE, bits & SIGN ? -1.0F : 1.0F);
}

uint8_t tkg_e4m3_bits(float value) {
    const int sign = signbit(value) ? SIGN : 0;
    if (isnan(value)) return (uint8_t)(sign | TKG_E4M3_NAN);
    const float size = fminf(fabsf(value), tkg_e4m3_value(TKG_E4M3_LARGEST));
    /* Subnormals are as far apart as the values from 2^-6 on. */
    const int exponent = size < 0x1p-6F ? -6 : ilogbf(size);
    return (uint8_t)(sign | ((8 * (exponent + 6)) + (int)rintf(ldexpf(size, 3 - exponent))));
}

static bool has_nan(const uint8_t *vector) {
    return memchr(vector, TKG_E4M3_NAN, TKG_KEY_DIM) ||
           memchr(vector, SIGN | TKG_E4M3_NAN, TKG_KEY_DIM);
}

static double dot(const uint8_t *query, const uint8_t *key, double *magnitude) {
    int64_t sum = 0;
    int64_t sum_of_sizes = 0;
    for (int i = 0; i < TKG_KEY_DIM; i++) {
        const int64_t product = (int64_t)steps[query[i]] * steps[key[i]];
        sum += product;
        sum_of_sizes += llabs(product);
    }
    *magnitude = (double)sum_of_sizes / (STEPS_IN_ONE * STEPS_IN_ONE);
    return has_nan(query) || has_nan(key) ? NAN : (double)sum / (STEPS_IN_ONE * STEPS_IN_ONE);
}

/* Every eighth head, from `first` on. The second comes first. */
static float chain(const float *doubled, const float *halves, int first, int padded_heads) {
    float sum = doubled[first + 8] * halves[first + 8];
    for (int head = first; head < padded_heads; head += 8)
        if (head != first + 8) sum = fmaf(doubled[head], halves[head], sum);
    return sum;
}

tkg_unscaled_score tkg_reference_sum(const uint8_t *q, const float *weights, int32_t heads,
                                     const uint8_t *key) {
    tkg_unscaled_score sum = {0};
    float doubled[TOPKGEN_MAX_HEADS] = {0};
    float halves[TOPKGEN_MAX_HEADS] = {0};
    for (int head = 0; head < heads; head++) {
        double magnitude = 0;
        const double product = dot(q + ((size_t)head * TKG_KEY_DIM), key, &magnitude);
        sum.value += weights[head] * (product < 0 ? 0 : product);
        sum.magnitude += fabsf(weights[head]) * magnitude;
        doubled[head] = (float)product + fabsf((float)product);
        halves[head] = 0.5F * weights[head];
    }
    const int padded_heads = heads > 32 ? 64 : 32;
    for (int i = 0; i < 4; i++)
        sum.quarters[i] = chain(doubled, halves, 2 * i, padded_heads) +
                          chain(doubled, halves, (2 * i) + 1, padded_heads);
    return sum;
}

tkg_true_score tkg_reference_scale(const tkg_unscaled_score *sum, float scale) {
    /* Volatile, so that no compiler fuses a product with the sum that follows. */
    volatile float scaled[4];
    for (int i = 0; i < 4; i++)
        scaled[i] = sum->quarters[i] * scale;
    tkg_true_score score = {.value = sum->value * scale,
                            .magnitude = sum->magnitude * fabsf(scale),
                            .ordered = (scaled[0] + scaled[1]) + (scaled[2] + scaled[3])};
    if (isnan(score.ordered))
        memcpy(&score.ordered, &(uint32_t){TKG_NAN_SCORE_BITS}, sizeof score.ordered);
    return score;
}

bool tkg_score_is_within(float score, const tkg_true_score *truth, double epsilon) {
    uint32_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    if (isnan(truth->value)) return bits == TKG_NAN_SCORE_BITS;
    return fabs(score - truth->value) <= epsilon * truth->magnitude;
}
