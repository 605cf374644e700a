/* The CPU's side of a session. */
#ifndef TKG_CHECK_CPU_H
#define TKG_CHECK_CPU_H

#include "tools/check/session.h"

/* Solves the problem with each instruction set that runs here. */
topkgen_status tkg_check_on_cpu(tkg_session *session, tkg_problem *problem);

#endif
