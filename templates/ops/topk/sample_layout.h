/* Where the sieve's sample looks. Plain C, so that checks can build rows against it.
 *
 * The scores from the first multiple of TKG_SAMPLE_RUN elements past a 32-byte boundary are cut
 * into runs. In each step, every pair of threads picks one run from a stratum of its own. A row's
 * first sample has seed 0. Held rows have no sample, only a probe: see tkg_probe_quad(). */
#ifndef TKG_DEVICE_SAMPLE_LAYOUT_H
#define TKG_DEVICE_SAMPLE_LAYOUT_H

#include <stdint.h>

#include "simt/lanes.h"

#ifdef __CUDACC__
#define TKG_LAYOUT static __device__ __forceinline__
#else
#define TKG_LAYOUT static inline
#endif

enum { TKG_SAMPLE_RUN = 8 };

/* Runs to sample among `length` scores: half a run for each thread, as often as `rate` asks. */
TKG_LAYOUT uint32_t tkg_sample_picks(uint32_t length, float rate, uint32_t threads) {
    const uint32_t wanted = (uint32_t)((float)length * rate);
    return (wanted / (4 * threads) + 1) * (4 * threads / TKG_SAMPLE_RUN);
}

/* The run, below `runs`, of a pair of threads in one step. Every warp's strata span the row, and
 * the jitter keeps periodic scores from lining up with them. */
TKG_LAYOUT uint32_t tkg_pair_run(uint32_t pair, uint32_t step, uint32_t threads, uint32_t runs,
                                 uint32_t seed) {
    const uint32_t golden = 0x9E3779B9U, warp_pairs = SIMT_LANES / 2;
    const uint32_t stratum = pair % warp_pairs * (threads / SIMT_LANES) + pair / warp_pairs,
                   width = UINT32_MAX / (threads / 2);
    const uint32_t jitter = ((pair + seed) * (pair ^ seed ^ 0x5BD1E995U) + step) * golden;
    const uint32_t fraction = stratum * width + (uint32_t)((uint64_t)jitter * width >> 32);
    return (uint32_t)((uint64_t)fraction * runs >> 32);
}

/* The same, counting picks through all steps. A run may be picked more than once. */
TKG_LAYOUT uint32_t tkg_sample_run(uint32_t pick, uint32_t threads, uint32_t runs, uint32_t seed) {
    return tkg_pair_run(pick % (threads / 2), pick / (threads / 2), threads, runs, seed);
}

/* The aligned quad, below `quads`, that a lane probes. */
TKG_LAYOUT uint32_t tkg_probe_quad(uint32_t lane, uint32_t quads) {
    return (2 * lane + 1) * quads / (2 * SIMT_LANES);
}

#endif
