/* The CPU passes the indexer's cases, and a back end that goes slightly wrong would not. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ops/indexer/check/problem.h"
#include "tools/check/verify.h"
#include "tools/common/cpu_handle.h"

Test(index_checker, the_cpu_passes_the_case_list_on_each_instruction_set) {
    /* Cut down to size, these would only repeat the others. */
    const uint32_t left_out = 1U << TKG_INDEX_KIND_LARGE | 1U << TKG_INDEX_KIND_PREFILL;
    const tkg_verify_options options = {
        .on_cpu = true, .seed = 1, .most_scores = 1000, .kinds = ~left_out, .log = stderr};
    tkg_verify_report report;
    cr_assert_eq(tkg_verify(&tkg_indexer_checker, &options, &report), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    cr_expect_eq(report.failures, 0);
    cr_expect(report.cases > 0 && report.cpu_runs[0] == report.cases);
    tkg_report_free(&report);
}

static tkg_index_problem problem;
static tkg_problem *const base = &problem.selection.base;
static tkg_index_calls calls;

static void solve(tkg_operands operands) {
    const tkg_index_case item = {.select = {.rows = 2, .width = 100, .k = 8, TKG_LENGTHS(100, 30)},
                                 .heads = 5,
                                 .operands = operands};
    cr_assert_eq(tkg_index_problem_create(&item, 1, &problem), TOPKGEN_OK);
    _Alignas(16) float workspace[128];
    tkg_trial trial = {.problem = base,
                       .memory = &base->actual,
                       .workspace = workspace,
                       .workspace_bytes = sizeof workspace};
    cr_assert_eq(tkg_create_for_cpu(NULL, 1, &trial.handle), TOPKGEN_OK);
    tkg_problem_poison_actual(base);
    cr_assert_eq(tkg_indexer_checker.call(&trial), TOPKGEN_OK, "%s", topkgen_last_error());
    topkgen_destroy(trial.handle);
    char difference[TKG_DIFFERENCE_SIZE];
    cr_assert(tkg_index_problem_is_solved(base, difference), "%s", difference);
    calls = tkg_index_problem_calls(base, &base->actual);
}

static void expect_difference(const char *text) {
    char difference[TKG_DIFFERENCE_SIZE];
    cr_assert_not(tkg_index_problem_is_solved(base, difference), "%s", text);
    cr_expect_not_null(strstr(difference, text), "%s", difference);
}

Test(index_checker, one_wrong_bit_or_stray_write_shows_on_any_operands) {
    for (tkg_operands operands = 0; operands < TKG_OPERANDS_COUNT; operands++) {
        solve(operands);
        calls.select.out[9]++;
        expect_difference("out, row 1 (live length 30), column 1");
        calls.scores.scores[130] = 0;
        expect_difference("scores, row 1 (live length 30), column 30 is 0 and should be unwritten");
        calls.scores.scores[99] = nextafterf(calls.scores.scores[99], INFINITY);
        expect_difference("scores, row 0 (live length 100), column 99");
        tkg_problem_release(base);
    }
}

Test(index_checker, only_fp8_tensor_cores_get_the_loose_bound_and_not_on_average) {
    solve(TKG_OPERANDS_NORMAL);
    for (int i = 0; i < TKG_PALETTE_QUERIES * TKG_PALETTE_KEYS; i++) {
        const tkg_true_score *truth =
            &problem.palette.truths[i / TKG_PALETTE_KEYS][i % TKG_PALETTE_KEYS];
        calls.plain.scores[i] += (float)(truth->magnitude * TKG_ANY_EPSILON / 2);
    }
    expect_difference("query 0 and key 0");
    base->gpu_level = &(const tkg_level){.name = "wgmma"};
    expect_difference("RMS error");
    tkg_problem_release(base);
}

Test(index_checker, keys_outside_every_window_would_spoil_a_score) {
    const tkg_index_case item = {.select = {.rows = 1, .width = 64, TKG_LENGTHS(10)}, .heads = 1};
    cr_assert_eq(tkg_index_problem_create(&item, 1, &problem), TOPKGEN_OK);
    calls = tkg_index_problem_calls(base, &base->host);
    for (ptrdiff_t key = 0; key < item.select.width; key++) {
        const float first = tkg_e4m3_value(((const uint8_t *)calls.scores.keys)[key * TKG_KEY_DIM]);
        cr_expect_eq(fabsf(first) < 100, key < 10);
        cr_expect_eq(fabsf(calls.scores.key_scales[key]) < 100, key < 10);
    }
    tkg_problem_release(base);
}
