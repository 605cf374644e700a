/* The library on the fake driver, which takes host memory for device memory. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "backends/cuda/gpu.h"
#include "core/handle.h"
#include "core/route_text.h"
#include "ops/topk/check/problem.h"
#include "support/table_text.h"
#include "templates/ops/topk/params.h"
#include "tools/common/random.h"

static topkgen_handle *create(const char *table_path, int32_t pdl, const tkg_mask *mask) {
    const topkgen_options options = {.size = sizeof options, .pdl = pdl, .table_path = table_path};
    topkgen_handle *handle = NULL;
    cr_assert_eq(tkg_create(&options, mask, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    return handle;
}

static tkg_route route_of(const topkgen_handle *handle, tkg_shape shape) {
    tkg_route route;
    cr_assert_eq(tkg_handle_route(handle, &tkg_topk, &shape, &route), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    cr_assert(tkg_route_fits(&route, &shape, tkg_handle_limits(handle)));
    return route;
}

static topkgen_status select_tiny(topkgen_handle *handle, int32_t k, CUstream stream) {
    static const float scores[] = {1, 2};
    static _Thread_local int32_t out[512];
    const topkgen_args args = {
        .size = sizeof args, .scores = scores, .rows = 1, .width = 2, .k = k, .out = out};
    return topkgen_select(handle, &args, stream);
}

Test(gpu, the_table_routes_calls_and_pdl_can_be_overridden) {
    topkgen_handle *tuned = create(FIXTURES "/format-1.txt", TOPKGEN_PDL_TUNED, NULL);
    topkgen_handle *off = create(FIXTURES "/format-1.txt", TOPKGEN_PDL_OFF, NULL);
    topkgen_handle *on = create(FIXTURES "/format-1.txt", TOPKGEN_PDL_ON, NULL);
    tkg_shape shape = {.rows = 2, .width = 1 << 20, .k = 512};
    cr_expect(route_of(tuned, shape).blocks == 16 && !route_of(tuned, shape).pdl);
    cr_expect(route_of(on, shape).pdl);

    const topkgen_args args = {.size = sizeof args, .rows = 2, .width = 1 << 20, .k = 512};
    cr_assert_eq(topkgen_workspace_bytes(tuned, &args, &shape.workspace_bytes), TOPKGEN_OK);
    cr_expect(route_of(tuned, shape).pieces == 4 && route_of(tuned, shape).pdl);
    cr_expect(!route_of(off, shape).pdl);
    shape.workspace_bytes--;
    cr_expect_eq(route_of(tuned, shape).pieces, 0);
    cr_expect(strstr(topkgen_warning(tuned), "other kernels"));
    topkgen_destroy(tuned);
    topkgen_destroy(off);
    topkgen_destroy(on);
}

static int32_t team_rows_of_equal_rows(topkgen_handle *handle, int32_t rows) {
    enum { MOST_ROWS = 144 };
    const char *text = "pool threads=256 vectors=4 blocks=4 stages=2 occupancy=2 row_cost=32768";
    tkg_route route;
    cr_assert_eq(tkg_route_parse(text, &tkg_topk, &route), TOPKGEN_OK);
    const topkgen_args args = {.size = sizeof args, .rows = rows, .width = 1 << 20, .k = 512};
    int32_t plan[2 * (MOST_ROWS + 1)];
    cr_assert_eq(tkg_plan_route(handle, &args, &route, plan, NULL), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    return plan[TKG_PLAN_TEAM_ROWS];
}

/* 60 clusters run at once, and 132 blocks saturate memory. */
Test(gpu, a_plan_gives_rows_a_block_each_only_where_those_just_saturate_memory) {
    topkgen_handle *handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    cr_expect_eq(team_rows_of_equal_rows(handle, 56), 56);
    cr_expect_eq(team_rows_of_equal_rows(handle, 128), 0);
    cr_expect_gt(team_rows_of_equal_rows(handle, 144), 120);
    topkgen_destroy(handle);
}

Test(gpu, routes_that_a_smaller_gpu_cannot_run_give_way) {
    const tkg_mask mask = {true, true, 99 << 10, 10, NULL};
    topkgen_handle *handle = create(FIXTURES "/format-1.txt", TOPKGEN_PDL_ON, &mask);
    const tkg_limits *limits = tkg_handle_limits(handle);
    cr_expect(limits->clusters[1] == 10 && limits->clusters[2] == 0 &&
              limits->shared_per_sm == 100 << 10);
    const tkg_route route = route_of(handle, (tkg_shape){.rows = 2, .width = 65536, .k = 512});
    cr_expect(route.blocks <= 1 && !route.pdl);
    topkgen_destroy(handle);
}

Test(gpu, a_shared_gpu_takes_its_own_part_and_no_cluster_that_needs_over_eight_sms) {
    static const char text[] =
        "topkgen-table 2\ngpu = Any\narch = sm_90a\nsms = 132\n"
        "[topk]\nepoch = 1\ncluster_8k max_rows=max\ncluster_16k max_rows=max\n"
        "[topk shared_gpu]\nepoch = 1\ncluster_4k max_rows=1\nend\n";
    tkg_table table;
    cr_assert_eq(tkg_table_parse("t", text, strlen(text), &table), TOPKGEN_OK);
    topkgen_handle *handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    static const struct {
        int32_t cluster_sms, rows, width, threads, blocks;
    } calls[] = {
        {0, 1, 64 << 10, 512, 8},   {8, 1, 64 << 10, 256, 16},   {8, 2, 64 << 10, 512, 8},
        {8, 1, 128 << 10, 512, 16}, {0, 1, 256 << 10, 1024, 16},
    };
    tkg_limits limits = *tkg_handle_limits(handle);
    tkg_route route;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        limits.cluster_sms = calls[i].cluster_sms;
        const tkg_shape shape = {.rows = calls[i].rows, .width = calls[i].width, .k = 512};
        cr_assert(tkg_choose_route(&tkg_topk, &table, TOPKGEN_PDL_TUNED, &shape, &limits, &route));
        cr_expect(route.threads == calls[i].threads && route.blocks == calls[i].blocks, "call %zu",
                  i);
    }
    limits.cluster_sms = 8;
    cr_expect(
        !tkg_route_fits(&route, &(tkg_shape){.rows = 1, .width = 256 << 10, .k = 512}, &limits));
    tkg_table_free(&table);
    topkgen_destroy(handle);
}

Test(gpu, many_short_rows_take_the_warp_level_whatever_the_table) {
    topkgen_handle *handle = create(FIXTURES "/format-1.txt", TOPKGEN_PDL_TUNED, NULL);
    static const struct {
        tkg_shape shape;
        const tkg_level *level;
    } calls[] = {
        {{.rows = 65536, .width = 1024, .k = 32}, &tkg_topk_warp},
        {{.rows = 65536, .width = 8, .k = 8}, &tkg_topk_warp},
        {{.rows = 65536, .width = 200, .k = 8, .full = true, .own = {[TKG_SORTS] = 1}},
         &tkg_topk_warp},
        {{.rows = 65536, .width = 1025, .k = 32}, &tkg_topk_resident},
        {{.rows = 65536, .width = 511, .k = 511}, &tkg_topk_trivial},
        {{.rows = 1, .width = 1024, .k = 32}, &tkg_topk_resident},
        {{.rows = 1, .width = 8, .k = 8}, &tkg_topk_trivial},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        cr_expect_eq(route_of(handle, calls[i].shape).level, calls[i].level, "call %zu", i);
    topkgen_destroy(handle);
}

Test(gpu, what_is_missing_is_named) {
    topkgen_handle *handle = NULL;
    const topkgen_options ninth = {.size = sizeof ninth, .device = 8};
    cr_expect_eq(topkgen_create(&ninth, &handle), TOPKGEN_NO_DEVICE);
    cr_expect(strstr(topkgen_last_error(), "device is 8"));

    handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    ((tkg_limits *)tkg_handle_limits(handle))->kernel_count = 0;
    cr_expect_eq(select_tiny(handle, 512, NULL), TOPKGEN_NOT_BUILT);
    cr_expect(strstr(topkgen_last_error(), "--k=512"));
    cr_expect_eq(select_tiny(handle, 7, NULL), TOPKGEN_NOT_BUILT);
    cr_expect(strstr(topkgen_last_error(), "--k=any"));
    topkgen_destroy(handle);
}

static CUresult refuse_to_count(int *count, CUfunction function, const CUlaunchConfig *config) {
    (void)function, (void)config;
    *count = 99;
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult find_no_kernel(CUkernel *kernel, CUlibrary library, const char *name) {
    (void)kernel, (void)library, (void)name;
    return CUDA_ERROR_NOT_FOUND;
}

Test(gpu, driver_failures_at_create) {
    cr_assert_eq(tkg_driver_load(), TOPKGEN_OK);
    tkg_cuda.cuOccupancyMaxActiveClusters = refuse_to_count;
    topkgen_handle *handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    cr_expect_leq(route_of(handle, (tkg_shape){.rows = 1, .width = 1 << 20, .k = 512}).blocks, 1);
    topkgen_destroy(handle);

    tkg_cuda.cuLibraryGetKernel = find_no_kernel;
    cr_expect_eq(topkgen_create(NULL, &handle), TOPKGEN_CUDA_ERROR);
    cr_expect(!handle && strstr(topkgen_last_error(), "cuLibraryGetKernel"));
    CUcontext current = NULL;
    cr_expect(tkg_cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS && !current);
}

/* ---- A driver with more contexts than the fake one has. A stream is its context's address. */

static int64_t same_device, other_device;
static CUcontext stack[2], launched_in;
static int depth;

static CUresult get_current(CUcontext *context) {
    *context = stack[depth];
    return CUDA_SUCCESS;
}

static CUresult push(CUcontext context) {
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context) {
    *context = stack[depth--];
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device) {
    *device = stack[depth] == (CUcontext)&other_device;
    return stack[depth] ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult get_stream_context(CUstream stream, CUcontext *context) {
    *context = (CUcontext)stream;
    return CUDA_SUCCESS;
}

static CUresult get_no_green_context(CUstream stream, CUgreenCtx *green) {
    (void)stream;
    *green = NULL;
    return CUDA_SUCCESS;
}

static CUresult get_id(CUcontext context, unsigned long long *id) {
    *id = (uintptr_t)context;
    return CUDA_SUCCESS;
}

static CUresult get_function(CUfunction *function, CUkernel kernel) {
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

static CUresult note_launch(const CUlaunchConfig *config, CUfunction function, void **arguments,
                            void **extra) {
    (void)config, (void)function, (void)arguments, (void)extra;
    launched_in = stack[depth];
    return CUDA_SUCCESS;
}

Test(gpu, a_call_runs_in_its_streams_context_and_leaves_the_current_one) {
    topkgen_handle *handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    const tkg_driver fake = tkg_cuda;
    tkg_cuda.cuCtxGetCurrent = get_current;
    tkg_cuda.cuCtxPushCurrent = push;
    tkg_cuda.cuCtxPopCurrent = pop;
    tkg_cuda.cuCtxGetDevice = get_device;
    tkg_cuda.cuStreamGetCtx = get_stream_context;
    tkg_cuda.cuStreamGetGreenCtx = get_no_green_context;
    tkg_cuda.cuCtxGetId = get_id;
    tkg_cuda.cuKernelGetFunction = get_function;
    tkg_cuda.cuOccupancyMaxActiveClusters = refuse_to_count;
    tkg_cuda.cuLaunchKernelEx = note_launch;
    void *primary = tkg_gpu_of(tkg_handle_device(handle))->context, *own = &same_device,
         *other = &other_device;
    void *per_thread = (void *)2;
    const struct {
        void *current, *stream, *runs_in;
    } calls[] = {
        {NULL, NULL, primary},        {NULL, own, own},          {primary, NULL, primary},
        {primary, primary, primary},  {primary, own, own},       {own, NULL, own},
        {own, per_thread, own},       {own, primary, primary},   {other, NULL, primary},
        {other, per_thread, primary}, {other, primary, primary}, {other, other, NULL},
        {primary, other, NULL},
    };
    for (int i = 0; i < TKG_COUNT_OF(calls); i++) {
        stack[0] = calls[i].current;
        launched_in = NULL;
        cr_expect_eq(select_tiny(handle, 1, calls[i].stream),
                     calls[i].runs_in ? TOPKGEN_OK : TOPKGEN_INVALID_ARGUMENT, "call %d", i);
        cr_expect(launched_in == calls[i].runs_in && depth == 0, "call %d", i);
    }
    tkg_cuda = fake;
    topkgen_destroy(handle);
}

static void *select_on_new_thread(void *handle) {
    const bool worked = select_tiny(handle, 1, NULL) == TOPKGEN_OK;
    return worked && !topkgen_last_error()[0] ? handle : NULL;
}

Test(gpu, threads_need_no_context_and_have_their_own_errors) {
    topkgen_handle *handle = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    cr_assert_eq(select_tiny(handle, 0, NULL), TOPKGEN_INVALID_ARGUMENT);
    pthread_t thread;
    void *result = NULL;
    cr_assert_eq(pthread_create(&thread, NULL, select_on_new_thread, handle), 0);
    pthread_join(thread, &result);
    cr_expect_eq(result, handle);
    topkgen_destroy(handle);
}

/* ---- Random tables. */

/* A built kernel's route with some fields changed to any value that a table can hold. */
static tkg_route random_route(tkg_random *random, const tkg_limits *limits) {
    const tkg_kernel *kernel = NULL;
    while (!kernel || kernel->level->op != &tkg_topk || !kernel->level->fits)
        kernel = &limits->kernels[tkg_random_between(random, 0, limits->kernel_count - 1)];
    tkg_route route = tkg_route_for_kernel(kernel, tkg_random_scale(random, 1, 5));
    for (int i = 0; i < tkg_topk.field_count; i++) {
        const tkg_route_field *field = &tkg_topk.fields[i];
        if (tkg_random_one_in(random, 4))
            *tkg_route_place(&route, field) =
                field->least - 1 + tkg_random_scale(random, 1, field->most - field->least + 1);
    }
    return route;
}

static void randomise_thresholds(tkg_random *random, tkg_thresholds *thresholds) {
    for (int gate = 0; gate < tkg_topk.gate_count; gate++) {
        int32_t *at = thresholds->at[gate];
        at[TKG_MAX_ROWS] = tkg_random_one_in(random, 3) ? TKG_NO_BOUND : 0;
        for (int index = TKG_FIRST_OWN_THRESHOLD;
             index < tkg_threshold_count(&tkg_topk.gates[gate]); index++) {
            const char *const *choices = tkg_gate_threshold(&tkg_topk.gates[gate], index)->choices;
            int32_t count = 0;
            while (choices && choices[count])
                count++;
            at[index] = choices ? tkg_random_between(random, 0, count - 1)
                                : tkg_random_scale(random, 1, 1 << 16) - 1;
        }
    }
}

/* Many gates, or many rules of the same bounds, so that one of them usually fits. */
static topkgen_handle *create_with_random_table(tkg_random *random, const topkgen_handle *like,
                                                int32_t bits, bool gates) {
    tkg_table table = {.origin = tkg_handle_origin(like)};
    tkg_part *part = NULL;
    tkg_section *section = NULL;
    cr_assert_eq(tkg_add_part(&table, &tkg_topk, false, &part), TOPKGEN_OK);
    part->has_gates = gates;
    for (int planned = 0; gates && planned <= 1; planned++)
        randomise_thresholds(random, &part->common[planned]);
    cr_assert_eq(tkg_add_section(part, (tkg_class){TKG_ANY_K, bits, false}, &section), TOPKGEN_OK);
    for (int i = 0; !gates && i < 24; i++) {
        const tkg_route route = random_route(random, tkg_handle_limits(like));
        const tkg_box everything = {.rows = TKG_NO_BOUND, .width = TKG_NO_BOUND};
        cr_assert_eq(tkg_add_rule(section, everything, &route), TOPKGEN_OK);
    }
    char *text = take_table_text(&table);
    char path[] = "/tmp/topkgen-table-XXXXXX";
    const int file = mkstemp(path);
    cr_assert(file >= 0 && write(file, text, strlen(text)) > 0 && close(file) == 0);
    const tkg_mask few_sms = {.sm_count = 8};
    topkgen_handle *handle = create(path, TOPKGEN_PDL_TUNED, &few_sms);
    unlink(path);
    free(text);
    return handle;
}

Test(gpu, no_table_makes_a_result_wrong) {
    enum { ROUNDS = 90, MOST_ROWS = 3 };
    static const int32_t ks[] = {1, 100, 512, 2048};
    topkgen_handle *untuned = create(NULL, TOPKGEN_PDL_TUNED, NULL);
    tkg_random random = {11};
    int from_table = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const tkg_topk_case item = {.rows = tkg_random_between(&random, 1, MOST_ROWS),
                                    .width = tkg_random_scale(&random, 2100, 40000),
                                    .k = ks[round % 4],
                                    .dtype = round % 3,
                                    .random_lengths = round % 5 < 2,
                                    .translation = TKG_TRANSLATE_PAGES};
        topkgen_handle *handle = create_with_random_table(&random, untuned, item.dtype ? 16 : 32,
                                                          round >= 2 * ROUNDS / 3);
        tkg_topk_problem problem;
        cr_assert_eq(tkg_topk_problem_create(&item, (uint64_t)round, &problem), TOPKGEN_OK);
        tkg_problem_poison_actual(&problem.base);
        topkgen_args args = tkg_topk_problem_args(&problem.base, &problem.base.actual);
        cr_assert_eq(topkgen_workspace_bytes(handle, &args, &args.workspace_bytes), TOPKGEN_OK);
        args.workspace = args.workspace_bytes ? malloc(args.workspace_bytes) : NULL;
        int32_t plan[MOST_ROWS + 1][2];
        if (tkg_random_one_in(&random, 2)) {
            cr_assert_eq(topkgen_plan(handle, &args, plan[0], NULL), TOPKGEN_OK);
            args.plan = plan[0];
        }
        const tkg_route route = route_of(handle, tkg_shape_of(&args));
        char text[TKG_ROUTE_TEXT_SIZE], difference[TKG_DIFFERENCE_SIZE];
        cr_assert_eq(topkgen_select(handle, &args, NULL), TOPKGEN_OK, "%s", topkgen_last_error());
        cr_expect(tkg_problem_is_solved(&problem.base, difference), "round %d, %s: %s", round,
                  tkg_route_text(&route, text), difference);
        const tkg_shape shape = tkg_shape_of(&args);
        tkg_route usual;
        cr_assert(tkg_untuned_route(&tkg_topk, &shape, tkg_handle_limits(handle), &usual));
        from_table += !tkg_route_equal(&usual, &route);
        free(args.workspace);
        tkg_problem_release(&problem.base);
        topkgen_destroy(handle);
    }
    cr_expect_gt(from_table, ROUNDS / 2, "%d", from_table);
    topkgen_destroy(untuned);
}
