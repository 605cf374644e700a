/* Reads one line of hand-edited text: any spacing, any letter case. */
#ifndef TKG_SCAN_H
#define TKG_SCAN_H

#include <stdbool.h>
#include <stdint.h>

#include "topkgen.h"

/* What is left of a line. It need not end in a zero byte. */
typedef struct tkg_scan {
    const char *at, *end;
} tkg_scan;

/* All of these skip spaces first, and those that return false consume nothing else. */

bool tkg_scan_done(tkg_scan *scan);

bool tkg_scan_at_digit(tkg_scan *scan);

/* Takes `expected`, which is in lower case. A word matches only a whole word. */
bool tkg_scan_take(tkg_scan *scan, const char *expected);

/* Fails with TOPKGEN_INVALID_ARGUMENT: "expected `what`, but found ...". */
topkgen_status tkg_scan_unexpected(tkg_scan *scan, const char *what);

/* tkg_scan_take(), or else tkg_scan_unexpected(). */
topkgen_status tkg_scan_expect(tkg_scan *scan, const char *expected);

/* Fails unless nothing is left. */
topkgen_status tkg_scan_end(tkg_scan *scan);

/* A decimal from least to most. The suffixes K and M mean 2^10 and 2^20. */
topkgen_status tkg_scan_number(tkg_scan *scan, const char *name, int32_t least, int32_t most,
                               int32_t *value);

/* The rest of the line, with each run of spaces as one. */
topkgen_status tkg_scan_text(tkg_scan *scan, const char *name, char *text, size_t size);

#endif
