#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "ops/topk/launch.h"
#include "templates/ops/topk/sample_layout.h"
#include "tools/bench/decoy.h"
#include "tools/common/scores.h"

enum { LENGTH = 1 << 16 };
static float scores[LENGTH];
static float others[LENGTH];

static double share_between(float least, float most) {
    int count = 0;
    for (int i = 0; i < LENGTH; i++)
        count += scores[i] >= least && scores[i] <= most;
    return (double)count / LENGTH;
}

static bool same_bytes(const void *a, const void *b) {
    return memcmp(a, b, sizeof scores) == 0;
}

Test(scores, depend_on_the_seed_alone) {
    for (int kind = 0; kind < TKG_DISTRIBUTION_COUNT; kind++) {
        tkg_generate_scores(kind, 7, scores, LENGTH);
        tkg_generate_scores(kind, 7, others, LENGTH);
        cr_expect(same_bytes(scores, others), "%s", tkg_distribution_names[kind]);
        tkg_generate_scores(kind, 8, others, LENGTH);
        const bool fixed =
            kind == TKG_SCORES_EQUAL || kind == TKG_SCORES_RAMP || kind == TKG_SCORES_DESCENDING;
        cr_expect_eq(same_bytes(scores, others), fixed, "%s", tkg_distribution_names[kind]);
    }
}

Test(scores, have_the_stated_shares) {
    const struct {
        tkg_distribution kind;
        float least, most;
        double share;
    } facts[] = {
        {TKG_SCORES_NORMAL, -1, 1, 0.6827},
        {TKG_SCORES_NORMAL, 2, INFINITY, 0.0228},
        {TKG_SCORES_UNIFORM, 0, 0.25F, 0.25},
        {TKG_SCORES_ONE_BIN, 1, 1.01F, 1},
        {TKG_SCORES_TIES, 0, 0, 0.5},
        {TKG_SCORES_TIES, 5, 5, 0.1},
        {TKG_SCORES_MASKED, -INFINITY, -INFINITY, 0.7},
        {TKG_SCORES_MOSTLY_MASKED, -INFINITY, -INFINITY, 0.97},
        {TKG_SCORES_HUGE_MASK, -3e38F, -3e38F, 0.7},
        {TKG_SCORES_NANS, -INFINITY, INFINITY, 0.17},
        {TKG_SCORES_CROWDED, 8, 8.004F, 0.25},
        {TKG_SCORES_EXPONENTS, 1, FLT_MAX, 0.25},
        {TKG_SCORES_BURST, 10, INFINITY, 0.125},
    };
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        tkg_generate_scores(facts[i].kind, 1, scores, LENGTH);
        cr_expect_float_eq(share_between(facts[i].least, facts[i].most), facts[i].share, 0.01, "%s",
                           tkg_distribution_names[facts[i].kind]);
    }
}

Test(scores, of_an_indexer_have_sinks_a_rise_and_correlated_neighbours) {
    tkg_generate_scores(TKG_SCORES_INDEXER, 1, scores, LENGTH);
    double covariance = 0;
    double tail = 0;
    for (int i = 1; i < LENGTH; i++)
        covariance += (scores[i] + 2.0) * (scores[i - 1] + 2.0) / LENGTH;
    for (int i = LENGTH - 128; i < LENGTH; i++)
        tail += scores[i] / 128;
    cr_expect_float_eq(covariance, 0.55, 0.15);
    cr_expect_gt(tail, -0.7);
    cr_expect_gt(scores[0] + scores[1] + scores[2] + scores[3], 8);
}

Test(lengths, follow_their_patterns_within_the_width) {
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_SERVING, 0, 1, 262144), 16384);
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_SERVING, 1, 8, 262144), 35733);
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_CAUSAL, 0, 2048, 8192), 6145);
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_CAUSAL, 0, 2048, 100), 0);
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_MIXED, 0, 8, 131072), 130800);
    cr_expect_eq(tkg_pattern_length(TKG_LENGTHS_MIXED, 0, 8, 100), 100);
}

Test(lengths, that_are_ragged_take_every_value_about_as_often) {
    enum { WIDTH = 64, EACH = 100, ROWS = WIDTH * EACH };
    int counts[WIDTH + 1] = {0};
    for (int row = 0; row < ROWS; row++)
        counts[tkg_pattern_length(TKG_LENGTHS_RAGGED, row, ROWS, WIDTH)]++;
    cr_expect_eq(counts[0], 0);
    for (int length = 1; length <= WIDTH; length++)
        cr_expect_float_eq(counts[length], EACH, 5, "length %d", length);
}

static float f16_value(int bits) {
    const int exponent = bits >> 10;
    return exponent ? ldexpf((float)(1024 + bits % 1024), exponent - 25) : ldexpf((float)bits, -24);
}

static float bf16_value(int bits) {
    const uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

static int misroundings(uint16_t (*round)(float), float (*value)(int), int largest) {
    int count = 0;
    for (int bits = 0; bits < largest; bits++) {
        const float middle = value(bits) + (value(bits + 1) - value(bits)) / 2;
        count += round(value(bits)) != bits || round(-value(bits)) != (bits | 0x8000) ||
                 round(nextafterf(middle, 0)) != bits || round(middle) != bits + bits % 2 ||
                 round(nextafterf(middle, INFINITY)) != bits + 1;
    }
    return count;
}

Test(rounding, is_to_nearest_even_between_every_pair_of_values) {
    cr_expect_eq(misroundings(tkg_round_f16, f16_value, 0x7C00), 0);
    cr_expect_eq(misroundings(tkg_round_bf16, bf16_value, 0x7F7F), 0);
    cr_expect_eq(tkg_round_f16(-3e38F), 0xFC00);
    cr_expect_eq(tkg_round_bf16(-INFINITY), 0xFF80);
    cr_expect_gt(tkg_round_f16(NAN) & 0x7FFF, 0x7C00);
    cr_expect_gt(tkg_round_bf16(NAN) & 0x7FFF, 0x7F80);
}

Test(decoy, moves_what_the_sampler_sees_and_little_else) {
    tkg_launch launch = {.grid_y = 1, .threads = 256};
    tkg_set_params(&launch, &(tkg_params){.solo_sample_rate = 0.03F});
    const uint32_t picks = tkg_sample_picks(LENGTH, 0.03F, 256);
    const double sampled_share = (double)picks * TKG_SAMPLE_RUN / LENGTH;
    tkg_generate_scores(TKG_SCORES_NORMAL, 1, scores, LENGTH);
    tkg_plant_decoy(TKG_DECOY_UNSAMPLED, &launch, scores, LENGTH);
    cr_expect_float_eq(share_between(-40, -20), sampled_share, 128.0 / LENGTH);
    for (uint32_t pick = 0; pick < picks; pick++) {
        const size_t run = tkg_sample_run(pick, 256, LENGTH / TKG_SAMPLE_RUN, 0);
        cr_assert_lt(scores[run * TKG_SAMPLE_RUN], -20);
    }
}
