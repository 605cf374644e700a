/* Mailboxes, and the fetches and sends that complete them. A delivery spoils its destination when
 * it is issued, and lands at a random later time. */
#include <stdlib.h>
#include <string.h>

#include "machine.h"

enum {
    MAX_MAILBOXES = 512,
    MAX_PHASE_BYTES = (1 << 20) - 1,
    MAX_ARRIVALS = (1 << 20) - 1,
    FETCH_UNIT = 16,
    SPOILED = 0x7B /* a large score in every type, and a huge count */
};

/* A mailbox's own word holds this tag and its index, so that overwriting it shows. */
static const uint64_t mailbox_tag = 0xB0C5B0C5B0C50000ULL;

typedef struct mailbox {
    emu_block *block;
    uint32_t offset, parity, in_flight;
    int64_t bytes_due;
    uint32_t arrivals, arrivals_due; /* of each phase, and of this one */
    bool takes_sends;
} mailbox;

typedef struct delivery {
    mailbox *box;
    uint8_t *to;
    const void *from; /* NULL for a send */
    bool is_tile;
    union {
        uint8_t value[16];
        emu_tile tile;
    };
    uint32_t bytes;
    const char *site;
} delivery;

static mailbox mailboxes[EMU_MAX_CLUSTER][MAX_MAILBOXES];
static uint32_t mailbox_counts[EMU_MAX_CLUSTER];

static struct {
    delivery *items;
    uint32_t count, capacity;
    uint32_t haste; /* of 256: the odds of landing at each chance */
} flight;

void emu_mailboxes_reset(void) {
    static const uint32_t hastes[] = {0, 0, 32, 224};
    memset(mailbox_counts, 0, sizeof mailbox_counts);
    flight.haste = hastes[emu_below(4)];
}

uint32_t emu_shared_offset(const void *at, uint32_t bytes, uint32_t alignment, const char *site) {
    const uintptr_t offset = (uintptr_t)at - (uintptr_t)emu_here.shared;
    if (offset > emu.launch.shared_bytes || bytes > emu.launch.shared_bytes - offset)
        emu_fault(site, "%u bytes at offset %td are outside the %u bytes of shared memory", bytes,
                  (ptrdiff_t)offset, emu.launch.shared_bytes);
    if (offset % alignment) emu_fault(site, "misaligned shared address %zu", (size_t)offset);
    return (uint32_t)offset;
}

static mailbox *mailbox_at(const emu_block *block, uint32_t offset, const char *site) {
    const ptrdiff_t rank = block - emu.blocks;
    uint64_t word;
    memcpy(&word, block->shared + offset, sizeof word);
    const uint64_t index = word ^ mailbox_tag;
    if (index >= mailbox_counts[rank] || mailboxes[rank][index].offset != offset)
        emu_fault(site, "block %u's mailbox at offset %u is not initialised, or was overwritten",
                  block->y, offset);
    return &mailboxes[rank][index];
}

static mailbox *find_mailbox(const emu_block *block, const uint64_t *box, const char *site) {
    return mailbox_at(block, emu_shared_offset(box, sizeof *box, sizeof *box, site), site);
}

void emu_mailbox_init(uint64_t *box, uint32_t arrivals, const char *site) {
    if (arrivals == 0 || arrivals > MAX_ARRIVALS)
        emu_fault(site, "a mailbox for %u arrivals", arrivals);
    const ptrdiff_t rank = emu.warp->block - emu.blocks;
    const uint32_t offset = emu_shared_offset(box, sizeof *box, sizeof *box, site);
    uint32_t index = 0;
    while (index < mailbox_counts[rank] && mailboxes[rank][index].offset != offset)
        index++;
    if (index == MAX_MAILBOXES) emu_fault(site, "more mailboxes than the emulator holds");
    if (index == mailbox_counts[rank])
        mailbox_counts[rank]++;
    else if (mailboxes[rank][index].in_flight)
        emu_fault(site, "a mailbox is initialised again with deliveries in flight");
    mailboxes[rank][index] = (mailbox){
        .block = emu.warp->block, .offset = offset, .arrivals = arrivals, .arrivals_due = arrivals};
    *box = mailbox_tag ^ index;
}

static void settle(mailbox *box, const char *site) {
    if (llabs(box->bytes_due) > MAX_PHASE_BYTES)
        emu_fault(site, "a mailbox's byte count overflows");
    if (box->arrivals_due > 0 || box->bytes_due != 0) return;
    box->arrivals_due = box->arrivals;
    box->parity ^= 1;
    for (uint32_t i = 0; i < emu.warps_per_block; i++) {
        emu_warp *warp = &box->block->warps[i];
        for (simt_mask lanes = warp->waiting[EMU_WAIT_MAILBOX]; lanes; lanes &= lanes - 1)
            if (warp->lanes[__builtin_ctz(lanes)].awaited_box == box)
                emu_wake(warp, EMU_WAIT_MAILBOX, lanes & -lanes);
    }
}

void emu_mailbox_expect(const uint64_t *box, uint32_t bytes, const char *site) {
    mailbox *found = find_mailbox(emu.warp->block, box, site);
    if (found->arrivals_due == 0)
        emu_fault(site, "more than %u arrivals in one phase of a mailbox", found->arrivals);
    found->arrivals_due--;
    found->bytes_due += bytes;
    settle(found, site);
}

void emu_mailbox_wait(const uint64_t *box, uint32_t parity, bool from_peers, const char *site) {
    if (parity > 1) emu_fault(site, "a mailbox parity of %u", parity);
    const mailbox *found = find_mailbox(emu.warp->block, box, site);
    /* As on a GPU, a thread that sleeps through two phases misses both. */
    while (found->parity == parity) {
        emu.warp->lanes[emu.lane].awaited_box = found;
        emu_mark_waiting(EMU_WAIT_MAILBOX, site);
        emu_yield(false);
    }
    if (found->takes_sends && !from_peers)
        emu_fault(site, "a wait within the block's scope, for what peers have sent");
}

/* ---- Deliveries. */

static void land(const delivery *item) {
    mailbox *box = mailbox_at(item->box->block, item->box->offset, item->site);
    if (item->is_tile)
        emu_copy_tile(&item->tile, item->to);
    else
        memcpy(item->to, item->from ? item->from : item->value, item->bytes);
    box->in_flight--;
    box->bytes_due -= item->bytes;
    settle(box, item->site);
}

bool emu_land_one(void) {
    if (flight.count == 0) return false;
    delivery *chosen = &flight.items[emu_below(flight.count)];
    land(chosen);
    *chosen = flight.items[--flight.count];
    return true;
}

void emu_land_some(void) {
    while (flight.count > 0 && emu_below(256) < flight.haste)
        emu_land_one();
}

static void issue(const delivery *item) {
    if (flight.count == flight.capacity) {
        flight.capacity = flight.capacity ? 2 * flight.capacity : 1024;
        delivery *grown = realloc(flight.items, flight.capacity * sizeof *grown);
        if (!grown) emu_fault(item->site, "out of host memory");
        flight.items = grown;
    }
    memset(item->to, SPOILED, item->bytes);
    item->box->in_flight++;
    flight.items[flight.count++] = *item;
    emu_land_some();
}

static void check_fetch(const void *shared, const void *global, uint32_t bytes, const char *site) {
    emu_shared_offset(shared, bytes, FETCH_UNIT, site);
    if ((uintptr_t)global % FETCH_UNIT || bytes % FETCH_UNIT)
        emu_fault(site, "misaligned fetch of %u bytes from %p", bytes, global);
    if (emu.producers_running) emu_fault(site, "a fetch before simt_await_producers");
    if (!emu_is_readable(global, bytes))
        emu_fault(site, "a fetch of %u bytes from %p leaves its allocation", bytes, global);
}

void emu_fetch_bulk(void *shared, const void *global, uint32_t bytes, const uint64_t *box,
                    const char *site) {
    if (emu.lane != 0) return;
    emu_mailbox_expect(box, bytes, site);
    if (bytes == 0) return;
    check_fetch(shared, global, bytes, site);
    issue(&(delivery){.box = find_mailbox(emu.warp->block, box, site),
                      .to = shared,
                      .from = global,
                      .bytes = bytes,
                      .site = site});
}

void emu_fetch_by_lanes(void *shared, const void *global, uint32_t bytes, const uint64_t *box,
                        const char *site) {
    find_mailbox(emu.warp->block, box, site);
    if (bytes > 0) emu_shared_offset(shared, bytes, FETCH_UNIT, site);
    for (uint32_t at = emu.lane * FETCH_UNIT; at < bytes; at += SIMT_LANES * FETCH_UNIT)
        memset((uint8_t *)shared + at, SPOILED, FETCH_UNIT);
    emu_collective(EMU_BALLOT, 0, 0, site);
    emu_fetch_bulk(shared, global, bytes, box, site);
}

void emu_fetch_tile(void *shared, const void *map, const int32_t corner[3], const uint64_t *box,
                    const char *site) {
    delivery item = {.box = find_mailbox(emu.warp->block, box, site),
                     .to = shared,
                     .is_tile = true,
                     .site = site};
    memcpy(&item.tile.map, map, sizeof item.tile.map);
    memcpy(item.tile.corner, corner, sizeof item.tile.corner);
    item.from = item.tile.map.base;
    item.bytes = emu_check_tile(&item.tile, shared, site);
    issue(&item);
}

void emu_send(uint32_t peer, const void *to, const void *value, uint32_t bytes, const uint64_t *box,
              const char *site) {
    if (peer >= emu.launch.cluster)
        emu_fault(site, "a send to block %u of a cluster of %u", peer, emu.launch.cluster);
    const emu_block *block = &emu.blocks[peer];
    if (block->alive == 0) emu_fault(site, "a send to block %u, which has exited", peer);
    delivery item = {.box = find_mailbox(block, box, site),
                     .to = block->shared + emu_shared_offset(to, bytes, bytes, site),
                     .bytes = bytes,
                     .site = site};
    item.box->takes_sends = true;
    memcpy(item.value, value, bytes);
    issue(&item);
}

void emu_mailboxes_block_exits(const emu_block *block) {
    for (uint32_t i = 0; i < flight.count; i++)
        if (flight.items[i].box->block == block)
            emu_fault(flight.items[i].site, "block %u exits with a %s to it in flight", block->y,
                      flight.items[i].from ? "fetch" : "send");
}
