/* Tells a process from those that it was forked from, whose threads it does not have. */
#ifndef TKG_CPU_PROCESS_H
#define TKG_CPU_PROCESS_H

#include <stdint.h>

/* The same throughout a process, and unlike any value that it inherited. */
uint64_t tkg_this_process(void);

#endif
