/* Seeded scores and row lengths, for benchmarks, tuning and checks. All of it is pure. */
#ifndef TKG_SCORES_H
#define TKG_SCORES_H

#include <stddef.h>
#include <stdint.h>

/* X(id, name). N is a normal draw and U a uniform one from [0, 1). */
#define TKG_DISTRIBUTIONS(X)                                                                       \
    X(NORMAL, "normal")                                                                            \
    X(INDEXER, "indexer")        /* correlated, with sinks at the start and a rise at the end */   \
    X(UNIFORM, "uniform")        /* U */                                                           \
    X(ONE_BIN, "onebin")         /* 1 + 0.01 U */                                                  \
    X(TIES, "ties")              /* half 0, the rest 1 to 5 */                                     \
    X(EQUAL, "equal")            /* all the same */                                                \
    X(RAMP, "ramp")              /* ascending */                                                   \
    X(MASKED, "neginf70")        /* N, with 70% -inf */                                            \
    X(DESCENDING, "descending")  /* a ramp */                                                      \
    X(CROWDED, "crowded")        /* N, below a quarter within 4096 ulps of each other */           \
    X(EXPONENTS, "exponents")    /* any finite value, every exponent as likely */                  \
    X(HUGE_MASK, "hugemask")     /* N, with 70% -3e38 */                                           \
    X(NANS, "nan83")             /* N, with 83% NaN of both signs */                               \
    X(SPARSE, "sparse")          /* 0, with 0.1% positive */                                       \
    X(BURST, "burst")            /* N, with 8192 neighbours raised above the rest */               \
    X(MOSTLY_MASKED, "neginf97") /* N, with 97% -inf */                                            \
    X(RELU, "relu")              /* N, or 0 if that is more */                                     \
    X(RECENT, "recent") /* as in a model: neighbours alike, and winners bunched at the end */      \
    X(ZEROS, "zeros")   /* the same, with 84% to 99.9% of ReLU's zeros */                          \
    X(RECENT_RUNS, "recent16") /* each score 16 times, with 5% noise */                            \
    X(ZEROS_RUNS, "zeros16")

/* X(id, name) */
#define TKG_LENGTH_PATTERNS(X)                                                                     \
    X(FULL, "full")                                                                                \
    X(MIXED, "mixed")     /* 130800, then rows of 2000 */                                          \
    X(SHORT, "short")     /* 2000 */                                                               \
    X(SERVING, "serving") /* width / 128 to width / 2, log-uniform and shuffled */                 \
    X(CAUSAL, "causal")   /* each row one longer than the one before, the last one full */         \
    X(RAGGED, "ragged")   /* 1 to width, evenly spread and shuffled */

#define TKG_DISTRIBUTION_ID(id, name) TKG_SCORES_##id,
typedef enum tkg_distribution {
    TKG_DISTRIBUTIONS(TKG_DISTRIBUTION_ID) TKG_DISTRIBUTION_COUNT
} tkg_distribution;
#undef TKG_DISTRIBUTION_ID

#define TKG_LENGTH_PATTERN_ID(id, name) TKG_LENGTHS_##id,
typedef enum tkg_length_pattern {
    TKG_LENGTH_PATTERNS(TKG_LENGTH_PATTERN_ID) TKG_LENGTH_PATTERN_COUNT
} tkg_length_pattern;
#undef TKG_LENGTH_PATTERN_ID

/* Indexed by the enums, and ended by NULL. */
extern const char *const tkg_distribution_names[TKG_DISTRIBUTION_COUNT + 1];
extern const char *const tkg_length_pattern_names[TKG_LENGTH_PATTERN_COUNT + 1];

/* One row of `length` live scores. Different seeds, neighbours too, give unrelated rows. */
void tkg_generate_scores(tkg_distribution distribution, uint64_t seed, float *scores,
                         int32_t length);

/* The live length of one row of a batch, from 0 to width. */
int32_t tkg_pattern_length(tkg_length_pattern pattern, int64_t row, int64_t rows, int32_t width);

/* To nearest, ties to even. A NaN stays a NaN of the same sign. */
uint16_t tkg_round_bf16(float value);
uint16_t tkg_round_f16(float value);

/* Stores `count` scores as `dtype` (TOPKGEN_F32, _BF16 or _F16). The arrays do not overlap. */
void tkg_store_scores(void *to, int32_t dtype, const float *from, size_t count);

#endif
