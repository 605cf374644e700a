/* The primitives of matrix.h on an NVIDIA GPU. */
#ifndef TKG_SIMT_CUDA_MATRIX_H
#define TKG_SIMT_CUDA_MATRIX_H

TKG_DEVICE float simt_add(float a, float b) {
    return __fadd_rn(a, b);
}
TKG_DEVICE float simt_multiply(float a, float b) {
    return __fmul_rn(a, b);
}
TKG_DEVICE float simt_abs(float value) {
    return fabsf(value);
}

#if __CUDA_ARCH__ >= 890
TKG_DEVICE u32 simt_widen_e4m3(u32 bytes) {
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"((u16)bytes));
    return pair;
}
#endif
TKG_DEVICE u32 simt_scale_halves(u32 pair, u32 power) {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(((15 + power) << 10) * 0x10001U));
    return pair;
}

TKG_DEVICE void simt_warp_multiply(float *sums, u32 count, const u32x4 *rows,
                                   const u32x2 *columns) {
    TKG_UNROLL
    for (u32 at = 0; at < count / 2; at++)
        sums[at] = 0;
    TKG_UNROLL
    for (u32 step = 0; step < SIMT_PRODUCT_STEPS; step++) {
        const u32x4 a = rows[step];
        TKG_UNROLL
        for (u32 n = 0; n < count / 8; n++) {
            const u32x2 b = columns[(SIMT_PRODUCT_STEPS * n) + step];
            float *own = &sums[(size_t)4 * n];
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                         " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                         : "+f"(own[0]), "+f"(own[1]), "+f"(own[2]), "+f"(own[3])
                         : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[0]),
                           "r"(b.at[1]));
        }
    }
}

#ifdef TKG_WARP_GROUPS
#include "simt/cuda_groups.h"
#endif

#endif
