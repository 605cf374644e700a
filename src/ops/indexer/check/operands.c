#include "ops/indexer/check/operands.h"

#include <stddef.h>

#include "tools/common/scores.h"

enum { LARGEST_QUERY = 3, LARGEST_KEY = 5, TIED_KEY_ODDS = 64 };
_Static_assert((1 << 11) > TKG_KEY_DIM * LARGEST_QUERY * LARGEST_KEY, "tensor cores would round");

static float any_sign(tkg_random *random, float value, int32_t odds_of_negative) {
    return tkg_random_one_in(random, odds_of_negative) ? -value : value;
}

static float power_of_two(tkg_random *random, int32_t widest_exponent, int32_t odds_of_negative) {
    const int32_t exponent = tkg_random_between(random, -widest_exponent, widest_exponent);
    const float size = tkg_random_one_in(random, 16) ? 0 : ldexpf(1, exponent);
    return any_sign(random, size, odds_of_negative);
}

/* One in `odds` is drawn, and the rest are zeros of either sign. */
static void draw_integers(tkg_operands kind, tkg_random *random, int32_t largest, int32_t odds,
                          uint8_t *vector) {
    /* From e4m3's subnormals to its largest exponent. */
    const int32_t exponent = kind == TKG_OPERANDS_ORDERED ? tkg_random_between(random, -9, 6) : 0;
    const float unit = ldexpf(1, exponent);
    for (int i = 0; i < TKG_KEY_DIM; i++) {
        const int32_t size =
            tkg_random_one_in(random, odds) ? tkg_random_between(random, 0, largest) : 0;
        vector[i] = tkg_e4m3_bits(any_sign(random, (float)size * unit, 2));
    }
}

/* Returns the scale that brings the largest element to 448. */
static float draw_quantised(tkg_random *random, uint8_t *vector) {
    float values[TKG_KEY_DIM];
    tkg_generate_scores(TKG_SCORES_NORMAL, tkg_random_bits(random), values, TKG_KEY_DIM);
    float largest = 1e-4F;
    for (int i = 0; i < TKG_KEY_DIM; i++)
        largest = fmaxf(largest, fabsf(values[i]));
    const float scale = largest / tkg_e4m3_value(TKG_E4M3_LARGEST);
    for (int i = 0; i < TKG_KEY_DIM; i++)
        vector[i] = tkg_e4m3_bits(values[i] / scale);
    return scale;
}

void tkg_draw_query(tkg_operands kind, tkg_random *random, int32_t heads, uint8_t *q,
                    float *weights) {
    if (kind == TKG_OPERANDS_NORMAL) {
        tkg_generate_scores(TKG_SCORES_NORMAL, tkg_random_bits(random), weights, heads);
        for (ptrdiff_t head = 0; head < heads; head++)
            weights[head] *= draw_quantised(random, q + (head * TKG_KEY_DIM));
        return;
    }
    const bool tied = kind == TKG_OPERANDS_TIED;
    /* A score is -0 only if every term is, so some rows have no positive weight. */
    const int32_t odds_of_negative = tkg_random_one_in(random, 5) ? 1 : 3;
    for (ptrdiff_t head = 0; head < heads; head++) {
        draw_integers(kind, random, tied ? 1 : LARGEST_QUERY, 1, q + (head * TKG_KEY_DIM));
        weights[head] = power_of_two(random, tied ? 0 : 2, odds_of_negative);
    }
}

float tkg_draw_key(tkg_operands kind, tkg_random *random, uint8_t key[TKG_KEY_DIM]) {
    if (kind == TKG_OPERANDS_NORMAL) return draw_quantised(random, key);
    const bool tied = kind == TKG_OPERANDS_TIED;
    draw_integers(kind, random, tied ? 1 : LARGEST_KEY, tied ? TIED_KEY_ODDS : 1, key);
    return tkg_draw_scale(kind, random);
}

float tkg_draw_scale(tkg_operands kind, tkg_random *random) {
    if (kind == TKG_OPERANDS_EXACT) return power_of_two(random, 3, 8);
    if (kind == TKG_OPERANDS_TIED) return power_of_two(random, 0, 8);
    return (2 + (2 * tkg_random_unit(random))) / tkg_e4m3_value(TKG_E4M3_LARGEST);
}
