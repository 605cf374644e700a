/* What every building block needs. Their structs name shared memory by offsets, which fold into
 * the instructions that use them. */
#ifndef TKG_BLOCKS_BASICS_H
#define TKG_BLOCKS_BASICS_H

#include "blocks/sizes.h"
#include "simt/simt.h"

/* The warps of a thread block. */
typedef struct tkg_warps {
    u32 threads; /* a constant of the kernel, which folds away */
    u32 own;     /* this thread's warp */
} tkg_warps;

TKG_DEVICE u32 min_u32(u32 a, u32 b) {
    return a < b ? a : b;
}
TKG_DEVICE u32 max_u32(u32 a, u32 b) {
    return a > b ? a : b;
}
TKG_DEVICE u32 minus_or_zero(u32 a, u32 b) {
    return max_u32(a, b) - b;
}
TKG_DEVICE u32 lane_id(void) {
    return simt_thread() % SIMT_LANES;
}
TKG_DEVICE u32 warp_id(void) {
    return simt_thread() / SIMT_LANES;
}
TKG_DEVICE u32 warp_count(tkg_warps warps) {
    return warps.threads / SIMT_LANES;
}
TKG_DEVICE void *shared_at(u32 offset) {
    return (u8 *)simt_shared() + offset;
}

#endif
