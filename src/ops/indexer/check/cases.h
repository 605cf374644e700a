/* The indexer's cases, which the tests and `topkgen verify` share. */
#ifndef TKG_INDEXER_CASES_H
#define TKG_INDEXER_CASES_H

#include "ops/indexer/check/operands.h"
#include "ops/topk/check/cases.h"

/* X(id, name) */
#define TKG_INDEX_KINDS(X)                                                                         \
    X(HEADS, "heads")                                                                              \
    X(DECODE, "decode")         /* each next_n, in each form */                                    \
    X(PREFILL, "prefill")       /* causal, with one request or many */                             \
    X(LARGE, "large")           /* enough to keep every SM busy for many pages */                  \
    X(WINDOWS, "windows")       /* that start and end anywhere in a page, or are empty */          \
    X(NANS, "nan")              /* in keys, scales, queries and weights */                         \
    X(WILD, "wild")             /* nonsense in lengths, starts and tables */                       \
    X(ALIGNMENT, "alignment")   /* gaps between rows and pages */                                  \
    X(OFFSETS, "offsets")       /* past 32 bits, and at the width limit */                         \
    X(CHUNKS, "chunks")         /* small workspaces, under each of top-k's options */              \
    X(INVARIANCE, "invariance") /* sums that round, in every layout */                             \
    X(RANDOM, "random")

#define TKG_INDEX_KIND_ID(id, name) TKG_INDEX_KIND_##id,
enum { TKG_INDEX_KINDS(TKG_INDEX_KIND_ID) TKG_INDEX_KIND_COUNT };
#undef TKG_INDEX_KIND_ID

typedef enum tkg_window_layout {
    TKG_WINDOWS_AS_LISTED, /* as in top-k's cases */
    /* The rest need lengths or row_ends, and row_starts where a window starts past 0. */
    TKG_WINDOWS_CAUSAL, /* a request's rows grow by one key; dense requests lie side by side */
    TKG_WINDOWS_AT_END  /* as listed, but moved to the last keys */
} tkg_window_layout;

/* Each case calls topkgen_index_scores(), and unless k is 0 topkgen_index_topk() as well. Zero is
 * the default of everything after heads. */
typedef struct tkg_index_case {
    tkg_topk_case select; /* the shape, the windows, and top-k's options */
    int32_t heads;
    tkg_operands operands;
    bool nans;
    bool paged;
    tkg_window_layout windows;
    int32_t requests;       /* that share the rows unequally, where next_n is 0; 0 means 1 */
    int32_t workspace_rows; /* 0 means what the call asks for */
    bool planned;           /* with a plan of nonsense */
    bool selects_last;      /* topkgen_index_scores() comes first */

    int32_t most_pages;
    int64_t q_gap, weights_gap, key_table_gap, page_gap; /* what a pitch adds, in elements */
} tkg_index_case;

static inline void tkg_add_index_case(tkg_case_list *list, int32_t kind, tkg_index_case item) {
    tkg_add_case(list, kind, &item, sizeof item);
}

void tkg_add_listed_index_cases(tkg_case_list *list);
/* Tiny cases that reach every kernel, for slow checkers. */
void tkg_add_small_index_cases(tkg_case_list *list);
/* Adds cases until they hold `rows` rows; none has more than about `most_scores` scores. */
void tkg_add_random_index_cases(tkg_case_list *list, uint64_t seed, int64_t rows,
                                int64_t most_scores);

/* Halves the rows or the width until the case costs at most `most_scores`, or is tiny. */
bool tkg_trim_index_case(tkg_case *base, int64_t most_scores);

void tkg_describe_index_case(const tkg_case *base, char text[TKG_CASE_TEXT_SIZE]);

#endif
