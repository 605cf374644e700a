/* Top-k's cases, which the tests and `topkgen verify` share. */
#ifndef TKG_CHECK_CASES_H
#define TKG_CHECK_CASES_H

#include "ops/topk/check/patterns.h"
#include "ops/topk/operator.h"
#include "tools/common/checker.h"

/* X(id, name) */
#define TKG_CASE_KINDS(X)                                                                          \
    X(WIDE, "wide")           /* rows up to the width limit */                                     \
    X(CROWDED, "crowded")     /* more scores near the cut than a buffer holds */                   \
    X(PLATEAU, "plateau")     /* equal scores at the cut */                                        \
    X(PADDING, "padding")     /* infinities, which padding must not outrank */                     \
    X(NANS, "nan")            /* and other special values */                                       \
    X(ZEROS, "zeros")         /* of both signs, under each rule */                                 \
    X(LENGTHS, "lengths")     /* negative, tiny, near k, past the width; in every form */          \
    X(EDGES, "edges")         /* of the kernels' capacities */                                     \
    X(TABLE, "table")         /* the edges of the dispatch table in use */                         \
    X(STATE, "state")         /* long and short rows by turns */                                   \
    X(BATCH, "batch")         /* one tied row, alone and in batches */                             \
    X(ALIGNMENT, "alignment") /* odd pitches and bases */                                          \
    X(OFFSETS, "offsets")     /* past 32 bits */                                                   \
    X(POOLS, "pools")                                                                              \
    X(WILD, "wild")       /* nonsense in lengths, starts and tables */                             \
    X(TOOLKIT, "toolkit") /* what some compilers have got wrong */                                 \
    X(KERNELS, "kernels") /* every k and score type, at widths for every level */                  \
    X(SAMPLER, "sampler") /* winners only where the sample looks, or only elsewhere */             \
    X(RANDOM, "random")                                                                            \
    X(OPTIONS, "options") /* of full calls, alone and together */                                  \
    X(RANKING, "ranking") /* every order of special values, with the cut on each of them */        \
    X(LARGE_K, "large-k")                                                                          \
    X(SHORT_ROWS, "short-rows")                                                                    \
    X(TEAMS, "teams")     /* of blocks, that sort together or overflow */                          \
    X(MODEL, "model")     /* scores like a model's */                                              \
    X(BALANCE, "balance") /* unequal rows in a pool, with no plan */

#define TKG_KIND_ID(id, name) TKG_KIND_##id,
enum { TKG_CASE_KINDS(TKG_KIND_ID) TKG_KIND_COUNT };
#undef TKG_KIND_ID

typedef enum tkg_length_form {
    TKG_FORM_LENGTHS,
    TKG_FORM_ENDS,
    TKG_FORM_SEQ_LENS,
    TKG_FORM_NONE
} tkg_length_form;

typedef enum tkg_translation_mode {
    TKG_TRANSLATE_NONE,
    TKG_TRANSLATE_OFFSETS,
    TKG_TRANSLATE_PAGES
} tkg_translation_mode;

enum { TKG_LISTED_LENGTHS = 24 };

/* Zero is the default of everything after k. */
typedef struct tkg_topk_case {
    tkg_case base;
    int32_t rows, width, k;
    int32_t dtype, ties, zeros;
    tkg_pattern pattern;
    bool same_rows;

    int32_t order, nan;
    bool smallest; /* also negates the pattern's finite scores, so that it keeps its point */
    bool drop_masked;
    int32_t keep_first, keep_last;

    /* Rows past the list repeat its last length. With no list they are full, random, or grow
     * from 1. */
    int32_t lengths[TKG_LISTED_LENGTHS], length_count;
    bool random_lengths, growing_lengths;
    tkg_length_form form;
    int32_t next_n, compress_ratio;
    bool starts;
    bool wild; /* some device values are nonsense, and the table is too small */

    tkg_translation_mode translation;
    int32_t page_size; /* 0 means 64 */
    int32_t page_stride;
    bool far; /* offsets and pages come from the ends of int32's range */
    bool row_to_batch, table_starts;
    int32_t pool_size, tail;
    bool token_lens, out_indices, out_values, out_int64, out_counts;

    int64_t scores_pitch, out_pitch, table_pitch; /* the inputs' may be TOPKGEN_SAME_ROW */
    int32_t scores_shift, out_shift;              /* elements past an aligned address */

    /* For runs that trim their cases. */
    int32_t least_rows;
    bool spare; /* it is slow on an emulator, and other cases are much like it */
} tkg_topk_case;

/* For a designated initialiser. */
#define TKG_LENGTHS(...)                                                                           \
    .lengths = {__VA_ARGS__}, .length_count = sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)

static inline void tkg_add_topk_case(tkg_case_list *list, int32_t kind, tkg_topk_case item) {
    tkg_add_case(list, kind, &item, sizeof item);
}

/* Every kind of fault that top-k kernels have had in production. */
void tkg_add_fault_cases(tkg_case_list *list);
/* The options of full calls, large k and short rows. */
void tkg_add_option_cases(tkg_case_list *list);
/* Tiny cases that reach every level, for slow checkers. */
void tkg_add_small_cases(tkg_case_list *list);
/* The edges of this CUDA handle's table. */
void tkg_add_table_cases(tkg_case_list *list, const topkgen_handle *handle);
/* Rows that mislead the sampler of this GPU's kernels. */
void tkg_add_sampler_cases(tkg_case_list *list, const tkg_limits *limits, bool small);
/* Full calls on teams of this GPU's kernels. */
void tkg_add_team_cases(tkg_case_list *list, const tkg_limits *limits, bool small);
/* Scores like a model's, and unequal rows without a plan, on this GPU's kernels. */
void tkg_add_serving_cases(tkg_case_list *list, const tkg_limits *limits, bool small);
/* For tkg_checker.add_sharing_cases. */
void tkg_add_sharing_cases(tkg_case_list *list, tkg_stream_kind kind,
                           const tkg_case_request *request);
/* Adds cases until they hold `rows` rows; none has more than `most_scores` scores. */
void tkg_add_random_cases(tkg_case_list *list, uint64_t seed, int64_t rows, int64_t most_scores);

/* Draws the options of a case that has its shape, and may add a few rows. Half stay plain calls. */
void tkg_choose_topk_options(tkg_random *random, tkg_topk_case *item);

/* Drops rows until the case costs at most `most_scores`; false if even one row is far too long,
 * or if the case is spare and does not fit as it is. */
bool tkg_trim_topk_case(tkg_case *base, int64_t most_scores);

void tkg_describe_topk_case(const tkg_case *base, char text[TKG_CASE_TEXT_SIZE]);
/* Appends all but the shape and the scores. */
void tkg_describe_topk_options(const tkg_topk_case *item, char text[TKG_CASE_TEXT_SIZE]);

#endif
