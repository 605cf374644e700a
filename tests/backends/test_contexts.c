/* Green contexts on the fake driver: that it models them, and that calls follow them. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/gpu.h"
#include "ops/indexer/check/cases.h"
#include "templates/tools/meet_params.h"
#include "tools/check/device.h"

static const tkg_runtime *const runtime = &tkg_cuda_runtime;
/* Each test has a process of its own. */
static topkgen_handle *handle;

static void open_gpu(const char *driver) {
    setenv("TKG_FAKE_DRIVER", driver, 1);
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_assert_eq(runtime->enter(tkg_handle_device(handle)), TOPKGEN_OK);
}

static void close_gpu(void) {
    runtime->leave();
    topkgen_destroy(handle);
}

static tkg_partition split(int32_t sm_count, bool remainder) {
    tkg_partition partition;
    cr_assert_eq(runtime->create_partition(sm_count, remainder, &partition), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    return partition;
}

static CUcontext context_of(const tkg_partition *partition) {
    CUcontext context = NULL;
    cr_assert_eq(tkg_cuda.cuCtxFromGreenCtx(&context, partition->context), CUDA_SUCCESS);
    return context;
}

/* ---- The model. */

Test(fake_driver, its_h100_holds_as_many_clusters_as_a_real_one) {
    static const int32_t real[] = {0, 132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7};
    open_gpu("13000");
    cr_expect_arr_eq(tkg_handle_limits(handle)->clusters, real, sizeof real);
    close_gpu();
}

/* Of a kernel that does nothing. */
static bool runs_cluster(uint32_t blocks, void *stream) {
    const tkg_limits *limits = tkg_handle_limits(handle);
    const ptrdiff_t index = tkg_level_kernel(&tkg_tools_meet, limits) - limits->kernels;
    CUkernel kernel = tkg_gpu_of(tkg_handle_device(handle))->kernels[index];
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {1, blocks, 1}};
    const CUlaunchConfig config = {1, blocks, 1, 1, 1, 1, 0, stream, &cluster, 1};
    void *argument = &(tkg_meet_params){0};
    const CUresult result = tkg_cuda.cuLaunchKernelEx(&config, (CUfunction)kernel, &argument, NULL);
    if (tkg_cuda_status(result, "the launch") == TOPKGEN_OK) return true;
    cr_expect(strstr(topkgen_last_error(), "CUDA_ERROR_INVALID_CLUSTER_SIZE"));
    return false;
}

Test(fake_driver, a_green_context_has_its_own_sms_and_clusters) {
    static const struct {
        int32_t asked;
        bool remainder;
        int32_t sm_count;
        uint32_t largest_cluster;
    } splits[] = {{8, false, 8, 8},
                  {20, false, 24, 8},
                  {112, false, 112, 8},
                  {8, true, 124, 8},
                  {120, true, 12, 2}};
    open_gpu("13000");
    cr_expect(runs_cluster(16, NULL));
    for (int i = 0; i < TKG_COUNT_OF(splits); i++) {
        tkg_partition partition = split(splits[i].asked, splits[i].remainder);
        cr_expect_eq(partition.sm_count, splits[i].sm_count, "split %d", i);
        cr_expect(runs_cluster(splits[i].largest_cluster, partition.stream), "split %d", i);
        cr_expect_not(runs_cluster(splits[i].largest_cluster + 1, partition.stream), "split %d", i);
        runtime->destroy_partition(&partition);
    }
    close_gpu();
}

Test(fake_driver, before_cuda_13_only_the_green_call_knows_a_green_stream) {
    open_gpu("12040");
    tkg_partition partition = split(8, false);
    CUcontext context = NULL;
    CUgreenCtx green = NULL;
    cr_expect_eq(tkg_cuda.cuStreamGetCtx(partition.stream, &context), CUDA_ERROR_NOT_SUPPORTED);
    cr_expect_eq(tkg_cuda.cuStreamGetGreenCtx(partition.stream, &green), CUDA_SUCCESS);
    cr_expect_eq((void *)green, partition.context);
    setenv("TKG_FAKE_DRIVER", "13000", 1);
    cr_expect_eq(tkg_cuda.cuStreamGetCtx(partition.stream, &context), CUDA_SUCCESS);
    cr_expect_eq(context, context_of(&partition));
    runtime->destroy_partition(&partition);
    close_gpu();
}

Test(fake_driver, a_new_context_takes_a_destroyed_ones_address_but_not_its_id) {
    open_gpu("13000");
    CUcontext contexts[2];
    unsigned long long ids[2];
    for (int i = 0; i < 2; i++) {
        tkg_partition partition = split(8, false);
        contexts[i] = context_of(&partition);
        cr_assert_eq(tkg_cuda.cuCtxGetId(contexts[i], &ids[i]), CUDA_SUCCESS);
        runtime->destroy_partition(&partition);
    }
    cr_expect(contexts[0] == contexts[1] && ids[0] != ids[1]);
    cr_expect_eq(tkg_cuda.cuCtxGetId(contexts[0], &ids[0]), CUDA_ERROR_INVALID_CONTEXT);
    close_gpu();
}

/* ---- The library. */

/* On the whole GPU, its selection takes a cluster of over 8 blocks. Top-k reads only `select`. */
static const tkg_index_case long_row = {
    .select = {.rows = 1, .width = 160 << 10, .k = 512}, .heads = 1, .paged = true};

/* Solves it on each stream that `visit` passes to solve_on(). */
typedef void visitor(tkg_device_problem *device, tkg_attempt attempt);

static void solve_on(void *stream, tkg_device_problem *device, const tkg_attempt *attempt) {
    char difference[TKG_DIFFERENCE_SIZE];
    CUcontext before = NULL, after = NULL;
    tkg_cuda.cuCtxGetCurrent(&before);
    device->stream = stream;
    cr_assert_eq(tkg_device_solve(device, attempt, &(tkg_random){1}), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    device->stream = NULL;
    cr_expect(device->session->checker->is_solved(device->problem, difference), "%s", difference);
    tkg_cuda.cuCtxGetCurrent(&after);
    cr_expect_eq(before, after);
}

static void for_each_operator(const char *driver, visitor *visit) {
    open_gpu(driver);
    const tkg_checker *const checkers[] = {&tkg_topk_checker, &tkg_indexer_checker};
    for (int i = 0; i < TKG_COUNT_OF(checkers); i++) {
        const tkg_session session = {
            .checker = checkers[i], .runtime = runtime, .views = {{.handle = handle}}};
        tkg_problem *problem = NULL;
        tkg_device_problem device;
        tkg_attempt attempt = {0};
        cr_assert_eq(tkg_session_create_problem(&session, &long_row.select.base,
                                                (tkg_variant){.seed = 1}, &problem),
                     TOPKGEN_OK);
        cr_assert_eq(tkg_device_problem_open(&session, problem, NULL, &device), TOPKGEN_OK);
        cr_assert_eq(checkers[i]->workspace_bytes(handle, problem, &attempt.workspace_bytes),
                     TOPKGEN_OK);
        visit(&device, attempt);
        tkg_device_problem_close(&device);
        tkg_session_destroy_problem(problem);
    }
    close_gpu();
}

static void in_a_large_context_and_then_a_tiny_one(tkg_device_problem *device,
                                                   tkg_attempt attempt) {
    for (int remainder = 0; remainder <= 1; remainder++) {
        tkg_partition partition = split(120, remainder);
        attempt.in_graph = !remainder;
        solve_on(partition.stream, device, &attempt);
        runtime->destroy_partition(&partition);
    }
}

Test(contexts, what_is_known_of_a_destroyed_one_does_not_route_the_next_at_its_address) {
    for_each_operator("13000", in_a_large_context_and_then_a_tiny_one);
}

static void with_a_green_context_current(tkg_device_problem *device, tkg_attempt attempt) {
    tkg_partition current = split(8, false);
    tkg_partition tiny = split(120, true);
    cr_assert_eq(tkg_cuda.cuCtxPushCurrent(context_of(&current)), CUDA_SUCCESS);
    solve_on(NULL, device, &attempt);
    attempt.in_graph = true;
    solve_on(tiny.stream, device, &attempt);
    runtime->leave();
    runtime->destroy_partition(&current);
    runtime->destroy_partition(&tiny);
}

Test(contexts, only_a_default_stream_takes_the_current_one_on_a_12_4_driver) {
    for_each_operator("12040", with_a_green_context_current);
}
