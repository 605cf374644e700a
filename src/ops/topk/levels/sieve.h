/* How the sieve sizes its clusters, for its candidates and its gates alike. */
#ifndef TKG_TOPK_LEVELS_SIEVE_H
#define TKG_TOPK_LEVELS_SIEVE_H

#include "ops/topk/levels/streamed.h"

/* The largest cluster with which every row or piece runs at once. */
int32_t tkg_largest_cluster(const tkg_route *route, const tkg_shape *shape,
                            const tkg_limits *limits);

/* The same, but clearly smaller than `blocks`. */
int32_t tkg_smaller_cluster(const tkg_route *route, int32_t blocks, const tkg_shape *shape,
                            const tkg_limits *limits);

/* As many as clusters of `blocks` can do at once. */
int32_t tkg_useful_pieces(int32_t blocks, const tkg_shape *shape, const tkg_limits *limits);

#endif
