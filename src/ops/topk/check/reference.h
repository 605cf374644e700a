/* The oracle: the contract written as plainly as possible. It shares no code with a back end. */
#ifndef TKG_REFERENCE_H
#define TKG_REFERENCE_H

#include <stdbool.h>

#include "topkgen.h"

/* Writes what every back end must write. `checked` comes from tkg_check_args() and holds host
 * pointers. False if memory ran out. */
bool tkg_reference(const topkgen_args *checked);

#endif
