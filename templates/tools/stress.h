/* A bad neighbour for the checks: it holds its SMs for a while, and only then writes. */
#ifndef TKG_STRESS_H
#define TKG_STRESS_H

#include "simt/simt.h"
#include "tools/stress_params.h"

TKG_DEVICE void idle_then_copy(const tkg_stress_params *params) {
    const u32 start = simt_clock();
    while (simt_clock() - start < params->cycles) {
    }
    const u32 first = (simt_block_x() * TKG_STRESS_THREADS) + simt_thread();
    for (u32 copy = 0; copy < TKG_STRESS_COPIES; copy++)
        for (u32 at = first; at < params->copies[copy].words;
             at += simt_grid_x() * TKG_STRESS_THREADS)
            params->copies[copy].to[at] = params->copies[copy].from[at];
}

#endif
