/* A handle's threads: a crew that is safe across fork(), exit() and dlclose(). */
#ifndef TKG_CPU_POOL_H
#define TKG_CPU_POOL_H

#include <stdint.h>

#include "backends/cpu/crew.h"

/* All zeros is a pool without threads. */
typedef struct tkg_pool {
    _Atomic uint64_t process; /* in any other, the rest means nothing */
    struct tkg_pool *next;
    tkg_crew crew;
} tkg_pool;

/* As tkg_threads_run(), but the threads stay a while for later calls. Calls may overlap. */
void tkg_pool_run(tkg_pool *pool, int count, tkg_work *work, void *shared);

/* No call of this process may be under way. */
void tkg_pool_free(tkg_pool *pool);

#endif
