#include "core/handle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/checks.h"
#include "core/tuning.h"

/* Read-only once created, which is why threads may share it. */
struct topkgen_handle {
    uint64_t serial; /* unlike its address, never another handle's */
    int32_t pdl;
    const tkg_target *target;
    tkg_device *device;
    tkg_tuning tuning;
};

/* Returns whether the mask took anything away. */
static bool mask_limits(const tkg_mask *mask, tkg_limits *limits) {
    bool changed = mask->no_pdl && limits->pdl;
    limits->pdl = limits->pdl && !mask->no_pdl;
    if (mask->shared_per_block > 0 && mask->shared_per_block < limits->shared_per_block) {
        limits->shared_per_sm -= limits->shared_per_block - mask->shared_per_block;
        limits->shared_per_block = mask->shared_per_block;
        changed = true;
    }
    if (mask->sm_count > 0 && mask->sm_count < limits->sm_count) limits->sm_count = mask->sm_count;
    for (int32_t size = 1; size <= TKG_LARGEST_CLUSTER; size++) {
        const int32_t most = mask->no_clusters && size > 1 ? 0 : limits->sm_count / size;
        if (limits->clusters[size] > most) {
            limits->clusters[size] = most;
            changed = true;
        }
    }
    return changed;
}

static topkgen_status set_up(topkgen_handle *handle, const topkgen_options *options,
                             const tkg_mask *mask) {
    const tkg_backend *backend = handle->target->backend;
    TKG_TRY(backend->open(handle->target, options, mask->arch, &handle->device));
    const bool masked = mask_limits(mask, &handle->device->limits);
    if (!backend->tuned) return TOPKGEN_OK;
    const tkg_origin origin = tkg_handle_origin(handle);
    TKG_TRY(tkg_tuning_load(options->table_path, masked ? NULL : &origin, &handle->tuning));
    tkg_warn_if_ptx(handle->device, &handle->tuning);
    return TOPKGEN_OK;
}

topkgen_status tkg_create(const topkgen_options *options, const tkg_mask *mask,
                          topkgen_handle **handle) {
    if (!handle) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "handle is NULL");
    *handle = NULL;
    topkgen_options checked;
    TKG_TRY(tkg_check_options(options, &checked));
    topkgen_handle *made = calloc(1, sizeof *made);
    if (!made) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a handle");
    static atomic_uint_fast64_t handles_made;
    made->serial = ++handles_made;
    made->pdl = checked.pdl;
    made->target = &tkg_targets[checked.backend];
    const topkgen_status status = set_up(made, &checked, mask ? mask : &(const tkg_mask){0});
    if (status == TOPKGEN_OK)
        *handle = made;
    else
        topkgen_destroy(made);
    return status;
}

topkgen_status topkgen_create(const topkgen_options *options, topkgen_handle **handle) {
    return tkg_create(options, NULL, handle);
}

void topkgen_destroy(topkgen_handle *handle) {
    if (!handle) return;
    if (handle->device) handle->target->backend->close(handle->device);
    tkg_table_free(&handle->tuning.table);
    free(handle);
}

topkgen_status tkg_check_handle(const topkgen_handle *handle) {
    TKG_REFUSE_IF(!handle, "handle is NULL");
    return TOPKGEN_OK;
}

const tkg_device *tkg_handle_device(const topkgen_handle *handle) {
    return handle->device;
}

const tkg_limits *tkg_handle_limits(const topkgen_handle *handle) {
    return &handle->device->limits;
}

tkg_origin tkg_handle_origin(const topkgen_handle *handle) {
    const tkg_device *device = handle->device;
    tkg_origin origin = {.sms = device->limits.sm_count};
    (void)snprintf(origin.gpu, sizeof origin.gpu, "%s", device->name);
    (void)snprintf(origin.arch, sizeof origin.arch, "%s", device->arch->name);
    (void)snprintf(origin.driver, sizeof origin.driver, "%s", device->driver);
    (void)snprintf(origin.toolkit, sizeof origin.toolkit, "%s", handle->target->compiler);
    return origin;
}

const char *tkg_handle_table_name(const topkgen_handle *handle) {
    return handle->tuning.name;
}

const tkg_table *tkg_handle_table(const topkgen_handle *handle) {
    return handle->tuning.tuned ? &handle->tuning.table : NULL;
}

static topkgen_status choose_route(const topkgen_handle *handle, const tkg_operator *op,
                                   const tkg_shape *shape, tkg_route *route) {
    if (tkg_choose_route(op, tkg_handle_table(handle), handle->pdl, shape, &handle->device->limits,
                         route))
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

/* Deriving an untuned route takes microseconds, and a model's layers repeat a few shapes, so each
 * thread remembers its last ones. */
enum { REMEMBERED_ROUTES = 4 };
static _Thread_local struct {
    struct {
        uint64_t serial;
        tkg_shape shape;
        tkg_route route;
    } slots[REMEMBERED_ROUTES];
    unsigned next;
} remembered;

topkgen_status tkg_handle_route(const topkgen_handle *handle, const tkg_operator *op,
                                const tkg_shape *shape, tkg_route *route) {
    /* There is little to choose from, and a thread's first use of `remembered` may allocate. */
    if (!handle->device->backend->tuned) return choose_route(handle, op, shape, route);
    for (int i = 0; i < REMEMBERED_ROUTES; i++) {
        if (remembered.slots[i].serial == handle->serial &&
            remembered.slots[i].route.level->op == op &&
            same_shape(&remembered.slots[i].shape, shape)) {
            *route = remembered.slots[i].route;
            return TOPKGEN_OK;
        }
    }
    TKG_TRY(choose_route(handle, op, shape, route));
    const unsigned slot = remembered.next++ % REMEMBERED_ROUTES;
    remembered.slots[slot].serial = handle->serial;
    remembered.slots[slot].shape = *shape;
    remembered.slots[slot].route = *route;
    return TOPKGEN_OK;
}

topkgen_status tkg_call_route(const topkgen_handle *handle, const tkg_operator *op,
                              const tkg_shape *shape, const tkg_route *forced, tkg_route *route) {
    if (!forced) return tkg_handle_route(handle, op, shape, route);
    *route = *forced;
    char text[TKG_ROUTE_TEXT_SIZE];
    TKG_REFUSE_IF(route->level->op != op || !tkg_route_fits(route, shape, &handle->device->limits),
                  "the route '%s' does not fit %lld x %d with k = %d", tkg_route_text(route, text),
                  (long long)shape->rows, shape->width, shape->k);
    return TOPKGEN_OK;
}

topkgen_status tkg_launch_route(const topkgen_handle *handle, const tkg_route *route,
                                const void *checked, uint32_t *counters, void *stream) {
    const tkg_device *device = handle->device;
    tkg_launch launches[TKG_MAX_LAUNCHES];
    const int count = tkg_route_launches(route, checked, &device->limits, counters, launches);
    return device->backend->launch(device, launches, count, stream);
}

topkgen_status tkg_call(const topkgen_handle *handle, const tkg_operator *op, const void *args,
                        void *checked, tkg_override override, void *stream) {
    TKG_TRY(tkg_check_handle(handle));
    TKG_TRY(op->check(args, checked));
    const tkg_shape shape = op->shape(checked);
    if (shape.rows == 0) return TOPKGEN_OK;
    tkg_route route;
    TKG_TRY(tkg_call_route(handle, op, &shape, override.route, &route));
    return tkg_launch_route(handle, &route, checked, override.counters, stream);
}

const char *topkgen_warning(const topkgen_handle *handle) {
    return handle ? handle->tuning.warning : "";
}

#define TEXT_OF(value) #value
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *topkgen_version(void) {
    return VERSION_TEXT(TOPKGEN_VERSION_MAJOR, TOPKGEN_VERSION_MINOR, TOPKGEN_VERSION_PATCH);
}
