#include "backends/cuda/code.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

/* The last of `archs` whose code runs on this compute capability, or NULL. */
static const tkg_arch *closest_arch(const tkg_arch *archs, const char *only, int32_t major,
                                    int32_t minor) {
    const tkg_arch *closest = NULL;
    for (const tkg_arch *arch = archs; arch->name; arch++)
        if (major == arch->major && (arch->exact ? minor == arch->minor : minor >= arch->minor) &&
            (!only || strcmp(only, arch->name) == 0))
            closest = arch;
    return closest;
}

topkgen_status tkg_find_code(const tkg_target *target, const char *only, tkg_gpu *gpu) {
    int32_t major = 0;
    int32_t minor = 0;
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    TKG_TRY(tkg_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    gpu->device.capability = major * 10 + minor;
    gpu->device.arch = closest_arch(target->built, only, major, minor);
    if (gpu->device.arch) return TOPKGEN_OK;
    const tkg_arch *wanted = closest_arch(target->known, NULL, major, minor);
    if (!wanted)
        return tkg_fail(TOPKGEN_NOT_BUILT,
                        "%s has compute capability %d.%d, for which this release has no --arch",
                        gpu->device.name, major, minor);
    return tkg_fail(TOPKGEN_NOT_BUILT,
                    "this build has no code for %s (compute capability %d.%d): configure it with "
                    "--arch=%s",
                    gpu->device.name, major, minor, wanted->name);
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
