/* The inside of a handle, for the tools that link the library's objects. */
#ifndef TKG_HANDLE_H
#define TKG_HANDLE_H

#include "backends/cuda/gpu.h"
#include "core/route.h"
#include "core/route_text.h"
#include "core/table.h"
#include "topkgen.h"

/* topkgen_create() with a mask, which may be NULL. A masked GPU takes no built-in table. */
topkgen_status tkg_create(const topkgen_options *options, const tkg_mask *mask,
                          topkgen_handle **handle);

/* Both are NULL for a CPU handle. Everything below them needs a CUDA handle. */
const tkg_limits *tkg_handle_limits(const topkgen_handle *handle);
const tkg_device *tkg_handle_device(const topkgen_handle *handle);

/* What a table tuned with this handle records. */
tkg_origin tkg_handle_origin(const topkgen_handle *handle);

/* A table file's path, "built-in NAME", or "untuned". */
const char *tkg_handle_table_name(const topkgen_handle *handle);

/* The table in use, or NULL if untuned. */
const tkg_table *tkg_handle_table(const topkgen_handle *handle);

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
