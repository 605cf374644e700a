/* The indexer's calls that are timed, and its suites. All of it is pure. */
#ifndef TKG_INDEX_CASES_H
#define TKG_INDEX_CASES_H

#include "tools/common/scores.h"

/* X(id, name): how an engine passes the keys and the windows. */
#define TKG_PHASES(X)                                                                              \
    X(DECODE, "decode")               /* shuffled pages, with seq_lens and next_n */               \
    X(PREFILL, "prefill")             /* dense keys end to end, with row_starts and row_ends */    \
    X(PAGED_PREFILL, "paged-prefill") /* shuffled pages, with row_to_batch and row_ends */

#define TKG_PHASE_ID(id, name) TKG_PHASE_##id,
typedef enum tkg_phase { TKG_PHASES(TKG_PHASE_ID) TKG_PHASE_COUNT } tkg_phase;
#undef TKG_PHASE_ID

/* As an option lists its choices. */
#define TKG_PHASE_WORD(id, name) "|" name
#define TKG_PHASE_WORDS (&TKG_PHASES(TKG_PHASE_WORD)[1])

/* Indexed by the enum, and ended by NULL. */
extern const char *const tkg_phase_names[TKG_PHASE_COUNT + 1];

/* Each request has rows / requests neighbouring rows. They are its newest tokens, so each has one
 * key more than the one before, and the last has all. */
typedef struct tkg_index_case {
    tkg_phase phase;
    int32_t heads, requests, rows;
    int32_t keys;               /* the most that a request can have: what its table row holds */
    tkg_length_pattern lengths; /* of the requests */
} tkg_index_case;

/* The keys that a request has. */
int32_t tkg_request_keys(const tkg_index_case *of, int32_t request);

/* The call's width: `keys`, or for dense keys those of all requests. */
int64_t tkg_index_width(const tkg_index_case *of);

enum { TKG_INDEX_BENCH_K = 2048, TKG_MAX_INDEX_CASES = 512, TKG_INDEX_SUITE_COUNT = 3 };

typedef struct tkg_index_cases {
    tkg_index_case at[TKG_MAX_INDEX_CASES];
    int count;
} tkg_index_cases;

typedef struct tkg_index_suite {
    const char *name;
    void (*list)(tkg_index_cases *cases); /* appends */
} tkg_index_suite;

extern const tkg_index_suite tkg_index_suites[TKG_INDEX_SUITE_COUNT];

#endif
