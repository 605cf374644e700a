/* A problem on the GPU. Each array is an allocation of its exact size, for memory checkers. */
#ifndef TKG_CHECK_DEVICE_H
#define TKG_CHECK_DEVICE_H

#include "tools/check/attempts.h"

typedef struct tkg_device_problem {
    tkg_problem *problem;
    const tkg_runtime *runtime;
    void *stream;
    tkg_memory memory;
    int32_t *plan, *stale_lengths;
    void *workspace;
} tkg_device_problem;

/* Allocates, and enqueues the upload of the inputs. Close it even if this fails. */
topkgen_status tkg_device_problem_open(const tkg_runtime *runtime, tkg_problem *problem,
                                       void *stream, tkg_device_problem *device);
void tkg_device_problem_close(tkg_device_problem *device);

/* Gives the attempt a dirty workspace, and any plan that is not fresh. */
topkgen_status tkg_device_prepare(const tkg_session *session, tkg_device_problem *device,
                                  const tkg_attempt *attempt, tkg_random *random);
topkgen_status tkg_device_poison_outputs(const tkg_device_problem *device);
/* Enqueues a prepared attempt's calls, which may be captured. */
topkgen_status tkg_device_call(const tkg_session *session, const tkg_device_problem *device,
                               const tkg_attempt *attempt);
/* Waits, and leaves the outputs in problem->actual. */
topkgen_status tkg_device_fetch_outputs(const tkg_device_problem *device);

/* A bad plan costs only time, so no output shows it. Says whether the plan names each row once,
 * roughly from the longest down. */
topkgen_status tkg_device_check_plan(const tkg_device_problem *device, bool *is_sound);

#endif
