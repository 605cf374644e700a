#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tools/bench/index_report.h"
#include "tools/bench/report.h"

Test(suites, have_their_documented_sizes) {
    const int counts[TKG_SUITE_COUNT] = {55,  7,  6,  3,  2,  18,  6,   21, 16,
                                         138, 22, 40, 46, 46, 192, 135, 45};
    for (int i = 0; i < TKG_SUITE_COUNT; i++) {
        tkg_bench_cases cases = {0};
        tkg_suites[i].list(&cases);
        cr_expect_eq(cases.count, counts[i], "%s has %d", tkg_suites[i].name, cases.count);
        cr_expect_eq(cases.at[0].comparison, TKG_COMPARE_NOTHING);
    }
}

Test(suites, compare_a_variation_with_a_base_of_the_same_shape_and_k) {
    for (int i = 0; i < TKG_SUITE_COUNT; i++) {
        tkg_bench_cases cases = {0};
        tkg_suites[i].list(&cases);
        const tkg_bench_case *base = cases.at;
        for (const tkg_bench_case *each = cases.at; each < cases.at + cases.count; each++) {
            if (each->comparison == TKG_COMPARE_NOTHING) base = each;
            if (each->comparison != TKG_COMPARE_BASE) continue;
            const bool rounds_up = strcmp(tkg_suites[i].name, "any-k") == 0 && each->k < base->k &&
                                   2 * each->k > base->k;
            cr_expect(each->rows == base->rows && each->width == base->width &&
                          (each->k == base->k || rounds_up),
                      "case %d of %s", (int)(each - cases.at), tkg_suites[i].name);
        }
    }
}

Test(suites, keep_no_more_ends_than_k) {
    const tkg_bench_case kept = {.rows = 1, .width = 64, .variation = TKG_VARY_KEPT_ENDS};
    for (int32_t k = 1; k <= 4; k++) {
        const tkg_workload workload = tkg_bench_workload(&kept, k);
        cr_expect_eq(workload.keep_first + workload.keep_last, k < 3 ? k : 3);
    }
}

Test(suites, of_the_indexer_have_their_documented_sizes_and_whole_requests) {
    const int counts[TKG_INDEX_SUITE_COUNT] = {12, 48, 15};
    for (int i = 0; i < TKG_INDEX_SUITE_COUNT; i++) {
        tkg_index_cases cases = {0};
        tkg_index_suites[i].list(&cases);
        cr_expect_eq(cases.count, counts[i], "%s has %d", tkg_index_suites[i].name, cases.count);
        for (const tkg_index_case *each = cases.at; each < cases.at + cases.count; each++)
            cr_expect(each->rows % each->requests == 0 &&
                      tkg_index_width(each) <= TOPKGEN_MAX_WIDTH);
    }
}

Test(report, summarises_the_indexer_by_suite_and_for_one_request) {
    const tkg_index_result results[] = {
        {"a", {.requests = 1, .rows = 1}, .timing = {.us = 1, .right = true}, .pair_us = 8},
        {"a", {.requests = 2, .rows = 2}, .timing = {.us = 4, .right = true}, .pair_us = 2},
        {"a", {.requests = 1, .rows = 3}, .timing = {.us = 1, .right = false}, .pair_us = 1000},
        {"b",
         {TKG_PHASE_PREFILL, .requests = 1},
         .timing = {.us = 2, .right = true},
         .small_us = 3},
    };
    char text[2048] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    cr_assert_not_null(stream);
    tkg_print_index_summary(stream, results, sizeof results / sizeof *results);
    fclose(stream);
    cr_expect(strstr(text, "the pair                 2    2.000    0.500  decode 2 x"), "%s", text);
    cr_expect(strstr(text, "one request        1    8.000    8.000"), "%s", text);
    cr_expect(strstr(text, "\nb             time with 64 MiB / time                1    1.500"),
              "%s", text);
}

Test(report, shortens_a_gpu_name) {
    const char *names[][2] = {{"NVIDIA H100 80GB HBM3", "H100"},
                              {"NVIDIA A100-SXM4-80GB", "A100"},
                              {"NVIDIA GeForce RTX 4090", "GeForce RTX 4090"},
                              {"Odd, name", "Odd"}};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char label[TKG_GPU_LABEL_SIZE];
        tkg_gpu_label(names[i][0], label);
        cr_expect_str_eq(label, names[i][1]);
    }
}

Test(report, summarises_right_outputs_by_suite) {
    const tkg_bench_case ramp = {.scores = TKG_SCORES_RAMP, .comparison = TKG_COMPARE_BASE};
    const tkg_result results[] = {
        {"a", {.rows = 1}, .timing = {.us = 1, .right = true}, .peer_us = 8},
        {"a", {.rows = 2}, .timing = {.us = 4, .right = true}, .peer_us = 2},
        {"a", {.rows = 3}, .timing = {.us = 1, .right = false}, .peer_us = 1000},
        {"b", ramp, .cold = true, .live_bytes = 256 << 20, .timing = {.us = 3, .right = true},
         .floor_us = 2, .relative = 4},
        {"b", ramp, .live_bytes = 256 << 20, .timing = {.us = 9, .right = true}, .floor_us = 1,
         .relative = 1},
    };
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    cr_assert_not_null(stream);
    tkg_print_summary(stream, results, sizeof results / sizeof *results);
    fclose(stream);
    cr_expect(strstr(text, "best peer            2   2.000   0.500  2 x"), "%s", text);
    cr_expect(strstr(text, "from 256 MiB       1   1.500   1.500"), "%s", text);
    const char *relative = strstr(text, "ramp / base                            2   2.000   4.000");
    cr_assert_not_null(relative, "%s", text);
    cr_expect_null(strstr(relative + 1, "ramp / base"));
    free(text);
}
