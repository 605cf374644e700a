/* What `topkgen select` is asked to do. */
#ifndef TKG_SELECT_REQUEST_H
#define TKG_SELECT_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

#include "ops/topk/fields.h"

/* How many files it may write, and a bound on the integer arrays that it reads. */
enum {
    TKG_RESULT_COUNT = TKG_OUTPUT_FIELD_COUNT,
    TKG_ARRAY_COUNT = TKG_FIELD_COUNT - TKG_RESULT_COUNT
};
enum { TKG_USE_AUTO, TKG_USE_CPU, TKG_USE_CUDA };

/* What was not given is 0 or NULL. */
typedef struct tkg_select_request {
    const char *scores;
    const char *paths[TKG_FIELD_COUNT]; /* of the arrays, read or written */
    topkgen_args args;                  /* k and the other scalars */
    int64_t threads, device;
    int backend;
    bool bf16, int64, verbose;
} tkg_select_request;

/* Parses the command line and checks that its options go together; as tkg_parse_options(). */
bool tkg_parse_select(int argc, char **argv, tkg_select_request *request, int *status);

#endif
