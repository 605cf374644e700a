/* The fake driver refuses the tensor maps that a real one does, so a level cannot rely on them. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "backends/cuda/driver.h"

typedef struct request {
    uint64_t extents[3], pitches[2];
    uint32_t tile[3];
    uint32_t shift; /* of the array's start */
    bool floats, swizzled, nan_outside;
} request;

static CUresult encode(const request *asked) {
    static _Alignas(16) char array[16];
    static const uint32_t steps[3] = {1, 1, 1};
    CUtensorMap map;
    return tkg_cuda.cuTensorMapEncodeTiled(
        &map, asked->floats ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT8, 3,
        array + asked->shift, asked->extents, asked->pitches, asked->tile, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE,
        asked->swizzled ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
        asked->nan_outside ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                           : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

Test(tile_maps, each_rule_is_enforced, .init = cr_redirect_stderr) {
    static const request keys = {{128, 64, 5}, {128, 8448}, {128, 64, 1}, .swizzled = true};
    static const request scales = {
        {64, 1, 5}, {8448, 8448}, {64, 1, 1}, .floats = true, .nan_outside = true};
    CUcontext context = NULL;
    cr_assert_eq(tkg_driver_load(), TOPKGEN_OK);
    cr_expect_eq(encode(&keys), CUDA_ERROR_INVALID_CONTEXT);
    cr_assert_eq(tkg_cuda.cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    cr_assert_eq(tkg_cuda.cuCtxPushCurrent(context), CUDA_SUCCESS);
    cr_expect_eq(encode(&keys), CUDA_SUCCESS);
    cr_expect_eq(encode(&scales), CUDA_SUCCESS);

    request changed;
#define EXPECT_REFUSED(right, member, value)                                                       \
    changed = (right);                                                                             \
    changed.member = (value);                                                                      \
    cr_expect_eq(encode(&changed), CUDA_ERROR_INVALID_VALUE, #right ": " #member " = " #value)
    EXPECT_REFUSED(keys, shift, 8);
    EXPECT_REFUSED(keys, extents[1], 0);
    EXPECT_REFUSED(keys, extents[2], (1ULL << 32) + 1);
    EXPECT_REFUSED(keys, pitches[1], 8456);
    EXPECT_REFUSED(keys, pitches[1], 1ULL << 40);
    EXPECT_REFUSED(keys, pitches[1], 8176);
    EXPECT_REFUSED(keys, tile[0], 144);
    EXPECT_REFUSED(keys, tile[1], 257);
    EXPECT_REFUSED(keys, tile[2], 0);
    EXPECT_REFUSED(keys, nan_outside, true);
    EXPECT_REFUSED(scales, tile[0], 63);
    EXPECT_REFUSED(scales, swizzled, true);
}
