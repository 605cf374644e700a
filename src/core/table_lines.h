/* The kinds of line in a tuning table. Each function reads one up to its end, and fails with
 * TOPKGEN_INVALID_ARGUMENT. */
#ifndef TKG_TABLE_LINES_H
#define TKG_TABLE_LINES_H

#include "core/scan.h"
#include "core/table.h"

/* "gpu = ...". `others` names what else the caller would have taken, for the message. */
topkgen_status tkg_scan_origin(tkg_scan *scan, const char *others, tkg_origin *origin);

/* Fails if a line that the head must have is missing. */
topkgen_status tkg_origin_check(const tkg_origin *origin);

enum { TKG_NO_EPOCH = -1 };

/* What follows "epoch", and what follows "kernels", which release 0.1.0 wrote in its place: a hash
 * of the sources. `epoch` starts as TKG_NO_EPOCH. */
topkgen_status tkg_scan_epoch(tkg_scan *scan, int32_t *epoch);
topkgen_status tkg_scan_kernels(tkg_scan *scan, int32_t *epoch);

/* "k=512 bits=32 planned=no]" */
topkgen_status tkg_scan_class(tkg_scan *scan, const tkg_operator *op, tkg_class *calls);

/* What follows a gate's name: "max_rows=8 max_width=64K". */
topkgen_status tkg_scan_thresholds(tkg_scan *scan, const tkg_gate *gate, int32_t *at);

/* "24<rows<=32 width<=64K ROUTE" */
topkgen_status tkg_scan_rule(tkg_scan *scan, const tkg_operator *op, tkg_rule *rule);

#endif
