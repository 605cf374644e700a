/* Chooses the next thread. Each cluster draws a policy: some interleave warps finely, others let
 * one warp or block run as far ahead as its barriers allow. */
#include <string.h>

#include "machine.h"

enum { WORD_BITS = 64, WORDS = EMU_MAX_WARPS / WORD_BITS };

static struct {
    emu_warp *order[EMU_MAX_WARPS];
    uint32_t count;
    uint64_t runnable[WORDS]; /* by rank; a set bit may be stale */
    bool by_rank;             /* always the first runnable warp, rather than a random one */
    bool whole_blocks;        /* the order keeps each block's warps together */
    uint32_t switch_odds;     /* of 256, that a warp gives way when it could go on */
    emu_fiber host;
} scheduler;

static void mark_runnable(const emu_warp *warp) {
    scheduler.runnable[warp->rank / WORD_BITS] |= 1ULL << (warp->rank % WORD_BITS);
}

static void swap_warps(uint32_t a, uint32_t b) {
    emu_warp *kept = scheduler.order[a];
    scheduler.order[a] = scheduler.order[b];
    scheduler.order[b] = kept;
}

static void shuffle_order(void) {
    const uint32_t group = scheduler.whole_blocks ? emu.warps_per_block : scheduler.count;
    for (uint32_t first = 0; first < scheduler.count; first += group) {
        for (uint32_t i = 1; i < group; i++)
            swap_warps(first + i, first + emu_below(i + 1));
        const uint32_t other = group * emu_below((first / group) + 1);
        for (uint32_t i = 0; i < group; i++)
            swap_warps(first + i, other + i);
    }
    memset(scheduler.runnable, 0, sizeof scheduler.runnable);
    for (uint32_t rank = 0; rank < scheduler.count; rank++) {
        scheduler.order[rank]->rank = rank;
        if (scheduler.order[rank]->ready) mark_runnable(scheduler.order[rank]);
    }
}

static emu_warp *first_runnable(uint32_t from_rank) {
    for (uint32_t word = from_rank / WORD_BITS; word * WORD_BITS < scheduler.count; word++) {
        uint64_t bits = scheduler.runnable[word];
        if (word == from_rank / WORD_BITS) bits &= ~0ULL << (from_rank % WORD_BITS);
        for (; bits; bits &= bits - 1) {
            const uint32_t bit = (uint32_t)__builtin_ctzll(bits);
            emu_warp *warp = scheduler.order[(word * WORD_BITS) + bit];
            if (warp->ready) return warp;
            scheduler.runnable[word] &= ~(1ULL << bit);
        }
    }
    return NULL;
}

/* The producers finish only when the whole cluster has nothing else to do. */
static bool finish_producers(void) {
    bool awaited = false;
    for (uint32_t rank = 0; rank < scheduler.count; rank++) {
        emu_warp *warp = scheduler.order[rank];
        awaited |= warp->waiting[EMU_WAIT_PRODUCERS] != 0;
        emu_wake(warp, EMU_WAIT_PRODUCERS, SIMT_ALL_LANES);
    }
    if (awaited) {
        emu.producers_running = false;
        emu_hide_device_memory(false);
    }
    return awaited;
}

/* NULL when every thread has exited. */
static emu_warp *choose_warp(void) {
    emu_land_some();
    if (scheduler.by_rank && emu_below(4 * scheduler.count) == 0) shuffle_order();
    while (emu.alive > 0) {
        emu_warp *warp = scheduler.by_rank ? NULL : first_runnable(emu_below(scheduler.count));
        if (!warp) warp = first_runnable(0);
        if (warp) return warp;
        if (!emu_land_one() && !finish_producers()) emu_fault_deadlock();
    }
    return NULL;
}

static emu_fiber *enter_warp(emu_warp *warp) {
    const uint32_t turn = emu_below(SIMT_LANES);
    const simt_mask rotated = (warp->ready >> turn) | (warp->ready << (-turn % SIMT_LANES));
    emu.lane = ((uint32_t)__builtin_ctz(rotated) + turn) % SIMT_LANES;
    emu_here.thread = warp->first_thread + emu.lane;
    if (warp != emu.warp) {
        emu.warp = warp;
        emu_here.block_x = warp->block->x;
        emu_here.block_y = warp->block->y;
        emu_here.shared = warp->block->shared;
    }
    return &warp->lanes[emu.lane].fiber;
}

void emu_yield(bool reconsider) {
    emu_warp *warp = emu.warp;
    emu_fiber *from = &warp->lanes[emu.lane].fiber;
    if (!warp->ready || (reconsider && emu_below(256) < scheduler.switch_odds))
        warp = choose_warp();
    emu_fiber *to = warp ? enter_warp(warp) : &scheduler.host;
    if (to != from) emu_fiber_switch(from, to);
}

void emu_maybe_preempt(void) {
    if (emu_below(8) == 0) emu_yield(true);
}

void emu_mark_waiting(emu_wait kind, const char *site) {
    emu.warp->ready &= ~(1U << emu.lane);
    emu.warp->waiting[kind] |= 1U << emu.lane;
    emu.warp->lanes[emu.lane].site = site;
}

void emu_wake(emu_warp *warp, emu_wait kind, simt_mask lanes) {
    lanes &= warp->waiting[kind];
    if (!lanes) return;
    warp->waiting[kind] &= ~lanes;
    warp->ready |= lanes;
    mark_runnable(warp);
}

void emu_wake_block(emu_block *block, emu_wait kind) {
    for (uint32_t i = 0; i < emu.warps_per_block; i++)
        emu_wake(&block->warps[i], kind, SIMT_ALL_LANES);
}

void emu_schedule_cluster(emu_warp *warps, uint32_t count) {
    static const uint32_t switch_odds[] = {0, 8, 64, 256};
    scheduler.count = count;
    scheduler.by_rank = emu_below(3) != 0;
    scheduler.whole_blocks = emu_below(2) != 0;
    scheduler.switch_odds = switch_odds[emu_below(4)];
    for (uint32_t i = 0; i < count; i++)
        scheduler.order[i] = &warps[i];
    shuffle_order();
    emu_fiber_switch(&scheduler.host, enter_warp(choose_warp()));
    emu.warp = NULL;
}
