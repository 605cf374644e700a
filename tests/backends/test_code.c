/* Which of a build's code a GPU gets, on the fake driver. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/code.h"
#include "core/handle.h"
#include "core/tuning.h"
#include "ops/topk/check/problem.h"
#include "ops/topk/operator.h"
#include "tools/common/random.h"

enum { MOST_ARCHS = 16 };

static int capability;

static CUresult tell_capability(int *value, CUdevice_attribute attribute, CUdevice device) {
    (void)device;
    const bool major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    *value = major ? capability / 10 : capability % 10;
    return CUDA_SUCCESS;
}

/* What a build with only these architectures would hold. */
static tkg_target narrowed(const char *names, tkg_arch *built, tkg_arch *portable) {
    tkg_target target = tkg_targets[TOPKGEN_BACKEND_CUDA];
    for (int from = 0, to = 0; target.built[from].name; from++) {
        if (!strstr(names, target.built[from].name)) continue;
        built[to] = target.built[from];
        portable[to++] = target.portable[from];
    }
    target.built = built;
    target.portable = portable;
    return target;
}

Test(code, a_gpu_gets_machine_code_or_else_the_latest_ptx) {
    static const struct {
        const char *built;
        int capability;
        const char *runs, *remedy;
    } cases[] = {
        {"sm_80", 89, "sm_80", ""},
        {"sm_80 sm_86 sm_89", 88, "sm_86", ""},
        {"sm_86 sm_87", 87, "sm_87", ""},
        {"sm_80 sm_87", 88, "sm_80", ""},
        {"sm_90a sm_100", 103, "sm_100", ""},
        {"sm_100", 107, "sm_100", ""},
        {"sm_100 sm_110", 110, "sm_110", ""},
        {"sm_120", 121, "sm_120", ""},
        {"sm_86", 87, "compute_86", "--arch=sm_87"},
        {"sm_80 sm_100", 90, "compute_80", "--arch=sm_90a"},
        {"sm_80 sm_90a", 103, "compute_90", "--arch=sm_100"},
        {"sm_100 sm_120", 101, "compute_100", "--arch=sm_101"},
        {"sm_100 sm_120", 110, "compute_100", "--arch=sm_110"},
        {"sm_90a", 91, "compute_90", "no --arch"},
        {"sm_80 sm_120", 150, "compute_120", "no --arch"},
        {"sm_90a", 89, NULL, "--arch=sm_89"},
        {"sm_80", 75, NULL, "no --arch"},
    };
    cr_assert_eq(tkg_driver_load(), TOPKGEN_OK);
    tkg_cuda.cuDeviceGetAttribute = tell_capability;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tkg_arch built[MOST_ARCHS] = {0}, portable[MOST_ARCHS] = {0};
        const tkg_target target = narrowed(cases[i].built, built, portable);
        tkg_gpu gpu = {0};
        capability = cases[i].capability;
        cr_assert_eq(tkg_find_code(&target, NULL, &gpu),
                     cases[i].runs ? TOPKGEN_OK : TOPKGEN_NOT_BUILT, "case %zu", i);
        if (cases[i].runs) cr_expect_str_eq(gpu.device.arch->name, cases[i].runs, "case %zu", i);
        cr_expect(strstr(cases[i].runs ? gpu.device.remedy : topkgen_last_error(), cases[i].remedy),
                  "case %zu", i);
    }
}

static topkgen_handle *create(const char *table_path, const tkg_mask *mask) {
    const topkgen_options options = {.size = sizeof options, .table_path = table_path};
    topkgen_handle *handle = NULL;
    cr_assert_eq(tkg_create(&options, mask, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    return handle;
}

static void expect_warning(const char *table_path, const char *wanted) {
    topkgen_handle *handle = create(table_path, NULL);
    const char *warning = topkgen_warning(handle);
    cr_expect(*wanted ? strstr(warning, wanted) != NULL : !*warning, "'%s'", warning);
    topkgen_destroy(handle);
}

Test(code, only_ptx_brings_a_warning) {
    expect_warning(NULL, "");
    setenv("CUDA_FORCE_PTX_JIT", "1", 1);
    expect_warning(NULL, "PTX for compute_90, untuned");
    expect_warning(NULL, "unset CUDA_FORCE_PTX_JIT");
    expect_warning(FIXTURES "/format-2.txt", "PTX for compute_90, which");
}

/* PTX has fewer kernels, and some GPUs have less room. */
Test(code, every_call_has_a_route) {
    static const char *const archs[] = {"sm_90a", "compute_80", "compute_90"};
    static const int32_t ks[] = {512, 1024, 2048, TOPKGEN_MAX_K};
    tkg_random random = {4};
    for (int variant = 0; variant < 6; variant++) {
        const tkg_mask mask = {.shared_per_block = variant / 3 * (99 << 10),
                               .arch = archs[variant % 3]};
        topkgen_handle *handle = create(NULL, &mask);
        for (int round = 0; round < 1000; round++) {
            tkg_shape shape = {.rows = tkg_random_scale(&random, 1, 1 << 16),
                               .width = tkg_random_scale(&random, 1, 1 << 24),
                               .k = round % 2 ? ks[round / 2 % 4]
                                              : tkg_random_scale(&random, 1, 1 << 14),
                               .dtype = round % 3,
                               .planned = tkg_random_one_in(&random, 2),
                               .workspace_bytes = tkg_random_one_in(&random, 2) ? SIZE_MAX : 0};
            shape.full = shape.k > TOPKGEN_MAX_K || tkg_random_one_in(&random, 2);
            shape.own[TKG_SORTS] = shape.full && tkg_random_one_in(&random, 2);
            tkg_route route;
            cr_assert_eq(tkg_handle_route(handle, &tkg_topk, &shape, &route), TOPKGEN_OK,
                         "%s: %lld x %d, k = %d", mask.arch, (long long)shape.rows, shape.width,
                         shape.k);
        }
        topkgen_destroy(handle);
    }
}

Test(code, full_kernels_take_plain_calls_in_ptx) {
    static const int32_t widths[] = {300, 4000, 8000, 30000, 150000};
    for (int variant = 0; variant < 4; variant++) {
        const tkg_mask mask = {.shared_per_block = variant / 2 * (99 << 10),
                               .sm_count = 4,
                               .arch = variant % 2 ? "compute_90" : "compute_80"};
        topkgen_handle *handle = create(NULL, &mask);
        for (int i = 0; i < TKG_COUNT_OF(widths); i++) {
            const tkg_topk_case item = {.rows = 1,
                                        .width = widths[i],
                                        .k = i < 2 ? 512 : TOPKGEN_MAX_K,
                                        .dtype = (variant + i) % 3,
                                        .out_values = true, /* which needs room for entries */
                                        .translation = TKG_TRANSLATE_PAGES};
            tkg_topk_problem problem;
            cr_assert_eq(tkg_topk_problem_create(&item, (uint64_t)i, &problem), TOPKGEN_OK);
            tkg_problem_poison_actual(&problem.base);
            const topkgen_args args = tkg_topk_problem_args(&problem.base, &problem.base.actual);
            char difference[TKG_DIFFERENCE_SIZE];
            cr_assert_eq(topkgen_select(handle, &args, NULL), TOPKGEN_OK, "%s",
                         topkgen_last_error());
            cr_expect(tkg_problem_is_solved(&problem.base, difference), "%s, width %d: %s",
                      mask.arch, widths[i], difference);
            tkg_problem_release(&problem.base);
        }
        topkgen_destroy(handle);
    }
}

static int driver_version;

static CUresult tell_version(int *version) {
    *version = driver_version;
    return CUDA_SUCCESS;
}

static CUresult refuse_image(CUkernel *kernel, CUlibrary library, const char *name) {
    (void)kernel, (void)library, (void)name;
    return CUDA_ERROR_INVALID_IMAGE;
}

Test(code, a_failed_load_names_the_driver_only_if_that_is_too_old) {
    const tkg_target *target = &tkg_targets[TOPKGEN_BACKEND_CUDA];
    cr_assert_eq(tkg_driver_load(), TOPKGEN_OK);
    tkg_cuda.cuDriverGetVersion = tell_version;
    tkg_cuda.cuLibraryGetKernel = refuse_image;
    for (int ptx = 0; ptx <= 1; ptx++) {
        setenv("CUDA_FORCE_PTX_JIT", ptx ? "1" : "0", 1);
        const int oldest = (ptx ? target->portable : target->built)->oldest_driver;
        char needed[64];
        (void)snprintf(needed, sizeof needed, "need a driver for CUDA %d.%d or later",
                       oldest / 1000, oldest % 1000 / 10);
        cr_expect_geq(oldest, 12040);
        for (driver_version = oldest - 10; driver_version <= oldest; driver_version += 10) {
            topkgen_handle *handle = NULL;
            cr_assert_neq(topkgen_create(NULL, &handle), TOPKGEN_OK);
            cr_expect_eq(strstr(topkgen_last_error(), needed) != NULL, driver_version < oldest,
                         "%s", topkgen_last_error());
        }
    }
}

Test(code, a_stored_table_may_give_its_architecture_an_old_name) {
    const tkg_origin b300 = {.gpu = "B300", .arch = "sm_100", .sms = 148};
    cr_expect(tkg_same_gpu(&b300, &(tkg_origin){.gpu = "B300", .arch = "sm_103a", .sms = 148}));
    cr_expect(tkg_same_gpu(&(tkg_origin){.gpu = "B300", .arch = "SM_100A", .sms = 148}, &b300));
    cr_expect(!tkg_same_gpu(&b300, &(tkg_origin){.gpu = "B300", .arch = "sm_120a", .sms = 148}));
    cr_expect(
        !tkg_same_gpu(&b300, &(tkg_origin){.gpu = "B300", .arch = "compute_100", .sms = 148}));
}
