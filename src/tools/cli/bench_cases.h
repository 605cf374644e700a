/* What the options of `topkgen bench` ask it to time. */
#ifndef TKG_BENCH_CASES_H
#define TKG_BENCH_CASES_H

#include "tools/bench/run.h"

enum { TKG_ABSENT = -1 };

/* An option that is absent leaves NULL or 0, or TKG_ABSENT in a choice. */
typedef struct tkg_bench_choice {
    const char *suites, *rows, *widths, *ks, *heads;
    int dtype, scores, lengths, variation, cache, plan, phase;
    int64_t next_n, requests;
    bool no_floor, only_topk;
} tkg_bench_choice;

/* Sets the request's lists, ks and cache states. Returns an exit status, after printing any error.
 */
int tkg_choose_bench_cases(const tkg_bench_choice *given, tkg_bench_request *request);

#endif
