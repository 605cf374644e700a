/* Seeded inputs of the indexer. They are random because a GPU's power, and so its clock, depends
 * on the data. Each array repeats a block, so that the host makes and sends little. */
#ifndef TKG_INDEX_INPUTS_H
#define TKG_INDEX_INPUTS_H

#include "core/backend.h"

typedef enum tkg_input {
    TKG_INPUT_PAGES,   /* of keys and their scales */
    TKG_INPUT_KEYS,    /* normal, as e4m3 */
    TKG_INPUT_SCALES,  /* positive */
    TKG_INPUT_QUERIES, /* of one head: like keys */
    TKG_INPUT_WEIGHTS, /* normal */
    TKG_INPUT_COUNT
} tkg_input;

enum { TKG_NORMAL_DRAWS = 1 << 16 };

/* Zero is empty. */
typedef struct tkg_index_inputs {
    unsigned char *blocks[TKG_INPUT_COUNT];
    size_t made[TKG_INPUT_COUNT]; /* items of each block */
    float normal[TKG_NORMAL_DRAWS];
    uint8_t normal_e4m3[TKG_NORMAL_DRAWS];
    bool has_draws;
} tkg_index_inputs;

void tkg_index_inputs_free(tkg_index_inputs *inputs);

size_t tkg_input_bytes(tkg_input input, size_t count);

/* Enqueues the writing of the first `count` items to device memory. */
topkgen_status tkg_input_write(tkg_index_inputs *inputs, tkg_input input, size_t count, void *to,
                               const tkg_runtime *runtime, void *stream);

/* The host's copy of an item that has been written. */
const void *tkg_input_item(const tkg_index_inputs *inputs, tkg_input input, size_t index);

#endif
