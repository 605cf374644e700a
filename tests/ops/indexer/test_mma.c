/* What only the `mma` level does: it serves the GPUs without warp groups, and widens e4m3. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ops/indexer/check/reference.h"
#include "ops/indexer/operator.h"

enum { CODES = 256, ONE = 0x38, SIGN = 0x80 };

static topkgen_handle *create_on(const char *gpu, const tkg_level *expected) {
    setenv("TKG_FAKE_GPU", gpu, 1);
    setenv("TKG_FAKE_SMS", "2", 1);
    topkgen_handle *handle = NULL;
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    const tkg_shape shape = {
        .rows = 1, .width = CODES, .own = {[TKG_PADDED_HEADS] = 32, [TKG_SHARING_ROWS] = 1}};
    tkg_route route;
    cr_assert_eq(tkg_handle_route(handle, &tkg_indexer, &shape, &route), TOPKGEN_OK);
    cr_assert_eq(route.level, expected, "%s takes %s", gpu, route.level->name);
    return handle;
}

/* Key n has one element, of code n. Two heads pick it out, so that its score is its value. */
static void expect_every_value(const char *gpu) {
    static _Alignas(16) uint8_t q[2][TKG_HEAD_DIM], keys[CODES][TKG_HEAD_DIM];
    static _Alignas(16) float scales[CODES], scores[CODES];
    static const float weights[2] = {1, -1};
    topkgen_handle *handle = create_on(gpu, &tkg_indexer_mma);
    memset(q[0], ONE, sizeof q[0]);
    memset(q[1], SIGN | ONE, sizeof q[1]);
    const topkgen_index_args args = {.size = sizeof args,
                                     .q = q,
                                     .rows = 1,
                                     .heads = 2,
                                     .weights = weights,
                                     .keys = keys,
                                     .key_scales = scales,
                                     .width = CODES,
                                     .scores = scores};
    for (int byte = 0; byte < 4; byte++) {
        memset(keys, 0, sizeof keys);
        for (int code = 0; code < CODES; code++) {
            keys[code][(code + byte) % TKG_HEAD_DIM] = (uint8_t)code;
            scales[code] = 1;
        }
        cr_assert_eq(topkgen_index_scores(handle, &args, NULL), TOPKGEN_OK, "%s",
                     topkgen_last_error());
        for (int code = 0; code < CODES; code++) {
            const tkg_true_score truth = {.value = tkg_e4m3_value((uint8_t)code)};
            cr_expect(tkg_score_is_within(scores[code], &truth, 0), "code %#x gave %a", code,
                      scores[code]);
        }
    }
    topkgen_destroy(handle);
}

Test(mma, ampere_widens_every_value_exactly) {
    expect_every_value("a100");
}

Test(mma, blackwell_widens_every_value_exactly_in_99_kb) {
    expect_every_value("rtx5090");
}

Test(mma, hopper_passes_it_over) {
    topkgen_destroy(create_on("h100", &tkg_indexer_wgmma));
}

Test(mma, a_slice_of_hopper_without_clusters_passes_it_over_too) {
    setenv("TKG_FAKE_CLUSTERS", "0", 1);
    topkgen_destroy(create_on("h100", &tkg_indexer_wgmma));
}
