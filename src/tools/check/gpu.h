/* The GPU's side of a session. The calling thread needs the handle's context to be current. */
#ifndef TKG_CHECK_GPU_H
#define TKG_CHECK_GPU_H

#include "tools/check/session.h"

/* Close it even if this fails. Closing completes the report. */
topkgen_status tkg_session_open_gpu(tkg_session *session);
topkgen_status tkg_session_close_gpu(tkg_session *session);
/* With the GPU's lock held. */
topkgen_status tkg_session_open_neighbours_view(tkg_session *session);

/* Both take the GPU's lock. */
topkgen_status tkg_check_on_gpu(tkg_session *session, tkg_problem *problem, tkg_outcome *outcome);
topkgen_status tkg_check_on_streams(tkg_session *session, const tkg_case *of, uint64_t seed,
                                    tkg_outcome *outcome);

#endif
