/* The inside of a handle, for the tools that link the library's objects. */
#ifndef TKG_HANDLE_H
#define TKG_HANDLE_H

#include "cuda/driver.h"
#include "dispatch/route.h"
#include "dispatch/route_text.h"
#include "topkgen.h"

/* Makes a GPU look smaller, so that it takes the routes of another. Zero changes nothing. */
typedef struct tkg_mask {
    bool no_clusters;
    bool no_pdl;
    int32_t shared_per_block; /* at most this many bytes; shared_per_sm shrinks with it */
    int32_t sm_count;         /* at most this many */
} tkg_mask;

typedef struct tkg_device {
    char name[128];
    int32_t ordinal;
    int32_t capability;     /* 90 for 9.0 */
    int32_t driver_version; /* 13000 for CUDA 13.0 */
    size_t memory_bytes;
    const char *arch;  /* the built architecture that runs on it, such as "sm_90a" */
    CUcontext context; /* its primary context, which the handle retains but leaves not current */
} tkg_device;

/* topkgen_create() with a mask, which may be NULL. A masked GPU takes no built-in table. */
topkgen_status tkg_create(const topkgen_options *options, const tkg_mask *mask,
                          topkgen_handle **handle);

/* Both are NULL for a CPU handle. Everything below them needs a CUDA handle. */
const tkg_limits *tkg_handle_limits(const topkgen_handle *handle);
const tkg_device *tkg_handle_device(const topkgen_handle *handle);

/* A table file's path, "built-in NAME", or "untuned". */
const char *tkg_handle_table_name(const topkgen_handle *handle);

/* The table in use, or NULL if untuned. */
const struct tkg_table *tkg_handle_table(const topkgen_handle *handle);

/* The route that topkgen_select() takes for a shape with rows > 0. */
topkgen_status tkg_handle_route(const topkgen_handle *handle, const tkg_shape *shape,
                                tkg_route *route);

/* topkgen_select() and topkgen_plan() on a given route, or on the usual one if `route` is NULL.
 * They check `args`, and refuse a route that does not fit. `rare_counts` is NULL, or
 * TKG_RARE_COUNT device counters that the kernels add to. */
topkgen_status tkg_select_route(topkgen_handle *handle, const topkgen_args *args,
                                const tkg_route *route, uint32_t *rare_counts, void *stream);
topkgen_status tkg_plan_route(topkgen_handle *handle, const topkgen_args *args,
                              const tkg_route *route, int32_t *plan, void *stream);

#endif
