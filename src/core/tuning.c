#include "core/tuning.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch_tables.h"

const char *tkg_table_path(const char *path) {
    if (!path) path = getenv("TOPKGEN_TABLE");
    return path && path[0] ? path : NULL;
}

const char *tkg_builtin_table_name(int index) {
    const size_t count = sizeof tkg_builtin_tables / sizeof *tkg_builtin_tables;
    return index >= 0 && (size_t)index < count ? tkg_builtin_tables[index].name : NULL;
}

topkgen_status tkg_builtin_table_parse(int index, tkg_table *table) {
    const tkg_builtin_table *builtin = &tkg_builtin_tables[index];
    return tkg_table_parse(builtin->name, builtin->text, builtin->text ? strlen(builtin->text) : 0,
                           table);
}

static const char *current_name(const char *arch_name) {
    for (const tkg_target *target = tkg_targets; target < tkg_targets + tkg_target_count; target++)
        for (const tkg_arch *arch = target->known; arch->name; arch++)
            for (const char *const *old = arch->old_names; old && *old; old++)
                if (strcasecmp(*old, arch_name) == 0) return arch->name;
    return arch_name;
}

bool tkg_same_gpu(const tkg_origin *a, const tkg_origin *b) {
    return a->sms == b->sms && strcasecmp(a->gpu, b->gpu) == 0 &&
           strcasecmp(current_name(a->arch), current_name(b->arch)) == 0;
}

__attribute__((format(printf, 2, 3))) static void warn(tkg_tuning *tuning, const char *format,
                                                       ...) {
    size_t used = strlen(tuning->warning);
    if (used + 3 > sizeof tuning->warning) return;
    if (used > 0) used += (size_t)snprintf(tuning->warning + used, 3, "; ");
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(tuning->warning + used, sizeof tuning->warning - used, format, arguments);
    va_end(arguments);
}

/* A damaged table may be another GPU's, so it must not keep this one from working. */
static void load_builtin(const tkg_origin *gpu, tkg_tuning *tuning) {
    for (int i = 0; tkg_builtin_table_name(i); i++) {
        if (tkg_builtin_table_parse(i, &tuning->table) != TOPKGEN_OK) {
            warn(tuning, "ignoring the built-in table %s", topkgen_last_error());
        } else if (tkg_same_gpu(&tuning->table.origin, gpu)) {
            tuning->tuned = true;
            (void)snprintf(tuning->name, sizeof tuning->name, "built-in %s",
                           tkg_builtin_table_name(i));
            return;
        }
        tkg_table_free(&tuning->table);
    }
}

topkgen_status tkg_tuning_load(const char *path, const tkg_origin *gpu, tkg_tuning *tuning) {
    *tuning = (tkg_tuning){.name = "untuned"};
    path = tkg_table_path(path);
    if (path) {
        TKG_TRY(tkg_table_read(path, &tuning->table));
        tuning->tuned = true;
        (void)snprintf(tuning->name, sizeof tuning->name, "%s", path);
    } else if (gpu) {
        load_builtin(gpu, tuning);
    }
    if (!tuning->tuned) return TOPKGEN_OK;

    const tkg_origin *origin = &tuning->table.origin;
    if (gpu && !tkg_same_gpu(origin, gpu))
        warn(tuning, "the table %.200s is for %s (%s, %d SMs), not %s (%s, %d SMs)", tuning->name,
             origin->gpu, origin->arch, origin->sms, gpu->gpu, gpu->arch, gpu->sms);
    for (int32_t i = 0; i < tuning->table.part_count; i++) {
        const tkg_part *part = &tuning->table.parts[i];
        if (part->epoch != part->op->epoch)
            warn(tuning,
                 "the table %.200s was tuned for other kernels (%s of epoch %d, not %d): results "
                 "are exact, but 'topkgen tune' may make them faster",
                 tuning->name, part->op->name, part->epoch, part->op->epoch);
    }
    return TOPKGEN_OK;
}

void tkg_warn_if_ptx(const tkg_device *device, tkg_tuning *tuning) {
    if (!device->arch->is_ptx) return;
    warn(tuning,
         "%s (compute capability %d.%d) runs this build's PTX for %s%s, which is slower "
         "than machine code: %s",
         device->name, device->capability / 10, device->capability % 10, device->arch->name,
         tuning->tuned ? "" : ", untuned", device->remedy);
}
