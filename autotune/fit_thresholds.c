#include "autotune/fit_thresholds.h"

#include <stdlib.h>
#include <string.h>

#include "autotune/fit_gate.h"
#include "autotune/no_memory.h"

enum {
    ROUNDS = 6,
    COMMON_RESTARTS = 12,
    SECTION_RESTARTS = 3,
    COST_OF_LINE = 15 * TKG_COST_OF_PERCENT,
};

topkgen_status tkg_fit_common(tkg_samples samples, const tkg_thresholds *inherited,
                              tkg_thresholds *thresholds) {
    tkg_search search = {samples, inherited, COMMON_RESTARTS, .seed = {1}};
    *thresholds = *inherited;
    int64_t saved = 0;
    /* From the last, which so takes all calls, and leaves the others to carve theirs out. */
    for (int round = 0; round < ROUNDS; round++)
        for (int gate = tkg_topk.gate_count - 1; gate >= 0; gate--)
            TKG_TRY(tkg_fit_gate(&search, gate, thresholds, &saved));
    return TOPKGEN_OK;
}

/* The best change to one gate of a section. */
typedef struct proposal {
    tkg_thresholds thresholds;
    int64_t saved;
    bool takes_line;
} proposal;

static topkgen_status propose(tkg_samples samples, const tkg_part *part, const tkg_section *section,
                              proposal *best) {
    const tkg_thresholds *common = &part->common[section->calls.planned];
    tkg_search search = {samples, common, SECTION_RESTARTS, .seed = {1}};
    best->saved = 0;
    for (int gate = 0; gate < tkg_topk.gate_count; gate++) {
        proposal next = {.thresholds = section->thresholds};
        next.takes_line =
            memcmp(next.thresholds.at[gate], common->at[gate], sizeof common->at[gate]) == 0;
        TKG_TRY(tkg_fit_gate(&search, gate, &next.thresholds, &next.saved));
        if (next.takes_line) next.saved -= COST_OF_LINE;
        if (next.saved > best->saved) *best = next;
    }
    return TOPKGEN_OK;
}

static topkgen_status accept_the_best(const tkg_samples *samples, proposal *proposals, int *lines,
                                      tkg_part *part) {
    if (!proposals) return tkg_no_memory_to_fit();
    for (int32_t i = 0; i < part->section_count; i++)
        TKG_TRY(propose(samples[i], part, &part->sections[i], &proposals[i]));
    while (*lines > 0) {
        int32_t best = 0;
        for (int32_t i = 1; i < part->section_count; i++)
            if (proposals[i].saved > proposals[best].saved) best = i;
        if (proposals[best].saved == 0) break;
        part->sections[best].thresholds = proposals[best].thresholds;
        *lines -= proposals[best].takes_line;
        TKG_TRY(propose(samples[best], part, &part->sections[best], &proposals[best]));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_fit_sections(const tkg_samples *samples, int *lines, tkg_part *part) {
    proposal *proposals = calloc((size_t)part->section_count, sizeof *proposals);
    const topkgen_status status = accept_the_best(samples, proposals, lines, part);
    free(proposals);
    return status;
}
