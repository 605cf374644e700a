/* A pid alone would not do, since a descendant may be given its ancestor's. Nor would a fork
 * handler alone, since the program's own may run first and use a handle. */
#include "backends/cpu/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* A count of generations in the high half, and the pid in the low one. */
static _Atomic uint64_t current, before_fork;

/* Does nothing if `parent` has been succeeded already. */
static void succeed(uint64_t parent) {
    const uint64_t child = ((parent >> 32) + 1) << 32 | (uint32_t)getpid();
    atomic_compare_exchange_strong(&current, &parent, child);
}

uint64_t tkg_this_process(void) {
    const uint64_t known = current;
    if ((uint32_t)known != (uint32_t)getpid()) succeed(known);
    return current;
}

static void note_parent(void) {
    before_fork = tkg_this_process();
}

static void note_child(void) {
    succeed(before_fork);
}

/* On loading, because a first call could come from a fork handler, which cannot register one. */
__attribute__((constructor)) static void watch_forks(void) {
    (void)pthread_atfork(note_parent, NULL, note_child); /* if it fails, the pid still tells */
}
