/* The interfaces of an operator and of its levels. Every function in them is pure. */
#ifndef TKG_OPERATOR_H
#define TKG_OPERATOR_H

#include "core/gate.h"
#include "core/limits.h"

enum { TKG_MAX_LAUNCHES = 2, TKG_MAX_CANDIDATES = 256 };

/* The routes that are worth timing for a shape, while levels add to them with tkg_offer(). */
typedef struct tkg_offers {
    const tkg_shape *shape;
    const tkg_limits *limits;
    tkg_route *routes;
    int count;
    bool last_call; /* no level had a good route, so any that fits must do */
} tkg_offers;

/* A call on a route that fits it. */
typedef struct tkg_routed_call {
    const void *args; /* checked, with rows > 0 */
    const tkg_shape *shape;
    const tkg_route *route;
    const tkg_kernel *kernel;
    const tkg_limits *limits;
    uint32_t *counters; /* NULL, or device memory in which the kernels count their rare paths */
} tkg_routed_call;

/* One family of kernels. Without `fits` it has no routes, and its operator launches it. */
struct tkg_level {
    const char *name;
    const tkg_operator *op;
    bool takes_plan;

    /* Whether the kernel serves the shape with this geometry. The fields are in range. */
    bool (*fits)(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                 const tkg_limits *limits);
    /* In stream order; returns how many. */
    int (*launches)(const tkg_routed_call *call, tkg_launch launches[TKG_MAX_LAUNCHES]);
    /* Offers the routes of one kernel. */
    void (*candidates)(const tkg_kernel *kernel, tkg_offers *offers);

    /* The rest is optional. */

    /* Whether a rule's route that fits is also fast at this k, which it may not be timed for. */
    bool (*suits_k)(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);
    /* True on a device where a level that rounds differently runs too. So that no table can change
     * a result, only a forced route takes this one there. */
    bool (*is_outranked)(const tkg_limits *limits);
    /* The blocks that one SM is sure to hold, for a route that fits; without it, 1. */
    int32_t (*blocks_per_sm)(const tkg_route *route, const tkg_kernel *kernel,
                             const tkg_shape *shape, const tkg_limits *limits);
    /* Sets the other fields of a route that has its kernel and blocks. */
    void (*set_defaults)(tkg_route *route);
    size_t (*workspace)(const tkg_route *route, const tkg_shape *shape);
    /* Ranks the candidates where there is no table. Its unit is the operator's. */
    double (*rough_time)(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);
    /* Its routes to verify: each kernel with each count of blocks, and with these fields, a bit
     * for each of the operator's, at any value in their range. */
    uint32_t free_fields;
};

/* One computation. Its reference and its cases stay out of the library: see its check/ folder. */
struct tkg_operator {
    /* From gen/ops/. */
    const char *name;
    int32_t epoch; /* tables of another were tuned for kernels of another speed */
    int32_t max_k;
    const int32_t *ks; /* those with kernels of their own in a full build, then TKG_ANY_K */
    int k_count;
    const tkg_level *const *levels; /* ends with NULL */

    const tkg_route_field *fields; /* of its routes, in the order of their text */
    int field_count;
    const tkg_gate *gates; /* in the order in which a call tries them */
    int gate_count;

    /* Copies a caller's struct into one of this release, and fills in the defaults. */
    topkgen_status (*check)(const void *given, void *checked);
    tkg_shape (*shape)(const void *checked);
    /* False where the route is so plain that tables are skipped. */
    bool (*is_tuned)(const tkg_shape *shape);
};

#endif
