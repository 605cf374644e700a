#include "autotune/merge.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

int tkg_class_order(tkg_class a, tkg_class b) {
    if (a.k != b.k) return a.k == TKG_ANY_K ? 1 : b.k == TKG_ANY_K ? -1 : a.k - b.k;
    return a.bits != b.bits ? b.bits - a.bits : a.planned - b.planned;
}

static int compare_sections(const void *a, const void *b) {
    return tkg_class_order(((const tkg_section *)a)->calls, ((const tkg_section *)b)->calls);
}

void tkg_sort_sections(tkg_part *part) {
    if (part->sections)
        qsort(part->sections, (size_t)part->section_count, sizeof *part->sections,
              compare_sections);
}

static topkgen_status copy_section(const tkg_part *from, const tkg_section *section,
                                   tkg_part *part) {
    tkg_section *copy = NULL;
    TKG_TRY(tkg_add_section(part, section->calls, &copy));
    if (from->has_gates) copy->thresholds = section->thresholds;
    for (int32_t i = 0; i < section->rule_count; i++)
        TKG_TRY(tkg_add_rule(copy, section->rules[i].box, &section->rules[i].route));
    return TOPKGEN_OK;
}

/* The kept sections then stay as short as they were. */
static void take_common_thresholds(const tkg_part *from, tkg_part *part) {
    memcpy(part->common, from->common, sizeof part->common);
    for (int32_t i = 0; i < part->section_count && !part->has_gates; i++) {
        tkg_section *section = &part->sections[i];
        const tkg_section *before = tkg_find_section(from, section->calls);
        section->thresholds = before ? before->thresholds : from->common[section->calls.planned];
    }
    part->has_gates = true;
}

static topkgen_status keep_sections(const tkg_part *from, tkg_part *part, tkg_kept *kept) {
    const int32_t timed = part->section_count;
    int32_t missing = 0;
    for (int32_t i = 0; i < from->section_count; i++)
        missing += !tkg_find_section(part, from->sections[i].calls);
    if (missing == 0 && timed > 0) return TOPKGEN_OK;

    if (from->has_gates) take_common_thresholds(from, part);
    for (int32_t i = 0; i < from->section_count; i++)
        if (!tkg_find_section(part, from->sections[i].calls))
            TKG_TRY(copy_section(from, &from->sections[i], part));
    tkg_sort_sections(part);
    kept->sections += missing;
    kept->stale |= timed > 0 && part->epoch != from->epoch;
    part->epoch = from->epoch;
    return TOPKGEN_OK;
}

static int operator_order(const tkg_part *part) {
    int order = 0;
    while (tkg_operators[order] != part->op)
        order++;
    return 2 * order + part->shared;
}

static int compare_parts(const void *a, const void *b) {
    return operator_order(a) - operator_order(b);
}

topkgen_status tkg_keep_the_rest(const tkg_table *from, tkg_table *table, tkg_kept *kept) {
    *kept = (tkg_kept){0};
    for (int32_t i = 0; i < from->part_count; i++) {
        const tkg_part *old = &from->parts[i];
        tkg_part *part = (tkg_part *)tkg_find_part(table, old->op, old->shared);
        if (part && part->section_count == 0) continue; /* it was fitted as a whole */
        if (!part) TKG_TRY(tkg_add_part(table, old->op, old->shared, &part));
        TKG_TRY(keep_sections(old, part, kept));
    }
    if (table->parts)
        qsort(table->parts, (size_t)table->part_count, sizeof *table->parts, compare_parts);
    return TOPKGEN_OK;
}
