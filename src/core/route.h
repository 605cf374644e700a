/* A route is one way to launch a call. Every route that fits gives the same bytes. */
#ifndef TKG_ROUTE_H
#define TKG_ROUTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "templates/ops/topk/params.h"
#include "topkgen.h"
#include "variants.h"

/* X(name, least, most): a route's numbers. Those that its level does not use are 0. */
#define TKG_ROUTE_FIELDS(X)                                                                        \
    X(threads, 0, 1024)         /* a block */                                                      \
    X(vectors, 0, 4)            /* of four scores, in each thread's registers */                   \
    X(blocks, 0, 16)            /* a row: the cluster's size */                                    \
    X(pieces, 0, 1024)          /* above 1: select in pieces, then merge; needs a workspace */     \
    X(stages, 0, 4)             /* fp32 tiles in flight for each warp */                           \
    X(occupancy, 0, 8)          /* blocks that divide one SM's shared memory */                    \
    X(resident_max, 0, 1 << 24) /* live length up to which a row is held, not sieved */            \
    X(solo_max, 0, 1 << 24)     /* live length up to which a row takes one block */                \
    X(margin, 0, 200)           /* the sample's safety margin, in tenths of a sigma */             \
    X(row_cost, 0, 1 << 24)     /* a row's fixed cost in scores, which the plan weighs */          \
    X(evict_first, 0, 1)        /* streamed scores leave L2 before other data */                   \
    X(pdl, 0, 1)

typedef struct tkg_route {
    tkg_level level;
#define TKG_ROUTE_MEMBER(name, least, most) int32_t name;
    TKG_ROUTE_FIELDS(TKG_ROUTE_MEMBER)
#undef TKG_ROUTE_MEMBER
} tkg_route;

/* What routing knows of a call. */
typedef struct tkg_shape {
    int64_t rows;
    int32_t width, k, dtype;
    bool planned;           /* a plan was given: the pool level may be used */
    size_t workspace_bytes; /* SIZE_MAX when asking what would be best */
} tkg_shape;

/* What routing knows of a GPU, after any feature mask. */
typedef struct tkg_limits {
    int32_t sm_count;
    int32_t shared_per_block; /* with the opt-in */
    int32_t shared_per_sm;
    int32_t shared_reserved; /* what the driver takes from shared_per_sm for each block */
    int64_t l2_bytes;
    bool pdl;
    /* Clusters of each size that fit at once with one block an SM, as the driver says. 0 where
     * that size cannot run; clusters[1] is sm_count. */
    int32_t clusters[TKG_MAX_BLOCKS + 1];
    const tkg_kernel *kernels; /* those built for this GPU's architecture */
    int32_t kernel_count;
} tkg_limits;

/* One kernel launch. The cluster is (1, grid_y, 1) when grid_y > 1. */
typedef struct tkg_launch {
    int32_t kernel; /* index into tkg_limits.kernels */
    uint32_t grid_x, grid_y, threads, shared_bytes;
    bool pdl;
    tkg_params params; /* the kernel's only argument, by value */
} tkg_launch;

enum { TKG_MAX_LAUNCHES = 2, TKG_MAX_CANDIDATES = 256 };

/* All of these are pure. `args` is checked and has its defaults filled in, and rows > 0. */

tkg_shape tkg_shape_of(const topkgen_args *args);

/* Whether the route is built, and can serve the shape on this GPU. Takes any field values. */
bool tkg_route_fits(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);

size_t tkg_route_workspace(const tkg_route *route, const tkg_shape *shape);

/* The launches of a route that fits, in stream order; returns how many. `rare_counts` is NULL, or
 * TKG_RARE_COUNT device counters that the kernels add to. */
int tkg_route_launches(const tkg_route *route, const topkgen_args *args, const tkg_limits *limits,
                       uint32_t *rare_counts, tkg_launch launches[TKG_MAX_LAUNCHES]);

/* The launch that writes the plan for a route that fits. Other levels than pool ignore it. */
tkg_launch tkg_plan_launch(const tkg_route *route, const topkgen_args *args,
                           const tkg_limits *limits, int32_t *plan);

/* A route derived from the GPU's properties alone. False if no kernel is built for this k. */
bool tkg_untuned_route(const tkg_shape *shape, const tkg_limits *limits, tkg_route *route);

/* The fitting routes that are worth timing for a shape, all with pdl = 0; returns how many. */
int tkg_candidate_routes(const tkg_shape *shape, const tkg_limits *limits,
                         tkg_route routes[TKG_MAX_CANDIDATES]);

/* A route of `blocks` blocks a row that runs this kernel, with every other field at its default.
 * It may not fit. */
tkg_route tkg_route_for_kernel(const tkg_kernel *kernel, int32_t blocks);

#endif
