/* The primitives that device code is written in. A back end defines each of them, and the macros
 *
 *   TKG_KERNEL(name, type, threads, blocks_per_sm)  a kernel, whose body sees `const type params`
 *   TKG_UNROLL, TKG_UNROLL_BY(times)                before a loop */
#ifndef TKG_SIMT_SIMT_H
#define TKG_SIMT_SIMT_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "simt/lanes.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

typedef struct __attribute__((aligned(8))) u32x2 {
    u32 at[2];
} u32x2;

typedef struct __attribute__((aligned(16))) u32x4 {
    u32 at[4];
} u32x4;

/* Completes a phase when its one local arrival and all the bytes it expects have come. */
typedef struct __attribute__((aligned(8))) simt_mailbox {
    u64 state;
} simt_mailbox;

#ifdef TKG_EMULATOR
#include "call_sites.h"
#define TKG_DEVICE static inline
#else
#define TKG_DEVICE __device__ __forceinline__
#endif

/* nvcc compiles C++, where a definition of another type would otherwise be an overload. */
#ifdef __cplusplus
extern "C" {
#endif

/* ---- Position. A cluster is the blocks of one grid column, so block_y is the rank in it. */

TKG_DEVICE u32 simt_thread(void);
TKG_DEVICE u32 simt_block_x(void);
TKG_DEVICE u32 simt_block_y(void);
TKG_DEVICE u32 simt_grid_x(void);
TKG_DEVICE u32 simt_grid_y(void);
/* Differs from run to run and between threads: good for seeds, never for results. */
TKG_DEVICE u32 simt_clock(void);

/* ---- Shared memory: all of it is dynamic, and starts as garbage. */

/* Every thread calls it once, before simt_shared(), in a unit that defines TKG_PINS_SHARED. */
TKG_DEVICE void simt_start(void);
/* Its first byte, aligned to 128, or with TKG_WARP_GROUPS to 1024. */
TKG_DEVICE void *simt_shared(void);
/* Atomic. */
TKG_DEVICE void simt_shared_add(u32 *to, u32 value);
TKG_DEVICE void simt_shared_or(u32 *to, u32 value);
/* Adds 1 atomically, and returns the old value, which is below 2^31. */
TKG_DEVICE u32 simt_shared_ticket(u32 *counter);

/* ---- Global memory: plain C loads and stores, and these. */

/* Atomic. */
TKG_DEVICE void simt_global_add(u32 *to, u32 value);
/* For a pointer read from memory, whose address space the compiler cannot see. */
TKG_DEVICE void simt_assume_global(const void *pointer);
/* A hint to bring the address into L2. */
TKG_DEVICE void simt_prefetch(const void *global);
/* A hint to bring these bytes into L2. They are inside an array, and aligned to 16. */
TKG_DEVICE void simt_prefetch_bytes(const void *global, u32 bytes);

/* ---- Blocks and warps. All lanes of a warp must make the same call. */

TKG_DEVICE void simt_sync_block(void);
TKG_DEVICE void simt_sync_warp(void);
TKG_DEVICE simt_mask simt_ballot(bool vote);
/* The value of lane from_lane % SIMT_LANES. */
TKG_DEVICE u32 simt_shuffle(u32 value, u32 from_lane);
/* The value of the lane whose number differs from this one's in the `flipped` bits. */
TKG_DEVICE u32 simt_shuffle_xor(u32 value, u32 flipped);
/* The sum over this lane and the lower ones of its aligned group of `width` (a power of two). */
TKG_DEVICE u32 simt_scan(u32 value, u32 width);
/* Over the warp, for every lane. */
TKG_DEVICE u32 simt_sum(u32 value);
TKG_DEVICE u32 simt_min(u32 value);
TKG_DEVICE u32 simt_max(u32 value);

/* ---- Programmatic dependent launch. Nothing global may be touched before the wait. */

TKG_DEVICE void simt_await_producers(void);
TKG_DEVICE void simt_release_consumers(void);

/* ---- Mailboxes and asynchronous copies. */

/* A block or cluster barrier must come before any other thread's use. */
TKG_DEVICE void simt_mailbox_init(simt_mailbox *box);
/* Waits for the end of the phase with this parity; the first phase has parity 0. */
TKG_DEVICE void simt_mailbox_wait(simt_mailbox *box, u32 parity);
/* A whole warp starts a copy that is one phase of `box`. Both addresses and `bytes` (which may be
 * 0) are multiples of 16. The data may land at any time until a wait on that phase returns.
 * `evict_first` hints that L2 need not keep it. */
TKG_DEVICE void simt_fetch(void *shared, const void *global, u32 bytes, simt_mailbox *box,
                           bool evict_first);
/* Orders this thread's shared-memory stores before later fetches to the same place. */
TKG_DEVICE void simt_fence_fetches(void);

/* ---- Clusters. */

#if __CUDA_ARCH__ >= 900
/* Every thread arrives, then waits. It publishes mailbox inits and nothing else. */
TKG_DEVICE void simt_cluster_arrive(void);
TKG_DEVICE void simt_cluster_wait(void);
/* A barrier of all its threads, which also publishes their stores to global memory. */
TKG_DEVICE void simt_cluster_sync(void);
/* One thread's arrival. Bytes may land before or after it. */
TKG_DEVICE void simt_mailbox_expect(simt_mailbox *box, u32 bytes);
/* Stores to the peer's copy of `to`, and counts the bytes on its copy of `box`. The peer may be
 * this block; it must have started, and must not exit before the bytes land. */
TKG_DEVICE void simt_send_u64(u32 peer, u64 *to, u64 value, simt_mailbox *box);
TKG_DEVICE void simt_send_u32x4(u32 peer, u32x4 *to, u32x4 value, simt_mailbox *box);
/* simt_mailbox_wait() for a phase that sends complete: only this one acquires from other blocks. */
TKG_DEVICE void simt_await_sends(simt_mailbox *box, u32 parity);
#endif

/* ---- Arithmetic. Subnormals are never flushed. A NaN result may have any sign and payload. */

/* The value itself. The compiler cannot move what follows from it out of a loop. */
TKG_DEVICE u32 simt_opaque(u32 value);
TKG_DEVICE u32 simt_popcount(u32 bits);
/* The position of the highest set bit; `bits` is not 0. */
TKG_DEVICE u32 simt_top_bit(u32 bits);
/* The high word of high:low shifted left by shift % 32. */
TKG_DEVICE u32 simt_funnel_left(u32 low, u32 high, u32 shift);
/* Nibble n of `choices`, from 0 to 3, says which of the bytes becomes byte n. */
TKG_DEVICE u32 simt_pick_bytes(u32 bytes, u32 choices);
/* The same among the eight bytes of high:low. */
TKG_DEVICE u32 simt_pick_from_pair(u32 low, u32 high, u32 choices);
/* The bits of `set` where the mask has a 1, and of `clear` elsewhere. */
TKG_DEVICE u32 simt_blend(u32 mask, u32 set, u32 clear);
/* The high word of the product. */
TKG_DEVICE u32 simt_multiply_high(u32 a, u32 b);
/* sum + the dot product of the four unsigned bytes of a and b. */
TKG_DEVICE u32 simt_dot_bytes(u32 a, u32 b, u32 sum);
/* The same bits as the other type. */
TKG_DEVICE u32 simt_bits(float value);
TKG_DEVICE float simt_float(u32 bits);
/* Widens the fp16 in the low 16 bits; the high 16 are ignored. */
TKG_DEVICE float simt_half(u32 bits);
/* The bits of the largest fp16 that is not above `value`. */
TKG_DEVICE u32 simt_half_below(float value);
/* a * b + c, rounded once. */
TKG_DEVICE float simt_fma(float a, float b, float c);
/* Clamps to [0, 1]; NaN gives 0. */
TKG_DEVICE float simt_saturate(float value);
/* The larger; a NaN of either kind gives the other operand. */
TKG_DEVICE float simt_fmax(float a, float b);
/* Both are approximate, and for normal numbers only. */
TKG_DEVICE float simt_divide(float a, float b);
TKG_DEVICE float simt_sqrt(float value);
/* 1 if value > limit, else 0. */
TKG_DEVICE float simt_one_if_above(float value, float limit);
/* The same for four bf16 or fp16 in two words, each against the limit that fills `limits`: byte n
 * is 255 if the n-th, negated if asked, is above it, else 0. */
TKG_DEVICE u32 simt_bytes_if_above(bool brain, bool negated, u32 first, u32 second, u32 limits);
/* Adds +0 or -0 to two bf16 or fp16. */
TKG_DEVICE u32 simt_pair_plus_zero(bool brain, u32 pair, float zero);
/* A half of the result is NaN if that half of any of these pairs is, and seldom otherwise. */
TKG_DEVICE u32 simt_mix_pairs(bool brain, u32 first, u32 second, u32 mixed);

#ifdef TKG_EMULATOR
#include "simt_emulator.h"
#else
#include "simt/cuda.h"
#endif

#ifdef __cplusplus
}
#endif

#endif
