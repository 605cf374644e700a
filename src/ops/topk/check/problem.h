/* A case made real in host memory, with the reference's answer. */
#ifndef TKG_CHECK_PROBLEM_H
#define TKG_CHECK_PROBLEM_H

#include "ops/topk/check/cases.h"

/* X(member of topkgen_args), outputs first. */
#define TKG_PROBLEM_ARRAYS(X)                                                                      \
    X(out)                                                                                         \
    X(out_indices)                                                                                 \
    X(out_values)                                                                                  \
    X(scores)                                                                                      \
    X(row_starts)                                                                                  \
    X(lengths)                                                                                     \
    X(row_ends)                                                                                    \
    X(seq_lens)                                                                                    \
    X(offsets)                                                                                     \
    X(page_table)                                                                                  \
    X(row_to_batch)                                                                                \
    X(table_starts)                                                                                \
    X(token_lens)

#define TKG_ARRAY_ID(name) TKG_ARRAY_##name,
enum { TKG_PROBLEM_ARRAYS(TKG_ARRAY_ID) TKG_ARRAY_COUNT, TKG_OUTPUT_COUNT = TKG_ARRAY_scores };
#undef TKG_ARRAY_ID

enum { TKG_POISON = 0xA5, TKG_DIFFERENCE_SIZE = 256 };

/* An input ends where its allocation does; an output has poison on both sides. */
typedef struct tkg_array {
    size_t bytes; /* of the allocation; 0 if the call has no such array */
    size_t lead;  /* bytes before the first element */
    size_t element_bytes, pitch_bytes;
    /* The parts that hold data: all of it, or each row where the pitch is huge. */
    size_t spans, span_bytes;
} tkg_array;

/* One allocation for each array, on the host or on a device. */
typedef struct tkg_memory {
    uint8_t *at[TKG_ARRAY_COUNT];
} tkg_memory;

typedef struct tkg_problem {
    tkg_case of;
    uint64_t seed;
    topkgen_args args; /* checked; points into `host` */
    tkg_array arrays[TKG_ARRAY_COUNT];
    tkg_memory host;   /* the inputs, and the right outputs */
    tkg_memory actual; /* room for a back end's outputs; its inputs are those of `host` */
    int32_t *live_lengths;
} tkg_problem;

/* Problems of one case have arrays of the same sizes. Destroy it even if this fails. */
topkgen_status tkg_problem_create(const tkg_case *of, uint64_t seed, tkg_problem *problem);
void tkg_problem_destroy(tkg_problem *problem);

/* The call, on other memory. */
topkgen_args tkg_problem_args(const tkg_problem *problem, const tkg_memory *memory);

void tkg_problem_poison_actual(tkg_problem *problem);

/* Whether `actual` is right, padding included. If not, says where it first differs. */
bool tkg_problem_is_solved(const tkg_problem *problem, char difference[TKG_DIFFERENCE_SIZE]);

#endif
