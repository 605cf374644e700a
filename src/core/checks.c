#include "core/checks.h"

#include "core/registry.h"

topkgen_status tkg_check_options(const topkgen_options *given, topkgen_options *checked) {
    const topkgen_options defaults = TOPKGEN_OPTIONS_INIT;
    TKG_TRY(tkg_copy_sized("options", given ? given : &defaults,
                           TKG_END_OF(topkgen_options, device), checked, sizeof *checked));
    TKG_TRY(tkg_check_range("backend", checked->backend, 0, tkg_target_count - 1));
    TKG_TRY(tkg_check_range("device", checked->device, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("cpu_threads", checked->cpu_threads, 0, INT32_MAX));
    checked->cpu_threads += checked->cpu_threads == 0;
    return tkg_check_range("pdl", checked->pdl, TOPKGEN_PDL_TUNED, TOPKGEN_PDL_ON);
}
