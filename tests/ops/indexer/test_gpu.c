/* The scorers on the emulator, through the real library. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "core/limits.h"
#include "ops/indexer/check/cases.h"
#include "ops/indexer/operator.h"
#include "tools/check/verify.h"

#define KIND(name) (1U << TKG_INDEX_KIND_##name)
#define STREAM(name) (1U << (TKG_INDEX_KIND_COUNT + TKG_STREAM_##name))

/* Each test has a process of its own. */
static tkg_verify_report report;

static int64_t runs_of(const tkg_level *level) {
    return tkg_report_of_level(&report, level)->runs;
}

/* On a few SMs even a small case gives each block many pages. */
static void verify_clean(const char *gpu, const char *sms, tkg_verify_options options) {
    setenv("TKG_FAKE_GPU", gpu, 1);
    setenv("TKG_FAKE_SMS", sms, 1);
    options.log = stderr;
    options.threads = 1; /* so that the emulator's order repeats */
    cr_assert_eq(topkgen_create(NULL, &options.gpu), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_assert_eq(tkg_verify(&tkg_indexer_checker, &options, &report), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    topkgen_destroy(options.gpu);
    cr_assert_eq(report.failures, 0);
    cr_assert(report.cases > 0 && report.skipped == 0);
}

Test(scorers, both_levels_pass_the_list_on_hopper) {
    const uint32_t elsewhere = KIND(LARGE) | KIND(CHUNKS) | KIND(INVARIANCE);
    verify_clean(
        "h100", "2",
        (tkg_verify_options){.seed = 1, .most_scores = 2000, .routes = 1, .kinds = ~elsewhere});
    cr_expect_eq(report.kernels_run_both_ways, report.kernels);
    cr_expect(runs_of(&tkg_indexer_wgmma) > 0 && runs_of(&tkg_indexer_mma) > 0);
}

Test(scorers, no_chunk_or_route_changes_a_score) {
    verify_clean(
        "h100", "3",
        (tkg_verify_options){
            .seed = 2, .most_scores = 2500, .routes = 1, .kinds = KIND(CHUNKS) | KIND(INVARIANCE)});
    cr_expect(runs_of(&tkg_indexer_wgmma) > 0 && runs_of(&tkg_indexer_mma) > 0);
}

Test(scorers, graphs_replay_with_other_inputs_on_two_streams) {
    verify_clean("h100", "10",
                 (tkg_verify_options){.seed = 3,
                                      .replays = 8,
                                      .most_scores = 2000,
                                      .routes = TKG_EVERY_ROUTE,
                                      .kinds = STREAM(REPLAYS) | STREAM(PDL) | STREAM(BUSY)});
    for (int kind = 0; kind <= TKG_STREAM_BUSY; kind++)
        cr_expect_gt(report.stream_runs[kind], 0);
}

Test(scorers, small_runs_reach_both_levels_on_a_whole_gpu) {
    verify_clean("h100", "132", (tkg_verify_options){.seed = 4, .small = true, .routes = 5});
    cr_expect(runs_of(&tkg_indexer_wgmma) > 0 && runs_of(&tkg_indexer_mma) > 0);
}

static void verify_without_warp_groups(const char *gpu, uint64_t seed, uint32_t kinds) {
    verify_clean(gpu, "3",
                 (tkg_verify_options){.seed = seed,
                                      .random_rows = 100,
                                      .most_scores = 2000,
                                      .routes = 1,
                                      .kinds = kinds | KIND(RANDOM)});
    cr_expect_eq(report.kernels_run, report.kernels);
    cr_expect(runs_of(&tkg_indexer_wgmma) == 0 && runs_of(&tkg_indexer_mma) > 0);
}

Test(scorers, a_context_without_room_for_a_cluster_rounds_as_its_gpu_does) {
    setenv("TKG_FAKE_GPU", "h100", 1);
    topkgen_handle *handle = NULL;
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK);
    tkg_limits narrowed = tkg_handle_device(handle)->limits;
    tkg_mask_limits(&(tkg_mask){.sm_count = 1}, &narrowed);
    cr_expect(narrowed.clusters[2] == 0 && tkg_indexer_mma.is_outranked(&narrowed));
    topkgen_destroy(handle);
}

Test(scorers, ampere_takes_mma) {
    verify_without_warp_groups("a100", 5, KIND(NANS));
}

Test(scorers, ada_takes_mma_in_99_kb) {
    verify_without_warp_groups("l40", 6, KIND(WILD));
}

Test(index_workspace, is_bounded_and_holds_a_row) {
    enum { MOST_BYTES = 512 << 20 };
    static const int64_t widths[] = {
        1, 8192, 100000, 1 << 20, TOPKGEN_MAX_WIDTH - 1, TOPKGEN_MAX_WIDTH};
    static const int64_t requests[] = {1, 3, 129, 16384, 1 << 27};
    static const int32_t next_ns[] = {1, 7, 9};
    const topkgen_args select = {.size = sizeof select, .k = 2048};
    topkgen_index_args args = {.size = sizeof args, .heads = 64, .select = &select};
    for (int32_t backend = TOPKGEN_BACKEND_CUDA; backend <= TOPKGEN_BACKEND_CPU; backend++) {
        const topkgen_options options = {.size = sizeof options, .backend = backend};
        topkgen_handle *handle = NULL;
        cr_assert_eq(topkgen_create(&options, &handle), TOPKGEN_OK);
        size_t bytes = 0;
        for (int32_t i = 0; i < TKG_COUNT_OF(widths) * TKG_COUNT_OF(requests); i++) {
            for (int32_t n = 0; n < TKG_COUNT_OF(next_ns); n++) {
                args.width = widths[i % TKG_COUNT_OF(widths)];
                args.next_n = next_ns[n];
                args.rows = requests[i / TKG_COUNT_OF(widths)] * args.next_n;
                cr_assert_eq(topkgen_index_workspace_bytes(handle, &args, &bytes), TOPKGEN_OK);
                cr_expect(bytes >= (size_t)args.width * sizeof(float) && bytes <= MOST_BYTES,
                          "%zu for %d x %d", bytes, (int)args.rows, (int)args.width);
            }
        }
        args.rows = 0;
        cr_expect(topkgen_index_workspace_bytes(handle, &args, &bytes) == TOPKGEN_OK && bytes == 0);
        topkgen_destroy(handle);
    }
}

/* As in a build with --k=512,1024,2048. */
static void hide_selection_for_any_k(const topkgen_handle *gpu) {
    static tkg_kernel kernels[1024];
    static tkg_arch arch;
    tkg_device *device = (tkg_device *)tkg_handle_device(gpu);
    arch = *device->arch;
    cr_assert_leq(arch.kernel_count, TKG_COUNT_OF(kernels));
    for (int32_t i = 0; i < arch.kernel_count; i++) {
        kernels[i] = arch.kernels[i];
        if (kernels[i].level->op == &tkg_topk && kernels[i].k == TKG_ANY_K)
            kernels[i].k = TOPKGEN_MAX_K;
    }
    device->limits.kernels = arch.kernels = kernels;
    device->arch = &arch;
}

Test(scorers, a_build_without_the_cases_k_still_checks_their_scores) {
    setenv("TKG_FAKE_SMS", "2", 1);
    tkg_verify_options options = {.seed = 1, .small = true, .replays = 2, .log = stderr};
    cr_assert_eq(topkgen_create(NULL, &options.gpu), TOPKGEN_OK, "%s", topkgen_last_error());
    hide_selection_for_any_k(options.gpu);
    cr_assert_eq(tkg_verify(&tkg_indexer_checker, &options, &report), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    topkgen_destroy(options.gpu);
    cr_expect(report.failures == 0 && report.skipped > 0);
    cr_expect_geq(runs_of(&tkg_indexer_wgmma), report.skipped);
    cr_expect_gt(report.stream_runs[TKG_STREAM_REPLAYS], 0);
}
