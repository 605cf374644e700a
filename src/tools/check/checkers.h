/* Every operator's checker, and the names of its kinds of case. */
#ifndef TKG_CHECK_CHECKERS_H
#define TKG_CHECK_CHECKERS_H

#include "tools/common/checker.h"

extern const tkg_checker *const tkg_checkers[]; /* ends with NULL */

/* The operator's own kinds, then the stream kinds, then NULL. */
const char *tkg_kind_name(const tkg_checker *checker, int32_t kind);

#endif
