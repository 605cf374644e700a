/* Top-k as an operator. */
#ifndef TKG_TOPK_OPERATOR_H
#define TKG_TOPK_OPERATOR_H

#include "core/routing.h"
#include "variants.h"

/* Places in tkg_shape.own. */
enum { TKG_SORTS, TKG_KEPT /* scores, at both ends */ };

/* Places in tkg_route.own. */
enum {
    TKG_RESIDENT_MAX, /* live length up to which a row is held, not sieved */
    TKG_SOLO_MAX,     /* live length up to which a row takes one block */
    TKG_MARGIN,       /* the sample's safety margin, in tenths of a sigma */
    TKG_ROW_COST      /* a row's fixed cost in scores, which the plan weighs */
};

/* X(name, member of tkg_route, least, most, whether it counts scores). Tables store these: never
 * remove one or narrow its range, and let 0 in a new one mean what routes did before. */
#define TKG_ROUTE_FIELDS(X)                                                                        \
    X(threads, threads, 0, 1024, false)                                                            \
    X(vectors, vectors, 0, 4, false)                                                               \
    X(blocks, blocks, 0, TKG_LARGEST_CLUSTER, false)                                               \
    X(pieces, pieces, 0, 1024, false)                                                              \
    X(stages, stages, 0, 4, false)                                                                 \
    X(occupancy, occupancy, 0, 8, false)                                                           \
    X(resident_max, own[TKG_RESIDENT_MAX], 0, 1 << 24, true)                                       \
    X(solo_max, own[TKG_SOLO_MAX], 0, 1 << 24, true)                                               \
    X(margin, own[TKG_MARGIN], 0, 200, false)                                                      \
    X(row_cost, own[TKG_ROW_COST], 0, 1 << 24, true)                                               \
    X(evict_first, evict_first, 0, 1, false)                                                       \
    X(pdl, pdl, 0, 1, false)

#define TKG_ROUTE_FIELD_ID(name, ...) TKG_ROUTE_FIELD_##name,
enum { TKG_ROUTE_FIELDS(TKG_ROUTE_FIELD_ID) TKG_ROUTE_FIELD_COUNT };
#undef TKG_ROUTE_FIELD_ID

/* For tkg_level.free_fields. */
#define TKG_FREE(name) (1U << TKG_ROUTE_FIELD_##name)

/* `args` is checked. */
tkg_shape tkg_shape_of(const topkgen_args *args);

static inline int32_t tkg_most_winners(const tkg_shape *shape) {
    return shape->k < shape->width ? shape->k : shape->width;
}

/* topkgen_plan() for a given route, or for the usual one if `route` is NULL. */
topkgen_status tkg_plan_route(topkgen_handle *handle, const topkgen_args *args,
                              const tkg_route *route, int32_t *plan, void *stream);

#endif
