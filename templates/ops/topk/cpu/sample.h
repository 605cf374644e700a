/* Where the CPU back end samples a row. Tests use it to build rows that mislead the sample. */
#ifndef TKG_CPU_SAMPLE_H
#define TKG_CPU_SAMPLE_H

#include <stdint.h>

enum { TKG_CPU_LONG_RUN = 16, TKG_CPU_MOST_RUNS = 2048 };

/* The best score of each of `runs` runs is sampled; the cut is the `rank`-th best of those. */
typedef struct tkg_cpu_sample {
    int32_t runs, run_length, stride;
    int32_t rank; /* sampling is of no use unless rank < runs */
} tkg_cpu_sample;

static inline tkg_cpu_sample tkg_cpu_sample_of(int32_t length, int32_t k) {
    /* A cache line costs no more than one score, but its best says little if most hold a winner.
     * Either way about 1/32 of the row is read. */
    tkg_cpu_sample sample = {.run_length = length / k >= 128 ? TKG_CPU_LONG_RUN : 1};
    sample.runs = length / (32 * sample.run_length);
    if (sample.runs > TKG_CPU_MOST_RUNS) sample.runs = TKG_CPU_MOST_RUNS;
    if (sample.runs == 0) return sample;
    sample.stride = length / sample.runs;

    /* The winners to expect in the sample, and a margin of about three standard deviations. */
    int32_t expected = k * sample.run_length / sample.stride;
    int32_t deviation = 1;
    while (deviation * deviation < expected)
        deviation++;
    sample.rank = expected + 5 * deviation / 2 + 3;
    return sample;
}

/* Each run lies at a scrambled place in its stride, so that periodic scores cannot hide. */
static inline int32_t tkg_cpu_run_start(tkg_cpu_sample sample, int32_t run) {
    uint32_t fraction = (uint32_t)run * 0x9E3779B9U + 0x80000000U;
    uint64_t places = (uint32_t)(sample.stride - sample.run_length + 1);
    return run * sample.stride + (int32_t)(fraction * places >> 32);
}

#endif
