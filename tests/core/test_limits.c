/* What a shared GPU leaves a cluster, and how it is asked for. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "core/checks.h"
#include "core/limits.h"
#include "tools/common/random.h"

enum { MOST_GPCS = 12 };

static tkg_limits limits_of(const int32_t gpcs[MOST_GPCS]) {
    tkg_limits limits = {0};
    for (int32_t size = 1; size <= TKG_LARGEST_CLUSTER; size++)
        for (int gpc = 0; gpc < MOST_GPCS; gpc++)
            limits.clusters[size] += gpcs[gpc] / size;
    limits.sm_count = limits.clusters[1];
    return limits;
}

Test(limits, an_h100_keeps_eight_sms_of_one_gpc_beside_64) {
    const tkg_limits h100 = limits_of((int32_t[]){18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2});
    cr_expect_eq(tkg_neighbour_sms(&h100), 64);
    cr_expect_eq(tkg_sure_cluster_sms(&h100), 8);
    const tkg_limits half = limits_of((int32_t[MOST_GPCS]){8, 8, 8, 8, 8, 8, 8, 8});
    cr_expect_eq(tkg_neighbour_sms(&half), 31);
    cr_expect_eq(tkg_sure_cluster_sms(&half), 5);
}

Test(limits, no_neighbour_can_keep_out_the_sure_cluster) {
    tkg_random random = tkg_random_for(13, 0);
    for (int trial = 0; trial < 2000; trial++) {
        int32_t gpcs[MOST_GPCS] = {0};
        for (int gpc = tkg_random_between(&random, 1, MOST_GPCS); gpc-- > 0;)
            gpcs[gpc] = tkg_random_between(&random, 1, 48);
        const tkg_limits limits = limits_of(gpcs);
        const int32_t sure = tkg_sure_cluster_sms(&limits);
        int32_t needed = 0;
        for (int gpc = 0; gpc < MOST_GPCS; gpc++)
            if (gpcs[gpc] >= sure) needed += gpcs[gpc] - sure + 1;
        cr_assert_gt(needed, tkg_neighbour_sms(&limits), "trial %d", trial);
    }
}

static int64_t shared_gpu_with(const char *variable, int64_t given) {
    setenv("TOPKGEN_SHARED_GPU", variable, 1);
    const topkgen_options options = {.size = sizeof options, .shared_gpu = given};
    topkgen_options checked;
    return tkg_check_options(&options, &checked) == TOPKGEN_OK ? checked.shared_gpu : -1;
}

Test(limits, the_option_outranks_the_environment) {
    cr_expect_eq(shared_gpu_with("", TOPKGEN_SHARED_GPU_DEFAULT), TOPKGEN_SHARED_GPU_OFF);
    cr_expect_eq(shared_gpu_with("1", TOPKGEN_SHARED_GPU_DEFAULT), TOPKGEN_SHARED_GPU_ON);
    cr_expect_eq(shared_gpu_with("True", TOPKGEN_SHARED_GPU_DEFAULT), TOPKGEN_SHARED_GPU_ON);
    cr_expect_eq(shared_gpu_with("1", TOPKGEN_SHARED_GPU_OFF), TOPKGEN_SHARED_GPU_OFF);
    cr_expect_eq(shared_gpu_with("0", TOPKGEN_SHARED_GPU_ON), TOPKGEN_SHARED_GPU_ON);
    cr_expect_eq(shared_gpu_with("0", 3), -1);
    cr_expect_eq(shared_gpu_with("64", TOPKGEN_SHARED_GPU_DEFAULT), -1);
    cr_expect(strstr(topkgen_last_error(), "TOPKGEN_SHARED_GPU is '64'"));
}
