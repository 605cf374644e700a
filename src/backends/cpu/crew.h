/* Workers that help callers with their work, sleep in between, and end when none comes. A crew
 * knows nothing of fork() or of cancellation: pool.h does. */
#ifndef TKG_CPU_CREW_H
#define TKG_CPU_CREW_H

#include <stdbool.h>

#include "core/threads.h"

typedef struct tkg_crew {
    _Atomic int wanted; /* helpers, by all calls under way; never 0 while a call holds the lock */
    _Atomic bool dismissed;
    pthread_mutex_t lock; /* everything below */
    pthread_cond_t work_offered, workers_left;
    struct tkg_offer *offers; /* the oldest first */
    int workers;
} tkg_crew;

void tkg_crew_init(tkg_crew *crew);

/* Runs `work` on the caller's thread, and on up to `helpers` workers that come before it returns
 * there. So it must leave nothing undone when it runs alone. Calls may overlap. */
void tkg_crew_run(tkg_crew *crew, int helpers, tkg_work *work, void *shared);

/* Later calls run on their caller alone. Joins the workers, unless a call is under way. */
void tkg_crew_dismiss(tkg_crew *crew);

/* No call may be under way. */
void tkg_crew_free(tkg_crew *crew);

/* For a forked child, before it uses any crew: its parent's workers are not its to join. */
void tkg_crew_forget_ended(void);

#endif
