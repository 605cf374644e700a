/* A call's way through a handle: from its stream to limits, a route, and launches. */
#include <stdio.h>

#include "core/checks.h"
#include "core/handle.h"
#include "core/handle_state.h"

/* Asking for a context's limits, or deriving an untuned route, takes microseconds. A model's layers
 * repeat a few shapes on a few streams, so each thread remembers its last ones. */
enum { REMEMBERED_CONTEXTS = 16, REMEMBERED_ROUTES = 4 };

typedef struct owner {
    uint64_t serial, context_id;
} owner;

static _Thread_local struct {
    struct {
        owner of;
        tkg_limits limits;
    } contexts[REMEMBERED_CONTEXTS];
    struct {
        owner of;
        tkg_shape shape;
        tkg_route route;
    } routes[REMEMBERED_ROUTES];
    unsigned next_context, next_route;
} remembered;

static owner owner_of(const tkg_venue *venue) {
    return (owner){venue->handle->serial, venue->place.context_id};
}

static bool belongs_to(owner of, const tkg_venue *venue) {
    return of.serial == venue->handle->serial && of.context_id == venue->place.context_id;
}

static topkgen_status find_context_limits(tkg_venue *venue) {
    for (int i = 0; i < REMEMBERED_CONTEXTS; i++) {
        venue->limits = &remembered.contexts[i].limits;
        if (belongs_to(remembered.contexts[i].of, venue)) return TOPKGEN_OK;
    }
    const tkg_device *device = venue->handle->device;
    tkg_limits limits = device->limits;
    TKG_TRY(device->backend->narrow(device, &venue->place, &limits));
    if (limits.cluster_sms > 0) limits.cluster_sms = tkg_sure_cluster_sms(&limits);
    const unsigned slot = remembered.next_context++ % REMEMBERED_CONTEXTS;
    remembered.contexts[slot].of = owner_of(venue);
    remembered.contexts[slot].limits = limits;
    venue->limits = &remembered.contexts[slot].limits;
    return TOPKGEN_OK;
}

topkgen_status tkg_find_venue(const topkgen_handle *handle, void *stream, tkg_venue *venue) {
    venue->handle = handle;
    venue->limits = &handle->device->limits;
    TKG_TRY(tkg_locate(handle->device, stream, &venue->place));
    return venue->place.context_id == 0 ? TOPKGEN_OK : find_context_limits(venue);
}

static topkgen_status choose_route(const tkg_venue *venue, const tkg_operator *op,
                                   const tkg_shape *shape, tkg_route *route) {
    const topkgen_handle *handle = venue->handle;
    if (tkg_choose_route(op, tkg_handle_table(handle), handle->pdl, shape, venue->limits, route))
        return TOPKGEN_OK;
    if (shape->full)
        return tkg_fail(TOPKGEN_NOT_BUILT,
                        "this build has no kernels for these options with k = %d: configure it "
                        "with --k=any",
                        shape->k);
    char option[16] = "any";
    for (int i = 0; i < op->k_count; i++)
        if (shape->k == op->ks[i]) (void)snprintf(option, sizeof option, "%d", shape->k);
    return tkg_fail(TOPKGEN_NOT_BUILT,
                    "this build has no kernels for k = %d: configure it with --k=%s", shape->k,
                    option);
}

static bool same_shape(const tkg_shape *a, const tkg_shape *b) {
    return a->rows == b->rows && a->width == b->width && a->k == b->k && a->dtype == b->dtype &&
           a->planned == b->planned && a->full == b->full &&
           a->workspace_bytes == b->workspace_bytes && memcmp(a->own, b->own, sizeof a->own) == 0;
}

static topkgen_status own_route(const tkg_venue *venue, const tkg_operator *op,
                                const tkg_shape *shape, tkg_route *route) {
    /* There is little to choose from, and a thread's first use of `remembered` may allocate. */
    if (!venue->handle->device->backend->tuned) return choose_route(venue, op, shape, route);
    for (int i = 0; i < REMEMBERED_ROUTES; i++) {
        if (belongs_to(remembered.routes[i].of, venue) &&
            remembered.routes[i].route.level->op == op &&
            same_shape(&remembered.routes[i].shape, shape)) {
            *route = remembered.routes[i].route;
            return TOPKGEN_OK;
        }
    }
    TKG_TRY(choose_route(venue, op, shape, route));
    const unsigned slot = remembered.next_route++ % REMEMBERED_ROUTES;
    remembered.routes[slot].of = owner_of(venue);
    remembered.routes[slot].shape = *shape;
    remembered.routes[slot].route = *route;
    return TOPKGEN_OK;
}

topkgen_status tkg_handle_route(const topkgen_handle *handle, const tkg_operator *op,
                                const tkg_shape *shape, tkg_route *route) {
    const tkg_venue whole_device = {.handle = handle, .limits = &handle->device->limits};
    return own_route(&whole_device, op, shape, route);
}

topkgen_status tkg_call_route(const tkg_venue *venue, const tkg_operator *op,
                              const tkg_shape *shape, const tkg_route *forced, tkg_route *route) {
    if (!forced) return own_route(venue, op, shape, route);
    *route = *forced;
    char text[TKG_ROUTE_TEXT_SIZE];
    TKG_REFUSE_IF(route->level->op != op || !tkg_route_fits(route, shape, venue->limits),
                  "the route '%s' does not fit %lld x %d with k = %d", tkg_route_text(route, text),
                  (long long)shape->rows, shape->width, shape->k);
    return TOPKGEN_OK;
}

topkgen_status tkg_launch_route(const tkg_venue *venue, const tkg_route *route, const void *checked,
                                uint32_t *counters) {
    const tkg_device *device = venue->handle->device;
    tkg_launch launches[TKG_MAX_LAUNCHES];
    const int count = tkg_route_launches(route, checked, venue->limits, counters, launches);
    return device->backend->launch(device, launches, count, &venue->place);
}

topkgen_status tkg_call(const topkgen_handle *handle, const tkg_operator *op, const void *args,
                        void *checked, tkg_override override, void *stream) {
    TKG_TRY(tkg_check_handle(handle));
    TKG_TRY(op->check(args, checked));
    const tkg_shape shape = op->shape(checked);
    if (shape.rows == 0) return TOPKGEN_OK;
    tkg_venue venue;
    tkg_route route;
    TKG_TRY(tkg_find_venue(handle, stream, &venue));
    TKG_TRY(tkg_call_route(&venue, op, &shape, override.route, &route));
    return tkg_launch_route(&venue, &route, checked, override.counters);
}
