/* The benchmark's cases. Each runs warm and cold, at its own k or else at every k. */
#ifndef TKG_SUITES_H
#define TKG_SUITES_H

#include "tools/bench/timing.h"

/* X(id, name): how a call differs from the plain one. */
#define TKG_VARIATIONS(X)                                                                          \
    X(PLAIN, "plain")                                                                              \
    X(TIES_HIGH, "ties-high")                                                                      \
    X(ZEROS_ORDERED, "zeros-ordered")                                                              \
    X(POOLS, "pools-of-4")                                                                         \
    X(UNALIGNED, "unaligned")                                                                      \
    X(SAMPLED_WIN, "sampled-win")                                                                  \
    X(SAMPLED_LOSE, "sampled-lose")                                                                \
    X(NAN_HIGH, "nan-high")                                                                        \
    X(SMALLEST, "smallest")                                                                        \
    X(DROP_MASKED, "drop-masked")                                                                  \
    X(KEPT_ENDS, "kept-ends")                                                                      \
    X(INT64, "int64")                                                                              \
    X(COUNTS, "counts")                                                                            \
    X(PAGE_STRIDE, "page-stride")                                                                  \
    X(SCORE_ORDER, "score-order")                                                                  \
    X(BARE, "bare")                                                                                \
    X(BARE_KEPT_ENDS, "bare-kept-ends")                                                            \
    X(UNSORTED, "unsorted")                                                                        \
    X(SORTED, "sorted")

#define TKG_VARIATION_ID(id, name) TKG_VARY_##id,
typedef enum tkg_variation { TKG_VARIATIONS(TKG_VARIATION_ID) TKG_VARIATION_COUNT } tkg_variation;
#undef TKG_VARIATION_ID

extern const char *const tkg_variation_names[TKG_VARIATION_COUNT];

/* Indexed by TOPKGEN_F32, _BF16 and _F16. */
extern const char *const tkg_bench_dtype_names[3];

/* What a case's time is divided by. */
typedef enum tkg_comparison {
    TKG_COMPARE_NOTHING,
    TKG_COMPARE_BASE,  /* the time of the last case that is compared with nothing */
    TKG_COMPARE_GROWTH /* the time of the case before, scaled to this one's bytes */
} tkg_comparison;

typedef struct tkg_bench_case {
    int64_t rows;
    int32_t width, dtype;
    tkg_length_pattern lengths;
    tkg_distribution scores;
    tkg_variation variation;
    tkg_comparison comparison;
    int32_t k;     /* 0 means each k of the run */
    int32_t max_k; /* 0 means no limit */
    bool planned;
} tkg_bench_case;

/* A decode batch of unequal rows gets a plan, as it would in an engine. */
static inline bool tkg_wants_plan(tkg_length_pattern lengths) {
    return lengths != TKG_LENGTHS_FULL && lengths != TKG_LENGTHS_CAUSAL &&
           lengths != TKG_LENGTHS_RAGGED;
}

enum { TKG_MAX_BENCH_CASES = 256, TKG_MAX_SUITE_KS = 6, TKG_SUITE_COUNT = 17 };

typedef struct tkg_bench_cases {
    tkg_bench_case at[TKG_MAX_BENCH_CASES];
    int count;
} tkg_bench_cases;

typedef struct tkg_suite {
    const char *name;
    void (*list)(tkg_bench_cases *cases); /* appends */
    bool standard;                        /* runs by default */
    bool floor;                           /* its cases are worth comparing with the floor */
    int32_t ks[TKG_MAX_SUITE_KS];         /* in place of the usual ones; 0 ends them */
} tkg_suite;

extern const tkg_suite tkg_suites[TKG_SUITE_COUNT];

tkg_workload tkg_bench_workload(const tkg_bench_case *bench_case, int32_t k);

#endif
