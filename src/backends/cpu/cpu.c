/* The CPU back end: a kernel is a function, and threads share a launch's blocks. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/pool.h"
#include "core/backend.h"
#include "core/error.h"
#include "core/threads.h"

/* Enough to even out unequal blocks, too few to contend. */
enum { CLAIMS_PER_THREAD = 16 };
enum { CACHE_LINE = 64 };

typedef struct cpu_device {
    tkg_device base;
    tkg_pool pool; /* calls change it, and it guards itself */
} cpu_device;

static tkg_pool *pool_of(const tkg_device *device) {
    return &((cpu_device *)device)->pool;
}

static topkgen_status open_cpu(const tkg_target *target, const topkgen_options *options,
                               const char *wanted, tkg_device **device) {
    const tkg_arch *arch = NULL;
    for (const tkg_arch *built = target->built; built->name; built++)
        if (built->runs_here() && (!wanted || strcmp(wanted, built->name) == 0)) arch = built;
    if (!arch) return tkg_fail(TOPKGEN_NOT_BUILT, "this CPU cannot run %s code", wanted);
    cpu_device *made = calloc(1, sizeof *made);
    if (!made) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a handle");
    *device = &made->base;
    const int32_t threads =
        options->cpu_threads < TKG_MAX_THREADS ? options->cpu_threads : TKG_MAX_THREADS;
    **device = (tkg_device){.backend = target->backend,
                            .arch = arch,
                            .limits = {.sm_count = threads,
                                       .clusters = {[1] = threads},
                                       .kernels = arch->kernels,
                                       .kernel_count = arch->kernel_count}};
    (void)snprintf((*device)->name, sizeof(*device)->name, "%s", arch->name);
    return TOPKGEN_OK;
}

static void close_cpu(tkg_device *device) {
    tkg_pool_free(pool_of(device));
    free(device);
}

typedef struct job {
    const tkg_launch *launch;
    uint32_t blocks_per_claim;
    _Atomic uint64_t next_block;
    char *memory; /* NULL, or a share for each thread */
    size_t share_bytes;
    _Atomic uint32_t next_share;
} job;

static void *run_blocks(void *shared) {
    job *todo = shared;
    const uint64_t blocks = todo->launch->grid_x;
    char *memory = todo->memory;
    if (memory) memory += atomic_fetch_add(&todo->next_share, 1) * todo->share_bytes;
    for (;;) {
        const uint64_t first = atomic_fetch_add(&todo->next_block, todo->blocks_per_claim);
        if (first >= blocks) return NULL;
        const uint64_t end = first + todo->blocks_per_claim;
        todo->launch->kernel->run(todo->launch->params, (uint32_t)first,
                                  (uint32_t)(end < blocks ? end : blocks), memory);
    }
}

static uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* All at once, so that a failure comes before any thread has written. */
static topkgen_status allocate_shares(job *todo, uint32_t threads) {
    todo->share_bytes =
        ((size_t)todo->launch->shared_bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (todo->share_bytes <= SIZE_MAX / threads)
        todo->memory = aligned_alloc(CACHE_LINE, threads * todo->share_bytes);
    if (todo->memory) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY,
                    "no memory for the call: it needs %zu bytes a thread, on %u", todo->share_bytes,
                    threads);
}

static topkgen_status launch_on_cpu(const tkg_device *device, tkg_launch *launches, int count,
                                    const tkg_place *place) {
    (void)place;
    for (const tkg_launch *launch = launches; launch < launches + count; launch++) {
        const uint32_t threads =
            least(least(launch->threads, launch->grid_x), (uint32_t)device->limits.sm_count);
        job todo = {.launch = launch,
                    .blocks_per_claim = 1 + launch->grid_x / (threads * CLAIMS_PER_THREAD)};
        if (launch->shared_bytes) TKG_TRY(allocate_shares(&todo, threads));
        tkg_pool_run(pool_of(device), (int)threads, run_blocks, &todo);
        if (todo.memory) free(todo.memory);
    }
    return TOPKGEN_OK;
}

const tkg_backend tkg_cpu_backend = {.open = open_cpu, .close = close_cpu, .launch = launch_on_cpu};
