/* Tensor maps, under the rules that cuda.h gives for them. */
#include <inttypes.h>
#include <string.h>

#include "driver.h"

enum {
    RANK = 3,
    MAP_ALIGNMENT = 64,
    ARRAY_ALIGNMENT = 16,
    LONGEST_TILE = 256,
    SWIZZLE_BYTES = 128
};

static const uint64_t longest_extent = 1ULL << 32, pitch_limit = 1ULL << 40;

static CUresult check_axis(const emu_tile_map *map, int axis) {
    if (map->extents[axis] == 0 || map->extents[axis] > longest_extent)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tensor's axis %d has extent %" PRIu64, axis,
                           map->extents[axis]);
    if (map->tile[axis] == 0 || map->tile[axis] > LONGEST_TILE)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tile's axis %d has extent %u", axis,
                           map->tile[axis]);
    if (axis == 0) return CUDA_SUCCESS;
    const uint64_t pitch = map->pitches[axis - 1];
    if (pitch % ARRAY_ALIGNMENT || pitch >= pitch_limit)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tensor's axis %d has pitch %" PRIu64, axis,
                           pitch);
    const uint64_t inner_pitch = axis == 1 ? map->element_bytes : map->pitches[axis - 2];
    if (map->extents[axis] > 1 && pitch / map->extents[axis - 1] < inner_pitch)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE,
                           "a tensor's axis %d has pitch %" PRIu64 ", less than the axis within it",
                           axis, pitch);
    return CUDA_SUCCESS;
}

static CUresult check_map(const emu_tile_map *map) {
    if (!map->base || (uintptr_t)map->base % ARRAY_ALIGNMENT)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tensor starts at %p", (void *)map->base);
    for (int axis = 0; axis < RANK; axis++) {
        const CUresult result = check_axis(map, axis);
        if (result != CUDA_SUCCESS) return result;
    }
    const uint32_t row_bytes = map->tile[0] * map->element_bytes;
    if (row_bytes % ARRAY_ALIGNMENT || (map->swizzled && row_bytes > SWIZZLE_BYTES))
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tile has rows of %u bytes", row_bytes);
    if (map->nan_outside && map->element_bytes != sizeof(float))
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a tile of integers is filled with NaN");
    if (map->swizzled && row_bytes != SWIZZLE_BYTES)
        return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "short swizzled rows are not modelled");
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type, uint32_t rank,
                                void *base, const uint64_t *extents, const uint64_t *pitches,
                                const uint32_t *tile, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    FAKE_LOCKED;
    if (!fake_current_context()) return CUDA_ERROR_INVALID_CONTEXT;
    if (!encoded || (uintptr_t)encoded % MAP_ALIGNMENT || !extents || !pitches || !tile || !steps ||
        promotion > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
        fill > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA)
        return CUDA_ERROR_INVALID_VALUE;
    if (fake_device.major < 9)
        return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "no tensor maps on this GPU");
    const bool floats = type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    const bool swizzled = swizzle == CU_TENSOR_MAP_SWIZZLE_128B;
    if (rank != RANK || steps[0] != 1 || steps[1] != 1 || steps[2] != 1 ||
        (!floats && type != CU_TENSOR_MAP_DATA_TYPE_UINT8) ||
        (!swizzled && swizzle != CU_TENSOR_MAP_SWIZZLE_NONE) ||
        interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
        return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "this kind of tensor map is not modelled");

    const emu_tile_map map = {.tag = EMU_TILE_MAP_TAG,
                              .base = base,
                              .extents = {extents[0], extents[1], extents[2]},
                              .pitches = {pitches[0], pitches[1]},
                              .tile = {tile[0], tile[1], tile[2]},
                              .element_bytes = floats ? sizeof(float) : 1,
                              .swizzled = swizzled,
                              .nan_outside = fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE};
    const CUresult result = check_map(&map);
    if (result != CUDA_SUCCESS) return result;
    _Static_assert(sizeof map <= sizeof *encoded, "one holds the other");
    memset(encoded, 0, sizeof *encoded);
    memcpy(encoded, &map, sizeof map);
    return CUDA_SUCCESS;
}
