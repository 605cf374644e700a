/* The primitives of simt/simt.h for the host compiler. `site` comes from call_sites.h.
 * Compile a unit with -x c -DTKG_EMULATOR -D__CUDA_ARCH__=900 (or 800). */
#ifndef TKG_SIMT_EMULATOR_H
#define TKG_SIMT_EMULATOR_H

#include "emulator.h"

#define TKG_KERNEL(name, type, threads, blocks_per_sm)                                             \
    EMU_KERNEL(name, type, threads, blocks_per_sm)
#define EMU_KERNEL(symbol, type, threads, blocks_per_sm)                                           \
    static_assert(sizeof(type) <= EMU_MAX_ARGUMENT, "too large an argument");                      \
    static void symbol(const type params);                                                         \
    static void symbol##_entry(const void *argument) {                                             \
        symbol(*(const type *)argument);                                                           \
    }                                                                                              \
    static emu_kernel symbol##_kernel = {.name = #symbol,                                          \
                                         .entry = symbol##_entry,                                  \
                                         .argument_bytes = sizeof(type),                           \
                                         .max_threads = (threads),                                 \
                                         .min_blocks = (blocks_per_sm),                            \
                                         .arch = __CUDA_ARCH__};                                   \
    __attribute__((constructor)) static void symbol##_register(void) {                             \
        emu_register(&symbol##_kernel);                                                            \
    }                                                                                              \
    static void symbol(const type params)
#define TKG_UNROLL
#define TKG_UNROLL_BY(times)

/* ---- Position. */

TKG_DEVICE u32 simt_thread(void) {
    return emu_here.thread;
}
TKG_DEVICE u32 simt_block_x(void) {
    return emu_here.block_x;
}
TKG_DEVICE u32 simt_block_y(void) {
    return emu_here.block_y;
}
TKG_DEVICE u32 simt_grid_x(void) {
    return emu_here.grid_x;
}
TKG_DEVICE u32 simt_grid_y(void) {
    return emu_here.grid_y;
}
TKG_DEVICE u32 simt_clock(void) {
    return emu_clock();
}

/* ---- Memory. One thread runs at a time, so every plain update is atomic. */

TKG_DEVICE void *simt_shared(void) {
    return emu_here.shared;
}
TKG_DEVICE void simt_shared_add(u32 *to, u32 value) {
    *to += value;
}
TKG_DEVICE void simt_shared_or(u32 *to, u32 value) {
    *to |= value;
}
TKG_DEVICE u32 simt_shared_ticket(u32 *counter) {
    emu_maybe_preempt();
    const u32 old = *counter;
    *counter = old >= 0x7FFFFFFFU ? 0 : old + 1;
    return old;
}
TKG_DEVICE void simt_global_add(u32 *to, u32 value) {
    *to += value;
}
TKG_DEVICE void simt_start(void) {
}
TKG_DEVICE void simt_assume_global(const void *pointer) {
    (void)pointer;
}
TKG_DEVICE void simt_prefetch(const void *global) {
    (void)global;
}
TKG_DEVICE void simt_prefetch_bytes(const void *global, u32 bytes) {
    /* So that a range outside its array faults. */
    (void)((const volatile u8 *)global)[0];
    (void)((const volatile u8 *)global)[bytes - 1];
}

/* ---- Blocks and warps. */

TKG_DEVICE void simt_sync_block(void) {
    emu_sync_block(site);
}
TKG_DEVICE void simt_sync_warp(void) {
    emu_collective(EMU_SYNC, 0, 0, site);
}
TKG_DEVICE simt_mask simt_ballot(bool vote) {
    return emu_collective(EMU_BALLOT, vote, 0, site);
}
TKG_DEVICE u32 simt_shuffle(u32 value, u32 from_lane) {
    return emu_collective(EMU_SHUFFLE, value, from_lane, site);
}
TKG_DEVICE u32 simt_shuffle_xor(u32 value, u32 flipped) {
    return emu_collective(EMU_SHUFFLE_XOR, value, flipped, site);
}
TKG_DEVICE u32 simt_scan(u32 value, u32 width) {
    return emu_collective(EMU_SCAN, value, width, site);
}
TKG_DEVICE u32 simt_sum(u32 value) {
    return emu_collective(EMU_SUM, value, 0, site);
}
TKG_DEVICE u32 simt_min(u32 value) {
    return emu_collective(EMU_MIN, value, 0, site);
}
TKG_DEVICE u32 simt_max(u32 value) {
    return emu_collective(EMU_MAX, value, 0, site);
}

/* ---- Programmatic dependent launch. */

TKG_DEVICE void simt_await_producers(void) {
    emu_await_producers(site);
}
TKG_DEVICE void simt_release_consumers(void) {
    emu_here.released_consumers = true;
}

/* ---- Mailboxes and clusters. */

TKG_DEVICE void simt_mailbox_init(simt_mailbox *box) {
    emu_mailbox_init(&box->state, 1, site);
}
TKG_DEVICE void simt_mailbox_wait(simt_mailbox *box, u32 parity) {
    emu_mailbox_wait(&box->state, parity, false, site);
}
TKG_DEVICE void simt_fetch(void *shared, const void *global, u32 bytes, simt_mailbox *box,
                           bool evict_first) {
    (void)evict_first;
#if __CUDA_ARCH__ >= 900
    emu_fetch_bulk(shared, global, bytes, &box->state, site);
#else
    emu_fetch_by_lanes(shared, global, bytes, &box->state, site);
#endif
}
TKG_DEVICE void simt_fence_fetches(void) {
}

#if __CUDA_ARCH__ >= 900
TKG_DEVICE void simt_cluster_arrive(void) {
    emu_cluster_arrive(site);
}
TKG_DEVICE void simt_cluster_wait(void) {
    emu_cluster_wait(site);
}
TKG_DEVICE void simt_cluster_sync(void) {
    emu_cluster_arrive(site);
    emu_cluster_wait(site);
}
TKG_DEVICE void simt_mailbox_expect(simt_mailbox *box, u32 bytes) {
    emu_mailbox_expect(&box->state, bytes, site);
}
TKG_DEVICE void simt_await_sends(simt_mailbox *box, u32 parity) {
    emu_mailbox_wait(&box->state, parity, true, site);
}
TKG_DEVICE void simt_send_u64(u32 peer, u64 *to, u64 value, simt_mailbox *box) {
    emu_send(peer, to, &value, sizeof value, &box->state, site);
}
TKG_DEVICE void simt_send_u32x4(u32 peer, u32x4 *to, u32x4 value, simt_mailbox *box) {
    emu_send(peer, to, &value, sizeof value, &box->state, site);
}
#endif

/* ---- Arithmetic, with the GPU's answers where the host's differ. */

TKG_DEVICE u32 simt_opaque(u32 value) {
    return value;
}
TKG_DEVICE u32 simt_popcount(u32 bits) {
    return (u32)__builtin_popcount(bits);
}
TKG_DEVICE u32 simt_top_bit(u32 bits) {
    return bits == 0 ? UINT32_MAX : 31 - (u32)__builtin_clz(bits);
}
TKG_DEVICE u32 simt_funnel_left(u32 low, u32 high, u32 shift) {
    return (u32)(((((u64)high << 32) | low) << (shift % 32)) >> 32);
}
TKG_DEVICE u32 simt_pick_bytes(u32 bytes, u32 choices) {
    u32 picked = 0;
    for (u32 at = 0; at < 4; at++)
        picked |= ((bytes >> (8 * ((choices >> (4 * at)) & 3))) & 255) << (8 * at);
    return picked;
}
TKG_DEVICE u32 simt_pick_from_pair(u32 low, u32 high, u32 choices) {
    u32 picked = 0;
    for (u32 at = 0; at < 4; at++) {
        const u32 choice = choices >> (4 * at);
        picked |= (((choice & 4 ? high : low) >> (8 * (choice & 3))) & 255) << (8 * at);
    }
    return picked;
}
TKG_DEVICE u32 simt_blend(u32 mask, u32 set, u32 clear) {
    return (set & mask) | (clear & ~mask);
}
TKG_DEVICE u32 simt_multiply_high(u32 a, u32 b) {
    return (u32)(((u64)a * b) >> 32);
}
TKG_DEVICE u32 simt_dot_bytes(u32 a, u32 b, u32 sum) {
    for (u32 shift = 0; shift < 32; shift += 8)
        sum += ((a >> shift) & 255) * ((b >> shift) & 255);
    return sum;
}

typedef union emu_word {
    u32 bits;
    float value;
} emu_word;

TKG_DEVICE u32 simt_bits(float value) {
    return (emu_word){.value = value}.bits;
}
TKG_DEVICE float simt_float(u32 bits) {
    return (emu_word){.bits = bits}.value;
}
/* PTX promises nothing of a NaN result's bits, so each lane has its own, of either sign. */
TKG_DEVICE float emu_any_nan(float value) {
    if (!__builtin_isnan(value)) return value;
#ifdef TKG_WARP_GROUPS
    return simt_float(0x7FFFFFFFU); /* such a unit runs only on Hopper */
#else
    return simt_float(0x7FC00000U | simt_thread() << 31 | simt_thread() << 11);
#endif
}
TKG_DEVICE float simt_half(u32 bits) {
    const u32 sign = (bits & 0x8000U) << 16;
    const u32 magnitude = bits & 0x7FFFU;
    if (magnitude > 0x7C00U) return emu_any_nan(__builtin_nanf(""));
    if (magnitude == 0x7C00U) return simt_float(sign | 0x7F800000U);
    if (magnitude < 0x400U) return simt_float(sign | simt_bits((float)magnitude * 0x1p-24F));
    return simt_float(sign | ((magnitude << 13) + (112U << 23)));
}
TKG_DEVICE float simt_fma(float a, float b, float c) {
    return emu_any_nan(__builtin_fmaf(a, b, c));
}
TKG_DEVICE float simt_saturate(float value) {
    if (value > 1.0F) return 1.0F;
    return value > 0.0F ? value : 0.0F;
}
TKG_DEVICE float simt_fmax(float a, float b) {
    if (a == b) return simt_float(simt_bits(a) & simt_bits(b));
    return emu_any_nan(a > b || __builtin_isnan(b) ? a : b);
}
/* The fast division multiplies by a reciprocal, which is 0 for the largest divisors. */
TKG_DEVICE float simt_divide(float a, float b) {
    if (__builtin_fabsf(b) > 0x1p126F) return emu_any_nan(a * __builtin_copysignf(0.0F, b));
    if (__builtin_fabsf(b) < 0x1p-126F) return emu_any_nan(a / b);
    return emu_any_nan(a * (1.0F / b));
}
TKG_DEVICE float simt_sqrt(float value) {
    return __builtin_fabsf(value) < 0x1p-126F ? 0.0F : emu_any_nan(__builtin_sqrtf(value));
}
TKG_DEVICE float simt_one_if_above(float value, float limit) {
    return value > limit ? 1.0F : 0.0F;
}
TKG_DEVICE float emu_widen(bool brain, u32 bits) {
    return brain ? simt_float(bits << 16) : simt_half(bits);
}
TKG_DEVICE u32 simt_bytes_if_above(bool brain, bool negated, u32 first, u32 second, u32 limits) {
    const u32 values[4] = {first, first >> 16, second, second >> 16};
    u32 bytes = 0;
    for (u32 at = 0; at < 4; at++) {
        const float value = emu_widen(brain, values[at]);
        if ((negated ? -value : value) > emu_widen(brain, limits >> (at % 2 * 16)))
            bytes |= 255U << (8 * at);
    }
    return bytes;
}
TKG_DEVICE u32 simt_pair_plus_zero(bool brain, u32 pair, float zero) {
    for (u32 shift = 0; shift < 32; shift += 16) {
        if (((pair >> shift) & 0xFFFF) == 0x8000 && simt_bits(zero) == 0) pair ^= 0x8000U << shift;
        if (__builtin_isnan(emu_widen(brain, pair >> shift))) pair ^= 0x8000U << shift;
    }
    return pair;
}
TKG_DEVICE u32 simt_mix_pairs(bool brain, u32 first, u32 second, u32 mixed) {
    for (u32 shift = 0; shift < 32; shift += 16)
        if (__builtin_isnan(emu_widen(brain, first >> shift) * emu_widen(brain, second >> shift)))
            mixed |= 0xFFFFU << shift;
    return mixed;
}
TKG_DEVICE u32 simt_half_below(float value) {
    if (__builtin_isnan(value)) return 0x7FFF;
    const float size = __builtin_fabsf(value);
    u32 truncated = 0;
    for (u32 bit = 0x4000; bit != 0; bit /= 2)
        if (simt_half(truncated | bit) <= size) truncated |= bit;
    if (simt_bits(value) >> 31 == 0) return truncated;
    return 0x8000 | (truncated + (simt_half(truncated) != size));
}

#include "site_arguments.h"

#endif
