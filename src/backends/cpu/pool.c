/* A forked child inherits a crew without its workers, and perhaps locked, or with offers of threads
 * that are gone. So it never touches that one, and makes its own. fork() then waits for nothing. */
#include "backends/cpu/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "backends/cpu/crew.h"
#include "backends/cpu/process.h"

typedef struct tkg_process_crew {
    uint64_t process;
    struct tkg_process_crew *inherited; /* kept, since another thread may be reading `process` */
    tkg_crew crew;
} tkg_process_crew;

static bool is_ours(const tkg_process_crew *owned) {
    return owned && owned->process == tkg_this_process();
}

/* NULL if there is no memory for one. */
static tkg_crew *find_or_make_crew(tkg_pool *pool) {
    tkg_process_crew *newest = pool->newest;
    if (is_ours(newest)) return &newest->crew;
    tkg_process_crew *made = malloc(sizeof *made);
    if (!made) return NULL;
    *made = (tkg_process_crew){tkg_this_process(), newest, TKG_CREW_INIT};
    if (atomic_compare_exchange_strong(&pool->newest, &newest, made)) return &made->crew;
    free(made); /* another caller was first */
    return &newest->crew;
}

void tkg_pool_run(tkg_pool *pool, int count, tkg_work *work, void *shared) {
    tkg_crew *crew = count > 1 ? find_or_make_crew(pool) : NULL;
    /* In this order, tkg_pool_retire() either finds the crew or is seen here. */
    if (crew && !pool->retired)
        tkg_crew_run(crew, count - 1, work, shared);
    else
        work(shared);
}

void tkg_pool_retire(tkg_pool *pool) {
    pool->retired = true;
    tkg_process_crew *newest = pool->newest;
    if (is_ours(newest)) tkg_crew_dismiss(&newest->crew);
}

void tkg_pool_free(tkg_pool *pool) {
    tkg_pool_retire(pool);
    for (tkg_process_crew *owned = pool->newest, *next = NULL; owned; owned = next) {
        next = owned->inherited;
        if (is_ours(owned)) {
            pthread_cond_destroy(&owned->crew.work_offered);
            pthread_mutex_destroy(&owned->crew.lock);
        }
        free(owned);
    }
}
