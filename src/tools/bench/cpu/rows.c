/* What the scripts here need from C: handles and calls, input rows, and the floor of reading. */
#include <stdbool.h>
#include <string.h>

#include "templates/ops/topk/cpu/sample.h"
#include "tools/common/cpu_handle.h"
#include "tools/common/scores.h"
#include "topkgen.h"

TOPKGEN_API const char *tkg_open_isa(const char *isa, int32_t threads, topkgen_handle **handle);
TOPKGEN_API size_t tkg_args_bytes(void);
TOPKGEN_API void tkg_describe_call(topkgen_args *args, const float *scores, int32_t rows,
                                   int32_t width, int32_t k, void *out, float *values);
TOPKGEN_API size_t tkg_index_args_bytes(void);
TOPKGEN_API void tkg_describe_scoring(topkgen_index_args *args, const void *q, const float *weights,
                                      int32_t heads, const void *keys, const float *key_scales,
                                      int32_t width, float *scores);
TOPKGEN_API const char *tkg_row_name(int index);
TOPKGEN_API bool tkg_fill_row(const char *name, uint64_t seed, float *row, int32_t length,
                              int32_t k);
TOPKGEN_API uint32_t tkg_read_row(const uint32_t *row, int32_t length);

/* Makes a handle for `isa`, or for NULL the best one. Returns its name, or NULL after a failure. */
const char *tkg_open_isa(const char *isa, int32_t threads, topkgen_handle **handle) {
    if (tkg_create_for_cpu(isa, threads, handle) != TOPKGEN_OK) return NULL;
    return tkg_handle_device(*handle)->name;
}

size_t tkg_args_bytes(void) {
    return sizeof(topkgen_args);
}

/* The plain call, or with `values` the one that stands in for torch.topk, whose `out` is int64. */
void tkg_describe_call(topkgen_args *args, const float *scores, int32_t rows, int32_t width,
                       int32_t k, void *out, float *values) {
    *args = (topkgen_args){
        .size = sizeof *args, .scores = scores, .rows = rows, .width = width, .k = k};
    if (!values) {
        args->out = out;
        return;
    }
    args->out_int64 = out;
    args->out_values = values;
    args->order = TOPKGEN_ORDER_SCORE;
    args->nan = TOPKGEN_NAN_HIGH;
}

size_t tkg_index_args_bytes(void) {
    return sizeof(topkgen_index_args);
}

/* One row against dense keys. */
void tkg_describe_scoring(topkgen_index_args *args, const void *q, const float *weights,
                          int32_t heads, const void *keys, const float *key_scales, int32_t width,
                          float *scores) {
    *args = (topkgen_index_args){.size = sizeof *args,
                                 .q = q,
                                 .rows = 1,
                                 .heads = heads,
                                 .weights = weights,
                                 .keys = keys,
                                 .key_scales = key_scales,
                                 .width = width};
    args->scores = scores;
}

static const char sample_high[] = "sample-high", sample_low[] = "sample-low";

/* Every name that tkg_fill_row() takes, and then NULL. */
const char *tkg_row_name(int index) {
    if (index < TKG_DISTRIBUTION_COUNT) return tkg_distribution_names[index];
    if (index == TKG_DISTRIBUTION_COUNT) return sample_high;
    return index == TKG_DISTRIBUTION_COUNT + 1 ? sample_low : NULL;
}

static void set_sampled_scores(float *row, int32_t length, int32_t k, float value) {
    tkg_cpu_sample sample = tkg_cpu_sample_of(length, k);
    /* Just enough runs to fix the cut if they are high, and all of them if they are low. */
    int32_t runs = value > 0 && sample.rank < sample.runs ? sample.rank : sample.runs;
    for (int32_t run = 0; run < runs; run++)
        for (int32_t i = 0; i < (value > 0 ? 1 : sample.run_length); i++)
            row[tkg_cpu_run_start(sample, run) + i] = value;
}

/* Any distribution of scores.h, or a ramp whose sample is too "high" or too "low". */
bool tkg_fill_row(const char *name, uint64_t seed, float *row, int32_t length, int32_t k) {
    for (int id = 0; id < TKG_DISTRIBUTION_COUNT; id++) {
        if (strcmp(name, tkg_distribution_names[id]) != 0) continue;
        tkg_generate_scores((tkg_distribution)id, seed, row, length);
        return true;
    }
    bool high = strcmp(name, sample_high) == 0;
    if (!high && strcmp(name, sample_low) != 0) return false;
    tkg_generate_scores(TKG_SCORES_RAMP, seed, row, length);
    set_sampled_scores(row, length, k, high ? 1e30F : -1e30F);
    row[length - 1] = -1e30F; /* or the row's end would give the cut away */
    return true;
}

/* Reads with the widest loads that the machine has. */
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static uint32_t or_of(const uint32_t *row, int32_t length) {
    enum { LANES = 32 };
    uint32_t lanes[LANES] = {0}, all = 0;
    for (const uint32_t *at = row; at + LANES <= row + length; at += LANES) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] |= at[lane];
    }
    for (int lane = 0; lane < LANES; lane++)
        all |= lanes[lane];
    return all;
}

uint32_t tkg_read_row(const uint32_t *row, int32_t length) {
    return or_of(row, length);
}
