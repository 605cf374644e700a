/* A problem on the GPU. Each array is an allocation of its exact size, for memory checkers. */
#ifndef TKG_CHECK_DEVICE_H
#define TKG_CHECK_DEVICE_H

#include "tools/check/attempts.h"

typedef struct tkg_device_problem {
    const tkg_session *session;
    tkg_problem *problem;
    void *stream;
    tkg_memory memory;
    void *plan, *workspace;
} tkg_device_problem;

/* Allocates, and enqueues the upload of the inputs. Close it even if this fails. */
topkgen_status tkg_device_problem_open(const tkg_session *session, tkg_problem *problem,
                                       void *stream, tkg_device_problem *device);
void tkg_device_problem_close(tkg_device_problem *device);

/* Gives the attempt a dirty workspace, and any plan that is not fresh. */
topkgen_status tkg_device_prepare(tkg_device_problem *device, const tkg_attempt *attempt,
                                  tkg_random *random);
topkgen_status tkg_device_poison_outputs(const tkg_device_problem *device);
/* Enqueues a prepared attempt's calls, which may be captured. */
topkgen_status tkg_device_call(const tkg_device_problem *device, const tkg_attempt *attempt);
/* Gives a graph of those calls, or NULL if the attempt is eager. */
topkgen_status tkg_device_capture(const tkg_device_problem *device, const tkg_attempt *attempt,
                                  void **graph);
/* Enqueues that graph, or the calls. */
topkgen_status tkg_device_start(const tkg_device_problem *device, const tkg_attempt *attempt,
                                void *graph);
/* Waits, and leaves the outputs in problem->actual. */
topkgen_status tkg_device_fetch_outputs(const tkg_device_problem *device);
/* All of those steps. */
topkgen_status tkg_device_solve(tkg_device_problem *device, const tkg_attempt *attempt,
                                tkg_random *random);

/* Says what is wrong with a fresh plan, or gives NULL. */
topkgen_status tkg_device_check_plan(const tkg_device_problem *device, const char **fault);

#endif
