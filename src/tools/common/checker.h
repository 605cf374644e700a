/* What `topkgen verify` asks of an operator. Each defines tkg_NAME_checker in its check/ folder. */
#ifndef TKG_CHECKER_H
#define TKG_CHECKER_H

#include "core/handle.h"
#include "tools/common/problem.h"
#include "tools/common/random.h"
#include "variants.h"

/* The kinds of case that the runner adds after an operator's own. The first three run on two
 * streams, and the rest share the GPU. */
typedef enum tkg_stream_kind {
    TKG_STREAM_REPLAYS,
    TKG_STREAM_PDL,
    TKG_STREAM_BUSY,
    TKG_STREAM_GREEN,
    TKG_STREAM_NEIGHBOUR,
    TKG_STREAM_RELEASE,
    TKG_STREAM_KIND_COUNT
} tkg_stream_kind;

enum { TKG_MOST_OWN_KINDS = TKG_MOST_KINDS - TKG_STREAM_KIND_COUNT };

typedef struct tkg_case_request {
    const topkgen_handle *gpu; /* or NULL */
    bool small;                /* tiny cases that reach every level, instead of the list */
    uint64_t seed;
    int64_t random_rows; /* in random cases, together */
    int64_t most_scores; /* in one random case */
} tkg_case_request;

/* Which problem to make of a case. Only stream cases are narrowed or shortened. */
typedef struct tkg_variant {
    uint64_t seed;
    bool narrow;     /* a quarter as wide; nothing else may change an array's size */
    bool short_rows; /* as when an engine captures a graph */
} tkg_variant;

/* One call of a problem. Everything that it points to is in the memory of the handle's device. */
typedef struct tkg_trial {
    const tkg_problem *problem;
    const tkg_memory *memory;
    topkgen_handle *handle;
    tkg_override override;  /* without a route, use the public calls */
    void *plan, *workspace; /* each may be NULL */
    size_t workspace_bytes;
    bool release_late;
    void *stream;
} tkg_trial;

typedef enum tkg_plan_kind {
    TKG_PLAN_NONE,
    TKG_PLAN_FRESH,
    TKG_PLAN_STALE,   /* made for other lengths */
    TKG_PLAN_DAMAGED, /* fresh, with a few entries changed */
    TKG_PLAN_GARBAGE,
    TKG_PLAN_KIND_COUNT
} tkg_plan_kind;

typedef struct tkg_plan_checker {
    const tkg_level *level; /* whose kernels make a plan */
    size_t (*bytes)(const tkg_problem *problem);
    /* Enqueues the making of a fresh plan, which may be captured. */
    topkgen_status (*make)(const tkg_trial *trial);
    /* Leaves a plan of this kind, or garbage where a fresh one is still to be made. */
    topkgen_status (*spoil)(const tkg_trial *trial, tkg_plan_kind kind, tkg_random *random);
    /* A bad plan costs only time, so no output shows it. Says what is wrong with a host copy of a
     * fresh one, or gives NULL. */
    const char *(*fault)(const tkg_problem *problem, const void *plan);
} tkg_plan_checker;

typedef struct tkg_checker {
    const tkg_operator *op;
    /* Names for --only. A kind's place seeds its cases, so add at the end. */
    const char *const *kinds;
    int32_t kind_count;
    /* The names of what its kernels count in tkg_override.counters. */
    const char *const *rare_paths;
    int32_t rare_path_count;

    void (*add_cases)(tkg_case_list *list, const tkg_case_request *request);
    /* Adds cases whose lengths and contents differ with the seed, and that have no huge pitch. */
    void (*add_stream_case)(tkg_case_list *list, int32_t kind, const tkg_case_request *request);
    /* Shrinks a case until it costs about `most_scores`; false if it cannot. */
    bool (*trim_case)(tkg_case *item, int64_t most_scores);
    void (*describe_case)(const tkg_case *item, char text[TKG_CASE_TEXT_SIZE]);

    size_t problem_bytes;
    /* Fills in that many zeroed bytes, with the reference's answer in `host`. */
    topkgen_status (*create_problem)(const tkg_case *of, tkg_variant variant, tkg_problem *problem);
    /* tkg_problem_is_solved(), unless a back end may round differently from the reference. */
    bool (*is_solved)(const tkg_problem *problem, char difference[TKG_DIFFERENCE_SIZE]);

    /* Enqueues the call, which may be captured. */
    topkgen_status (*call)(const tkg_trial *trial);

    /* The rest is optional. */

    /* Adds cases whose answer is exact. For `green` and `neighbour`, their routes want much of the
     * GPU. For `release` they reach every level, and have at most three outputs, of whole words. */
    void (*add_sharing_cases)(tkg_case_list *list, tkg_stream_kind kind,
                              const tkg_case_request *request);
    /* What the public calls ask for. */
    topkgen_status (*workspace_bytes)(topkgen_handle *handle, const tkg_problem *problem,
                                      size_t *bytes);
    bool needs_workspace; /* every call gets that much, on a forced route too */
    const tkg_plan_checker *plans;
    /* Values of tkg_shape.own. Each kernel serves one of them, if the GPU has room for it. */
    const int32_t (*own_sizes)[TKG_OWN_SIZES];
    int32_t own_size_count;
} tkg_checker;

#define TKG_DECLARE_CHECKER(name) extern const tkg_checker tkg_##name##_checker;
TKG_OPERATORS(TKG_DECLARE_CHECKER)
#undef TKG_DECLARE_CHECKER

#endif
