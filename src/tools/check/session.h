/* The state of one tkg_verify(), as its parts share it. Threads build problems side by side, and
 * take turns on the GPU. */
#ifndef TKG_CHECK_SESSION_H
#define TKG_CHECK_SESSION_H

#include <pthread.h>
#include <time.h>

#include "core/handle.h"
#include "ops/topk/check/problem.h"
#include "tools/check/verify.h"

enum { TKG_MOST_VIEWS = 4, TKG_RUN_TEXT_SIZE = 1024 };

/* The GPU as it is, or with some features masked. */
typedef struct tkg_view {
    const char *name;
    topkgen_handle *handle;
} tkg_view;

typedef struct tkg_session {
    const tkg_verify_options *options;
    tkg_verify_report *report;
    const tkg_runtime *runtime; /* the GPU's */

    pthread_mutex_t
        lock; /* the log, what is running, and the report's counts that are not a GPU's */
    char running[TKG_RUN_TEXT_SIZE];
    time_t running_since; /* 0 while the GPU is idle */

    pthread_mutex_t gpu_lock; /* everything below, and the report's GPU counts */
    tkg_view views[TKG_MOST_VIEWS];
    int32_t view_count;
    void *stream;
    uint32_t *rare_counts;     /* on the device, for each level */
    int64_t (*kernel_runs)[2]; /* eager, and in a graph */
} tkg_session;

/* Notes what the GPU is about to run, for --verbose and the timeout. NULL means that it is done. */
void tkg_session_running(tkg_session *session, const tkg_case *of, const char *how);

/* `route` is the forced route, or NULL. */
void tkg_session_failed(tkg_session *session, const tkg_case *of, const char *how,
                        const tkg_route *route, const char *why);

#endif
