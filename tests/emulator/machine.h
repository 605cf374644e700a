/* The running cluster, as the parts of the emulator share it. */
#ifndef TKG_EMULATOR_MACHINE_H
#define TKG_EMULATOR_MACHINE_H

#include "emulator.h"
#include "fiber.h"
#include "simt/lanes.h"

enum { EMU_MAX_WARPS = EMU_MAX_CLUSTER * EMU_MAX_THREADS / SIMT_LANES };

typedef enum emu_wait {
    EMU_WAIT_COLLECTIVE,
    EMU_WAIT_BLOCK,
    EMU_WAIT_CLUSTER,
    EMU_WAIT_MAILBOX,
    EMU_WAIT_PRODUCERS,
    EMU_WAIT_GROUP,
    EMU_WAIT_KINDS
} emu_wait;

typedef struct emu_thread {
    emu_fiber fiber;
    const char *site;        /* where it last waited */
    const void *awaited_box; /* with EMU_WAIT_MAILBOX */
    uint32_t cluster_arrivals, cluster_waits;
} emu_thread;

typedef struct emu_warp {
    struct emu_block *block;
    uint32_t first_thread;
    uint32_t index; /* in the cluster */
    uint32_t rank;  /* its place in the scheduler's order */
    simt_mask alive, ready, waiting[EMU_WAIT_KINDS];
    /* The collective that lanes are gathering at. */
    emu_operation operation;
    const char *site;
    uint32_t values[SIMT_LANES], operands[SIMT_LANES], results[SIMT_LANES];
    uint32_t at_product;                         /* lanes */
    uint32_t products_started, products_awaited; /* with its group */
    emu_thread lanes[SIMT_LANES];
} emu_warp;

typedef struct emu_block {
    uint32_t x, y;
    uint8_t *shared;
    emu_warp *warps;
    uint32_t alive, at_barrier; /* thread counts */
    const char *barrier_site;
} emu_block;

typedef struct emu_machine {
    emu_launch launch;
    uint32_t warps_per_block;
    emu_block blocks[EMU_MAX_CLUSTER];
    uint32_t cluster_phase, cluster_missing; /* threads that the cluster barrier still needs */
    uint32_t alive;
    bool producers_running;
    emu_warp *warp; /* the running thread's; NULL outside a launch */
    uint32_t lane;
    uint64_t seed, random;
} emu_machine;

extern emu_machine emu;

static inline uint32_t emu_random(void) {
    emu.random = (emu.random * 6364136223846793005ULL) + 1442695040888963407ULL;
    return (uint32_t)(emu.random >> 32);
}
static inline uint32_t emu_below(uint32_t limit) {
    return (uint32_t)(((uint64_t)emu_random() * limit) >> 32);
}

/* scheduler.c */
void emu_schedule_cluster(emu_warp *warps, uint32_t count);
/* Marks the running thread as waiting. It stops at its next emu_yield(), until woken. */
void emu_mark_waiting(emu_wait kind, const char *site);
void emu_wake(emu_warp *warp, emu_wait kind, simt_mask lanes);
void emu_wake_block(emu_block *block, emu_wait kind);
/* Runs other threads. With `reconsider`, another warp may go first even if this one can run. */
void emu_yield(bool reconsider);

/* sync.c */
bool emu_same_site(const char *a, const char *b);
void emu_sync_thread_exits(void);

/* barriers.c */
/* Notes that a thread has reached a barrier, and says whether it is to be left out. */
bool emu_skips_barrier(const char *site, bool of_block);

/* mailbox.c */
/* Faults unless the bytes are in the running block's shared memory, and aligned. */
uint32_t emu_shared_offset(const void *at, uint32_t bytes, uint32_t alignment, const char *site);
void emu_mailboxes_reset(void);
void emu_mailboxes_block_exits(const emu_block *block);
/* Lands a random delivery; false if none is in flight. */
bool emu_land_one(void);
void emu_land_some(void);

/* tiles.c */
enum { EMU_SWIZZLED_ROW = 128, EMU_SWIZZLE_ALIGNMENT = 1024 };
typedef struct emu_tile {
    emu_tile_map map;
    int32_t corner[3];
} emu_tile;
/* Where the byte at this offset of a tile lies once the tile is swizzled. */
static inline size_t emu_swizzle(size_t offset) {
    return offset ^ (offset / EMU_SWIZZLED_ROW % 8 * 16);
}
/* Faults unless the tile can be copied to `shared`. Returns its size in bytes. */
uint32_t emu_check_tile(const emu_tile *tile, const void *shared, const char *site);
void emu_copy_tile(const emu_tile *tile, uint8_t *to);

/* products.c */
enum { EMU_DEPTH = 128, EMU_WARP_ROWS = 16, EMU_MOST_COLUMNS = 256 };
/* What the lanes of a warp gave to a product. */
typedef struct emu_operands {
    float *sums[SIMT_LANES];
    const void *rows[SIMT_LANES], *columns[SIMT_LANES];
    uint32_t count;
} emu_operands;
/* Notes the running lane's operands. The last lane to come gets all of them, and the others NULL.
 * Each must then call emu_leave_product(). */
const emu_operands *emu_join_product(float *sums, uint32_t count, const void *rows,
                                     const void *columns, const char *site);
void emu_leave_product(const char *site);
/* Of swizzled tiles of e4m3. */
void emu_multiply_tiles(const uint8_t *rows, uint32_t row_count, const uint8_t *columns,
                        uint32_t count, float products[][EMU_MOST_COLUMNS]);
/* Gives each lane its part of a warp's products. */
void emu_deal_sums(const emu_operands *to, float products[][EMU_MOST_COLUMNS]);

/* groups.c */
void emu_groups_thread_exits(void);

/* copies.c */
void emu_copies_thread_exits(void);

/* memory.c */
void *emu_map(size_t bytes);
void emu_fill_garbage(void *memory, size_t bytes);
/* Memory for a block of the cluster, of which exactly `bytes` may be touched. It is aligned to
 * EMU_SWIZZLE_ALIGNMENT. */
uint8_t *emu_shared_memory(uint32_t rank, uint32_t bytes);
void emu_hide_device_memory(bool hidden);
bool emu_is_readable(const void *start, size_t bytes);

/* fault.c */
__attribute__((noreturn, format(printf, 2, 3))) void emu_fault(const char *site, const char *format,
                                                               ...);
__attribute__((noreturn)) void emu_fault_deadlock(void);
void emu_catch_bad_accesses(void);

#endif
