#include "backends/cuda/code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"

static bool runs_on(const tkg_arch *arch, int32_t major, int32_t minor) {
    if (arch->is_ptx) return major > arch->major || (major == arch->major && minor >= arch->minor);
    return major == arch->major && minor < 32 && (arch->minors >> minor & 1);
}

/* The last of `archs` whose code runs on this compute capability, or NULL. */
static const tkg_arch *closest_arch(const tkg_arch *archs, const char *only, int32_t major,
                                    int32_t minor) {
    const tkg_arch *closest = NULL;
    for (const tkg_arch *arch = archs; arch->name; arch++)
        if (runs_on(arch, major, minor) && (!only || strcmp(only, arch->name) == 0)) closest = arch;
    return closest;
}

/* The driver then ignores machine code, and refuses every image that has no PTX. */
static bool driver_takes_only_ptx(void) {
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    return forced && strcmp(forced, "1") == 0;
}

topkgen_status tkg_find_code(const tkg_target *target, const char *only, tkg_gpu *gpu) {
    int32_t major = 0;
    int32_t minor = 0;
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    tkg_device *device = &gpu->device;
    device->capability = major * 10 + minor;
    device->arch = closest_arch(target->built, only, major, minor);
    if (device->arch && !driver_takes_only_ptx()) return TOPKGEN_OK;

    const tkg_arch *wanted = closest_arch(target->known, NULL, major, minor);
    char *remedy = device->remedy;
    if (device->arch)
        (void)snprintf(remedy, sizeof device->remedy, "unset CUDA_FORCE_PTX_JIT");
    else if (wanted)
        (void)snprintf(remedy, sizeof device->remedy, "configure it with --arch=%s", wanted->name);
    else
        (void)snprintf(remedy, sizeof device->remedy, "this release has no --arch for that GPU");
    device->arch = closest_arch(target->portable, only, major, minor);
    if (device->arch) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_NOT_BUILT,
                    "this build has no code for %s (compute capability %d.%d): %s", device->name,
                    major, minor, remedy);
}

topkgen_status tkg_load_images(tkg_gpu *gpu) {
    const tkg_arch *arch = gpu->device.arch;
    gpu->libraries = calloc((size_t)arch->image_count, sizeof(CUlibrary));
    gpu->kernels = calloc((size_t)arch->kernel_count, sizeof(CUkernel));
    if (!gpu->libraries || !gpu->kernels)
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a handle");
    for (int32_t i = 0; i < arch->image_count; i++)
        TKG_TRY(TKG_CUDA(cuLibraryLoadData, &gpu->libraries[i], arch->images[i].data, NULL, NULL, 0,
                         NULL, NULL, 0));
    for (int32_t i = 0; i < arch->kernel_count; i++)
        TKG_TRY(TKG_CUDA(cuLibraryGetKernel, &gpu->kernels[i],
                         gpu->libraries[arch->kernels[i].image], arch->kernels[i].name));
    return TOPKGEN_OK;
}

topkgen_status tkg_explain_load_failure(const tkg_target *target, const tkg_gpu *gpu,
                                        topkgen_status status) {
    const tkg_arch *arch = gpu->device.arch;
    int driver = 0;
    char cause[80] = "";
    if (tkg_cuda.cuDriverGetVersion(&driver) == CUDA_SUCCESS && driver < arch->oldest_driver)
        (void)snprintf(cause, sizeof cause, "they need a driver for CUDA %d.%d or later; ",
                       arch->oldest_driver / 1000, arch->oldest_driver % 1000 / 10);
    return tkg_fail(status,
                    "cannot load the %s kernels, built with CUDA %s, on a driver for CUDA %s: %s%s",
                    arch->name, target->compiler, gpu->device.driver, cause, topkgen_last_error());
}
