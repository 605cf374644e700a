/* The oracle against values worked out by hand. */
#include <criterion/criterion.h>
#include <string.h>

#include "ops/indexer/check/operands.h"
#include "topkgen.h"

enum { ONE = 0x38, TWO = 0x40, THREE = 0x44, MINUS = 0x80 };

static uint8_t q[TOPKGEN_MAX_HEADS][TKG_KEY_DIM], key[TKG_KEY_DIM];
static float weights[TOPKGEN_MAX_HEADS];

static tkg_true_score score(int32_t heads, float scale) {
    return tkg_reference_score((const uint8_t *)q, weights, heads, key, scale);
}

static uint32_t bits_of(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

Test(e4m3, known_values) {
    static const struct {
        uint8_t bits;
        float value;
    } known[] = {{0, 0.0F},      {MINUS, -0.0F}, {1, 0x1p-9F},   {7, 0x7p-9F}, {8, 0x1p-6F},
                 {0x39, 1.125F}, {THREE, 3},     {0x78, 256.0F}, {0xFE, -448}};
    for (int32_t i = 0; i < TKG_COUNT_OF(known); i++)
        cr_expect_eq(bits_of(tkg_e4m3_value(known[i].bits)), bits_of(known[i].value), "%d", i);
    cr_expect(isnan(tkg_e4m3_value(0x7F)) && isnan(tkg_e4m3_value(0xFF)));
}

Test(e4m3, rounds_to_nearest_then_even_and_saturates) {
    for (int low = 0; low < TKG_E4M3_LARGEST; low++) {
        const float middle = (tkg_e4m3_value(low) + tkg_e4m3_value(low + 1)) / 2;
        cr_expect_eq(tkg_e4m3_bits(-tkg_e4m3_value(low)), MINUS | low);
        cr_expect_eq(tkg_e4m3_bits(nextafterf(middle, 0)), low);
        cr_expect_eq(tkg_e4m3_bits(middle), low + (low % 2));
        cr_expect_eq(tkg_e4m3_bits(nextafterf(middle, INFINITY)), low + 1);
    }
    cr_expect_eq(tkg_e4m3_bits(480), TKG_E4M3_LARGEST);
    cr_expect_eq(tkg_e4m3_bits(-INFINITY), MINUS | TKG_E4M3_LARGEST);
    cr_expect_eq(tkg_e4m3_bits(NAN), TKG_E4M3_NAN);
}

Test(reference, only_positive_heads_count) {
    key[0] = TWO, key[127] = MINUS | THREE;
    q[0][0] = THREE, q[0][127] = ONE, weights[0] = 0.5F;         /* 6 - 3 */
    q[1][0] = ONE, q[1][127] = TWO, weights[1] = 10;             /* 2 - 6 */
    q[2][0] = ONE, q[2][127] = MINUS | ONE, weights[2] = -0.25F; /* 2 + 3 */
    q[3][0] = ONE, weights[3] = 100;                             /* not a head */
    const tkg_true_score result = score(3, -4);
    cr_expect(result.value == -1 && result.ordered == -1);
    cr_expect_eq(result.magnitude, 4 * ((0.5 * 9) + (10 * 8) + (0.25 * 5)));
}

/* Of 2^24, 1 and -2^24, the 1 survives only where the other two meet first. */
static float sum_of_three(int large, int one, int opposite) {
    memset(weights, 0, sizeof weights);
    weights[large] = 0x1p24F, weights[one] = 1, weights[opposite] = -0x1p24F;
    key[0] = q[large][0] = q[one][0] = q[opposite][0] = ONE;
    cr_expect_eq(score(TOPKGEN_MAX_HEADS, 1).value, 1);
    return score(TOPKGEN_MAX_HEADS, 1).ordered;
}

Test(reference, heads_meet_in_the_stated_order) {
    cr_expect_eq(sum_of_three(0, 56, 8), 1); /* every eighth, in turn */
    cr_expect_eq(sum_of_three(0, 8, 56), 0);
    cr_expect_eq(sum_of_three(0, 1, 56), 1); /* then neighbours */
    cr_expect_eq(sum_of_three(0, 8, 1), 0);
    cr_expect_eq(sum_of_three(0, 2, 1), 1); /* then pairs, and fours */
    cr_expect_eq(sum_of_three(4, 0, 6), 1);
    cr_expect_eq(sum_of_three(0, 2, 4), 0);
}

Test(reference, a_zero_is_negative_only_if_every_term_is) {
    for (int head = 0; head < TOPKGEN_MAX_HEADS; head++)
        weights[head] = -1;
    cr_expect_eq(bits_of(score(32, 1).ordered), bits_of(-0.0F));
    cr_expect_eq(bits_of(score(32, -1).ordered), 0);
    cr_expect_eq(bits_of(score(33, 1).ordered), 0, "padding has weights of +0");
}

Test(reference, any_nan_gives_the_one_nan) {
    cr_expect_eq(bits_of(score(2, -NAN).ordered), TKG_NAN_SCORE_BITS);
    q[1][5] = MINUS | TKG_E4M3_NAN;
    cr_expect_eq(score(1, 1).value, 0);
    const tkg_true_score truth = score(2, 1);
    cr_expect(isnan(truth.value) && bits_of(truth.ordered) == TKG_NAN_SCORE_BITS);
    cr_expect(tkg_score_is_within(truth.ordered, &truth, 0));
    cr_expect_not(tkg_score_is_within(NAN, &truth, 1) || tkg_score_is_within(0, &truth, 1));
    key[127] = TKG_E4M3_NAN;
    cr_expect(isnan(score(1, 1).value));
}

Test(reference, the_bound_is_epsilon_times_the_magnitude) {
    const tkg_true_score truth = {.value = 3, .magnitude = 64};
    cr_expect(tkg_score_is_within(2, &truth, TKG_ANY_EPSILON));
    cr_expect_not(tkg_score_is_within(4.001F, &truth, TKG_ANY_EPSILON));
    cr_expect_not(tkg_score_is_within(NAN, &truth, TKG_ANY_EPSILON));
}

Test(operands, only_some_kinds_round_and_one_has_many_zeros) {
    enum { DRAWS = 200 };
    tkg_random random = {1};
    for (tkg_operands kind = 0; kind < TKG_OPERANDS_COUNT; kind++) {
        int rounded = 0, zeros = 0, negative_zeros = 0;
        for (int i = 0; i < DRAWS; i++) {
            tkg_draw_query(kind, &random, 32, (uint8_t *)q, weights);
            const tkg_true_score truth = score(32, tkg_draw_key(kind, &random, key));
            cr_assert(tkg_score_is_within(truth.ordered, &truth, TKG_FP32_EPSILON));
            rounded += truth.ordered != truth.value;
            zeros += truth.ordered == 0;
            negative_zeros += truth.ordered == 0 && signbit(truth.ordered);
        }
        cr_expect(kind <= TKG_OPERANDS_TIED ? rounded == 0 : rounded > DRAWS / 2, "%d", kind);
        if (kind == TKG_OPERANDS_TIED) cr_expect(zeros > DRAWS / 4 && negative_zeros > 0);
    }
}
