/* The one way to run threads. They take their work from what they share, so a thread that cannot
 * start only leaves more to the others. */
#ifndef TKG_THREADS_H
#define TKG_THREADS_H

#include <pthread.h>

enum { TKG_MAX_THREADS = 256 };

typedef void *tkg_work(void *shared);

typedef struct tkg_threads {
    pthread_t ids[TKG_MAX_THREADS];
    int count; /* that did start */
} tkg_threads;

void tkg_threads_start(tkg_threads *threads, int count, tkg_work *work, void *shared);
void tkg_threads_join(tkg_threads *threads);

/* On up to `count` threads, of which the caller's is always one; returns when all are done. */
void tkg_threads_run(int count, tkg_work *work, void *shared);

/* The cores that this process may use; at least 1. */
int tkg_usable_cores(void);

#endif
