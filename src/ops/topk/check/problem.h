/* A case of top-k made real, with the reference's answer. */
#ifndef TKG_TOPK_CHECK_PROBLEM_H
#define TKG_TOPK_CHECK_PROBLEM_H

#include "ops/topk/check/cases.h"
#include "ops/topk/fields.h"
#include "tools/common/problem.h"

/* The array of an option has that option's TKG_FIELD_* as its number, and the scores follow. */
enum { TKG_SCORES_ARRAY = TKG_FIELD_COUNT };

typedef struct tkg_topk_problem {
    tkg_problem base;
    tkg_topk_case of;
    topkgen_args args; /* checked; points into base.host */
} tkg_topk_problem;

/* Problems of one case have arrays of the same sizes. Release its base even if this fails. */
topkgen_status tkg_topk_problem_create(const tkg_topk_case *of, uint64_t seed,
                                       tkg_topk_problem *problem);

/* Its first step, for operators that select too: the arrays and the unchecked arguments of `of`. */
void tkg_topk_problem_declare(tkg_topk_problem *problem);

/* Whether its call takes full kernels. */
bool tkg_topk_case_is_full(const tkg_topk_case *of);

/* The call, on other memory. */
topkgen_args tkg_topk_problem_args(const tkg_problem *problem, const tkg_memory *memory);

#endif
