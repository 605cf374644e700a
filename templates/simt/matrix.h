/* The primitives of the tensor cores, and of the copies that feed them. A back end defines each. */
#ifndef TKG_SIMT_MATRIX_H
#define TKG_SIMT_MATRIX_H

#include "simt/simt.h"

#ifdef TKG_EMULATOR
#include "call_sites.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Arithmetic that the compiler may not fuse. */

TKG_DEVICE float simt_add(float a, float b);
TKG_DEVICE float simt_multiply(float a, float b);
/* Free as an operand of those. */
TKG_DEVICE float simt_abs(float value);

/* ---- Products of fp16 by one warp. A word holds a pair of them, the first in its low half. */

enum { SIMT_PRODUCT_ROWS = 16, SIMT_PRODUCT_STEPS = 8 };

#if __CUDA_ARCH__ >= 890
/* The pair of e4m3 in the low 16 bits, exactly; the high 16 are ignored. */
TKG_DEVICE u32 simt_widen_e4m3(u32 bytes);
#endif
/* Both times 2 to the `power`, which is at most 15 and makes neither overflow. */
TKG_DEVICE u32 simt_scale_halves(u32 pair, u32 power);

/* A whole warp multiplies 16 rows with `count` (a constant multiple of 8, up to 128) columns, all
 * vectors of 128 fp16. Lane l gives the pair from element 16 * s + 8 * h + 2 * (l % 4) on, of row
 * 8 * i + l / 4 in rows[s].at[2 * h + i], and of column 8 * n + l / 4 in columns[8 * n + s].at[h].
 * It gets in sums[4 * n + 2 * i + j] the product of that row with column 8 * n + 2 * (l % 4) + j.
 */
TKG_DEVICE void simt_warp_multiply(float *sums, u32 count, const u32x4 *rows, const u32x2 *columns);

/* ---- Warp groups and tile copies, in a unit that defines TKG_WARP_GROUPS: sm_90a alone has them.
 * A group is four warps, from a multiple of four. */

#ifdef TKG_WARP_GROUPS
enum { SIMT_GROUP_THREADS = 4 * SIMT_LANES, SIMT_TILE_ALIGNMENT = 1024 };

/* The kernel's view of a tkg_tiling. It must stay among the kernel's parameters. */
typedef struct __attribute__((aligned(64))) simt_tile_map {
    u64 opaque[16];
} simt_tile_map;

/* A whole warp calls it, and it is true in one lane. */
TKG_DEVICE bool simt_elect(void);

/* A store to global memory with no branch, into which the compiler could move the value's making.
 */
TKG_DEVICE void simt_store_if(bool wanted, float *global, float value);

/* As simt_mailbox_init(), for a mailbox whose phases take this many arrivals. */
TKG_DEVICE void simt_mailbox_init_for(simt_mailbox *box, u32 arrivals);
/* One arrival. A thread that then sees the phase end sees this thread's earlier stores. */
TKG_DEVICE void simt_mailbox_arrive(simt_mailbox *box);

/* One thread starts to copy 16 or 4 aligned bytes, or unread zeros in their place, and waits for
 * all its copies. The tensor cores see them only after simt_fence_fetches(). */
TKG_DEVICE void simt_copy_quad(void *shared, const void *global, bool is_real);
TKG_DEVICE void simt_copy_word(void *shared, const void *global, bool is_real);
TKG_DEVICE void simt_await_copies(void);

/* A hint that the map will be used. It may come before simt_await_producers(). */
TKG_DEVICE void simt_prefetch_map(const simt_tile_map *map);
/* One thread starts to copy the tile whose first element is (x, y, z), anywhere inside the array or
 * not. All of its bytes count on `box`, but the copy is no arrival. `shared` is aligned to
 * SIMT_TILE_ALIGNMENT for a swizzled tile, else to 128. */
TKG_DEVICE void simt_fetch_tile(void *shared, const simt_tile_map *map, u32 x, u32 y, u32 z,
                                simt_mailbox *box, bool evict_first);

/* A whole group starts the products of 64 `rows` with `count` (32, 64, 128 or 256) `columns`. Both
 * are swizzled tiles of vectors of 128 e4m3, which must not change until the products are awaited.
 * Lane l of the group's warp w gets in sums[4 * n + 2 * i + j] the product of row
 * 16 * w + 8 * i + l / 4 with column 8 * n + 2 * (l % 4) + j. */
TKG_DEVICE void simt_group_multiply(float *sums, u32 count, const void *rows, const void *columns);
/* The whole group waits for all its products, of which `sums` are the last. */
TKG_DEVICE void simt_group_await(float *sums, u32 count);

/* A whole group gives up all but `count` registers a thread, or waits until it has that many.
 * `count` is a constant multiple of 8. */
#ifdef TKG_EMULATOR
#define SIMT_SHED_REGISTERS(count) (void)(count)
#define SIMT_CLAIM_REGISTERS(count) (void)(count)
#else
#define SIMT_SHED_REGISTERS(count) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count))
#define SIMT_CLAIM_REGISTERS(count) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count))
#endif
#endif

#ifdef TKG_EMULATOR
#include "matrix_emulator.h"
#else
#include "simt/cuda_matrix.h"
#endif

#ifdef __cplusplus
}
#endif

#endif
