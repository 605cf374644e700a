/* Scores built to break a top-k. */
#ifndef TKG_CHECK_PATTERNS_H
#define TKG_CHECK_PATTERNS_H

#include "tools/common/random.h"
#include "tools/common/scores.h"

/* X(id, name). N is a normal draw, U a uniform one, and `count` and `bit` are the pattern's. */
#define TKG_PATTERN_SHAPES(X)                                                                      \
    X(DISTRIBUTION, "")               /* one of the benchmark's */                                 \
    X(NARROW, "narrow")               /* 1 + U / 256 */                                            \
    X(CLUSTER, "cluster")             /* the cut lies among `count` close values */                \
    X(TWO_CLUSTERS, "two-clusters")   /* of `count` each, whose keys first differ at `bit` */      \
    X(PLATEAU, "plateau")             /* the cut lies among `count` equal values */                \
    X(POSITIVES, "positives")         /* `count` distinct ones; the rest are 0 */                  \
    X(RELU, "relu")                   /* max(N - 1.28, 0) */                                       \
    X(SIGNED_ZEROS, "signed-zeros")   /* `count` positives; the rest are +0 or -0 */               \
    X(FEW_FINITE, "few-finite")       /* `count` of them; the rest are -inf */                     \
    X(INFINITIES, "infinities")       /* N, with `count` at +inf */                                \
    X(PAST_HALF, "past-half")         /* N, with `count` above the largest fp16 */                 \
    X(ALL_NAN, "all-nan")             /* of both signs, quiet and signalling */                    \
    X(SPECIALS, "specials")           /* zeros, infinities, NaN, and the ends of the ranges */     \
    X(SUBNORMALS, "subnormals")       /* of the score type, in both signs */                       \
    X(ANY_BITS, "any-bits")           /* of the score type */                                      \
    X(SPREAD, "spread")               /* N, with k winners evenly spaced */                        \
    X(FLOOD, "flood")                 /* all but `count` are NaN, +inf, -inf or zeros, by turns */ \
    X(SPRINKLED, "sprinkled")         /* N, with `count` of those */                               \
    X(LAST_WINS, "last-wins")         /* N, and the maximum comes last */                          \
    X(SAMPLED, "winners-sampled")     /* the scores that the first sample sees are raised */       \
    X(UNSAMPLED, "winners-unsampled") /* they are lowered */                                       \
    X(MINUS_ZEROS, "minus-zeros")     /* `count` are +0, and the rest -0 */

#define TKG_SHAPE_ID(id, name) TKG_PATTERN_##id,
typedef enum tkg_pattern_shape {
    TKG_PATTERN_SHAPES(TKG_SHAPE_ID) TKG_PATTERN_SHAPE_COUNT
} tkg_pattern_shape;
#undef TKG_SHAPE_ID

typedef struct tkg_pattern {
    tkg_pattern_shape shape;
    int32_t count, bit;
    tkg_distribution distribution; /* of the scores that the shape does not set */
    int32_t sample_threads;        /* the sampler to mislead */
    float sample_rate;
    int32_t turn; /* one more in each row */
    bool negated; /* its finite scores are */
} tkg_pattern;

const char *tkg_pattern_name(const tkg_pattern *pattern);

/* Writes `length` scores of `dtype`. `scratch` holds as many floats. `skew` counts the elements
 * between a 32-byte boundary and the row as a device will see it. */
void tkg_fill_pattern(const tkg_pattern *pattern, tkg_random *random, int32_t k, int32_t dtype,
                      uint32_t skew, float *scratch, void *scores, int32_t length);

#endif
