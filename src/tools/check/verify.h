/* Runs an operator's cases on this machine's back ends, and compares with its reference. */
#ifndef TKG_CHECK_VERIFY_H
#define TKG_CHECK_VERIFY_H

#include "tools/check/options.h"
#include "tools/check/report.h"

/* Wrong results are counted in the report; a failure status means that checking had to stop. Free
 * the report in either case. */
topkgen_status tkg_verify(const tkg_checker *checker, const tkg_verify_options *options,
                          tkg_verify_report *report);

#endif
