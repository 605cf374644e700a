/* Warp collectives, and block, cluster and producer barriers. Threads that exited count as
 * arrived. */
#include <string.h>

#include "machine.h"

bool emu_same_site(const char *a, const char *b) {
    return a == b || strcmp(a, b) == 0;
}

/* ---- Warps. */

static uint32_t reduce(const emu_warp *warp) {
    uint32_t total = warp->operation == EMU_MIN ? ~0U : 0;
    for (uint32_t lane = 0; lane < SIMT_LANES; lane++) {
        const uint32_t value = warp->values[lane];
        switch (warp->operation) {
        case EMU_BALLOT:
            total |= value << lane;
            break;
        case EMU_MIN:
            total = value < total ? value : total;
            break;
        case EMU_MAX:
            total = value > total ? value : total;
            break;
        default:
            total += value;
            break;
        }
    }
    return total;
}

static void scan(emu_warp *warp) {
    const uint32_t width = warp->operands[0];
    if (width == 0 || width > SIMT_LANES || (width & (width - 1)))
        emu_fault(warp->site, "a scan of width %u", width);
    uint32_t sum = 0;
    for (uint32_t lane = 0; lane < SIMT_LANES; lane++) {
        if (warp->operands[lane] != width) emu_fault(warp->site, "divergent widths in a scan");
        sum = warp->values[lane] + (lane & (width - 1) ? sum : 0);
        warp->results[lane] = sum;
    }
}

static void finish_collective(emu_warp *warp) {
    if (warp->operation != EMU_SYNC && warp->alive != SIMT_ALL_LANES)
        emu_fault(warp->site, "divergent collective: lanes %08x have exited", ~warp->alive);
    if (warp->operation == EMU_SCAN) {
        scan(warp);
    } else if (warp->operation == EMU_SHUFFLE || warp->operation == EMU_SHUFFLE_XOR) {
        const uint32_t own = warp->operation == EMU_SHUFFLE_XOR ? ~0U : 0;
        for (uint32_t lane = 0; lane < SIMT_LANES; lane++)
            warp->results[lane] = warp->values[(warp->operands[lane] ^ (lane & own)) % SIMT_LANES];
    } else if (warp->operation != EMU_SYNC) {
        const uint32_t total = reduce(warp);
        for (uint32_t lane = 0; lane < SIMT_LANES; lane++)
            warp->results[lane] = total;
    }
    emu_wake(warp, EMU_WAIT_COLLECTIVE, SIMT_ALL_LANES);
}

uint32_t emu_collective(emu_operation operation, uint32_t value, uint32_t operand,
                        const char *site) {
    if (operation == EMU_SYNC && emu_skips_barrier(site, false)) return 0;
    emu_warp *warp = emu.warp;
    const uint32_t lane = emu.lane;
    if (!warp->waiting[EMU_WAIT_COLLECTIVE]) {
        warp->operation = operation;
        warp->site = site;
    } else if (warp->operation != operation || !emu_same_site(warp->site, site)) {
        emu_fault(site, "divergent collective: other lanes are at %s", warp->site);
    }
    warp->values[lane] = value;
    warp->operands[lane] = operand;
    emu_mark_waiting(EMU_WAIT_COLLECTIVE, site);
    const bool last = warp->waiting[EMU_WAIT_COLLECTIVE] == warp->alive;
    if (last) finish_collective(warp);
    emu_yield(last);
    return warp->results[lane];
}

/* ---- Blocks. */

static void release_block_if_complete(emu_block *block) {
    if (block->at_barrier == 0 || block->at_barrier < block->alive) return;
    block->at_barrier = 0;
    emu_wake_block(block, EMU_WAIT_BLOCK);
}

void emu_sync_block(const char *site) {
    if (emu_skips_barrier(site, true)) return;
    emu_block *block = emu.warp->block;
    if (block->at_barrier++ == 0) block->barrier_site = site;
    if (!emu_same_site(block->barrier_site, site))
        emu_fault(site, "divergent barrier: other threads are at %s", block->barrier_site);
    emu_mark_waiting(EMU_WAIT_BLOCK, site);
    const bool warp_arrived = !emu.warp->ready;
    release_block_if_complete(block);
    emu_yield(warp_arrived);
}

/* ---- Clusters. */

static void arrive_at_cluster(void) {
    if (--emu.cluster_missing > 0) return;
    emu.cluster_phase++;
    emu.cluster_missing = emu.alive;
    for (uint32_t rank = 0; rank < emu.launch.cluster; rank++)
        emu_wake_block(&emu.blocks[rank], EMU_WAIT_CLUSTER);
}

void emu_cluster_arrive(const char *site) {
    emu_thread *thread = &emu.warp->lanes[emu.lane];
    if (thread->cluster_arrivals++ != thread->cluster_waits)
        emu_fault(site, "a second cluster arrival without a wait");
    arrive_at_cluster();
}

void emu_cluster_wait(const char *site) {
    emu_thread *thread = &emu.warp->lanes[emu.lane];
    if (++thread->cluster_waits != thread->cluster_arrivals)
        emu_fault(site, "a cluster wait without an arrival");
    if (emu_skips_barrier(site, false) || emu.cluster_phase >= thread->cluster_waits) return;
    emu_mark_waiting(EMU_WAIT_CLUSTER, site);
    emu_yield(false);
}

void emu_await_producers(const char *site) {
    if (emu.launch.kernel->arch < 900) emu_fault(site, "this architecture has no PDL");
    if (!emu.producers_running) return;
    emu_mark_waiting(EMU_WAIT_PRODUCERS, site);
    emu_yield(false);
}

void emu_sync_thread_exits(void) {
    emu_warp *warp = emu.warp;
    if (warp->alive && warp->waiting[EMU_WAIT_COLLECTIVE] == warp->alive) finish_collective(warp);
    release_block_if_complete(warp->block);
    if (warp->lanes[emu.lane].cluster_arrivals <= emu.cluster_phase) arrive_at_cluster();
}
