/* Handles, and the calls that take one. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "core/checks.h"
#include "core/error.h"
#include "core/handle.h"
#include "core/tuning.h"
#include "ops/topk/args.h"

/* Read-only once created, which is why threads may share it. */
struct topkgen_handle {
    uint64_t serial; /* unlike its address, never another handle's */
    bool on_gpu;
    int32_t pdl;
    int32_t cpu_threads;
    tkg_isa isa;
    tkg_gpu gpu;
    tkg_tuning tuning;
};

static topkgen_status set_up_gpu(topkgen_handle *handle, const topkgen_options *options,
                                 const tkg_mask *mask) {
    TKG_TRY(tkg_gpu_open(options->device, &handle->gpu));
    const bool masked = mask && tkg_mask_limits(mask, &handle->gpu.limits);
    const tkg_origin origin = tkg_handle_origin(handle);
    return tkg_tuning_load(options->table_path, masked ? NULL : &origin, &handle->tuning);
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
    made->on_gpu = checked.backend == TOPKGEN_BACKEND_CUDA;
    made->pdl = checked.pdl;
    made->cpu_threads = checked.cpu_threads;
    made->isa = tkg_cpu_best_isa();
    const topkgen_status status = made->on_gpu ? set_up_gpu(made, &checked, mask) : TOPKGEN_OK;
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
    tkg_gpu_close(&handle->gpu);
    tkg_table_free(&handle->tuning.table);
    free(handle);
}

const tkg_limits *tkg_handle_limits(const topkgen_handle *handle) {
    return handle->on_gpu ? &handle->gpu.limits : NULL;
}

const tkg_device *tkg_handle_device(const topkgen_handle *handle) {
    return handle->on_gpu ? &handle->gpu.device : NULL;
}

tkg_origin tkg_handle_origin(const topkgen_handle *handle) {
    const tkg_device *device = &handle->gpu.device;
    tkg_origin origin = {.sms = handle->gpu.limits.sm_count};
    (void)snprintf(origin.gpu, sizeof origin.gpu, "%s", device->name);
    (void)snprintf(origin.arch, sizeof origin.arch, "%s", device->arch);
    (void)snprintf(origin.driver, sizeof origin.driver, "%d.%d", device->driver_version / 1000,
                   device->driver_version % 1000 / 10);
    (void)snprintf(origin.toolkit, sizeof origin.toolkit, "%s", tkg_toolkit_version);
    (void)snprintf(origin.kernels, sizeof origin.kernels, "%d", tkg_epoch);
    return origin;
}

const char *tkg_handle_table_name(const topkgen_handle *handle) {
    return handle->tuning.name;
}

const tkg_table *tkg_handle_table(const topkgen_handle *handle) {
    return handle->tuning.tuned ? &handle->tuning.table : NULL;
}

static topkgen_status k_not_built(int32_t k) {
    static const int32_t special[] = {TKG_SPECIAL_KS};
    for (size_t i = 0; i < sizeof special / sizeof *special; i++)
        if (k == special[i])
            return tkg_fail(TOPKGEN_NOT_BUILT,
                            "this build has no kernels for k = %d: configure it with --k=%d", k, k);
    return tkg_fail(TOPKGEN_NOT_BUILT,
                    "this build has no kernels for k = %d: configure it with --k=any", k);
}

static bool same_shape(const tkg_shape *a, const tkg_shape *b) {
    return a->rows == b->rows && a->width == b->width && a->k == b->k && a->dtype == b->dtype &&
           a->planned == b->planned && a->workspace_bytes == b->workspace_bytes;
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

topkgen_status tkg_handle_route(const topkgen_handle *handle, const tkg_shape *shape,
                                tkg_route *route) {
    for (int i = 0; i < REMEMBERED_ROUTES; i++) {
        if (remembered.slots[i].serial == handle->serial &&
            same_shape(&remembered.slots[i].shape, shape)) {
            *route = remembered.slots[i].route;
            return TOPKGEN_OK;
        }
    }
    if (!tkg_choose_route(tkg_handle_table(handle), handle->pdl, shape, &handle->gpu.limits, route))
        return k_not_built(shape->k);
    const unsigned slot = remembered.next++ % REMEMBERED_ROUTES;
    remembered.slots[slot].serial = handle->serial;
    remembered.slots[slot].shape = *shape;
    remembered.slots[slot].route = *route;
    return TOPKGEN_OK;
}

static topkgen_status route_of_call(const topkgen_handle *handle, const tkg_shape *shape,
                                    const tkg_route *forced, tkg_route *route) {
    if (!forced) return tkg_handle_route(handle, shape, route);
    *route = *forced;
    if (tkg_route_fits(route, shape, &handle->gpu.limits)) return TOPKGEN_OK;
    char text[TKG_ROUTE_TEXT_SIZE];
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the route '%s' does not fit %lld x %d with k = %d",
                    tkg_route_text(route, text), (long long)shape->rows, shape->width, shape->k);
}

static topkgen_status check_handle(const topkgen_handle *handle) {
    return handle ? TOPKGEN_OK : tkg_fail(TOPKGEN_INVALID_ARGUMENT, "handle is NULL");
}

topkgen_status tkg_select_route(topkgen_handle *handle, const topkgen_args *args,
                                const tkg_route *route, uint32_t *rare_counts, void *stream) {
    topkgen_args checked;
    TKG_TRY(check_handle(handle));
    TKG_TRY(tkg_check_args(args, &checked));
    if (checked.rows == 0) return TOPKGEN_OK;
    if (!handle->on_gpu) return tkg_cpu_select(&checked, handle->isa, handle->cpu_threads);

    const tkg_shape shape = tkg_shape_of(&checked);
    tkg_route taken;
    TKG_TRY(route_of_call(handle, &shape, route, &taken));
    tkg_launch launches[TKG_MAX_LAUNCHES];
    const int count =
        tkg_route_launches(&taken, &checked, &handle->gpu.limits, rare_counts, launches);
    return tkg_gpu_enqueue(&handle->gpu, launches, count, stream);
}

topkgen_status topkgen_select(topkgen_handle *handle, const topkgen_args *args, void *stream) {
    return tkg_select_route(handle, args, NULL, NULL, stream);
}

topkgen_status tkg_plan_route(topkgen_handle *handle, const topkgen_args *args,
                              const tkg_route *route, int32_t *plan, void *stream) {
    topkgen_args checked;
    TKG_TRY(check_handle(handle));
    TKG_TRY(tkg_check_plan_args(args, plan, &checked));
    if (checked.rows == 0) return TOPKGEN_OK;
    if (!handle->on_gpu) {
        memset(plan, 0, (size_t)(checked.rows + 1) * 2 * sizeof *plan);
        return TOPKGEN_OK;
    }

    /* Routes that follow a plan need no workspace, so plan for a call without one. */
    tkg_shape shape = tkg_shape_of(&checked);
    shape.workspace_bytes = route ? SIZE_MAX : 0;
    tkg_route taken;
    TKG_TRY(route_of_call(handle, &shape, route, &taken));
    tkg_launch launch = tkg_plan_launch(&taken, &checked, &handle->gpu.limits, plan);
    return tkg_gpu_enqueue(&handle->gpu, &launch, 1, stream);
}

topkgen_status topkgen_plan(topkgen_handle *handle, const topkgen_args *args, int32_t *plan,
                            void *stream) {
    return tkg_plan_route(handle, args, NULL, plan, stream);
}

topkgen_status topkgen_workspace_bytes(topkgen_handle *handle, const topkgen_args *args,
                                       size_t *bytes) {
    topkgen_args checked;
    TKG_TRY(check_handle(handle));
    if (!bytes) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "bytes is NULL");
    TKG_TRY(tkg_check_shape_args(args, &checked));
    *bytes = 0;
    if (checked.rows == 0 || !handle->on_gpu) return TOPKGEN_OK;

    tkg_shape shape = tkg_shape_of(&checked);
    shape.workspace_bytes = SIZE_MAX;
    for (int planned = 0; planned <= 1; planned++) {
        shape.planned = planned;
        tkg_route route;
        TKG_TRY(tkg_handle_route(handle, &shape, &route));
        const size_t needed = tkg_route_workspace(&route, &shape);
        if (needed > *bytes) *bytes = needed;
    }
    return TOPKGEN_OK;
}

const char *topkgen_warning(const topkgen_handle *handle) {
    return handle ? handle->tuning.warning : "";
}

#define TEXT_OF(value) #value
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *topkgen_version(void) {
    return VERSION_TEXT(TOPKGEN_VERSION_MAJOR, TOPKGEN_VERSION_MINOR, TOPKGEN_VERSION_PATCH);
}
