/* Reads the indexer's arrays into topkgen_index_args. A reader that returns false has raised an
 * error. */
#ifndef TKG_PYTHON_INDEX_ARGS_H
#define TKG_PYTHON_INDEX_ARGS_H

#include "python/values.h"

/* Both calls begin with these. */
enum { TKG_Q, TKG_KEYS, TKG_WEIGHTS, TKG_KEY_SCALES, TKG_KEY_TABLE, TKG_INDEX_INPUTS };

/* Reads them, and describes their `scores` to top-k's readers. args->next_n is left 0 unless the
 * shape of q gives it. */
bool tkg_read_index_inputs(const TVMFFIAny values[TKG_INDEX_INPUTS], tkg_matrix *scores,
                           topkgen_index_args *args);

/* The matrix that receives `scores`. With a key table, a narrower one sets the width. */
bool tkg_read_index_out(const TVMFFIAny *value, const tkg_matrix *scores, topkgen_index_args *args);

/* Any contiguous array, as bytes. */
bool tkg_read_index_workspace(const TVMFFIAny *value, const tkg_matrix *scores,
                              topkgen_index_args *args);

#endif
