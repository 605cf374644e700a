/* The state of one tkg_verify(), as its parts share it. Threads build problems side by side, and
 * take turns on the GPU. */
#ifndef TKG_CHECK_SESSION_H
#define TKG_CHECK_SESSION_H

#include <pthread.h>
#include <time.h>

#include "tools/check/options.h"
#include "tools/check/report.h"

/* The view for calls beside a neighbour is opened on demand, and is not among those counted. */
enum { TKG_MOST_VIEWS = 4, TKG_NEIGHBOURS_VIEW = TKG_MOST_VIEWS, TKG_RUN_TEXT_SIZE = 1024 };

/* The GPU as it is, or with some features masked. */
typedef struct tkg_view {
    const char *name;
    topkgen_handle *handle;
} tkg_view;

typedef struct tkg_session {
    const tkg_checker *checker;
    const tkg_verify_options *options;
    tkg_verify_report *report;
    const tkg_runtime *runtime; /* the GPU's */

    /* Guards the log, what is running, and the report's counts that are not a GPU's. */
    pthread_mutex_t lock;
    char running[TKG_RUN_TEXT_SIZE];
    time_t running_since; /* 0 while the GPU is idle */

    pthread_mutex_t gpu_lock; /* everything below, and the report's GPU counts */
    tkg_view views[TKG_MOST_VIEWS + 1];
    int32_t view_count;
    void *stream;
    bool kernels_take_turns;   /* those of two streams were seen not to overlap */
    uint32_t *rare_counts;     /* on the device, for each level */
    int64_t (*kernel_runs)[2]; /* eager, and in a graph */
} tkg_session;

/* What came of one case. */
typedef struct tkg_outcome {
    int64_t rows;
    bool ran; /* false if the build or the GPU cannot serve it */
} tkg_outcome;

/* Destroy it even if this fails. Destroying accepts NULL. */
topkgen_status tkg_session_create_problem(const tkg_session *session, const tkg_case *of,
                                          tkg_variant variant, tkg_problem **problem);
void tkg_session_destroy_problem(tkg_problem *problem);

/* Where on the device a level's kernels count their rare paths, or NULL if they have none. */
uint32_t *tkg_session_counters(const tkg_session *session, const tkg_level *level);

/* Enqueues the kernel of one of the tools' levels, without clusters. */
topkgen_status tkg_session_launch(const tkg_session *session, const tkg_level *level,
                                  tkg_launch launch, const void *params, size_t bytes,
                                  void *stream);

/* Notes what the GPU is about to run, for --verbose and the timeout. NULL means that it is done. */
void tkg_session_running(tkg_session *session, const tkg_case *of, const char *how);

/* `route` is the forced route, or NULL. */
void tkg_session_failed(tkg_session *session, const tkg_case *of, const char *how,
                        const tkg_route *route, const char *why);

#endif
