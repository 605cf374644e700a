#include "core/threads.h"

#include <sched.h>

void tkg_threads_start(tkg_threads *threads, int count, tkg_work *work, void *shared) {
    threads->count = 0;
    while (threads->count < count && threads->count < TKG_MAX_THREADS &&
           pthread_create(&threads->ids[threads->count], NULL, work, shared) == 0)
        threads->count++;
}

void tkg_threads_join(tkg_threads *threads) {
    while (threads->count > 0)
        pthread_join(threads->ids[--threads->count], NULL);
}

void tkg_threads_run(int count, tkg_work *work, void *shared) {
    tkg_threads others;
    tkg_threads_start(&others, count - 1, work, shared);
    work(shared);
    tkg_threads_join(&others);
}

int tkg_usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}
