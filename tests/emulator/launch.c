/* Runs a grid: its clusters one after another, in a shuffled order. */
#include <stdlib.h>
#include <string.h>

#include "machine.h"

/* The odd stride spreads the stacks' tops over the cache's sets. */
enum { STACK_BYTES = (32 * 1024) + 320, STACK_MARGIN = 1 << 20 };

emu_machine emu = {.seed = 1, .random = 1};
emu_position emu_here;

static emu_kernel *kernels;

void emu_register(emu_kernel *kernel) {
    kernel->next = kernels;
    kernels = kernel;
}

const emu_kernel *emu_find_kernel(const char *name, int arch) {
    for (const emu_kernel *kernel = kernels; kernel; kernel = kernel->next)
        if (kernel->arch == arch && strcmp(kernel->name, name) == 0) return kernel;
    return NULL;
}

void emu_seed(uint64_t seed) {
    emu.seed = seed;
    emu.random = seed * 0x9E3779B97F4A7C15ULL;
}

__attribute__((constructor)) static void seed_from_environment(void) {
    const char *seed = getenv("TKG_EMULATOR_SEED");
    if (seed) emu_seed(strtoull(seed, NULL, 0));
}

uint32_t emu_clock(void) {
    static uint32_t cycles;
    cycles += 1 + emu_below(4096);
    return cycles;
}

static void thread_main(void) {
    emu.launch.kernel->entry(emu.launch.argument);
    emu_warp *warp = emu.warp;
    warp->alive &= ~(1U << emu.lane);
    warp->ready &= ~(1U << emu.lane);
    warp->block->alive--;
    emu.alive--;
    emu_groups_thread_exits();
    emu_copies_thread_exits();
    emu_sync_thread_exits();
    if (warp->block->alive == 0) emu_mailboxes_block_exits(warp->block);
    emu_yield(false);
}

static void start_warp(emu_warp *warp, emu_block *block, uint32_t first_thread, char *stacks) {
    const uint32_t left = emu.launch.threads - first_thread;
    warp->block = block;
    warp->first_thread = first_thread;
    warp->index =
        ((uint32_t)(block - emu.blocks) * emu.warps_per_block) + (first_thread / SIMT_LANES);
    warp->at_product = warp->products_started = warp->products_awaited = 0;
    warp->alive = warp->ready = left < SIMT_LANES ? (1U << left) - 1 : SIMT_ALL_LANES;
    for (size_t lane = 0; lane < SIMT_LANES; lane++) {
        emu_thread *thread = &warp->lanes[lane];
        thread->cluster_arrivals = thread->cluster_waits = 0;
        emu_fiber_init(&thread->fiber, stacks + (lane * STACK_BYTES), STACK_BYTES, thread_main);
    }
}

static void run_cluster(uint32_t x, uint32_t first_y) {
    static emu_warp warps[EMU_MAX_WARPS];
    static char *stacks;
    const size_t warp_stacks = (size_t)SIMT_LANES * STACK_BYTES;
    /* A sanitizer's report needs more stack than a thread has: it may spill downwards. */
    if (!stacks)
        stacks = (char *)emu_map(STACK_MARGIN + (EMU_MAX_WARPS * warp_stacks)) + STACK_MARGIN;

    uint32_t count = 0;
    for (uint32_t rank = 0; rank < emu.launch.cluster; rank++) {
        emu_block *block = &emu.blocks[rank];
        *block = (emu_block){.x = x,
                             .y = first_y + rank,
                             .shared = emu_shared_memory(rank, emu.launch.shared_bytes),
                             .warps = &warps[count],
                             .alive = emu.launch.threads};
        for (uint32_t first = 0; first < emu.launch.threads; first += SIMT_LANES, count++)
            start_warp(&warps[count], block, first, stacks + (count * warp_stacks));
    }
    emu.alive = emu.cluster_missing = emu.launch.cluster * emu.launch.threads;
    emu.cluster_phase = 0;
    emu_mailboxes_reset();
    emu_schedule_cluster(warps, count);
}

bool emu_run(const emu_launch *launch) {
    /* A prime above any grid's size, so that stepping by it visits every cluster once. */
    const uint64_t step = 4294967311ULL;
    const uint64_t clusters = (uint64_t)launch->grid_x * (launch->grid_y / launch->cluster);

    emu_catch_bad_accesses();
    emu.launch = *launch;
    /* A host's copy of the argument need not be aligned as its type is. */
    static _Alignas(64) uint8_t argument[EMU_MAX_ARGUMENT];
    emu.launch.argument = memcpy(argument, launch->argument, launch->kernel->argument_bytes);
    emu.warps_per_block = (launch->threads + SIMT_LANES - 1) / SIMT_LANES;
    emu_here.grid_x = launch->grid_x;
    emu_here.grid_y = launch->grid_y;
    emu_here.k = launch->k;
    emu_here.max_k = launch->max_k;
    emu_here.released_consumers = false;
    /* Not every time, since waiting for producers lines the threads up and so hides races. */
    emu.producers_running = launch->pdl && emu_below(2);
    if (emu.producers_running) emu_hide_device_memory(true);

    const uint64_t stride = emu_below(2) ? step % clusters : clusters - 1;
    uint64_t at = emu_random() % clusters;
    for (uint64_t done = 0; done < clusters; done++, at = (at + stride) % clusters)
        run_cluster((uint32_t)(at % launch->grid_x),
                    (uint32_t)(at / launch->grid_x) * launch->cluster);

    if (emu.producers_running) emu_hide_device_memory(false);
    emu.producers_running = false;
    return emu_here.released_consumers;
}
