#include "tools/cli/select_backend.h"

#include <stdio.h>

#include "core/error.h"
#include "core/threads.h"
#include "ops/topk/operator.h"
#include "tools/cli/options.h"
#include "tools/common/cpu_handle.h"

static bool succeeded(topkgen_status status) {
    if (status != TOPKGEN_OK) tkg_cli_error("%s", topkgen_last_error());
    return status == TOPKGEN_OK;
}

static topkgen_status open_cuda(tkg_selector *backend, int64_t ordinal, const topkgen_args *args) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.device = (int32_t)ordinal;
    TKG_TRY(topkgen_create(&options, &backend->handle));
    if (args->rows > 0) { /* the build may lack kernels for it */
        tkg_shape shape = tkg_shape_of(args);
        tkg_route route;
        TKG_TRY(tkg_handle_route(backend->handle, &tkg_topk, &shape, &route));
    }
    const tkg_device *device = tkg_handle_device(backend->handle);
    TKG_TRY(device->backend->runtime->enter(device));
    backend->runtime = device->backend->runtime;
    backend->name = device->name;
    if (*topkgen_warning(backend->handle)) tkg_cli_notice("%s", topkgen_warning(backend->handle));
    return TOPKGEN_OK;
}

static topkgen_status open_cpu(tkg_selector *backend, int64_t threads) {
    const int32_t used = threads ? (int32_t)threads : tkg_usable_cores();
    TKG_TRY(tkg_create_for_cpu(NULL, used, &backend->handle));
    backend->name = tkg_handle_device(backend->handle)->name;
    return TOPKGEN_OK;
}

bool tkg_backend_open(tkg_selector *backend, const tkg_select_request *request,
                      const topkgen_args *args) {
    *backend = (tkg_selector){0};
    if (request->backend != TKG_USE_CPU) {
        topkgen_status status = open_cuda(backend, request->device, args);
        if (status == TOPKGEN_OK || request->backend == TKG_USE_CUDA) return succeeded(status);
        /* Having no GPU is no news unless asked for, but having one that goes unused is. */
        char cause[512];
        snprintf(cause, sizeof cause, "%s", topkgen_last_error());
        const tkg_runtime *cuda = tkg_targets[TOPKGEN_BACKEND_CUDA].backend->runtime;
        if (cuda->may_have_devices() || request->device > 0 || request->verbose)
            tkg_cli_notice("using the CPU: %s", cause);
        tkg_backend_close(backend);
    }
    return succeeded(open_cpu(backend, request->threads));
}

void tkg_backend_close(tkg_selector *backend) {
    for (int i = 0; i < backend->mirror_count; i++)
        backend->runtime->release(backend->mirrors[i]);
    if (backend->runtime) backend->runtime->leave();
    topkgen_destroy(backend->handle);
    *backend = (tkg_selector){0};
}

void *tkg_backend_mirror(tkg_selector *backend, void *host, size_t bytes) {
    if (!backend->runtime) return host;
    void *mirror = NULL;
    if (!succeeded(backend->runtime->allocate(&mirror, bytes ? bytes : 1))) return NULL;
    return backend->mirrors[backend->mirror_count++] = mirror;
}

bool tkg_backend_upload(const tkg_selector *backend, void *mirror, const void *host, size_t bytes) {
    if (!backend->runtime || bytes == 0) return true;
    return succeeded(backend->runtime->copy(mirror, host, bytes, TKG_TO_DEVICE, NULL));
}

/* The copy waits for the selection, as both are in the default stream. */
bool tkg_backend_download(const tkg_selector *backend, void *host, const void *mirror,
                          size_t bytes) {
    return !backend->runtime ||
           (succeeded(backend->runtime->copy(host, mirror, bytes, TKG_TO_HOST, NULL)) &&
            succeeded(backend->runtime->await_stream(NULL)));
}

bool tkg_backend_select(const tkg_selector *backend, const topkgen_args *args) {
    return succeeded(topkgen_select(backend->handle, args, NULL));
}
