/* The files that `topkgen select` reads. Failures are reported on standard error. */
#ifndef TKG_SELECT_INPUTS_H
#define TKG_SELECT_INPUTS_H

#include "tools/cli/npy.h"
#include "tools/cli/select_request.h"

typedef struct tkg_select_inputs {
    tkg_npy scores; /* read a chunk at a time; the arrays are held whole */
    int32_t dtype;
    int32_t *arrays[TKG_FIELD_COUNT];
    int64_t counts[TKG_FIELD_COUNT];
    int64_t table_rows, table_width;
} tkg_select_inputs;

/* Opens them all and checks that they fit each other. Close them whatever it returns. */
bool tkg_open_inputs(const tkg_select_request *request, tkg_select_inputs *inputs);
void tkg_close_inputs(tkg_select_inputs *inputs);

/* The next rows as `dtype`. `scores` must have room for them in the file's own type. */
bool tkg_read_scores(tkg_select_inputs *inputs, int64_t rows, void *scores);

#endif
