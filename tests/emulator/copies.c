/* A thread's own small copies. Each spoils its destination at once, and lands when it is awaited.
 */
#include <string.h>

#include "machine.h"

enum { MOST_IN_FLIGHT = 64, SPOILED = 0x7B };

typedef struct copy {
    void *to;
    const void *from; /* NULL for zeros */
    uint32_t bytes;
    const char *site;
} copy;

typedef struct copies {
    uint32_t count;
    copy items[MOST_IN_FLIGHT];
} copies;

static copies *own_copies(void) {
    static copies *of_warps[EMU_MAX_WARPS];
    copies **own = &of_warps[emu.warp->index];
    if (!*own) *own = emu_map(SIMT_LANES * sizeof **own);
    return &(*own)[emu.lane];
}

void emu_copy(void *shared, const void *global, uint32_t bytes, bool is_real, const char *site) {
    copies *own = own_copies();
    emu_shared_offset(shared, bytes, bytes, site);
    if ((uintptr_t)global % bytes) emu_fault(site, "misaligned copy from %p", global);
    if (emu.producers_running) emu_fault(site, "a copy before simt_await_producers");
    if (is_real && !emu_is_readable(global, bytes))
        emu_fault(site, "a copy of %u bytes from %p leaves its allocation", bytes, global);
    if (own->count == MOST_IN_FLIGHT) emu_fault(site, "more copies than the emulator holds");
    memset(shared, SPOILED, bytes);
    own->items[own->count++] = (copy){shared, is_real ? global : NULL, bytes, site};
}

void emu_await_copies(void) {
    emu_maybe_preempt();
    copies *own = own_copies();
    for (const copy *item = own->items; item < own->items + own->count; item++) {
        if (item->from)
            memcpy(item->to, item->from, item->bytes);
        else
            memset(item->to, 0, item->bytes);
    }
    own->count = 0;
}

void emu_copies_thread_exits(void) {
    const copies *own = own_copies();
    if (own->count > 0) emu_fault(own->items[0].site, "a thread exits with a copy in flight");
}
