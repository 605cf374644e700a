/* The values that the fit tries for a threshold. Pure. */
#ifndef TKG_LADDER_H
#define TKG_LADDER_H

#include "core/gate.h"

enum { TKG_MAX_RUNGS = 128 };

/* Ascending, and round where the GPU does not dictate them. */
typedef struct tkg_ladder {
    int32_t at[TKG_MAX_RUNGS];
    int count;
} tkg_ladder;

tkg_ladder tkg_ladder_of(const tkg_gate *gate, int index, const tkg_limits *limits);

/* The first rung that is at least `value`, or else the last. */
int32_t tkg_rung_from(const tkg_ladder *ladder, int64_t value);

#endif
