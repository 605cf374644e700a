/* Libraries, kernel attributes, and the limits that a real driver puts on a launch. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { SHARED_WITHOUT_OPT_IN = 48 * 1024, MAX_GRID_Y = 65535 };

struct CUkern_st {
    const emu_kernel *code;
    const char *name;
    uint32_t k;
    bool may_use_pdl;
    unsigned shared_limit;
    bool large_clusters;
    struct CUkern_st *next;
};

struct CUlib_st {
    CUkernel kernels;
};

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count) {
    (void)jit_options, (void)jit_values, (void)jit_count, (void)options, (void)values, (void)count;
    if (!fake_device.name) return FAKE_NOT_INITIALIZED;
    if (!image) return CUDA_ERROR_INVALID_VALUE;
    *library = calloc(1, sizeof **library);
    return *library ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuLibraryUnload(CUlibrary library) {
    if (!library) return CUDA_ERROR_INVALID_VALUE;
    while (library->kernels) {
        CUkernel kernel = library->kernels;
        library->kernels = kernel->next;
        free(kernel);
    }
    free(library);
    return CUDA_SUCCESS;
}

static bool runs_here(const fake_stand_in *kernel) {
    if (kernel->major == fake_device.major && kernel->minors >> fake_device.minor & 1) return true;
    return kernel->has_ptx &&
           10 * kernel->major + kernel->minor <= 10 * fake_device.major + fake_device.minor;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    FAKE_LOCKED;
    const fake_stand_in *entry = fake_stand_ins;
    while (entry->name && strcmp(entry->name, name) != 0)
        entry++;
    if (entry->name && !runs_here(entry)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    const int major = entry->name ? entry->major : fake_device.major;
    const emu_kernel *code =
        emu_find_kernel(entry->name ? entry->emulated : name, major >= 9 ? 900 : 800);
    if (!code) return fake_refuse(CUDA_ERROR_NOT_FOUND, "no emulated kernel for %s", name);

    const char *own_name = entry->name ? entry->name : code->name;
    for (*kernel = library->kernels; *kernel; *kernel = (*kernel)->next)
        if ((*kernel)->name == own_name) return CUDA_SUCCESS;
    *kernel = malloc(sizeof **kernel);
    if (!*kernel) return CUDA_ERROR_OUT_OF_MEMORY;
    **kernel = (struct CUkern_st){.code = code,
                                  .name = own_name,
                                  .k = entry->k,
                                  .may_use_pdl = !entry->name || entry->pdl,
                                  .shared_limit = SHARED_WITHOUT_OPT_IN,
                                  .next = library->kernels};
    library->kernels = *kernel;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    FAKE_LOCKED;
    *function = (CUfunction)kernel;
    return fake_current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device) {
    FAKE_LOCKED;
    if (device != 0) return CUDA_ERROR_INVALID_DEVICE;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
        value <= fake_device.shared_per_block) {
        kernel->shared_limit = (unsigned)value;
        return CUDA_SUCCESS;
    }
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED &&
        fake_device.largest_cluster > 0) {
        kernel->large_clusters = value != 0;
        return CUDA_SUCCESS;
    }
    return fake_refuse(CUDA_ERROR_INVALID_VALUE, "attribute %u cannot be %d", attribute, value);
}

static CUresult read_attributes(const CUlaunchConfig *config, emu_launch *launch) {
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttribute *attribute = &config->attrs[i];
        if (fake_device.major < 9)
            return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "no clusters or PDL on this GPU");
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            launch->pdl = attribute->value.programmaticStreamSerializationAllowed != 0;
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
                 attribute->value.clusterDim.x == 1 && attribute->value.clusterDim.z == 1)
            launch->cluster = attribute->value.clusterDim.y;
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
            launch->packs = attribute->value.clusterSchedulingPolicyPreference ==
                            CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING;
        else
            return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "a launch attribute is not modelled");
    }
    return CUDA_SUCCESS;
}

static CUresult read_config(const CUlaunchConfig *config, CUkernel kernel, emu_launch *launch) {
    if (!kernel) return CUDA_ERROR_INVALID_HANDLE;
    *launch = (emu_launch){.kernel = kernel->code,
                           .grid_x = config->gridDimX,
                           .grid_y = config->gridDimY,
                           .threads = config->blockDimX,
                           .shared_bytes = config->sharedMemBytes,
                           .cluster = 1,
                           .k = kernel->k,
                           .max_k = kernel->k ? kernel->k : TOPKGEN_MAX_K};
    const CUresult result = read_attributes(config, launch);
    if (result != CUDA_SUCCESS) return result;
    if (config->gridDimZ != 1 || config->blockDimY != 1 || config->blockDimZ != 1)
        return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "only (x, y) grids of flat blocks run here");
    if (launch->grid_x == 0 || launch->grid_x > INT32_MAX || launch->grid_y == 0 ||
        launch->grid_y > MAX_GRID_Y || launch->threads == 0 ||
        launch->threads > kernel->code->max_threads)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot run %u x %u blocks of %u threads",
                           kernel->name, launch->grid_x, launch->grid_y, launch->threads);
    if (launch->shared_bytes > kernel->shared_limit)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "%s asks for %u shared bytes; its limit is %u",
                           kernel->name, launch->shared_bytes, kernel->shared_limit);
    if (launch->pdl && !kernel->may_use_pdl)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "%s does not await producers", kernel->name);
    const int largest =
        kernel->large_clusters ? fake_device.largest_cluster : FAKE_PORTABLE_CLUSTER;
    if (launch->cluster == 0 || launch->cluster > (unsigned)largest ||
        launch->grid_y % launch->cluster != 0)
        return FAKE_INVALID_CLUSTER_SIZE;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config) {
    FAKE_LOCKED;
    CUcontext context = fake_stream_context(config->hStream);
    if (!context) return CUDA_ERROR_INVALID_CONTEXT;
    emu_launch launch;
    const CUresult result = read_config(config, (CUkernel)function, &launch);
    if (result == CUDA_SUCCESS)
        *clusters = fake_active_clusters(fake_context_sms(context), &launch);
    return result;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    FAKE_LOCKED;
    CUkernel kernel = (CUkernel)function;
    if (!arguments || extra) return CUDA_ERROR_INVALID_VALUE;
    emu_launch launch;
    const CUresult result = read_config(config, kernel, &launch);
    if (result != CUDA_SUCCESS) return result;
    CUcontext context = fake_stream_context(config->hStream);
    if (!context) return CUDA_ERROR_INVALID_CONTEXT;
    if (fake_active_clusters(fake_context_sms(context), &launch) == 0)
        return FAKE_INVALID_CLUSTER_SIZE;
    launch.argument = arguments[0];
    if (fake_setting("TKG_FAKE_TRACE", 0))
        (void)fprintf(stderr, "fake driver: %s grid=%ux%u threads=%u shared=%u cluster=%u pdl=%d\n",
                      kernel->name, launch.grid_x, launch.grid_y, launch.threads,
                      launch.shared_bytes, launch.cluster, launch.pdl);
    return fake_enqueue_launch(config->hStream, &launch);
}
