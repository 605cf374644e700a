/* The width of a warp. Plain C, so that host code can size what the kernels use. */
#ifndef TKG_SIMT_LANES_H
#define TKG_SIMT_LANES_H

#include <stdint.h>

#define SIMT_LANES 32
#define SIMT_LAST_LANE (SIMT_LANES - 1)
/* The most warps in a block: few enough that one warp can read a word of each. */
#define SIMT_MAX_WARPS (1024 / SIMT_LANES)

/* A set of a warp's lanes: bit n is lane n. */
typedef uint32_t simt_mask;
#define SIMT_ALL_LANES ((simt_mask)0xFFFFFFFFU)

#endif
