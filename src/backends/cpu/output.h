/* Turns a row's winners into the call's outputs. */
#ifndef TKG_CPU_OUTPUT_H
#define TKG_CPU_OUTPUT_H

#include "templates/ops/topk/cpu/row.h"

/* `winners` holds the min(length, k) selected indices of `window`, ascending. */
void tkg_cpu_write_row(const topkgen_args *args, int64_t row, const tkg_cpu_row *window,
                       const int32_t *winners);

#endif
