/* The inside of a handle, for operators and for the tools that link the library's objects. */
#ifndef TKG_HANDLE_H
#define TKG_HANDLE_H

#include "core/limits.h"
#include "core/route_text.h"
#include "core/table.h"

/* topkgen_create() with a mask, which may be NULL. A masked GPU takes no built-in table. */
topkgen_status tkg_create(const topkgen_options *options, const tkg_mask *mask,
                          topkgen_handle **handle);

topkgen_status tkg_check_handle(const topkgen_handle *handle);

const tkg_device *tkg_handle_device(const topkgen_handle *handle);
const tkg_limits *tkg_handle_limits(const topkgen_handle *handle);

/* What a table tuned with this handle records. */
tkg_origin tkg_handle_origin(const topkgen_handle *handle);

/* A table file's path, "built-in NAME", or "untuned". */
const char *tkg_handle_table_name(const topkgen_handle *handle);

/* The table in use, or NULL if untuned. */
const tkg_table *tkg_handle_table(const topkgen_handle *handle);

/* The route that a call takes on the whole device, for a shape with rows > 0. */
topkgen_status tkg_handle_route(const topkgen_handle *handle, const tkg_operator *op,
                                const tkg_shape *shape, tkg_route *route);

/* What the tools may ask of a call. Zero asks nothing. */
typedef struct tkg_override {
    const tkg_route *route; /* refused if it does not fit */
    uint32_t *counters;     /* as in tkg_routed_call */
} tkg_override;

/* A handle on one stream, with the limits of the stream's context. */
typedef struct tkg_venue {
    const topkgen_handle *handle;
    tkg_place place;
    const tkg_limits *limits; /* valid until this thread finds another venue */
} tkg_venue;

topkgen_status tkg_find_venue(const topkgen_handle *handle, void *stream, tkg_venue *venue);

/* The route that a call takes there, unless one is forced. */
topkgen_status tkg_call_route(const tkg_venue *venue, const tkg_operator *op,
                              const tkg_shape *shape, const tkg_route *forced, tkg_route *route);

/* Launches a route that fits checked arguments. */
topkgen_status tkg_launch_route(const tkg_venue *venue, const tkg_route *route, const void *checked,
                                uint32_t *counters);

/* Checks `args` into `checked`, which is a struct of the operator's, then routes and launches. */
topkgen_status tkg_call(const topkgen_handle *handle, const tkg_operator *op, const void *args,
                        void *checked, tkg_override override, void *stream);

#endif
