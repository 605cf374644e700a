/* A neighbour for the checks, like a communication kernel: it holds its SMs until it hears from
 * another stream. */
#ifndef TKG_MEET_H
#define TKG_MEET_H

#include "simt/simt.h"
#include "tools/meet_params.h"

TKG_DEVICE bool hears_in_time(const tkg_meet_params *params) {
    const volatile u32 *awaited = params->awaited;
    const u32 start = simt_clock();
    while (*awaited < params->wanted)
        if (simt_clock() - start >= params->cycles) return false;
    return true;
}

TKG_DEVICE void arrive_and_wait(const tkg_meet_params *params) {
    if (simt_thread() == 0) {
        if (params->arrivals) simt_global_add(params->arrivals, 1);
        if (params->awaited && !hears_in_time(params)) simt_global_add(params->gave_up, 1);
    }
    /* Warps that ended would free their part of the SM. */
    simt_sync_block();
}

#endif
