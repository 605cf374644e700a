/* What the host and every scorer agree on. */
#ifndef TKG_INDEXER_PARAMS_H
#define TKG_INDEXER_PARAMS_H

#include <stdint.h>

enum {
    TKG_HEAD_DIM = 128,
    TKG_PAGE_KEYS = 64,
    TKG_PAGE_KEY_BYTES = TKG_PAGE_KEYS * TKG_HEAD_DIM,
    TKG_PAGE_SCALE_BYTES = TKG_PAGE_KEYS * 4,
    /* Heads are padded, with zero queries and weights, to this many or to twice as many. */
    TKG_FEW_HEADS = 32
};

/* Divides numbers below 2^31 in three instructions. Zero divides by 1. */
typedef struct tkg_divisor {
    uint32_t multiplier, shift;
} tkg_divisor;

/* As in a call's arguments, 0 means 1. */
static inline tkg_divisor tkg_divisor_of(uint32_t number) {
    tkg_divisor divisor = {0, 0};
    while (number > (uint64_t)1 << divisor.shift)
        divisor.shift++;
    const uint64_t excess = ((uint64_t)1 << divisor.shift) - number;
    if (number & (number - 1)) divisor.multiplier = (uint32_t)((excess << 32) / number) + 1;
    return divisor;
}

/* Dense keys are pages too, in order and with no table. Their last page ends at `width`. */
typedef struct tkg_index_params {
    const int32_t *row_starts, *counts; /* each may be NULL */
    const int32_t *row_to_batch;        /* only with a table */
    const int32_t *table;
    int64_t table_pitch;
    uint32_t table_rows, pages;
    uint32_t first_row, rows; /* of the call: those that this launch scores */
    uint32_t width, heads;
    uint32_t counts_ends, counts_requests; /* all ones where counts is row_ends, or seq_lens */
    tkg_divisor by_next_n, by_compress_ratio;
    uint32_t next_n;
    uint32_t least_length;   /* a shorter window needs no scores, and may be left out */
    uint32_t releases_early; /* the next kernel, where both have PDL */

    const float *weights;
    int64_t weights_pitch;
    float *scores; /* of first_row */
    int64_t scores_pitch;

    const uint8_t *q, *keys, *scales;
    int64_t q_pitch, keys_pitch, scales_pitch; /* in bytes, from row to row or page to page */
} tkg_index_params;

#endif
