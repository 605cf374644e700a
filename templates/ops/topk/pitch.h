/* How far apart the caller's elements and rows lie, for the host and the CPU's kernels. */
#ifndef TKG_TOPK_PITCH_H
#define TKG_TOPK_PITCH_H

#include "topkgen.h"

/* Elements from one row of the scores or the page table to the next, for a checked pitch. */
static inline int64_t tkg_row_step(int64_t pitch) {
    return pitch == TOPKGEN_SAME_ROW ? 0 : pitch;
}

static inline size_t tkg_score_bytes(int32_t dtype) {
    return dtype == TOPKGEN_F32 ? 4 : 2;
}

#endif
