/* A route is one way to launch a call. Every route that fits gives the same bytes. */
#ifndef TKG_ROUTE_H
#define TKG_ROUTE_H

#include <stddef.h>

#include "core/registry.h"

enum { TKG_OWN_SIZES = 2, TKG_OWN_FIELDS = 4, TKG_MAX_ROUTE_FIELDS = 8 + TKG_OWN_FIELDS };

/* A number that the level does not use is 0. */
typedef struct tkg_route {
    const tkg_level *level;
    int32_t threads, vectors, pdl; /* with the level, these name the kernel */
    int32_t blocks;                /* a row: the cluster's size */
    int32_t pieces;                /* above 1: a row is split further, which needs a workspace */
    int32_t stages;                /* tiles in flight */
    int32_t occupancy;             /* blocks that divide one SM's shared memory */
    int32_t evict_first;           /* streamed data leaves L2 before other data */
    int32_t own[TKG_OWN_FIELDS];   /* the operator's */
} tkg_route;

/* One number of an operator's routes, as text names it. */
typedef struct tkg_route_field {
    const char *name;
    size_t offset; /* in tkg_route */
    int32_t least, most;
    bool counts_scores; /* a threshold or cost that is set against a row's live length */
} tkg_route_field;

/* What routing knows of a call. */
typedef struct tkg_shape {
    int64_t rows;
    int32_t width, k, dtype;
    bool planned;               /* a plan was given */
    bool full;                  /* it has an option that plain kernels lack */
    size_t workspace_bytes;     /* SIZE_MAX when asking what would be best */
    int32_t own[TKG_OWN_SIZES]; /* the operator's */
} tkg_shape;

static inline int32_t tkg_route_value(const tkg_route *route, const tkg_route_field *field) {
    return *(const int32_t *)((const char *)route + field->offset);
}

static inline int32_t *tkg_route_place(tkg_route *route, const tkg_route_field *field) {
    return (int32_t *)((char *)route + field->offset);
}

static inline int32_t tkg_route_blocks(const tkg_route *route) {
    return route->blocks > 1 ? route->blocks : 1;
}

#endif
