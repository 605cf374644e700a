/* The primitives of simt.h on an NVIDIA GPU: all of the project's PTX. */
#ifndef TKG_SIMT_CUDA_H
#define TKG_SIMT_CUDA_H

static_assert(SIMT_LANES == 32, "the shuffles in PTX name every lane");

#define TKG_KERNEL(name, type, threads, blocks_per_sm)                                             \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm)                           \
        name(const __grid_constant__ type params)
#define TKG_PRAGMA(text) _Pragma(#text)
#define TKG_UNROLL TKG_PRAGMA(unroll)
#define TKG_UNROLL_BY(times) TKG_PRAGMA(unroll times)

/* ---- Position. */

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
TKG_DEVICE u32 simt_clock(void) {
    return (u32)clock();
}

/* ---- Shared memory. */

#ifdef TKG_WARP_GROUPS
extern __shared__ __align__(1024) u8 simt_shared_bytes[];
#else
extern __shared__ __align__(128) u8 simt_shared_bytes[];
#endif
#ifdef TKG_PINS_SHARED
/* Where there are clusters, the address of shared memory comes from a slow special register, which
 * nvcc reads anew all over a kernel. This keeps it in a register instead. */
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
TKG_DEVICE u32 shared_address(const void *shared) {
    return (u32)__cvta_generic_to_shared(shared);
}
TKG_DEVICE void simt_shared_add(u32 *to, u32 value) {
    asm volatile("red.shared.add.u32 [%0], %1;" ::"r"(shared_address(to)), "r"(value) : "memory");
}
TKG_DEVICE void simt_shared_or(u32 *to, u32 value) {
    atomicOr(to, value);
}
/* PTX keeps nvcc from adding a slower warp aggregation. */
TKG_DEVICE u32 simt_shared_ticket(u32 *counter) {
    u32 old;
    asm volatile("atom.shared.inc.u32 %0, [%1], 0x7fffffff;"
                 : "=r"(old)
                 : "r"(shared_address(counter))
                 : "memory");
    return old;
}

/* ---- Global memory. */

TKG_DEVICE void simt_global_add(u32 *to, u32 value) {
    atomicAdd(to, value);
}
TKG_DEVICE void simt_assume_global(const void *pointer) {
    __builtin_assume(__isGlobal(pointer));
}
TKG_DEVICE void simt_prefetch(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}
TKG_DEVICE void simt_prefetch_bytes(const void *global, u32 bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(global), "r"(bytes));
#else
    (void)global, (void)bytes;
#endif
}

/* ---- Blocks and warps. */

TKG_DEVICE void simt_sync_block(void) {
    __syncthreads();
}
TKG_DEVICE void simt_sync_warp(void) {
    __syncwarp();
}
TKG_DEVICE simt_mask simt_ballot(bool vote) {
    return __ballot_sync(SIMT_ALL_LANES, vote);
}
TKG_DEVICE u32 simt_shuffle(u32 value, u32 from_lane) {
    return __shfl_sync(SIMT_ALL_LANES, value, (int)from_lane);
}
TKG_DEVICE u32 simt_shuffle_xor(u32 value, u32 flipped) {
    return __shfl_xor_sync(SIMT_ALL_LANES, value, (int)flipped);
}
TKG_DEVICE u32 simt_scan(u32 value, u32 width) {
    TKG_UNROLL
    for (u32 step = 1; step < width; step *= 2)
        asm volatile("{ .reg .pred inside; .reg .u32 lower;"
                     "  shfl.sync.up.b32 lower|inside, %0, %1, %2, 0xffffffff;"
                     "  @inside add.u32 %0, %0, lower; }"
                     : "+r"(value)
                     : "r"(step), "r"((SIMT_LANES - width) << 8));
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

/* ---- Programmatic dependent launch. */

TKG_DEVICE void simt_await_producers(void) {
    asm volatile("griddepcontrol.wait;" ::: "memory");
}
TKG_DEVICE void simt_release_consumers(void) {
    asm volatile("griddepcontrol.launch_dependents;");
}

/* ---- Mailboxes. */

TKG_DEVICE void simt_mailbox_init(simt_mailbox *box) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(box)) : "memory");
}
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
                     : "r"(shared_address(box)), "r"(parity)
                     : "memory");
    } while (!done);
}

#if __CUDA_ARCH__ >= 900
TKG_DEVICE void simt_mailbox_expect(simt_mailbox *box, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(box)),
                 "r"(bytes)
                 : "memory");
}
#endif

/* To shared::cta: on sm_120, a copy to shared::cluster is a call that reserves gigabytes. */
TKG_DEVICE void simt_fetch(void *shared, const void *global, u32 bytes, simt_mailbox *box,
                           bool evict_first) {
#if __CUDA_ARCH__ >= 900
    /* Only for an elected lane does ptxas know that no loop over the lanes is needed. */
    u32 is_elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
                 : "=r"(is_elected));
    if (!is_elected) return;
    u64 early, usual;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(early));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(usual));
    simt_mailbox_expect(box, bytes);
    if (bytes == 0) return;
    asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.L2::cache_hint"
                 " [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(bytes), "r"(shared_address(box)), "l"(evict_first ? early : usual)
                 : "memory");
#else
    const u32 lane = simt_thread() % SIMT_LANES;
    (void)evict_first;
    for (u32 at = lane * 16; at < bytes; at += SIMT_LANES * 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared) + at),
                     "l"((const u8 *)global + at)
                     : "memory");
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(box)) : "memory");
    __syncwarp();
    if (lane == 0)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(box)) : "memory");
#endif
}
TKG_DEVICE void simt_fence_fetches(void) {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

/* ---- Clusters. A peer's memory is only ever a 32-bit address inside these functions: some
 * toolkits miscompile a pointer that may be either local or mapped. */

#if __CUDA_ARCH__ >= 900
TKG_DEVICE void simt_cluster_arrive(void) {
    asm volatile("fence.mbarrier_init.release.cluster;"
                 "barrier.cluster.arrive.relaxed.aligned;" ::
                     : "memory");
}
TKG_DEVICE void simt_cluster_wait(void) {
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}
TKG_DEVICE void simt_cluster_sync(void) {
    asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}
/* An acquire of all memory would empty L1. */
TKG_DEVICE void simt_await_sends(simt_mailbox *box, u32 parity) {
    u32 done;
    do {
        asm volatile("{ .reg .pred done;"
                     "  mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 done, [%1], %2;"
                     "  selp.u32 %0, 1, 0, done; }"
                     : "=r"(done)
                     : "r"(shared_address(box)), "r"(parity)
                     : "memory");
    } while (!done);
    asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
}
TKG_DEVICE u32 peer_address(const void *shared, u32 peer) {
    u32 mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;"
        : "=r"(mapped)
        : "r"(shared_address(shared)), "r"(peer));
    return mapped;
}
TKG_DEVICE void simt_send_u64(u32 peer, u64 *to, u64 value, simt_mailbox *box) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.u64 [%0], %1, [%2];" ::"r"(
                     peer_address(to, peer)),
                 "l"(value), "r"(peer_address(box, peer))
                 : "memory");
}
TKG_DEVICE void simt_send_u32x4(u32 peer, u32x4 *to, u32x4 value, simt_mailbox *box) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.u32"
                 " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(peer_address(to, peer)),
                 "r"(value.at[0]), "r"(value.at[1]), "r"(value.at[2]), "r"(value.at[3]),
                 "r"(peer_address(box, peer))
                 : "memory");
}
#endif

/* ---- Arithmetic. */

TKG_DEVICE u32 simt_opaque(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}
TKG_DEVICE u32 simt_popcount(u32 bits) {
    return (u32)__popc(bits);
}
TKG_DEVICE u32 simt_top_bit(u32 bits) {
    u32 position;
    asm("bfind.u32 %0, %1;" : "=r"(position) : "r"(bits));
    return position;
}
TKG_DEVICE u32 simt_funnel_left(u32 low, u32 high, u32 shift) {
    return __funnelshift_l(low, high, shift);
}
TKG_DEVICE u32 simt_pick_bytes(u32 bytes, u32 choices) {
    u32 picked;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(picked) : "r"(bytes), "r"(choices));
    return picked;
}
TKG_DEVICE u32 simt_pick_from_pair(u32 low, u32 high, u32 choices) {
    u32 picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(choices));
    return picked;
}
/* From C, nvcc makes two instructions of it if the mask is a constant. */
TKG_DEVICE u32 simt_blend(u32 mask, u32 set, u32 clear) {
    u32 blended;
    asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(blended) : "r"(mask), "r"(set), "r"(clear));
    return blended;
}
TKG_DEVICE u32 simt_multiply_high(u32 a, u32 b) {
    return __umulhi(a, b);
}
TKG_DEVICE u32 simt_dot_bytes(u32 a, u32 b, u32 sum) {
    return __dp4a(a, b, sum);
}
TKG_DEVICE u32 simt_bits(float value) {
    return __float_as_uint(value);
}
TKG_DEVICE float simt_float(u32 bits) {
    return __uint_as_float(bits);
}
TKG_DEVICE float simt_half(u32 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((u16)bits));
    return value;
}
TKG_DEVICE float simt_fma(float a, float b, float c) {
    return __fmaf_rn(a, b, c);
}
TKG_DEVICE float simt_saturate(float value) {
    return __saturatef(value);
}
TKG_DEVICE float simt_fmax(float a, float b) {
    return fmaxf(a, b);
}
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
TKG_DEVICE float simt_one_if_above(float value, float limit) {
    float above;
    asm("set.gt.f32.f32 %0, %1, %2;" : "=f"(above) : "f"(value), "f"(limit));
    return above;
}
/* The top bit of each half says whether that of `a` is greater. */
TKG_DEVICE u32 pair_above(bool brain, u32 a, u32 b) {
    u32 above;
    if (!brain) {
        asm("set.gt.u32.f16x2 %0, %1, %2;" : "=r"(above) : "r"(a), "r"(b));
        return above;
    }
#if __CUDA_ARCH__ >= 900
    asm("set.gt.u32.bf16x2 %0, %1, %2;" : "=r"(above) : "r"(a), "r"(b));
    return above;
#else
    return (simt_float(a << 16) > simt_float(b << 16) ? 0x8000U : 0) |
           (simt_float(a & 0xFFFF0000U) > simt_float(b & 0xFFFF0000U) ? 0x80000000U : 0);
#endif
}
TKG_DEVICE u32 simt_bytes_if_above(bool brain, bool negated, u32 first, u32 second, u32 limits) {
    u32 pairs[2] = {first, second}, bytes;
    TKG_UNROLL
    for (u32 at = 0; at < 2; at++)
        pairs[at] = negated ? pair_above(brain, limits ^ 0x80008000U, pairs[at])
                            : pair_above(brain, pairs[at], limits);
    asm("prmt.b32 %0, %1, %2, 0xFDB9;" : "=r"(bytes) : "r"(pairs[0]), "r"(pairs[1]));
    return bytes;
}
TKG_DEVICE u32 simt_mix_pairs(bool brain, u32 first, u32 second, u32 mixed) {
    /* NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ */
    if (brain)
        asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(mixed) : "r"(first), "r"(second));
    else
        asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(mixed) : "r"(first), "r"(second));
    return mixed;
}
TKG_DEVICE u32 simt_pair_plus_zero(bool brain, u32 pair, float zero) {
    const u32 ones = brain ? 0x3F803F80U : 0x3C003C00U;
    return simt_mix_pairs(brain, pair, ones, simt_pick_bytes(simt_bits(zero), 0x3232));
}
TKG_DEVICE u32 simt_half_below(float value) {
    u16 bits;
    asm("cvt.rm.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
