/* Calls that share the GPU with other kernels: the kinds `green`, `neighbour` and `release`. */
#ifndef TKG_CHECK_SHARING_H
#define TKG_CHECK_SHARING_H

#include "tools/check/device.h"

/* One case, while it holds the GPU's lock. */
typedef struct tkg_sharing {
    tkg_session *session;
    tkg_stream_kind kind;
    tkg_device_problem device;
    tkg_random random;
    tkg_attempt attempts[TKG_MOST_ATTEMPTS];
    int32_t attempt_count;
    char how[TKG_ATTEMPT_TEXT_SIZE]; /* the run in progress */
    bool failed;
} tkg_sharing;

/* Takes the GPU's lock. */
topkgen_status tkg_check_sharing(tkg_session *session, tkg_problem *problem, tkg_outcome *outcome);

/* ---- For the kinds. Each ends at its first failure. */

topkgen_status tkg_check_in_green_contexts(tkg_sharing *run);
topkgen_status tkg_check_beside_neighbour(tkg_sharing *run);
topkgen_status tkg_check_release(tkg_sharing *run);

/* Names the run that starts: the attempt, and then these words. */
__attribute__((format(printf, 3, 4))) void
tkg_sharing_begin(tkg_sharing *run, const tkg_attempt *attempt, const char *format, ...);
/* Counts it. It fails if there is a `fault`, or if the fetched outputs are wrong. */
void tkg_sharing_judge(tkg_sharing *run, const tkg_attempt *attempt, const char *fault);
/* Notes for the summary why runs of this kind were left out. */
__attribute__((format(printf, 2, 3))) void tkg_sharing_skip(const tkg_sharing *run,
                                                            const char *format, ...);

#endif
