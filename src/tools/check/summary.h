/* A report as text. */
#ifndef TKG_CHECK_SUMMARY_H
#define TKG_CHECK_SUMMARY_H

#include "tools/check/report.h"

/* On standard output. `gpu` is the handle that was checked, or NULL. */
void tkg_print_verify_summary(const tkg_verify_report *report, const topkgen_handle *gpu);

#endif
