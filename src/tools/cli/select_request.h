/* What `topkgen select` is asked to do. */
#ifndef TKG_SELECT_REQUEST_H
#define TKG_SELECT_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

/* X(id, option, field of topkgen_args): the integer arrays. */
#define TKG_SELECT_ARRAYS(X)                                                                       \
    X(STARTS, "--starts", row_starts)                                                              \
    X(LENGTHS, "--lengths", lengths)                                                               \
    X(ENDS, "--ends", row_ends)                                                                    \
    X(SEQ_LENS, "--seq-lens", seq_lens)                                                            \
    X(OFFSETS, "--offsets", offsets)                                                               \
    X(PAGE_TABLE, "--page-table", page_table)                                                      \
    X(ROW_TO_BATCH, "--row-to-batch", row_to_batch)                                                \
    X(TABLE_STARTS, "--table-starts", table_starts)                                                \
    X(TOKEN_LENS, "--token-lens", token_lens)

#define TKG_SELECT_ARRAY_ID(id, option, field) TKG_ARRAY_##id,
enum { TKG_SELECT_ARRAYS(TKG_SELECT_ARRAY_ID) TKG_ARRAY_COUNT };
#undef TKG_SELECT_ARRAY_ID

enum { TKG_RESULT_OUT, TKG_RESULT_INDICES, TKG_RESULT_VALUES, TKG_RESULT_COUNT };
enum { TKG_USE_AUTO, TKG_USE_CPU, TKG_USE_CUDA };

extern const char *const tkg_select_array_options[TKG_ARRAY_COUNT];

/* What was not given is 0 or NULL. */
typedef struct tkg_select_request {
    const char *scores;
    const char *arrays[TKG_ARRAY_COUNT];
    const char *results[TKG_RESULT_COUNT];
    int64_t k, next_n, compress_ratio, page_size, pool_size, threads, device;
    int ties, zeros, tail, backend;
    bool bf16, verbose;
} tkg_select_request;

/* Parses the command line and checks that its options go together; as tkg_parse_options(). */
bool tkg_parse_select(int argc, char **argv, tkg_select_request *request, int *status);

#endif
