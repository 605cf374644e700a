/* The primitives of matrix.h on an NVIDIA GPU. */
#ifndef TKG_SIMT_CUDA_MATRIX_H
#define TKG_SIMT_CUDA_MATRIX_H

TKG_DEVICE float simt_add(float a, float b) {
    return __fadd_rn(a, b);
}
TKG_DEVICE float simt_multiply(float a, float b) {
    return __fmul_rn(a, b);
}

#ifdef TKG_WARP_GROUPS
#include "simt/cuda_groups.h"
#endif

#endif
