/* What a route comes to on one GPU: its kernel, and the size of everything in shared memory. */
#ifndef TKG_GEOMETRY_H
#define TKG_GEOMETRY_H

#include "core/route.h"

typedef struct tkg_geometry {
    int32_t kernel;
    uint32_t shared_bytes;
    uint32_t pages_offset, pages_capacity;
    /* The sieve and pool levels alone: */
    uint32_t ring_offset, kept_offset, kept_capacity;
} tkg_geometry;

static inline bool tkg_level_sieves(tkg_level level) {
    return level == TKG_LEVEL_SIEVE || level == TKG_LEVEL_POOL;
}

static inline int32_t tkg_route_blocks(const tkg_route *route) {
    return route->blocks > 1 ? route->blocks : 1;
}

static inline int32_t tkg_route_pieces(const tkg_route *route) {
    return route->level == TKG_LEVEL_SIEVE && route->pieces > 1 ? route->pieces : 1;
}

/* Scores that the registers of one block hold. */
static inline int32_t tkg_block_capacity(const tkg_route *route) {
    return route->threads * route->vectors * 4;
}

/* The same for all of a row's blocks. */
static inline int32_t tkg_route_capacity(const tkg_route *route) {
    return tkg_route_blocks(route) * tkg_block_capacity(route);
}

/* False if the kernel is not built or shared memory is too small. The fields are in range. */
bool tkg_route_geometry(const tkg_route *route, int32_t k, const tkg_limits *limits,
                        tkg_geometry *geometry);

/* The least share of a row to sample so that its survivors seldom pass `capacity`. */
float tkg_sample_rate(const tkg_route *route, int32_t k, uint32_t capacity);

/* The same for a row's first sample, whose survivors are spread over its blocks. */
float tkg_team_sample_rate(const tkg_route *route, int32_t k, const tkg_geometry *geometry);

#endif
