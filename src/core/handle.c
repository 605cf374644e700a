#include "core/handle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/checks.h"
#include "core/handle_state.h"

static topkgen_status set_up(topkgen_handle *handle, const topkgen_options *options,
                             const tkg_mask *mask) {
    const tkg_backend *backend = handle->target->backend;
    TKG_TRY(backend->open(handle->target, options, mask->arch, &handle->device));
    tkg_limits *limits = &handle->device->limits;
    const bool masked = tkg_mask_limits(mask, limits);
    if (!backend->tuned) return TOPKGEN_OK;
    if (options->shared_gpu == TOPKGEN_SHARED_GPU_ON)
        limits->cluster_sms = tkg_sure_cluster_sms(limits);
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

const char *topkgen_warning(const topkgen_handle *handle) {
    return handle ? handle->tuning.warning : "";
}

#define TEXT_OF(value) #value
#define VERSION_TEXT(major, minor, patch) TEXT_OF(major) "." TEXT_OF(minor) "." TEXT_OF(patch)

const char *topkgen_version(void) {
    return VERSION_TEXT(TOPKGEN_VERSION_MAJOR, TOPKGEN_VERSION_MINOR, TOPKGEN_VERSION_PATCH);
}
