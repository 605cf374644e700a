/* Device and shared memory. Both are mapped here rather than taken from malloc, so that device
 * memory can be hidden from a kernel that has not awaited its producers, and huge tensors cost only
 * the pages that are touched. AddressSanitizer, when present, guards their ends to the byte. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "machine.h"

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

enum { GUARD = 64 * 1024, MOST_GARBAGE = 4 << 20 };

typedef struct allocation {
    uint8_t *start;
    size_t bytes;
    struct allocation *next;
} allocation;

_Static_assert(GUARD % EMU_SWIZZLE_ALIGNMENT == 0, "shared memory starts a guard into its pages");

static allocation *allocations;

static void set_poison(const void *start, size_t bytes, bool poisoned) {
    if (!__asan_poison_memory_region) return;
    (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(start, bytes);
}

static void *try_map(size_t bytes, int protection) {
    void *memory =
        mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *emu_map(size_t bytes) {
    void *memory = try_map(bytes, PROT_READ | PROT_WRITE);
    if (!memory) emu_fault(NULL, "cannot map %zu bytes", bytes);
    return memory;
}

/* Random bytes are the likeliest to break things, but stale zeros, ones and small counts are the
 * likeliest to pass for real data. */
void emu_fill_garbage(void *memory, size_t bytes) {
    enum { WORDS = 4096 };
    static const uint32_t masks[] = {~0U, ~0U, ~0U, 0x3FF, 3, 0};
    uint32_t words[WORDS];
    const uint32_t mask = masks[emu_below(sizeof masks / sizeof *masks)];
    const uint32_t flip = emu_below(4) == 0 ? ~0U : 0;
    for (size_t i = 0; i < WORDS && i * sizeof *words < bytes; i++)
        words[i] = (emu_random() & mask) ^ flip;
    for (size_t at = 0; at < bytes; at += sizeof words)
        memcpy((uint8_t *)memory + at, words,
               bytes - at < sizeof words ? bytes - at : sizeof words);
}

uint8_t *emu_shared_memory(uint32_t rank, uint32_t bytes) {
    static uint8_t *areas[EMU_MAX_CLUSTER];
    static uint32_t sizes[EMU_MAX_CLUSTER];
    if (!areas[rank]) {
        uint8_t *mapped = emu_map(EMU_MAX_SHARED + (2 * GUARD));
        set_poison(mapped, EMU_MAX_SHARED + (2 * GUARD), true);
        areas[rank] = mapped + GUARD;
    }
    if (sizes[rank] != bytes) {
        set_poison(areas[rank], EMU_MAX_SHARED, true);
        set_poison(areas[rank], bytes, false);
        sizes[rank] = bytes;
    }
    emu_fill_garbage(areas[rank], bytes);
    return areas[rank];
}

static size_t mapped_bytes(size_t bytes) {
    return (bytes + GUARD - 1) / GUARD * GUARD;
}

void *emu_allocate(size_t bytes) {
    const size_t mapped = mapped_bytes(bytes);
    allocation *made = malloc(sizeof *made);
    uint8_t *memory = made ? try_map(GUARD + mapped + GUARD, PROT_NONE) : NULL;
    if (!memory || mprotect(memory + GUARD, mapped, PROT_READ | PROT_WRITE) != 0) {
        if (memory) munmap(memory, GUARD + mapped + GUARD);
        free(made);
        return NULL;
    }
    *made = (allocation){.start = memory + GUARD, .bytes = bytes, .next = allocations};
    allocations = made;
    emu_fill_garbage(made->start, bytes < MOST_GARBAGE ? bytes : MOST_GARBAGE);
    set_poison(made->start + bytes, mapped - bytes, true);
    return made->start;
}

bool emu_free(void *memory) {
    for (allocation **link = &allocations; *link; link = &(*link)->next) {
        allocation *found = *link;
        if (found->start != memory) continue;
        const size_t mapped = mapped_bytes(found->bytes);
        set_poison(found->start + found->bytes, mapped - found->bytes, false);
        munmap(found->start - GUARD, GUARD + mapped + GUARD);
        *link = found->next;
        free(found);
        return true;
    }
    return false;
}

/* The allocation that `address` lies in or, by at most `reach` bytes, beside. */
static const allocation *allocation_near(const void *address, size_t reach) {
    for (const allocation *at = allocations; at; at = at->next)
        if ((uintptr_t)address - (uintptr_t)at->start + reach <
            mapped_bytes(at->bytes) + (2 * reach))
            return at;
    return NULL;
}

bool emu_is_device_range(const void *start, size_t bytes) {
    const allocation *found = allocation_near(start, 0);
    return found && bytes <= found->bytes &&
           (size_t)((const uint8_t *)start - found->start) <= found->bytes - bytes;
}

/* Host memory may stand in for device memory, unchecked. */
bool emu_is_readable(const void *start, size_t bytes) {
    return !allocation_near(start, GUARD) || emu_is_device_range(start, bytes);
}

size_t emu_allocated_bytes(void) {
    size_t total = 0;
    for (const allocation *at = allocations; at; at = at->next)
        total += at->bytes;
    return total;
}

void emu_hide_device_memory(bool hidden) {
    for (const allocation *at = allocations; at; at = at->next)
        mprotect(at->start, mapped_bytes(at->bytes), hidden ? PROT_NONE : PROT_READ | PROT_WRITE);
}
