#include "tools/cli/select_backend.h"

#include <stdio.h>
#include <unistd.h>

#include "backends/cpu/cpu.h"
#include "core/error.h"
#include "core/handle.h"
#include "tools/cli/options.h"

static bool succeeded(topkgen_status status) {
    if (status != TOPKGEN_OK) tkg_cli_error("%s", topkgen_last_error());
    return status == TOPKGEN_OK;
}

static topkgen_status open_cuda(tkg_backend *backend, int64_t ordinal, const topkgen_args *args) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.device = (int32_t)ordinal;
    TKG_TRY(topkgen_create(&options, &backend->handle));
    if (args->rows > 0) { /* the build may lack this k */
        tkg_shape shape = tkg_shape_of(args);
        tkg_route route;
        TKG_TRY(tkg_handle_route(backend->handle, &shape, &route));
    }
    const tkg_device *device = tkg_handle_device(backend->handle);
    TKG_TRY(TKG_CUDA(cuCtxSetCurrent, device->context));
    backend->cuda = true;
    backend->name = device->name;
    if (*topkgen_warning(backend->handle)) tkg_cli_notice("%s", topkgen_warning(backend->handle));
    return TOPKGEN_OK;
}

static topkgen_status open_cpu(tkg_backend *backend, int64_t threads) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.backend = TOPKGEN_BACKEND_CPU;
    options.cpu_threads = (int32_t)(threads || cores < 1 ? threads : cores);
    backend->name = tkg_cpu_isa_name(tkg_cpu_best_isa());
    return topkgen_create(&options, &backend->handle);
}

bool tkg_backend_open(tkg_backend *backend, const tkg_select_request *request,
                      const topkgen_args *args) {
    *backend = (tkg_backend){0};
    if (request->backend != TKG_USE_CPU) {
        topkgen_status status = open_cuda(backend, request->device, args);
        if (status == TOPKGEN_OK || request->backend == TKG_USE_CUDA) return succeeded(status);
        /* Having no GPU is no news, but having one that goes unused is. */
        int gpus = 0;
        char cause[512];
        snprintf(cause, sizeof cause, "%s", topkgen_last_error());
        if (tkg_driver_load() == TOPKGEN_OK) tkg_cuda.cuDeviceGetCount(&gpus);
        if (gpus > 0 || request->device > 0) tkg_cli_notice("using the CPU: %s", cause);
        tkg_backend_close(backend);
    }
    return succeeded(open_cpu(backend, request->threads));
}

void tkg_backend_close(tkg_backend *backend) {
    for (int i = 0; i < backend->mirror_count; i++)
        tkg_cuda.cuMemFree((uintptr_t)backend->mirrors[i]);
    topkgen_destroy(backend->handle);
    *backend = (tkg_backend){0};
}

void *tkg_backend_mirror(tkg_backend *backend, void *host, size_t bytes) {
    if (!backend->cuda) return host;
    CUdeviceptr address = 0;
    if (!succeeded(TKG_CUDA(cuMemAlloc, &address, bytes ? bytes : 1))) return NULL;
    return backend->mirrors[backend->mirror_count++] = (void *)(uintptr_t)address;
}

bool tkg_backend_upload(const tkg_backend *backend, void *mirror, const void *host, size_t bytes) {
    if (!backend->cuda || bytes == 0) return true;
    return succeeded(TKG_CUDA(cuMemcpyHtoD, (uintptr_t)mirror, host, bytes));
}

/* The copy waits for the selection, as both are in the default stream. */
bool tkg_backend_download(const tkg_backend *backend, void *host, const void *mirror,
                          size_t bytes) {
    return !backend->cuda || succeeded(TKG_CUDA(cuMemcpyDtoH, host, (uintptr_t)mirror, bytes));
}

bool tkg_backend_select(const tkg_backend *backend, const topkgen_args *args) {
    return succeeded(topkgen_select(backend->handle, args, NULL));
}
