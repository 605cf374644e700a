/* The cases, lengths and scores of `topkgen bench`, by name, for inputs.py. */
#include <stdbool.h>
#include <string.h>

#include "tools/bench/index_cases.h"
#include "tools/bench/suites.h"
#include "tools/common/scores.h"
#include "topkgen.h"

typedef void tkg_case_visitor(const char *suite, int64_t rows, int32_t width, const char *lengths,
                              const char *scores);

TOPKGEN_API void tkg_visit_standard_cases(tkg_case_visitor *visit);

/* Called for each request of each case, in order. */
typedef void tkg_request_visitor(const char *suite, const char *phase, int32_t heads,
                                 int32_t requests, int32_t rows, int32_t keys, const char *lengths,
                                 int32_t request_keys);

TOPKGEN_API void tkg_visit_index_requests(tkg_request_visitor *visit);

/* Each of these returns -1 for a name that does not exist. */
TOPKGEN_API int32_t tkg_named_length(const char *lengths, int64_t row, int64_t rows, int32_t width);
TOPKGEN_API int tkg_named_scores(const char *scores, uint64_t seed, float *row, int32_t length);

static int index_of(const char *name, const char *const *names) {
    for (int index = 0; names[index]; index++)
        if (strcmp(name, names[index]) == 0) return index;
    return -1;
}

void tkg_visit_standard_cases(tkg_case_visitor *visit) {
    for (const tkg_suite *suite = tkg_suites; suite < tkg_suites + TKG_SUITE_COUNT; suite++) {
        if (!suite->standard) continue;
        tkg_bench_cases cases = {0};
        suite->list(&cases);
        for (const tkg_bench_case *each = cases.at; each < cases.at + cases.count; each++)
            visit(suite->name, each->rows, each->width, tkg_length_pattern_names[each->lengths],
                  tkg_distribution_names[each->scores]);
    }
}

void tkg_visit_index_requests(tkg_request_visitor *visit) {
    for (int suite = 0; suite < TKG_INDEX_SUITE_COUNT; suite++) {
        tkg_index_cases cases = {0};
        tkg_index_suites[suite].list(&cases);
        for (const tkg_index_case *each = cases.at; each < cases.at + cases.count; each++)
            for (int32_t request = 0; request < each->requests; request++)
                visit(tkg_index_suites[suite].name, tkg_phase_names[each->phase], each->heads,
                      each->requests, each->rows, each->keys,
                      tkg_length_pattern_names[each->lengths], tkg_request_keys(each, request));
    }
}

int32_t tkg_named_length(const char *lengths, int64_t row, int64_t rows, int32_t width) {
    const int pattern = index_of(lengths, tkg_length_pattern_names);
    return pattern < 0 ? -1 : tkg_pattern_length((tkg_length_pattern)pattern, row, rows, width);
}

int tkg_named_scores(const char *scores, uint64_t seed, float *row, int32_t length) {
    const int distribution = index_of(scores, tkg_distribution_names);
    if (distribution < 0) return -1;
    tkg_generate_scores((tkg_distribution)distribution, seed, row, length);
    return 0;
}
