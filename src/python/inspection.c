/* What the build holds, and how it suits a GPU. */
#include <stdio.h>

#include "core/handle.h"
#include "core/routing.h"
#include "ops/topk/operator.h"
#include "python/calls.h"

/* Whether every GPU that the build serves takes full calls. */
static bool call_has_any_k(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)values, (void)count;
    bool has_any_k = true;
    for (const tkg_arch *arch = tkg_targets[TOPKGEN_BACKEND_CUDA].built; arch->name; arch++) {
        has_any_k &= tkg_k_is_built(&tkg_topk, TKG_ANY_K, arch->kernels, arch->kernel_count);
    }
    return tkg_answer(result, has_any_k);
}

/* describe(device) gives a line each for its name, its code, its table and any warning. */
static bool call_describe(const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
    (void)count;
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.backend = TOPKGEN_BACKEND_CUDA;
    topkgen_handle *handle = NULL;
    if (!(tkg_read_int("device", &values[0], 0, INT32_MAX, &options.device) &&
          tkg_succeeded(topkgen_create(&options, &handle)))) {
        return false;
    }
    const tkg_device *device = tkg_handle_device(handle);
    char text[8192];
    snprintf(text, sizeof text, "%s\n%s%s\n%s\n%s", device->name,
             device->arch->is_ptx ? "PTX of " : "", device->arch->name,
             tkg_handle_table(handle) ? tkg_handle_table_name(handle) : "",
             topkgen_warning(handle));
    topkgen_destroy(handle);
    return tkg_answer_text(result, text);
}

TKG_EXPORT(has_any_k, 0)
TKG_EXPORT(describe, 1)
