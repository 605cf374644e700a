/* A SIMT machine on the host, for tests only. Each GPU thread is a fiber; one cluster runs at a
 * time, in a seeded order. A fault prints its cause and ends the process with EMU_FAULT_STATUS.
 *
 *   TKG_EMULATOR_SEED=N            the order of threads and deliveries, and the garbage
 *   TKG_EMULATOR_SKIP_BARRIER=...  leave out the barrier at FILE:LINE, or the N-th of a block
 *   TKG_EMULATOR_TRACE_BARRIERS=1  name each barrier when it is first reached
 *
 * Nothing here is thread-safe. */
#ifndef TKG_EMULATOR_H
#define TKG_EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    EMU_FAULT_STATUS = 70,
    EMU_MAX_THREADS = 1024,
    EMU_MAX_CLUSTER = 16,
    EMU_MAX_SHARED = 256 * 1024,
    EMU_MAX_ARGUMENT = 4096
};

/* ---- For hosts. */

typedef struct emu_kernel {
    const char *name;
    void (*entry)(const void *argument);
    size_t argument_bytes;
    uint32_t max_threads, min_blocks; /* the launch bounds */
    int arch;                         /* __CUDA_ARCH__ */
    struct emu_kernel *next;
} emu_kernel;

typedef struct emu_launch {
    const emu_kernel *kernel;
    const void *argument;
    uint32_t grid_x, grid_y, threads, shared_bytes;
    uint32_t cluster;  /* blocks along y that run together; it divides grid_y */
    uint32_t k, max_k; /* the constants of the unit that the kernel stands in for */
    bool pdl;          /* device memory may fault until the kernel awaits its producers */
    bool packs;        /* a cluster's blocks may share an SM */
} emu_launch;

/* What a simt_tile_map holds here. Axes start from the innermost. */
typedef struct emu_tile_map {
    uint64_t tag; /* EMU_TILE_MAP_TAG */
    const uint8_t *base;
    uint64_t extents[3];
    uint64_t pitches[2]; /* of the outer axes, in bytes */
    uint32_t tile[3];
    uint32_t element_bytes;
    bool swizzled, nan_outside;
} emu_tile_map;

#define EMU_TILE_MAP_TAG 0x711E711E711E711EULL

void emu_register(emu_kernel *kernel);
/* The kernel of that name that was compiled for `arch`, or NULL. */
const emu_kernel *emu_find_kernel(const char *name, int arch);
void emu_seed(uint64_t seed);
/* Returns whether any thread released the kernel's consumers. */
bool emu_run(const emu_launch *launch);

/* Device memory: 256-byte aligned, garbage at first, with faults on both sides. NULL if full. */
void *emu_allocate(size_t bytes);
/* False if `memory` is not a live allocation. */
bool emu_free(void *memory);
bool emu_is_device_range(const void *start, size_t bytes);
size_t emu_allocated_bytes(void);

/* ---- For simt_emulator.h. */

typedef struct emu_position {
    uint32_t thread, block_x, block_y, grid_x, grid_y;
    uint32_t k, max_k;
    uint8_t *shared;
    bool released_consumers;
} emu_position;

extern emu_position emu_here;

typedef enum emu_operation {
    EMU_SYNC,
    EMU_BALLOT,
    EMU_SHUFFLE,
    EMU_SHUFFLE_XOR,
    EMU_SCAN,
    EMU_SUM,
    EMU_MIN,
    EMU_MAX
} emu_operation;

uint32_t emu_clock(void);
void emu_maybe_preempt(void);
uint32_t emu_collective(emu_operation operation, uint32_t value, uint32_t operand,
                        const char *site);
void emu_sync_block(const char *site);
void emu_cluster_arrive(const char *site);
void emu_cluster_wait(const char *site);
void emu_await_producers(const char *site);
void emu_mailbox_init(uint64_t *box, uint32_t arrivals, const char *site);
void emu_mailbox_expect(const uint64_t *box, uint32_t bytes, const char *site);
void emu_mailbox_wait(const uint64_t *box, uint32_t parity, bool from_peers, const char *site);
void emu_fetch_bulk(void *shared, const void *global, uint32_t bytes, const uint64_t *box,
                    const char *site);
void emu_fetch_by_lanes(void *shared, const void *global, uint32_t bytes, const uint64_t *box,
                        const char *site);
void emu_send(uint32_t peer, const void *to, const void *value, uint32_t bytes, const uint64_t *box,
              const char *site);

/* ---- For matrix_emulator.h. */

uint32_t emu_widen_e4m3(uint32_t bytes);
uint32_t emu_scale_halves(uint32_t pair, uint32_t power);
void emu_warp_multiply(float *sums, uint32_t count, const void *rows, const void *columns,
                       const char *site);
void emu_fetch_tile(void *shared, const void *map, const int32_t corner[3], const uint64_t *box,
                    const char *site);
void emu_copy(void *shared, const void *global, uint32_t bytes, bool is_real, const char *site);
void emu_await_copies(void);
void emu_group_multiply(float *sums, uint32_t count, const void *rows, const void *columns,
                        const char *site);
void emu_group_await(float *sums, uint32_t count, const char *site);

#endif
