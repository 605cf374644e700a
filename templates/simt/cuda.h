/* The back-end layer on a GPU. Warp functions need all 32 lanes. */
#ifndef TKG_DEVICE_SIMT_CUDA_H
#define TKG_DEVICE_SIMT_CUDA_H

#define TKG_DEVICE static __device__ __forceinline__
/* The body sees its one argument as `const type params`. */
#define TKG_KERNEL(name, type, threads, blocks_per_sm)                                             \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)                           \
        name(const __grid_constant__ type params)
#define TKG_PRAGMA(text) _Pragma(#text)
#define TKG_UNROLL TKG_PRAGMA(unroll)
#define TKG_UNROLL_BY(times) TKG_PRAGMA(unroll times)

#define SIMT_ALL_LANES 0xFFFFFFFFU

/* ---- Position. A cluster is the blocks of one grid column, so block_y is the rank in it. */

TKG_DEVICE u32 simt_thread(void) {
    return threadIdx.x;
}
TKG_DEVICE u32 simt_block_x(void) {
    return blockIdx.x;
}
TKG_DEVICE u32 simt_block_y(void) {
    return blockIdx.y;
}
TKG_DEVICE u32 simt_grid_x(void) {
    return gridDim.x;
}
TKG_DEVICE u32 simt_grid_y(void) {
    return gridDim.y;
}
/* Differs from run to run and between threads: good for seeds, never for results. */
TKG_DEVICE u32 simt_clock(void) {
    return (u32)clock();
}

/* ---- Shared memory: all of it is dynamic, and starts as garbage. */

extern __shared__ __align__(128) u8 simt_shared_bytes[];
#ifdef TKG_PINS_SHARED
/* Where there are clusters, the address of shared memory comes from a slow special register, which
 * nvcc reads anew all over a kernel. This keeps it in a register instead. Once, before any use. */
TKG_DEVICE void simt_start(void) {
    asm volatile(".reg .u32 simt_shared_base;"
                 "shfl.sync.idx.b32 simt_shared_base, %0, 0, 31, 0xffffffff;" ::"r"(
                     (u32)__cvta_generic_to_shared(simt_shared_bytes)));
}
TKG_DEVICE void *simt_shared(void) {
    u32 base;
    asm volatile("mov.u32 %0, simt_shared_base;" : "=r"(base));
    return __builtin_assume_aligned(__cvta_shared_to_generic(base), 128);
}
#else
TKG_DEVICE void simt_start(void) {
}
TKG_DEVICE void *simt_shared(void) {
    return simt_shared_bytes;
}
#endif
TKG_DEVICE u32 simt_address(const void *shared) {
    return (u32)__cvta_generic_to_shared(shared);
}
TKG_DEVICE void simt_shared_add(u32 *to, u32 value) {
    asm volatile("red.shared.add.u32 [%0], %1;" ::"r"(simt_address(to)), "r"(value) : "memory");
}
TKG_DEVICE void simt_shared_or(u32 *to, u32 value) {
    atomicOr(to, value);
}
/* Adds 1 and returns the old value. PTX keeps nvcc from adding a slower warp aggregation. */
TKG_DEVICE u32 simt_shared_ticket(u32 *counter) {
    u32 old;
    asm volatile("atom.shared.inc.u32 %0, [%1], 0x7fffffff;"
                 : "=r"(old)
                 : "r"(simt_address(counter))
                 : "memory");
    return old;
}

/* ---- Global memory: plain C loads and stores, and these. */

TKG_DEVICE void simt_global_add(u32 *to, u32 value) {
    atomicAdd(to, value);
}
/* For a pointer read from memory, whose address space the compiler cannot see. */
TKG_DEVICE void simt_assume_global(const void *pointer) {
    __builtin_assume(__isGlobal(pointer));
}
TKG_DEVICE void simt_prefetch(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

/* ---- Blocks and warps. */

TKG_DEVICE void simt_sync_block(void) {
    __syncthreads();
}
TKG_DEVICE void simt_sync_warp(void) {
    __syncwarp();
}
TKG_DEVICE u32 simt_ballot(bool vote) {
    return __ballot_sync(SIMT_ALL_LANES, vote);
}
TKG_DEVICE u32 simt_shuffle(u32 value, u32 from_lane) {
    return __shfl_sync(SIMT_ALL_LANES, value, (int)from_lane);
}
TKG_DEVICE u32 simt_shuffle_xor(u32 value, u32 lane_mask) {
    return __shfl_xor_sync(SIMT_ALL_LANES, value, (int)lane_mask);
}
/* The sum over this lane and the lower ones of its aligned group of `width` (a power of two). */
TKG_DEVICE u32 simt_scan(u32 value, u32 width) {
    TKG_UNROLL
    for (u32 step = 1; step < width; step *= 2)
        asm volatile("{ .reg .pred inside; .reg .u32 lower;"
                     "  shfl.sync.up.b32 lower|inside, %0, %1, %2, 0xffffffff;"
                     "  @inside add.u32 %0, %0, lower; }"
                     : "+r"(value)
                     : "r"(step), "r"((32 - width) << 8));
    return value;
}
TKG_DEVICE u32 simt_sum(u32 value) {
    return __reduce_add_sync(SIMT_ALL_LANES, value);
}
TKG_DEVICE u32 simt_min(u32 value) {
    return __reduce_min_sync(SIMT_ALL_LANES, value);
}
TKG_DEVICE u32 simt_max(u32 value) {
    return __reduce_max_sync(SIMT_ALL_LANES, value);
}

/* ---- Programmatic dependent launch. Nothing global may be touched before the wait. */

TKG_DEVICE void simt_await_producers(void) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}
TKG_DEVICE void simt_release_consumers(void) {
    asm volatile("griddepcontrol.launch_dependents;");
}

/* ---- Mailboxes. After init, a block or cluster barrier must come before any other thread's use.
 */

TKG_DEVICE void simt_mailbox_init(simt_mailbox *box) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(simt_address(box)) : "memory");
}
/* Waits for the end of the phase with this parity; the first phase has parity 0. */
TKG_DEVICE void simt_mailbox_wait(simt_mailbox *box, u32 parity) {
    u32 done;
    do {
        asm volatile("{ .reg .pred done;"
#if __CUDA_ARCH__ >= 900
                     "  mbarrier.try_wait.parity.shared.b64 done, [%1], %2;"
#else
                     "  mbarrier.test_wait.parity.shared.b64 done, [%1], %2;"
#endif
                     "  selp.u32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(simt_address(box)), "r"(parity)
                     : "memory");
    } while (!done);
}

#if __CUDA_ARCH__ >= 900
/* One thread's arrival. Bytes may land before or after it. */
TKG_DEVICE void simt_mailbox_expect(simt_mailbox *box, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(simt_address(box)),
                 "r"(bytes)
                 : "memory");
}
#endif

/* A whole warp starts a copy that is one phase of `box`. Both addresses and `bytes` (which may be
 * 0) are multiples of 16. The data may land at any time until a wait on that phase returns.
 * `evict_first` hints that L2 need not keep it. */
TKG_DEVICE void simt_fetch(void *shared, const void *global, u32 bytes, simt_mailbox *box,
                           bool evict_first) {
    const u32 lane = simt_thread() % 32;
#if __CUDA_ARCH__ >= 900
    if (lane != 0) return;
    simt_mailbox_expect(box, bytes);
    if (bytes == 0) return;
    if (!evict_first) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(simt_address(shared)),
                     "l"(global), "r"(bytes), "r"(simt_address(box))
                     : "memory");
        return;
    }
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1], %2, [%3], %4;" ::"r"(simt_address(shared)),
                 "l"(global), "r"(bytes), "r"(simt_address(box)), "l"(policy)
                 : "memory");
#else
    (void)evict_first;
    for (u32 at = lane * 16; at < bytes; at += 32 * 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(simt_address(shared) + at),
                     "l"((const u8 *)global + at)
                     : "memory");
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(simt_address(box)) : "memory");
    __syncwarp();
    if (lane == 0)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(simt_address(box)) : "memory");
#endif
}
/* Orders this thread's shared-memory stores before later fetches to the same place. */
TKG_DEVICE void simt_fence_fetches(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/* ---- Clusters. A peer's memory is only ever a 32-bit address inside these functions: some
 * toolkits miscompile a pointer that may be either local or mapped. */

#if __CUDA_ARCH__ >= 900
/* Every thread arrives, then waits. It publishes mailbox inits and nothing else. */
TKG_DEVICE void simt_cluster_arrive(void) {
    asm volatile("fence.mbarrier_init.release.cluster;"
                 "barrier.cluster.arrive.relaxed.aligned;" ::
                     : "memory");
}
TKG_DEVICE void simt_cluster_wait(void) {
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}
TKG_DEVICE u32 simt_peer_address(const void *shared, u32 peer) {
    u32 mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(mapped)
        : "r"(simt_address(shared)), "r"(peer));
    return mapped;
}
/* Stores to the peer's copy of `to`, and counts the bytes on its copy of `box`. The peer may be
 * this block; it must have started, and must not exit before the bytes land. */
TKG_DEVICE void simt_send_u64(u32 peer, u64 *to, u64 value, simt_mailbox *box) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u64 [%0], %1, [%2];" ::"r"(
                     simt_peer_address(to, peer)),
                 "l"(value), "r"(simt_peer_address(box, peer))
                 : "memory");
}
TKG_DEVICE void simt_send_u32x4(u32 peer, u32x4 *to, u32x4 value, simt_mailbox *box) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.u32"
                 " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(simt_peer_address(to, peer)),
                 "r"(value.at[0]), "r"(value.at[1]), "r"(value.at[2]), "r"(value.at[3]),
                 "r"(simt_peer_address(box, peer))
                 : "memory");
}
#endif

/* ---- Arithmetic. Subnormals are never flushed. */

TKG_DEVICE u32 simt_popcount(u32 bits) {
    return (u32)__popc(bits);
}
/* The position of the highest set bit; `bits` is not 0. */
TKG_DEVICE u32 simt_top_bit(u32 bits) {
    u32 position;
    asm("bfind.u32 %0, %1;" : "=r"(position) : "r"(bits));
    return position;
}
/* The high word of high:low shifted left by shift % 32. */
TKG_DEVICE u32 simt_funnel_left(u32 low, u32 high, u32 shift) {
    return __funnelshift_l(low, high, shift);
}
/* Nibble n of `choices`, from 0 to 3, says which of the bytes becomes byte n. */
TKG_DEVICE u32 simt_pick_bytes(u32 bytes, u32 choices) {
    u32 picked;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(picked) : "r"(bytes), "r"(choices));
    return picked;
}
TKG_DEVICE u32 simt_multiply_high(u32 a, u32 b) {
    return __umulhi(a, b);
}
/* sum + the dot product of the four unsigned bytes of a and b. */
TKG_DEVICE u32 simt_dot_bytes(u32 a, u32 b, u32 sum) {
    return __dp4a(a, b, sum);
}
TKG_DEVICE u32 simt_bits(float value) {
    return __float_as_uint(value);
}
TKG_DEVICE float simt_float(u32 bits) {
    return __uint_as_float(bits);
}
/* Widens the fp16 in the low 16 bits; the high 16 are ignored. */
TKG_DEVICE float simt_half(u32 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((u16)bits));
    return value;
}
TKG_DEVICE float simt_fma(float a, float b, float c) {
    return __fmaf_rn(a, b, c);
}
/* Clamps to [0, 1]; NaN gives 0. */
TKG_DEVICE float simt_saturate(float value) {
    return __saturatef(value);
}
/* The larger; a NaN of either kind gives the other operand. */
TKG_DEVICE float simt_fmax(float a, float b) {
    return fmaxf(a, b);
}
/* Approximate, and for normal numbers only. */
TKG_DEVICE float simt_divide(float a, float b) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    return a * inverse;
}
TKG_DEVICE float simt_sqrt(float value) {
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(value));
    return root;
}
/* The top bit says whether value > limit, with +0 above -0 and false for NaN. */
TKG_DEVICE u32 simt_sign_if_above(float value, float limit) {
    return __float_as_uint(__fsub_rn(limit, value));
}
/* The same for four bf16 or fp16 in two words, each against the limit that fills `limits`: byte n
 * is 255 if the n-th is above it, else 0. */
TKG_DEVICE u32 simt_bytes_if_above(bool brain, u32 first, u32 second, u32 limits) {
    u32 pairs[2] = {first, second}, bytes;
    TKG_UNROLL
    for (u32 at = 0; at < 2; at++) {
        if (brain)
            asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pairs[at]) : "r"(0xBF80BF80U), "r"(limits));
        else
            asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(pairs[at]) : "r"(0xBC00BC00U), "r"(limits));
    }
    asm("prmt.b32 %0, %1, %2, 0xFDB9;" : "=r"(bytes) : "r"(pairs[0]), "r"(pairs[1]));
    return bytes;
}
/* The bits of the largest fp16 that is not above `value`. */
TKG_DEVICE u32 simt_half_below(float value) {
    u16 bits;
    asm("cvt.rm.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
