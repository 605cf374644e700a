#include "ops/topk/check/patterns.h"

#include <string.h>

#include "templates/ops/topk/sample_layout.h"
#include "topkgen.h"

/* Well above any normal draw, and exact in every score type. */
static const float high_score = 16;

const char *tkg_pattern_name(const tkg_pattern *pattern) {
#define NAME(id, name) name,
    static const char *const names[] = {TKG_PATTERN_SHAPES(NAME)};
#undef NAME
    if (pattern->shape == TKG_PATTERN_DISTRIBUTION)
        return tkg_distribution_names[pattern->distribution];
    return names[pattern->shape];
}

static float ulps_above(float value, uint32_t ulps) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits += ulps;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

/* Walking a row, says yes exactly *wanted times, at uniformly random places. */
static bool is_chosen(tkg_random *random, int32_t *wanted, int32_t left) {
    if (*wanted == 0 || tkg_random_between(random, 1, left) > *wanted) return false;
    --*wanted;
    return true;
}

enum { SPECIAL_KINDS = 4 };

static float special_score(tkg_random *random, int32_t kind) {
    const uint32_t bits = (uint32_t)tkg_random_bits(random);
    const float sign = bits >> 31 ? -1 : 1;
    const float specials[SPECIAL_KINDS] = {ulps_above(sign * INFINITY, 1 + (bits % 0x7FFFFF)),
                                           INFINITY, -INFINITY, sign * 0.0F};
    return specials[kind % SPECIAL_KINDS];
}

/* The score of one of the pattern's `count` chosen places; `nth` counts them down to 0. */
static float chosen_score(const tkg_pattern *pattern, tkg_random *random, int32_t nth) {
    const uint32_t bits = (uint32_t)tkg_random_bits(random);
    switch (pattern->shape) {
    case TKG_PATTERN_CLUSTER:
        return ulps_above(high_score, bits % (uint32_t)pattern->count);
    case TKG_PATTERN_TWO_CLUSTERS:
        return ulps_above(high_score, (((uint32_t)nth % 2) << pattern->bit) |
                                          (bits & ((1U << pattern->bit) - 1) & 15));
    case TKG_PATTERN_PLATEAU:
        return high_score;
    case TKG_PATTERN_MINUS_ZEROS:
        return 0;
    case TKG_PATTERN_INFINITIES:
        return INFINITY;
    case TKG_PATTERN_FLOOD:
        return bits % 2 ? special_score(random, nth) : tkg_random_unit(random) - 0.5F;
    case TKG_PATTERN_SPRINKLED:
        return special_score(random, nth);
    case TKG_PATTERN_PAST_HALF:
        return 65505 + (1e6F * tkg_random_unit(random));
    case TKG_PATTERN_FEW_FINITE:
        return -1e4F * tkg_random_unit(random);
    default:
        return (float)(1 + (((int64_t)nth * 7919) % pattern->count)) / 64;
    }
}

static float other_score(const tkg_pattern *pattern, tkg_random *random, float base) {
    switch (pattern->shape) {
    case TKG_PATTERN_NARROW:
        return 1 + (tkg_random_unit(random) / 256);
    case TKG_PATTERN_RELU:
        return base > 1.28F ? base - 1.28F : 0;
    case TKG_PATTERN_POSITIVES:
        return 0;
    case TKG_PATTERN_SIGNED_ZEROS:
        return tkg_random_one_in(random, 2) ? 0.0F : -0.0F;
    case TKG_PATTERN_MINUS_ZEROS:
        return -0.0F;
    case TKG_PATTERN_FEW_FINITE:
        return -INFINITY;
    case TKG_PATTERN_FLOOD:
        return special_score(random, pattern->turn);
    default:
        return base;
    }
}

static void scatter(const tkg_pattern *pattern, tkg_random *random, int32_t k, float *scores,
                    int32_t length) {
    const bool straddles_cut =
        pattern->shape == TKG_PATTERN_CLUSTER || pattern->shape == TKG_PATTERN_PLATEAU;
    int32_t above = straddles_cut ? k / 3 : 0;
    int32_t wanted =
        above + (pattern->count * (pattern->shape == TKG_PATTERN_TWO_CLUSTERS ? 2 : 1));
    for (int32_t i = 0; i < length; i++) {
        if (!is_chosen(random, &wanted, length - i))
            scores[i] = other_score(pattern, random, scores[i]);
        else if (is_chosen(random, &above, wanted + 1))
            scores[i] = high_score * (2 + tkg_random_unit(random));
        else
            scores[i] = chosen_score(pattern, random, wanted);
    }
}

static void move_sampled(const tkg_pattern *pattern, uint32_t skew, float *scores,
                         uint32_t length) {
    const uint32_t first_run = (skew + TKG_SAMPLE_RUN - 1) / TKG_SAMPLE_RUN;
    const uint32_t end_run = (skew + length) / TKG_SAMPLE_RUN;
    if (end_run <= first_run) return;
    const float shift = pattern->shape == TKG_PATTERN_SAMPLED ? high_score : -high_score;
    const uint32_t picks =
        tkg_sample_picks(length, pattern->sample_rate, (uint32_t)pattern->sample_threads);
    for (uint32_t pick = 0; pick < picks; pick++) {
        const uint32_t run = first_run + tkg_sample_run(pick, (uint32_t)pattern->sample_threads,
                                                        end_run - first_run, 0);
        float *sampled = scores + (run * TKG_SAMPLE_RUN - skew);
        /* A run that is picked twice moves once. */
        for (uint32_t i = 0; i < TKG_SAMPLE_RUN; i++)
            if (sampled[i] / shift < 0.5F) sampled[i] += shift;
    }
}

/* Patterns that are made of the score type's own bits. */
static uint32_t raw_score(tkg_pattern_shape shape, tkg_random *random, int32_t dtype) {
    const uint32_t sign = dtype == TOPKGEN_F32 ? 1U << 31 : 1U << 15;
    const uint32_t least_normal = (const uint32_t[]){1U << 23, 1U << 7, 1U << 10}[dtype];
    const uint32_t infinity = sign - least_normal;
    const uint32_t bits = (uint32_t)tkg_random_bits(random);
    const uint32_t fraction = bits & (least_normal - 1);
    if (shape == TKG_PATTERN_ANY_BITS) return bits;
    if (shape == TKG_PATTERN_SUBNORMALS) return (bits & sign) | fraction;
    if (shape == TKG_PATTERN_ALL_NAN) return (bits & sign) | infinity | (fraction ? fraction : 1);
    const uint32_t specials[] = {
        0, 0, 1, least_normal - 1, least_normal, infinity - 1, infinity, infinity + 1, sign - 1};
    return (bits & sign) | TKG_RANDOM_ITEM(random, specials);
}

void tkg_fill_pattern(const tkg_pattern *pattern, tkg_random *random, int32_t k, int32_t dtype,
                      uint32_t skew, float *scratch, void *scores, int32_t length) {
    const tkg_pattern_shape shape = pattern->shape;
    if (shape >= TKG_PATTERN_ALL_NAN && shape <= TKG_PATTERN_ANY_BITS) {
        for (int32_t i = 0; i < length; i++) {
            const uint32_t bits = raw_score(shape, random, dtype);
            if (dtype == TOPKGEN_F32)
                ((uint32_t *)scores)[i] = bits;
            else
                ((uint16_t *)scores)[i] = (uint16_t)bits;
        }
        return;
    }
    tkg_generate_scores(pattern->distribution, tkg_random_bits(random), scratch, length);
    if (shape == TKG_PATTERN_SPREAD) {
        for (int64_t i = 0; i < k && length > 0; i++)
            scratch[i * length / k] += high_score;
    } else if (shape == TKG_PATTERN_LAST_WINS) {
        if (length > 0) scratch[length - 1] = high_score;
    } else if (shape == TKG_PATTERN_SAMPLED || shape == TKG_PATTERN_UNSAMPLED) {
        move_sampled(pattern, skew, scratch, (uint32_t)length);
    } else if (shape != TKG_PATTERN_DISTRIBUTION) {
        scatter(pattern, random, k, scratch, length);
    }
    for (int32_t i = 0; pattern->negated && i < length; i++)
        if (isfinite(scratch[i])) scratch[i] = -scratch[i];
    tkg_store_scores(scores, dtype, scratch, (size_t)length);
}
