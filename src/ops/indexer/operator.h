/* The indexer as an operator. Its levels only score; top-k's then select. */
#ifndef TKG_INDEXER_OPERATOR_H
#define TKG_INDEXER_OPERATOR_H

#include "core/handle.h"
#include "templates/ops/indexer/params.h"
#include "variants.h"

/* Places in tkg_shape.own. */
enum {
    TKG_PADDED_HEADS, /* 32 or 64 */
    TKG_SHARING_ROWS  /* the most neighbouring rows that can have the same keys */
};

/* X(name, member of tkg_route, least, most). Tables store these: never remove one or narrow its
 * range, and let 0 in a new one mean what routes did before. */
#define TKG_INDEX_ROUTE_FIELDS(X)                                                                  \
    X(threads, threads, 0, 1024)                                                                   \
    X(vectors, vectors, 0, 8)                                                                      \
    X(blocks, blocks, 0, 1)                                                                        \
    X(stages, stages, 0, 24)                                                                       \
    X(occupancy, occupancy, 0, 8)                                                                  \
    X(evict_first, evict_first, 0, 1)                                                              \
    X(pdl, pdl, 0, 1)

#define TKG_INDEX_ROUTE_FIELD_ID(name, ...) TKG_INDEX_FIELD_##name,
enum { TKG_INDEX_ROUTE_FIELDS(TKG_INDEX_ROUTE_FIELD_ID) TKG_INDEX_FIELD_COUNT };
#undef TKG_INDEX_ROUTE_FIELD_ID

/* What a level launches: some rows of a call. It is the operator's checked struct. */
typedef struct tkg_scoring {
    tkg_shape shape; /* of the whole call */
    tkg_index_params params;
} tkg_scoring;

/* `args` is checked. */
tkg_shape tkg_index_shape(const topkgen_index_args *args);
/* For all rows, into args->scores. */
tkg_scoring tkg_scoring_of(const topkgen_index_args *args);

/* The public calls, with the scorer's route open to the tools. */
topkgen_status tkg_index_scores(const topkgen_handle *handle, const topkgen_index_args *args,
                                tkg_override override, void *stream);
topkgen_status tkg_index_topk(const topkgen_handle *handle, const topkgen_index_args *given,
                              tkg_override override, void *stream);

#endif
