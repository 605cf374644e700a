/* Counts the kernels and the rare paths that have run on the GPU. */
#ifndef TKG_CHECK_COVERAGE_H
#define TKG_CHECK_COVERAGE_H

#include "tools/check/attempts.h"

/* Both use the session's stream. Close it even if opening fails; closing completes the report. */
topkgen_status tkg_coverage_open(tkg_session *session);
topkgen_status tkg_coverage_close(tkg_session *session);

void tkg_count_run(tkg_session *session, const tkg_attempt *attempt);

#endif
