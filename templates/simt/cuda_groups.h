/* The warp groups and tile copies of matrix.h, on sm_90a. */
#ifndef TKG_SIMT_CUDA_GROUPS_H
#define TKG_SIMT_CUDA_GROUPS_H

TKG_DEVICE bool simt_elect(void) {
    u32 elected;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
                 : "=r"(elected));
    return elected;
}

TKG_DEVICE void simt_store_if(bool wanted, float *global, float value) {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted st.global.f32 [%1], %2; }" ::"r"(
            (u32)wanted),
        "l"(global), "f"(value));
}

TKG_DEVICE void simt_mailbox_init_for(simt_mailbox *box, u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(box)), "r"(arrivals)
                 : "memory");
}
TKG_DEVICE void simt_mailbox_arrive(simt_mailbox *box) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(box)) : "memory");
}

TKG_DEVICE void simt_copy_quad(void *shared, const void *global, bool is_real) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(is_real ? 16 : 0)
                 : "memory");
}
TKG_DEVICE void simt_copy_word(void *shared, const void *global, bool is_real) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(is_real ? 4 : 0)
                 : "memory");
}
TKG_DEVICE void simt_await_copies(void) {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

TKG_DEVICE void simt_prefetch_map(const simt_tile_map *map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}
TKG_DEVICE void simt_fetch_tile(void *shared, const simt_tile_map *map, u32 x, u32 y, u32 z,
                                simt_mailbox *box, bool evict_first) {
    u64 early, usual;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(early));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(usual));
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cta.global.mbarrier::complete_tx::bytes"
        ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(shared_address(shared)),
        "l"(map), "r"(x), "r"(y), "r"(z), "r"(shared_address(box)), "l"(evict_first ? early : usual)
        : "memory");
}

/* Describes a tile with the 128-byte swizzle, whose groups of eight vectors are contiguous. */
TKG_DEVICE u64 tile_descriptor(const void *tile) {
    return shared_address(tile) >> 4 | (u64)(SIMT_TILE_ALIGNMENT >> 4) << 32 | (u64)1 << 62;
}

/* The instruction names each of its registers. */
/* clang-format off */
#define SIMT_NAMES_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define SIMT_NAMES_64 SIMT_NAMES_32 "," \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SIMT_NAMES_128 SIMT_NAMES_64 "," \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47," \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SIMT_NAMES_256 SIMT_NAMES_128 "," \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79," \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95," \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111," \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
/* clang-format on */
#define SIMT_SUMS_8(at)                                                                            \
    "+f"(sums[at]), "+f"(sums[(at) + 1]), "+f"(sums[(at) + 2]), "+f"(sums[(at) + 3])
#define SIMT_SUMS_32(at)                                                                           \
    SIMT_SUMS_8(at), SIMT_SUMS_8((at) + 4), SIMT_SUMS_8((at) + 8), SIMT_SUMS_8((at) + 12)
#define SIMT_SUMS_64(at) SIMT_SUMS_32(at), SIMT_SUMS_32((at) + 16)
#define SIMT_SUMS_128(at) SIMT_SUMS_64(at), SIMT_SUMS_64((at) + 32)
#define SIMT_SUMS_256(at) SIMT_SUMS_128(at), SIMT_SUMS_128((at) + 64)
#define SIMT_MULTIPLY(columns, first, second, third)                                               \
    asm volatile("{ .reg .pred adds; setp.ne.u32 adds, " third ", 0;"                              \
                 "wgmma.mma_async.sync.aligned.m64n" #columns "k32.f32.e4m3.e4m3"                  \
                 " {" SIMT_NAMES_##columns "}, " first ", " second ", adds, 1, 1; }"               \
                 : SIMT_SUMS_##columns(0)                                                          \
                 : "l"(left), "l"(right), "r"(step))

TKG_DEVICE void simt_group_multiply(float *sums, u32 count, const void *rows, const void *columns) {
    enum { STEPS = 4, STEP_BYTES = 32 };
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    TKG_UNROLL
    for (u32 step = 0; step < STEPS; step++) {
        const u64 left = tile_descriptor(rows) + (step * STEP_BYTES >> 4);
        const u64 right = tile_descriptor(columns) + (step * STEP_BYTES >> 4);
        if (count == 32) SIMT_MULTIPLY(32, "%16", "%17", "%18");
        if (count == 64) SIMT_MULTIPLY(64, "%32", "%33", "%34");
        if (count == 128) SIMT_MULTIPLY(128, "%64", "%65", "%66");
        if (count == 256) SIMT_MULTIPLY(256, "%128", "%129", "%130");
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
TKG_DEVICE void simt_group_await(float *sums, u32 count) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    /* Keeps every use of the sums below the wait. */
    TKG_UNROLL
    for (u32 at = 0; at < count / 2; at++)
        asm volatile("" : "+f"(sums[at])::"memory");
}

#endif
