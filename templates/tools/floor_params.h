/* What the host and the floor kernels agree on. */
#ifndef TKG_FLOOR_PARAMS_H
#define TKG_FLOOR_PARAMS_H

#include <stdint.h>

/* One block's work: a part of one row. */
typedef struct __attribute__((aligned(16))) tkg_floor_share {
    uint64_t first_vector; /* of 16 bytes, from the start of the scores */
    uint32_t vectors;
    int32_t out_row; /* -1 in all but one share of a row */
} tkg_floor_share;

typedef struct tkg_floor_params {
    const void *scores;
    const tkg_floor_share *shares;
    int32_t *out;
    uint32_t columns, threads;
} tkg_floor_params;

enum { TKG_FLOOR_LOADS = 4 }; /* that a thread has in flight */

/* A row has 2^slot_bits slots, and each of its vectors of 16 bytes takes one. */
typedef struct tkg_flat_floor_params {
    const void *scores;
    const int32_t *lengths; /* NULL if every row has pitch_vectors */
    void *out;
    uint32_t slots, slot_bits, pitch_vectors, score_bytes;
    uint32_t out_vectors, threads;
} tkg_flat_floor_params;

#endif
