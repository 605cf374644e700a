/* The primitives of simt/matrix.h for the host compiler. `site` comes from call_sites.h. */
#ifndef TKG_MATRIX_EMULATOR_H
#define TKG_MATRIX_EMULATOR_H

TKG_DEVICE float simt_add(float a, float b) {
    return emu_any_nan(a + b);
}
TKG_DEVICE float simt_multiply(float a, float b) {
    return emu_any_nan(a * b);
}
TKG_DEVICE float simt_abs(float value) {
    return __builtin_fabsf(value);
}

#if __CUDA_ARCH__ >= 890
TKG_DEVICE u32 simt_widen_e4m3(u32 bytes) {
    return emu_widen_e4m3(bytes);
}
#endif
TKG_DEVICE u32 simt_scale_halves(u32 pair, u32 power) {
    return emu_scale_halves(pair, power);
}
TKG_DEVICE void simt_warp_multiply(float *sums, u32 count, const u32x4 *rows,
                                   const u32x2 *columns) {
    emu_warp_multiply(sums, count, rows, columns, site);
}

#ifdef TKG_WARP_GROUPS
TKG_DEVICE bool simt_elect(void) {
    emu_collective(EMU_SYNC, 0, 0, site);
    return emu_here.thread % SIMT_LANES == 0;
}

TKG_DEVICE void simt_store_if(bool wanted, float *global, float value) {
    if (wanted) *global = value;
}

TKG_DEVICE void simt_mailbox_init_for(simt_mailbox *box, u32 arrivals) {
    emu_mailbox_init(&box->state, arrivals, site);
}
TKG_DEVICE void simt_mailbox_arrive(simt_mailbox *box) {
    emu_mailbox_expect(&box->state, 0, site);
    emu_maybe_preempt();
}

TKG_DEVICE void simt_copy_quad(void *shared, const void *global, bool is_real) {
    emu_copy(shared, global, 16, is_real, site);
}
TKG_DEVICE void simt_copy_word(void *shared, const void *global, bool is_real) {
    emu_copy(shared, global, 4, is_real, site);
}
TKG_DEVICE void simt_await_copies(void) {
    emu_await_copies();
}

TKG_DEVICE void simt_prefetch_map(const simt_tile_map *map) {
    (void)map;
}
TKG_DEVICE void simt_fetch_tile(void *shared, const simt_tile_map *map, u32 x, u32 y, u32 z,
                                simt_mailbox *box, bool evict_first) {
    (void)evict_first;
    const int32_t corner[3] = {(int32_t)x, (int32_t)y, (int32_t)z}; /* as the GPU reads them */
    emu_fetch_tile(shared, map, corner, &box->state, site);
}

TKG_DEVICE void simt_group_multiply(float *sums, u32 count, const void *rows, const void *columns) {
    emu_group_multiply(sums, count, rows, columns, site);
}
TKG_DEVICE void simt_group_await(float *sums, u32 count) {
    emu_group_await(sums, count, site);
}
#endif

#include "site_arguments.h"

#endif
