#include "tools/common/scores.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "topkgen.h"

#define NAME(id, name) name,
const char *const tkg_distribution_names[] = {TKG_DISTRIBUTIONS(NAME) NULL};
const char *const tkg_length_pattern_names[] = {TKG_LENGTH_PATTERNS(NAME) NULL};
#undef NAME

enum { BURST_LENGTH = 8192, REPEATS = 16, MIXED_LONG_ROW = 130800, SHORT_ROW = 2000 };

typedef struct draws {
    uint64_t state;
    float spare_normal;
    bool has_spare;
} draws;

/* SplitMix64. */
static uint64_t draw_bits(draws *from) {
    uint64_t bits = from->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

static float draw_uniform(draws *from) {
    return (float)(draw_bits(from) >> 40) * 0x1p-24F;
}

/* Marsaglia's polar method, which makes two at a time. */
static float draw_normal(draws *from) {
    from->has_spare = !from->has_spare;
    if (!from->has_spare) return from->spare_normal;
    for (;;) {
        const uint64_t bits = draw_bits(from);
        const float x = (float)(int32_t)(uint32_t)bits * 0x1p-31F;
        const float y = (float)(int32_t)(uint32_t)(bits >> 32) * 0x1p-31F;
        const float square = (x * x) + (y * y);
        if (square >= 1 || square == 0) continue;
        const float scale = sqrtf(-2 * logf(square) / square);
        from->spare_normal = y * scale;
        return x * scale;
    }
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void generate_indexer(draws *from, float *scores, int32_t length) {
    float slow = 0;
    for (int32_t i = 0; i < length; i++) {
        slow = (0.95F * slow) + (0.3122F * draw_normal(from));
        const float z = (0.7F * slow) + (0.7F * draw_normal(from));
        const float excess = z > 1 ? z - 1 : 0;
        const int32_t age = length - 1 - i;
        /* Past this age the rise is below fp32's resolution. */
        const float rise = age < 8192 ? 3 * expf((float)-age / 256) : 0;
        scores[i] = -2 + z + (0.5F * excess * excess) + rise + (i < 4 ? 6.0F : 0.0F);
    }
}

/* A normal draw that keeps `memory` of the one before. */
static float drift(draws *from, float last, float memory) {
    return (memory * last) + (sqrtf(1 - (memory * memory)) * draw_normal(from));
}

/* Fitted to sums of relu(q . k) over the heads of a language model: to their autocorrelation, their
 * share of zeros, and where their winners lie. */
static void generate_attention(draws *from, bool mostly_zeros, int32_t repeats, float *scores,
                               int32_t length) {
    const float dead = mostly_zeros ? 1.7F + (1.7F * draw_uniform(from)) : -0.55F;
    const float rise = mostly_zeros ? 1.6F : 2.4F;
    float word = 0;
    float passage = 0;
    float score = 0;
    for (int32_t i = 0; i < length; i++) {
        if (i % repeats == 0) {
            word = drift(from, word, 0.6F);
            passage = drift(from, passage, 0.99F);
            const float place = (float)i / (float)length;
            const float z = (0.3F * draw_normal(from)) + (0.75F * word) + (0.45F * passage);
            score = 12 * fmaxf(z + (rise * place * place) - dead, 0) + (i == 0 ? 120.0F : 0.0F);
        }
        scores[i] = repeats > 1 ? score * fabsf(1 + (0.05F * draw_normal(from))) : score;
    }
}

static float normal_or(draws *from, float other, float share_of_other) {
    return draw_uniform(from) < share_of_other ? other : draw_normal(from);
}

static float draw_score(tkg_distribution distribution, draws *from, int32_t index) {
    switch (distribution) {
    case TKG_SCORES_UNIFORM:
        return draw_uniform(from);
    case TKG_SCORES_ONE_BIN:
        return 1 + (0.01F * draw_uniform(from));
    case TKG_SCORES_TIES: {
        const uint64_t level = draw_bits(from) % 10;
        return level < 5 ? 0 : (float)(level - 4);
    }
    case TKG_SCORES_EQUAL:
        return 1;
    case TKG_SCORES_RAMP:
        return (float)index;
    case TKG_SCORES_DESCENDING:
        return (float)-index;
    case TKG_SCORES_MASKED:
        return normal_or(from, -INFINITY, 0.7F);
    case TKG_SCORES_MOSTLY_MASKED:
        return normal_or(from, -INFINITY, 0.97F);
    case TKG_SCORES_HUGE_MASK:
        return normal_or(from, -3e38F, 0.7F);
    case TKG_SCORES_NANS:
        return normal_or(from, float_of((uint32_t)draw_bits(from) | 0x7FC00000U), 0.83F);
    case TKG_SCORES_CROWDED:
        return normal_or(from, float_of(bits_of(8) + (uint32_t)(draw_bits(from) % 4096)), 0.25F);
    case TKG_SCORES_EXPONENTS: {
        const uint64_t bits = draw_bits(from);
        return float_of(((uint32_t)bits & 0x807FFFFFU) | ((uint32_t)(bits >> 32) % 255 << 23));
    }
    case TKG_SCORES_RELU:
        return fmaxf(draw_normal(from), 0);
    case TKG_SCORES_SPARSE:
        return draw_uniform(from) < 0.001F ? 1 + draw_uniform(from) : 0;
    default:
        return draw_normal(from);
    }
}

void tkg_generate_scores(tkg_distribution distribution, uint64_t seed, float *scores,
                         int32_t length) {
    draws from = {.state = seed};
    from.state = draw_bits(&from);
    if (distribution == TKG_SCORES_INDEXER) {
        generate_indexer(&from, scores, length);
        return;
    }
    const bool mostly_zeros =
        distribution == TKG_SCORES_ZEROS || distribution == TKG_SCORES_ZEROS_RUNS;
    const bool in_runs =
        distribution == TKG_SCORES_RECENT_RUNS || distribution == TKG_SCORES_ZEROS_RUNS;
    if (distribution == TKG_SCORES_RECENT || mostly_zeros || in_runs) {
        generate_attention(&from, mostly_zeros, in_runs ? REPEATS : 1, scores, length);
        return;
    }
    for (int32_t i = 0; i < length; i++)
        scores[i] = draw_score(distribution, &from, i);
    if (distribution == TKG_SCORES_BURST && length > BURST_LENGTH) {
        float *burst = scores + (draw_bits(&from) % (uint64_t)(length - BURST_LENGTH));
        for (int32_t i = 0; i < BURST_LENGTH; i++)
            burst[i] += 16;
    }
}

int32_t tkg_pattern_length(tkg_length_pattern pattern, int64_t row, int64_t rows, int32_t width) {
    int64_t length = width;
    if (pattern == TKG_LENGTHS_MIXED) length = row == 0 ? MIXED_LONG_ROW : SHORT_ROW;
    if (pattern == TKG_LENGTHS_SHORT) length = SHORT_ROW;
    if (pattern == TKG_LENGTHS_CAUSAL) length = width - (rows - 1 - row);
    if (pattern == TKG_LENGTHS_SERVING) {
        const double quantile = ((double)(37 * row % rows) + 0.5) / (double)rows;
        length = (int64_t)(width / 128.0 * pow(64, quantile));
    }
    if (pattern == TKG_LENGTHS_RAGGED) {
        const uint32_t fraction = (uint32_t)row * 0x9E3779B9U; /* steps of the golden ratio */
        length = 1 + ((int64_t)fraction * width >> 32);
    }
    if (length < 0) return 0;
    return length < width ? (int32_t)length : width;
}

static uint32_t shift_to_nearest_even(uint32_t bits, uint32_t shift) {
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

uint16_t tkg_round_bf16(float value) {
    const uint32_t bits = bits_of(value);
    return (uint16_t)(isnan(value) ? (bits >> 16) | 0x40 : shift_to_nearest_even(bits, 16));
}

uint16_t tkg_round_f16(float value) {
    const uint32_t sign = (bits_of(value) >> 16) & 0x8000;
    const uint32_t magnitude = bits_of(value) & 0x7FFFFFFF;
    const uint32_t exponent = magnitude >> 23;
    uint32_t half = 0;
    if (isnan(value)) {
        half = 0x7E00;
    } else if (exponent > 127 + 15) {
        half = 0x7C00;
    } else if (exponent >= 127 - 14) {
        half = shift_to_nearest_even(magnitude - ((127U - 15) << 23), 13);
    } else if (exponent >= 127 - 25) {
        half = shift_to_nearest_even((magnitude & 0x7FFFFF) | 0x800000, 126 - exponent);
    }
    return (uint16_t)(sign | half);
}

void tkg_store_scores(void *to, int32_t dtype, const float *from, size_t count) {
    if (dtype == TOPKGEN_F32) {
        if (count > 0) memcpy(to, from, count * sizeof *from);
        return;
    }
    uint16_t *halves = to;
    for (size_t i = 0; i < count; i++)
        halves[i] = dtype == TOPKGEN_BF16 ? tkg_round_bf16(from[i]) : tkg_round_f16(from[i]);
}
