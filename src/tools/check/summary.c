#include "tools/check/summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "tools/check/checkers.h"
#include "tools/common/cpu_handle.h"

static bool has_kernel_of(const tkg_arch *arch, const tkg_level *level) {
    for (int32_t i = 0; i < arch->kernel_count; i++)
        if (arch->kernels[i].level == level) return true;
    return false;
}

/* Only the CPU's own levels have none, so the columns are the same on every GPU. */
static bool has_column(const tkg_level *level, const tkg_device *device) {
    return has_kernel_of(device->arch, level) || !has_kernel_of(tkg_built_isas(), level);
}

static void print_levels(const tkg_verify_report *report, const tkg_device *device) {
    const tkg_level_report *end = report->levels + report->level_count;
    printf("\n  %-26s", "");
    for (const tkg_level_report *entry = report->levels; entry < end; entry++)
        if (has_column(entry->level, device)) printf("%10s", entry->level->name);
    printf("\n  %-26s", "runs");
    for (const tkg_level_report *entry = report->levels; entry < end; entry++)
        if (has_column(entry->level, device)) printf("%10" PRId64, entry->runs);
    for (int path = 0; path < report->checker->rare_path_count; path++) {
        printf("\n  %-26s", report->checker->rare_paths[path]);
        for (const tkg_level_report *entry = report->levels; entry < end; entry++)
            if (has_column(entry->level, device)) printf("%10u", entry->rare_counts[path]);
    }
    printf("\n\n");
}

static void print_gpu(const tkg_verify_report *report, const topkgen_handle *gpu) {
    const tkg_device *device = tkg_handle_device(gpu);
    printf("%s (%s, table: %s)\n", device->name, device->arch->name, tkg_handle_table_name(gpu));
    printf("  runs      %" PRId64 " eager and %" PRId64 " in a graph; %" PRId64
           " with features masked\n",
           report->eager_runs, report->graph_runs, report->masked_runs);
    printf("  streams   %" PRId64 " graph replays, %" PRId64
           " calls behind a PDL producer, %" PRId64 " on a busy GPU\n",
           report->stream_runs[TKG_STREAM_REPLAYS], report->stream_runs[TKG_STREAM_PDL],
           report->stream_runs[TKG_STREAM_BUSY]);
    printf("  sharing   %" PRId64 " calls in green contexts, %" PRId64
           " beside a waiting neighbour\n",
           report->stream_runs[TKG_STREAM_GREEN], report->stream_runs[TKG_STREAM_NEIGHBOUR]);
    printf("  release   %" PRId64 " calls with release_late; without it, %" PRId64
           " were read early\n",
           report->stream_runs[TKG_STREAM_RELEASE], report->early_reads);
    printf("  kernels   %d of %d ran; %d both eagerly and in a graph\n", report->kernels_run,
           report->kernels, report->kernels_run_both_ways);
    if (report->skipped > 0)
        printf("  skipped   %" PRId64 " cases: their k is not built, or they do not fit\n",
               report->skipped);
    for (int32_t kind = 0; kind < TKG_STREAM_KIND_COUNT; kind++)
        if (*report->left_out[kind])
            printf("  skipped   %s: %s\n",
                   tkg_kind_name(report->checker, report->checker->kind_count + kind),
                   report->left_out[kind]);
    print_levels(report, device);
}

void tkg_print_verify_summary(const tkg_verify_report *report, const topkgen_handle *gpu) {
    for (int isa = 0; tkg_built_isas()[isa].name; isa++)
        if (report->cpu_runs[isa] > 0)
            printf("CPU (%s): %" PRId64 " runs\n", tkg_built_isas()[isa].name,
                   report->cpu_runs[isa]);
    if (gpu) print_gpu(report, gpu);
    (void)fflush(stdout);
}
