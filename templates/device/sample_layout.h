/* Where the sieve's sample looks. Plain C, so that checks can build rows against it.
 *
 * The scores from the first multiple of TKG_SAMPLE_RUN elements past a 16-byte boundary are cut
 * into runs; the sample takes one run from each of `picks` equal strata. A row's first sample has
 * seed 0. The range of its histogram comes from 32 evenly spaced quads: see tkg_probe_quad(). */
#ifndef TKG_DEVICE_SAMPLE_LAYOUT_H
#define TKG_DEVICE_SAMPLE_LAYOUT_H

#include <stdint.h>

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

/* The run, below `runs`, of one pick. `stratum` is UINT32_MAX / picks, or a little less. The
 * jitter keeps periodic scores from lining up with the strata. */
TKG_LAYOUT uint32_t tkg_sample_run(uint32_t pick, uint32_t stratum, uint32_t runs, uint32_t seed) {
    const uint32_t jitter = (pick + seed) * (pick ^ seed ^ 0x5BD1E995U) * 0x9E3779B1U;
    const uint32_t fraction = pick * stratum + (uint32_t)((uint64_t)jitter * stratum >> 32);
    return (uint32_t)((uint64_t)fraction * runs >> 32);
}

/* The aligned quad, below `quads`, that a lane probes. */
TKG_LAYOUT uint32_t tkg_probe_quad(uint32_t lane, uint32_t quads) {
    return (2 * lane + 1) * quads / 64;
}

#endif
