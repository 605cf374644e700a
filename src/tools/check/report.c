#include "tools/check/report.h"

#include <stdlib.h>

#include "tools/common/cpu_handle.h"

/* One spare, as calloc() may give NULL for none. */
static void *zeroed(int32_t count, size_t bytes) {
    return calloc((size_t)count + 1, bytes);
}

bool tkg_report_create(const tkg_checker *checker, tkg_verify_report *report) {
    int32_t isas = 0;
    while (tkg_built_isas()[isas].name)
        isas++;
    int32_t levels = 0;
    while (checker->op->levels[levels])
        levels++;
    *report = (tkg_verify_report){.checker = checker,
                                  .cpu_runs = zeroed(isas, sizeof *report->cpu_runs),
                                  .levels = zeroed(levels, sizeof *report->levels)};
    if (!report->cpu_runs || !report->levels) return false;
    for (; report->level_count < levels; report->level_count++) {
        tkg_level_report *entry = &report->levels[report->level_count];
        entry->level = checker->op->levels[report->level_count];
        entry->rare_counts = zeroed(checker->rare_path_count, sizeof *entry->rare_counts);
        if (!entry->rare_counts) return false;
    }
    return true;
}

void tkg_report_free(tkg_verify_report *report) {
    for (int32_t i = 0; i < report->level_count; i++)
        free(report->levels[i].rare_counts);
    free(report->levels);
    free(report->cpu_runs);
    *report = (tkg_verify_report){0};
}

tkg_level_report *tkg_report_of_level(const tkg_verify_report *report, const tkg_level *level) {
    tkg_level_report *entry = report->levels;
    while (entry->level != level)
        entry++;
    return entry;
}

uint64_t tkg_rare_total(const tkg_verify_report *report, int path) {
    uint64_t total = 0;
    for (int32_t i = 0; i < report->level_count; i++)
        total += report->levels[i].rare_counts[path];
    return total;
}

const char *tkg_missed_rare_path(const tkg_verify_report *report) {
    for (int path = 0; path < report->checker->rare_path_count; path++)
        if (tkg_rare_total(report, path) == 0) return report->checker->rare_paths[path];
    return NULL;
}

int64_t tkg_report_runs(const tkg_verify_report *report) {
    int64_t runs = report->eager_runs + report->graph_runs;
    for (int kind = 0; kind < TKG_STREAM_KIND_COUNT; kind++)
        runs += report->stream_runs[kind];
    for (int isa = 0; tkg_built_isas()[isa].name; isa++)
        runs += report->cpu_runs[isa];
    return runs;
}
