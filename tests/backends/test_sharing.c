/* Both operators on a GPU that they share, through verify's checks on the fake driver. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tools/check/verify.h"

enum { CONTEXTS = 6, NEIGHBOURS = 4 };

/* One row, which is still long enough for the largest cluster in either operator. */
static const tkg_verify_options first_case = {.number = 1, .most_scores = 80 << 10};
static const tkg_verify_options trimmed = {.most_scores = 1 << 17};

/* Of the last run. Each test has a process of its own. */
static tkg_verify_report report;
static char *log_text;

/* Two attempts a case, unless told: an eager one, and one in a graph. */
static void verify(const tkg_checker *checker, tkg_stream_kind kind, tkg_verify_options options) {
    size_t log_bytes = 0;
    tkg_report_free(&report);
    free(log_text);
    options.log = open_memstream(&log_text, &log_bytes);
    options.kinds = 1U << (checker->kind_count + kind);
    options.seed = options.replays = options.threads = 1;
    options.routes += options.routes == 0;
    cr_assert_eq(topkgen_create(NULL, &options.gpu), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_assert_eq(tkg_verify(checker, &options, &report), TOPKGEN_OK, "%s", topkgen_last_error());
    topkgen_destroy(options.gpu);
    cr_assert_eq(fclose(options.log), 0);
}

static void expect_passes(const tkg_checker *checker, tkg_stream_kind kind,
                          tkg_verify_options options, int64_t least_runs) {
    verify(checker, kind, options);
    cr_expect_eq(report.failures, 0, "%s", log_text);
    cr_expect_geq(report.stream_runs[kind], least_runs);
    cr_expect_str_empty(report.left_out[kind]);
}

static void expect_fails(const tkg_checker *checker, tkg_stream_kind kind,
                         tkg_verify_options options, const char *text) {
    verify(checker, kind, options);
    cr_expect(report.failures > 0 && strstr(log_text, text), "%s", log_text);
}

static void expect_skips(tkg_stream_kind kind, const char *reason) {
    verify(&tkg_topk_checker, kind, first_case);
    cr_expect(report.failures == 0 && report.stream_runs[kind] == 0, "%s", log_text);
    cr_expect(strstr(report.left_out[kind], reason), "%s", report.left_out[kind]);
}

Test(green, top_k_fits_each_context_on_a_12_4_driver) {
    setenv("TKG_FAKE_DRIVER", "12040", 1);
    expect_passes(&tkg_topk_checker, TKG_STREAM_GREEN, trimmed, 9L * 2 * CONTEXTS);
}

Test(green, the_indexer_fits_each_context) {
    expect_passes(&tkg_indexer_checker, TKG_STREAM_GREEN, first_case, 2L * CONTEXTS);
}

Test(green, a_gpu_that_cannot_be_split_is_skipped_with_the_reason) {
    setenv("TKG_FAKE_GREEN", "0", 1);
    expect_skips(TKG_STREAM_GREEN, "cuGreenCtxCreate failed");
}

Test(neighbour, top_k_finishes_beside_it_with_shared_gpu) {
    expect_passes(&tkg_topk_checker, TKG_STREAM_NEIGHBOUR, trimmed, 9L * 2 * NEIGHBOURS);
}

Test(neighbour, the_indexer_finishes_beside_it_with_shared_gpu) {
    expect_passes(&tkg_indexer_checker, TKG_STREAM_NEIGHBOUR, first_case, 2L * NEIGHBOURS);
}

Test(neighbour, it_gives_up_on_a_cluster_that_no_gpc_has_room_for) {
    tkg_verify_options unshared = first_case;
    unshared.unshared = true;
    const char *const text = "the neighbour gave up";
    expect_fails(&tkg_topk_checker, TKG_STREAM_NEIGHBOUR, unshared, text);
    expect_fails(&tkg_indexer_checker, TKG_STREAM_NEIGHBOUR, unshared, text);
}

Test(neighbour, it_is_skipped_where_kernels_take_turns) {
    setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
    expect_skips(TKG_STREAM_NEIGHBOUR, "side by side");
}

Test(release, a_dependent_reads_early_by_default_and_never_with_release_late) {
    const tkg_checker *const checkers[] = {&tkg_topk_checker, &tkg_indexer_checker};
    const tkg_verify_options every_route = {.most_scores = 1 << 13, .routes = TKG_EVERY_ROUTE};
    for (int i = 0; i < TKG_COUNT_OF(checkers); i++) {
        expect_passes(checkers[i], TKG_STREAM_RELEASE, every_route, 10);
        cr_expect_gt(2 * report.early_reads, report.stream_runs[TKG_STREAM_RELEASE]);
    }
}

static topkgen_status call_without_release_late(const tkg_trial *trial) {
    tkg_trial early = *trial;
    early.release_late = false;
    return tkg_topk_checker.call(&early);
}

Test(release, a_call_that_ignores_the_option_is_caught) {
    tkg_checker deaf = tkg_topk_checker;
    deaf.call = call_without_release_late;
    expect_fails(&deaf, TKG_STREAM_RELEASE, (tkg_verify_options){.number = 5}, "is unwritten");
}

Test(release, it_is_skipped_without_pdl) {
    setenv("TKG_FAKE_GPU", "a100", 1);
    expect_skips(TKG_STREAM_RELEASE, "no PDL");
}
