/* The real kernels on the emulator, through the real library: every level against the reference. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "ops/topk/check/cases.h"
#include "templates/ops/topk/params.h"
#include "tools/check/verify.h"

#define KIND(name) (1U << TKG_KIND_##name)
#define STREAM(name) (1U << (TKG_KIND_COUNT + TKG_STREAM_##name))

enum { MOST_SCORES = 1 << 15 };

/* Of the last run. Each test has a process of its own. */
static tkg_verify_report report;

static const tkg_level_report *of_level(const tkg_level *level) {
    return tkg_report_of_level(&report, level);
}

static topkgen_status verify_on_fake_gpu(tkg_verify_options options) {
    tkg_report_free(&report);
    options.log = stderr;
    options.threads = 1; /* so that the emulator's order repeats */
    topkgen_status status = topkgen_create(NULL, &options.gpu);
    if (status == TOPKGEN_OK) status = tkg_verify(&tkg_topk_checker, &options, &report);
    topkgen_destroy(options.gpu);
    return status;
}

static void verify_clean(const char *gpu, tkg_verify_options options) {
    setenv("TKG_FAKE_GPU", gpu, 1);
    cr_assert_eq(verify_on_fake_gpu(options), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_assert_eq(report.failures, 0);
    cr_assert_gt(report.cases, 0);
    cr_assert_eq(report.skipped, 0);
}

Test(kernels, every_fault_case_passes_and_every_kernel_runs) {
    const uint32_t elsewhere =
        KIND(TABLE) | KIND(SAMPLER) | KIND(TEAMS) | KIND(MODEL) | KIND(BALANCE);
    verify_clean("h100",
                 (tkg_verify_options){
                     .seed = 1, .most_scores = MOST_SCORES, .routes = 3, .kinds = ~elsewhere});
    cr_assert_eq(report.kernels_run, report.kernels);
    cr_assert_gt(report.graph_runs, 0);
    cr_assert_gt(report.masked_runs, 0);
    cr_assert_gt(tkg_rare_total(&report, TKG_RARE_ORPHAN_ROW), 0);
    for (const tkg_level_report *at = of_level(&tkg_topk_resident); at <= of_level(&tkg_topk_pool);
         at++) {
        cr_assert_gt(at->rare_counts[TKG_RARE_CROWDED_BIN], 0, "%s", at->level->name);
        cr_assert_gt(at->rare_counts[TKG_RARE_PLATEAU], 0, "%s", at->level->name);
    }
}

Test(kernels, rows_built_against_the_sampler_take_the_rare_paths) {
    verify_clean("h100",
                 (tkg_verify_options){.seed = 2, .most_scores = 80000, .kinds = KIND(SAMPLER)});
    for (const tkg_level_report *at = of_level(&tkg_topk_sieve); at <= of_level(&tkg_topk_pool);
         at++) {
        cr_assert_gt(at->rare_counts[TKG_RARE_TOO_FEW], 0, "%s", at->level->name);
        cr_assert_gt(at->rare_counts[TKG_RARE_TOO_MANY], 0, "%s", at->level->name);
    }
    cr_assert_gt(tkg_rare_total(&report, TKG_RARE_FULL_COUNT), 0);
}

Test(kernels, scores_in_runs_need_no_second_sample_and_zeros_no_search) {
    verify_clean("h100", (tkg_verify_options){.seed = 2, .routes = 0, .kinds = KIND(MODEL)});
    cr_assert_gt(of_level(&tkg_topk_sieve)->rare_counts[TKG_RARE_FLOOR], 0);
    cr_assert_eq(tkg_rare_total(&report, TKG_RARE_TOO_FEW), 0);
    cr_assert_eq(tkg_rare_total(&report, TKG_RARE_TOO_MANY), 0);
}

Test(kernels, a_pool_without_a_plan_does_every_row) {
    verify_clean("h100", (tkg_verify_options){.seed = 9, .routes = 0, .kinds = KIND(BALANCE)});
    cr_assert_geq(of_level(&tkg_topk_pool)->runs, report.cases);
}

Test(kernels, teams_sort_together_and_overflow_in_any_shared_memory) {
    static const char *const gpus[] = {"h100", "rtx5090", "l40"};
    for (int32_t i = 0; i < TKG_COUNT_OF(gpus); i++) {
        verify_clean(gpus[i], (tkg_verify_options){.seed = 8, .kinds = KIND(TEAMS)});
        cr_assert_gt(of_level(&tkg_topk_deep)->rare_counts[TKG_RARE_FULL_COUNT], 0);
        if (i == 0) cr_assert_gt(of_level(&tkg_topk_deep)->rare_counts[TKG_RARE_TOO_MANY], 0);
    }
}

Test(kernels, the_edges_of_the_table_pass) {
    verify_clean("h100",
                 (tkg_verify_options){.seed = 3, .most_scores = 8192, .kinds = KIND(TABLE)});
}

Test(kernels, random_cases_pass_on_random_routes) {
    verify_clean("h100", (tkg_verify_options){.seed = 4,
                                              .random_rows = 300,
                                              .most_scores = 100000,
                                              .routes = 3,
                                              .kinds = KIND(RANDOM)});
    cr_assert_geq(report.rows, 300);
}

Test(kernels, graphs_replay_with_other_inputs_on_two_streams) {
    verify_clean("h100",
                 (tkg_verify_options){.seed = 5,
                                      .replays = 16,
                                      .most_scores = 200000,
                                      .routes = TKG_EVERY_ROUTE,
                                      .kinds = STREAM(REPLAYS) | STREAM(PDL) | STREAM(BUSY)});
    cr_assert_eq(report.stream_runs[TKG_STREAM_REPLAYS], 2 * 16); /* a plain and a full call */
    cr_assert_gt(report.stream_runs[TKG_STREAM_PDL], 0);
    cr_assert_gt(report.stream_runs[TKG_STREAM_BUSY], 0);
}

static const tkg_verify_options on_a_smaller_gpu = {
    .seed = 6,
    .random_rows = 60,
    .replays = 4,
    .most_scores = MOST_SCORES,
    .routes = 2,
    .kinds = KIND(KERNELS) | KIND(PLATEAU) | KIND(SAMPLER) | KIND(RANDOM) | STREAM(REPLAYS)};

Test(kernels, the_units_without_clusters_pass_in_99_kb) {
    verify_clean("l40", on_a_smaller_gpu);
    cr_assert_eq(report.kernels_run, report.kernels);
    cr_assert_eq(of_level(&tkg_topk_cluster)->runs, 0);
}

Test(kernels, a_gpu_of_10_sms_where_no_cluster_fits_passes) {
    tkg_verify_options options = on_a_smaller_gpu;
    options.kinds = KIND(TOOLKIT) | KIND(RANDOM) | STREAM(REPLAYS);
    setenv("TKG_FAKE_CLUSTERS", "0", 1);
    setenv("TKG_FAKE_SMS", "10", 1);
    verify_clean("h100", options);
    cr_assert_eq(of_level(&tkg_topk_cluster)->runs, 0);
}

/* A pool lists 16 rounds of rows at a time, and two SMs need more. */
Test(kernels, a_pool_with_many_rounds_does_every_row) {
    setenv("TKG_FAKE_SMS", "2", 1);
    verify_clean("h100", (tkg_verify_options){.seed = 7,
                                              .most_scores = 700000,
                                              .routes = TKG_EVERY_ROUTE,
                                              .kinds = KIND(STATE)});
    cr_assert_gt(of_level(&tkg_topk_pool)->runs, 0);
}
