/* The CPU back end. Every instruction set and thread count gives the same bytes. */
#ifndef TKG_CPU_H
#define TKG_CPU_H

#include <stdbool.h>

#include "topkgen.h"

/* Slowest first. */
typedef enum tkg_isa { TKG_ISA_PORTABLE, TKG_ISA_AVX2, TKG_ISA_AVX512, TKG_ISA_COUNT } tkg_isa;

/* "portable", "avx2" or "avx512". */
const char *tkg_cpu_isa_name(tkg_isa isa);

/* Whether it is built and this machine runs it. */
bool tkg_cpu_isa_available(tkg_isa isa);

tkg_isa tkg_cpu_best_isa(void);

/* `checked` comes from tkg_check_args(). Uses at most `threads` threads, the caller's included;
 * below 1 means 1. Fails only if `isa` is not available. */
topkgen_status tkg_cpu_select(const topkgen_args *checked, tkg_isa isa, int threads);

#endif
