/* What follows from the levels' answers. All of it is pure, and every shape has rows > 0. */
#ifndef TKG_ROUTING_H
#define TKG_ROUTING_H

#include "core/operator.h"

/* The first built kernel of a level, or NULL. */
const tkg_kernel *tkg_level_kernel(const tkg_level *level, const tkg_limits *limits);

/* The route's kernel for the shape's k if it is built, else the general one, else NULL. */
const tkg_kernel *tkg_route_kernel(const tkg_route *route, const tkg_shape *shape,
                                   const tkg_limits *limits);

/* Whether an operator has kernels with routes for exactly this k, which may be TKG_ANY_K. */
bool tkg_k_is_built(const tkg_operator *op, int32_t k, const tkg_kernel *kernels, int32_t count);

/* The shape's k if its call has kernels of its own, or else TKG_ANY_K. */
int32_t tkg_kernel_k(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits);

/* A route of `blocks` blocks a row that runs this kernel, with every other field at its default.
 * It may not fit. */
tkg_route tkg_route_for_kernel(const tkg_kernel *kernel, int32_t blocks);

/* Whether the route is built, and can serve the shape on this device. Takes any field values. */
bool tkg_route_fits(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);

/* The same, for a route that nobody forces. */
bool tkg_route_may_be_chosen(const tkg_route *route, const tkg_shape *shape,
                             const tkg_limits *limits);

size_t tkg_route_workspace(const tkg_route *route, const tkg_shape *shape);

/* The launches of a route that fits checked arguments; returns how many. */
int tkg_route_launches(const tkg_route *route, const void *args, const tkg_limits *limits,
                       uint32_t *counters, tkg_launch launches[TKG_MAX_LAUNCHES]);

/* Adds the route if it fits, and says whether it did. */
bool tkg_offer(tkg_offers *offers, const tkg_route *route);

/* For a level with nothing to choose, and for one that takes any shape. */
void tkg_offer_plain_route(const tkg_kernel *kernel, tkg_offers *offers);
bool tkg_always_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                     const tkg_limits *limits);

/* The fitting routes that are worth timing for a shape, all with pdl = 0; returns how many. */
int tkg_candidate_routes(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits,
                         tkg_route routes[TKG_MAX_CANDIDATES]);

/* The candidate of least rough time. False if no kernel is built for this k. */
bool tkg_untuned_route(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits,
                       tkg_route *route);

#endif
