/* The checker itself: that it can fail, and what the command says. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ops/topk/check/cpu_select.h"
#include "ops/topk/check/problem.h"
#include "ops/topk/check/reference.h"
#include "support/child.h"
#include "tools/check/verify.h"
#include "tools/cli/commands.h"

static int run_command(const void *words) {
    char *argv[16] = {"verify"};
    int argc = 1;
    for (char *const *word = words; *word; word++)
        argv[argc++] = *word;
    return tkg_command_verify(argc, argv);
}

#define VERIFY(...) run_in_child(run_command, (const void *)(char *[]){__VA_ARGS__, NULL})

static void expect(child_result result, int status, const char *text) {
    cr_expect(result.status == status && strstr(result.text, text),
              "wanted status %d and '%s', got %d: %s", status, text, result.status, result.text);
}

static void solve(tkg_topk_problem *problem) {
    const topkgen_args args = tkg_topk_problem_args(&problem->base, &problem->base.actual);
    tkg_problem_poison_actual(&problem->base);
    cr_assert_eq(tkg_cpu_select(&args, "portable", 1), TOPKGEN_OK);
}

static void expect_difference(tkg_topk_problem *problem, const char *text) {
    char difference[TKG_DIFFERENCE_SIZE];
    cr_assert_not(tkg_problem_is_solved(&problem->base, difference));
    cr_expect_not_null(strstr(difference, text), "%s", difference);
    solve(problem);
    cr_assert(tkg_problem_is_solved(&problem->base, difference));
}

Test(problem, any_wrong_missing_or_stray_write_shows) {
    const tkg_topk_case item = {
        .rows = 3, .width = 100, .k = 8, .out_pitch = 10, .out_values = true, TKG_LENGTHS(100, 5)};
    tkg_topk_problem problem;
    cr_assert_eq(tkg_topk_problem_create(&item, 1, &problem), TOPKGEN_OK);
    const topkgen_args args = tkg_topk_problem_args(&problem.base, &problem.base.actual);
    tkg_problem_poison_actual(&problem.base);
    expect_difference(&problem, "out, row 0 (live length 100), column 0 is unwritten");
    args.out[16] = 7;
    expect_difference(&problem, "row 1 (live length 5), column 6 is 7 and should be -1");
    args.out[8] = -1;
    expect_difference(&problem, "column 8 is -1 and should be unwritten");
    args.out[-1] = 0;
    expect_difference(&problem, "memory before out");
    args.out[30] = 0;
    expect_difference(&problem, "memory after out");
    ((uint32_t *)args.out_values)[15] = 0;
    expect_difference(&problem, "out_values, row 1 (live length 5), column 7");
    tkg_problem_release(&problem.base);
}

Test(problem, the_upper_half_of_an_int64_and_the_counts_are_compared) {
    const tkg_topk_case item = {.rows = 2,
                                .width = 100,
                                .k = 8,
                                .out_int64 = true,
                                .out_counts = true,
                                TKG_LENGTHS(100, 5)};
    tkg_topk_problem problem;
    cr_assert_eq(tkg_topk_problem_create(&item, 1, &problem), TOPKGEN_OK);
    const topkgen_args args = tkg_topk_problem_args(&problem.base, &problem.base.actual);
    solve(&problem);
    args.out_int64[14] = UINT32_MAX;
    expect_difference(&problem,
                      "out_int64, row 1 (live length 5), column 6 is 4294967295 and should be -1");
    args.out_counts[1] = 8;
    expect_difference(&problem, "out_counts, row 1 (live length 5), column 0 is 8 and should be 5");
    args.out_counts[2] = 0;
    expect_difference(&problem, "memory after out_counts");
    tkg_problem_release(&problem.base);
}

Test(problem, the_rows_of_a_flood_put_the_cut_on_each_special_value) {
    enum { K = 30 };
    for (int rules = 0; rules < 4; rules++) {
        const tkg_topk_case item = {.rows = 4,
                                    .width = 500,
                                    .k = K,
                                    .pattern = {.shape = TKG_PATTERN_FLOOD, .count = 20},
                                    .order = TOPKGEN_ORDER_SCORE,
                                    .smallest = rules & 1,
                                    .nan = rules >> 1,
                                    .ties = TOPKGEN_TIES_HIGH,
                                    .out_values = true};
        tkg_topk_problem problem;
        cr_assert_eq(tkg_topk_problem_create(&item, 1, &problem), TOPKGEN_OK);
        const float (*values)[K] = (const float (*)[K])problem.args.out_values;
        cr_expect(isnan(values[0][K - 1]) && values[1][K - 1] == INFINITY &&
                      values[2][K - 1] == -INFINITY && values[3][K - 1] == 0,
                  "rules %d", rules);
        tkg_problem_release(&problem.base);
    }
}

static void expect_outside_to_win(tkg_topk_case item, uint64_t seed) {
    tkg_topk_problem problem;
    cr_assert_eq(tkg_topk_problem_create(&item, seed, &problem), TOPKGEN_OK);
    const float *scores = problem.args.scores;
    problem.args.lengths = NULL;
    cr_assert(tkg_reference(&problem.args));
    if (!isnan(scores[item.width - 1])) cr_expect_eq(problem.args.out[0], item.width - 1);
    tkg_problem_release(&problem.base);
}

Test(problem, what_lies_outside_a_window_would_win_under_each_order) {
    for (int rules = 0; rules < 32; rules++)
        expect_outside_to_win((tkg_topk_case){.rows = 1,
                                              .width = 50,
                                              .k = 1,
                                              TKG_LENGTHS(49),
                                              .smallest = rules & 1,
                                              .nan = rules >> 1 & 1,
                                              .drop_masked = rules >> 2 & 1},
                              (uint64_t)rules);
}

Test(problem, about_half_of_the_random_cases_are_plain) {
    tkg_case_list list = {0};
    tkg_add_random_cases(&list, 7, 5000, INT32_MAX);
    int32_t full = 0;
    for (int32_t i = 0; i < list.count; i++)
        full += tkg_topk_case_is_full((const tkg_topk_case *)list.items[i]);
    cr_expect(3 * full > list.count && 3 * full < 2 * list.count, "%d of %d", full, list.count);
    tkg_case_list_free(&list);
}

/* The inputs' own idea of each window must be the reference's, or rows would lose their pattern. */
Test(problem, windows_hold_scores_and_nothing_else_does) {
    tkg_case_list list = {0};
    tkg_add_random_cases(&list, 7, 600, 20000);
    for (int32_t i = 0; i < list.count; i++) {
        tkg_topk_case item = *(const tkg_topk_case *)list.items[i];
        item.pattern = (tkg_pattern){0};
        item.dtype = TOPKGEN_F32;
        item.out_values = true;
        item.smallest = false;
        if (item.scores_pitch == TOPKGEN_SAME_ROW) item.scores_pitch = 0;
        tkg_topk_problem problem;
        cr_assert_eq(tkg_topk_problem_create(&item, (uint64_t)i, &problem), TOPKGEN_OK);
        const tkg_array *array = &problem.base.arrays[TKG_SCORES_ARRAY];
        const float *scores = (const float *)problem.base.host.at[TKG_SCORES_ARRAY];
        int64_t finite = 0;
        for (size_t at = 0; at < array->bytes / sizeof *scores; at++)
            finite += isfinite(scores[at]) != 0;
        for (int32_t row = 0; row < item.rows; row++) {
            const float *values =
                (const float *)problem.args.out_values + (row * problem.args.out_values_pitch);
            int32_t winners = 0;
            while (winners < item.k && isfinite(values[winners]))
                winners++;
            const int32_t length = problem.base.live_lengths[row];
            cr_assert_eq(winners, length < item.k ? length : item.k, "case %d", i);
            finite -= length;
        }
        cr_assert_eq(finite, 0, "case %d", i);
        tkg_problem_release(&problem.base);
    }
    tkg_case_list_free(&list);
}

Test(verify, the_cpu_passes_the_case_list_on_each_instruction_set) {
    const tkg_verify_options options = {
        .on_cpu = true, .seed = 1, .random_rows = 1000, .most_scores = 1 << 17, .log = stderr};
    tkg_verify_report report;
    cr_assert_eq(tkg_verify(&tkg_topk_checker, &options, &report), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    cr_assert_eq(report.failures, 0);
    cr_assert_gt(report.cases, 0);
    for (int isa = 0; tkg_built_isas()[isa].name; isa++)
        cr_assert_eq(report.cpu_runs[isa], tkg_built_isas()[isa].runs_here() ? report.cases : 0);
    tkg_report_free(&report);
}

Test(verify, an_operator_needs_no_plans_workspace_or_rare_paths) {
    tkg_checker plain = tkg_topk_checker;
    plain.plans = NULL;
    plain.workspace_bytes = NULL;
    plain.rare_path_count = 0;
    tkg_verify_options options = {
        .on_cpu = true, .seed = 1, .replays = 2, .small = true, .routes = 3, .log = stderr};
    /* Sampler cases bring routes of their own. */
    options.kinds = ~(1U << TKG_KIND_SAMPLER);
    cr_assert_eq(topkgen_create(NULL, &options.gpu), TOPKGEN_OK);
    tkg_verify_report report;
    cr_assert_eq(tkg_verify(&plain, &options, &report), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_expect(report.failures == 0 && report.skipped == 0);
    cr_expect(report.graph_runs > 0 && report.stream_runs[TKG_STREAM_PDL] > 0);
    cr_expect_eq(tkg_report_of_level(&report, &tkg_topk_plan)->runs, 0);
    tkg_report_free(&report);
    topkgen_destroy(options.gpu);
}

Test(verify, small_runs_reach_every_level) {
    const child_result result = VERIFY("--small", "--operator", "topk");
    expect(result, TKG_EXIT_OK, "OK: ");
    const char *counts = strstr(result.text, "plan\n  runs");
    cr_assert_not_null(counts);
    counts += strlen("plan\n  runs");
    for (int level = 0; tkg_topk.levels[level] != &tkg_topk_cpu; level++)
        cr_expect_gt(strtol(counts, (char **)&counts, 10), 0, "%s", tkg_topk.levels[level]->name);
}

Test(verify, a_failure_says_where_and_how_to_rerun) {
    setenv("TKG_FAKE_GRAPH_LAUNCHES", "0", 1);
    const child_result result = VERIFY("--small", "--only", "kernels:2", "--routes", "99");
    expect(result, TKG_EXIT_FAILURE, "FAILED kernels:2, 2 x 4096");
    expect(result, TKG_EXIT_FAILURE, "in a graph\n  out, row 0 (live length 4096), column 0");
    expect(result, TKG_EXIT_FAILURE,
           "rerun: topkgen verify --small --routes 99 --only kernels:2 --route '");
    expect(VERIFY("--small", "--only", "replays"), TKG_EXIT_FAILURE, "FAILED replays:1");
}

Test(verify, one_operator_runs_alone) {
    const child_result both = VERIFY("--backend", "cpu", "--small");
    expect(both, TKG_EXIT_OK, "topk:\n");
    expect(both, TKG_EXIT_OK, "indexer:\n");
    const child_result one = VERIFY("--backend", "cpu", "--small", "--operator", "indexer");
    expect(one, TKG_EXIT_OK, "indexer:\n");
    cr_expect_null(strstr(one.text, "topk:"));
}

Test(verify, fails_if_nothing_ran) {
    expect(VERIFY("--operator", "indexer", "--only", "plateau"), TKG_EXIT_FAILURE, "nothing ran");
    expect(VERIFY("--backend", "cpu", "--only", "sampler"), TKG_EXIT_FAILURE, "nothing ran");
    expect(VERIFY("--small", "--route", "sieve threads=7"), TKG_EXIT_FAILURE, "nothing ran");
}

Test(verify, without_a_usable_gpu_auto_says_so_and_cuda_fails) {
    setenv("TKG_FAKE_GPU", "none", 1);
    expect(VERIFY("--small"), TKG_EXIT_OK, "checking only the CPU");
    expect(VERIFY("--small", "--backend", "cuda"), TKG_EXIT_FAILURE, "no usable GPU");
}

Test(verify, both_operators_pass_on_the_ptx_of_a_gpu_newer_than_the_build) {
    setenv("TKG_FAKE_GPU", "future", 1);
    expect(VERIFY("--small", "--backend", "cuda"), TKG_EXIT_OK, "(compute_120, table: untuned)");
}

Test(verify, bad_options_are_named) {
    expect(VERIFY("--only", "plateaus"), TKG_EXIT_USAGE, "the kinds are wide crowded");
    expect(VERIFY("--only", "plateau:0"), TKG_EXIT_USAGE, "--only");
    expect(VERIFY("--route", "sift"), TKG_EXIT_USAGE, "--route");
    expect(VERIFY("--operator", "sort"), TKG_EXIT_USAGE, "the operators are topk indexer");
}
