/* A handle's threads: a crew for each process that uses it, made when it is first needed. */
#ifndef TKG_CPU_POOL_H
#define TKG_CPU_POOL_H

#include <stdbool.h>

#include "core/threads.h"

/* All zeros is a pool without threads. */
typedef struct tkg_pool {
    struct tkg_process_crew *_Atomic newest;
    _Atomic bool retired;
} tkg_pool;

/* As tkg_threads_run(), but the threads stay for later calls. Calls may overlap. */
void tkg_pool_run(tkg_pool *pool, int count, tkg_work *work, void *shared);

/* Ends its threads for good. It may be in use, and still serves calls, on their callers alone. */
void tkg_pool_retire(tkg_pool *pool);

/* No call of this process may be under way. */
void tkg_pool_free(tkg_pool *pool);

#endif
