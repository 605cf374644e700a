/* Workers that help callers with their work, and sleep in between. A crew knows nothing of fork():
 * pool.h does. */
#ifndef TKG_CPU_CREW_H
#define TKG_CPU_CREW_H

#include <stdbool.h>

#include "core/threads.h"

typedef struct tkg_crew {
    pthread_mutex_t lock; /* everything below */
    pthread_cond_t work_offered;
    struct tkg_offer *offers; /* the oldest first */
    int wanted;               /* helpers, by all calls under way */
    bool dismissed;
    tkg_threads workers;
} tkg_crew;

#define TKG_CREW_INIT {.lock = PTHREAD_MUTEX_INITIALIZER, .work_offered = PTHREAD_COND_INITIALIZER}

/* Runs `work` on the caller's thread, and on up to `helpers` workers that come before it returns
 * there. So it must leave nothing undone when it runs alone. Calls may overlap. */
void tkg_crew_run(tkg_crew *crew, int helpers, tkg_work *work, void *shared);

/* Joins the workers. Calls under way still finish, and later ones run on their caller alone. */
void tkg_crew_dismiss(tkg_crew *crew);

#endif
