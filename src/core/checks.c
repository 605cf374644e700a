#include "core/checks.h"

#include <stdlib.h>
#include <strings.h>

#include "core/registry.h"

static topkgen_status shared_gpu_from_environment(int64_t *shared_gpu) {
    static const char *const words[][2] = {
        {"0", "1"}, {"off", "on"}, {"false", "true"}, {"no", "yes"}};
    const char *text = getenv("TOPKGEN_SHARED_GPU");
    if (!text || !*text) text = words[0][0];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        for (int on = 0; on <= 1; on++)
            if (strcasecmp(text, words[i][on]) == 0) {
                *shared_gpu = on ? TOPKGEN_SHARED_GPU_ON : TOPKGEN_SHARED_GPU_OFF;
                return TOPKGEN_OK;
            }
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "TOPKGEN_SHARED_GPU is '%s', but must be 0 or 1",
                    text);
}

topkgen_status tkg_check_options(const topkgen_options *given, topkgen_options *checked) {
    const topkgen_options defaults = TOPKGEN_OPTIONS_INIT;
    TKG_TRY(tkg_copy_sized("options", given ? given : &defaults,
                           TKG_END_OF(topkgen_options, device), checked, sizeof *checked));
    TKG_TRY(tkg_check_range("backend", checked->backend, 0, tkg_target_count - 1));
    TKG_TRY(tkg_check_range("device", checked->device, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("cpu_threads", checked->cpu_threads, 0, INT32_MAX));
    checked->cpu_threads += checked->cpu_threads == 0;
    TKG_TRY(tkg_check_range("pdl", checked->pdl, TOPKGEN_PDL_TUNED, TOPKGEN_PDL_ON));
    if (checked->shared_gpu == TOPKGEN_SHARED_GPU_DEFAULT)
        return shared_gpu_from_environment(&checked->shared_gpu);
    return tkg_check_range("shared_gpu", checked->shared_gpu, TOPKGEN_SHARED_GPU_DEFAULT,
                           TOPKGEN_SHARED_GPU_ON);
}
