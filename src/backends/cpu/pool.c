/* A forked child inherits all this without the threads, and perhaps locked or half changed. So it
 * reads none of it, and starts afresh. fork() then waits for nothing. */
#include "backends/cpu/pool.h"

#include <stdatomic.h>
#include <time.h>

#include "backends/cpu/process.h"

/* The pools that have a crew. The lock names its holder's process, so a child finds it free. */
static struct {
    _Atomic uint64_t locked_by;
    uint64_t process;
    tkg_pool *first;
} list;

static _Atomic bool unloading;

static bool try_lock_list(void) {
    const uint64_t process = tkg_this_process();
    if (atomic_exchange(&list.locked_by, process) == process) return false;
    if (list.process != process) {
        list.process = process;
        list.first = NULL;
        tkg_crew_forget_ended();
    }
    return true;
}

static void lock_list(void) {
    while (!try_lock_list())
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
}

static void unlock_list(void) {
    list.locked_by = 0;
}

static bool is_listed(const tkg_pool *pool) {
    return pool->process == tkg_this_process();
}

static void add_to_list(tkg_pool *pool) {
    lock_list();
    if (!is_listed(pool)) { /* or another caller was first */
        tkg_crew_init(&pool->crew);
        pool->next = list.first;
        list.first = pool;
        pool->process = list.process;
    }
    unlock_list();
}

static void free_and_unlist(tkg_pool *pool) {
    lock_list();
    tkg_crew_free(&pool->crew); /* under the lock, so that end_all_workers() sees it under way */
    tkg_pool **link = &list.first;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    unlock_list();
}

/* A thread cancelled in a wait would take a lock with it. Returns the state to restore. */
static int defer_cancelling(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void tkg_pool_run(tkg_pool *pool, int count, tkg_work *work, void *shared) {
    if (count <= 1 || unloading) {
        work(shared);
        return;
    }
    int cancel_state = defer_cancelling();
    if (!is_listed(pool)) add_to_list(pool);
    tkg_crew_run(&pool->crew, count - 1, work, shared);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void tkg_pool_free(tkg_pool *pool) {
    if (!pool->process || !is_listed(pool)) return;
    int cancel_state = defer_cancelling();
    free_and_unlist(pool);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

static bool any_in_a_call(void) {
    const tkg_pool *pool = list.first;
    while (pool && pool->crew.wanted == 0)
        pool = pool->next;
    return pool != NULL;
}

/* dlclose() is about to unmap the workers' code, or the process is exiting. If a call is under way
 * it is the latter, and workers may stay. To wait could then hang: exit() may come from a signal
 * handler that interrupted the call, with a lock of ours or of the C library's held. */
__attribute__((destructor)) static void end_all_workers(void) {
    unloading = true; /* later destructors may still call */
    if (!try_lock_list()) return;
    int cancel_state = defer_cancelling();
    for (tkg_pool *pool = any_in_a_call() ? NULL : list.first; pool; pool = pool->next)
        tkg_crew_dismiss(&pool->crew);
    unlock_list();
    pthread_setcancelstate(cancel_state, &cancel_state);
}
