#include "core/table.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

enum { MAX_SECTIONS = 256 };

void tkg_table_free(tkg_table *table) {
    for (int32_t i = 0; i < table->part_count; i++) {
        for (int32_t j = 0; j < table->parts[i].section_count; j++)
            free(table->parts[i].sections[j].rules);
        free(table->parts[i].sections);
    }
    free(table->parts);
    *table = (tkg_table){0};
}

/* Room for one more element, in an array whose capacity is the next power of two. */
static void *grown(void *array, int32_t count, size_t element) {
    if ((count & (count - 1)) != 0) return array;
    return realloc(array, (count ? 2 * (size_t)count : 1) * element);
}

static topkgen_status out_of_memory(void) {
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory for a tuning table");
}

topkgen_status tkg_add_part(tkg_table *table, const tkg_operator *op, bool shared,
                            tkg_part **part) {
    if (tkg_find_part(table, op, shared))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "[%s%s] is given twice", op->name,
                        tkg_part_suffix(shared));
    tkg_part *parts = grown(table->parts, table->part_count, sizeof *parts);
    if (!parts) return out_of_memory();
    table->parts = parts;
    *part = &parts[table->part_count++];
    const tkg_thresholds usual = tkg_usual_thresholds(op);
    **part = (tkg_part){.op = op, .shared = shared, .common = {usual, usual}};
    return TOPKGEN_OK;
}

topkgen_status tkg_add_section(tkg_part *part, tkg_class calls, tkg_section **section) {
    if (tkg_find_section(part, calls))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "this section is given twice");
    if (part->section_count == MAX_SECTIONS)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "there are over %d sections", MAX_SECTIONS);
    tkg_section *sections = grown(part->sections, part->section_count, sizeof *sections);
    if (!sections) return out_of_memory();
    part->sections = sections;
    *section = &sections[part->section_count++];
    **section = (tkg_section){.calls = calls, .thresholds = part->common[calls.planned]};
    return TOPKGEN_OK;
}

topkgen_status tkg_add_rule(tkg_section *section, tkg_box box, const tkg_route *route) {
    if (box.rows_above >= box.rows || box.width_above >= box.width)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no shape is within this rule's bounds");
    if (section->rule_count > 0) {
        const tkg_box last = section->rules[section->rule_count - 1].box;
        if (box.rows < last.rows || (box.rows == last.rows && box.width < last.width))
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                            "this rule is out of order: sort a section by rows, then by width");
    }
    tkg_rule *rules = grown(section->rules, section->rule_count, sizeof *rules);
    if (!rules) return out_of_memory();
    section->rules = rules;
    rules[section->rule_count++] = (tkg_rule){box, *route};
    return TOPKGEN_OK;
}

const tkg_part *tkg_find_part(const tkg_table *table, const tkg_operator *op, bool shared) {
    for (int32_t i = 0; table && i < table->part_count; i++)
        if (table->parts[i].op == op && table->parts[i].shared == shared) return &table->parts[i];
    return NULL;
}

const tkg_section *tkg_find_section(const tkg_part *part, tkg_class calls) {
    for (int32_t i = 0; part && i < part->section_count; i++)
        if (tkg_class_equal(part->sections[i].calls, calls)) return &part->sections[i];
    return NULL;
}

/* A route for a larger k has room for a smaller one, and not the other way round. */
static const tkg_section *section_for(const tkg_part *part, const tkg_shape *shape, bool planned) {
    if (!part) return NULL;
    const tkg_operator *op = part->op;
    tkg_class calls = {shape->k, shape->dtype == TOPKGEN_F32 ? 32 : 16, planned};
    const tkg_section *section = tkg_find_section(part, calls);
    for (int at = 1; !section && at < op->k_count && shape->k > op->ks[0]; at++) {
        calls.k = op->ks[at];
        if (calls.k > shape->k) section = tkg_find_section(part, calls);
    }
    calls.k = TKG_ANY_K;
    return section ? section : tkg_find_section(part, calls);
}

static int rules_in_section(const tkg_section *section, const tkg_shape *shape,
                            const tkg_rule **rules) {
    for (int32_t first = 0; section && first < section->rule_count; first++) {
        const tkg_rule *rule = &section->rules[first];
        if (!tkg_box_holds(rule->box, shape)) continue;
        int count = 1;
        while (first + count < section->rule_count &&
               memcmp(&rule[count].box, &rule->box, sizeof rule->box) == 0)
            count++;
        *rules = rule;
        return count;
    }
    return 0;
}

int tkg_rules_for(const tkg_part *part, const tkg_shape *shape, const tkg_rule **rules) {
    const int count = rules_in_section(section_for(part, shape, shape->planned), shape, rules);
    if (count > 0 || !shape->planned || part->has_gates) return count;
    return rules_in_section(section_for(part, shape, false), shape, rules);
}

const tkg_thresholds *tkg_thresholds_for(const tkg_part *part, const tkg_shape *shape) {
    const tkg_section *section = section_for(part, shape, shape->planned);
    return section ? &section->thresholds : &part->common[shape->planned];
}

static void override_pdl(tkg_route *route, int32_t pdl, const tkg_limits *limits) {
    route->pdl = limits->pdl && (pdl == TOPKGEN_PDL_TUNED ? route->pdl : pdl == TOPKGEN_PDL_ON);
}

static bool tuned_route(const tkg_part *part, int32_t pdl, const tkg_shape *shape,
                        const tkg_limits *limits, tkg_route *route) {
    const tkg_rule *rules = NULL;
    const int count = tkg_rules_for(part, shape, &rules);
    for (int i = 0; i < count; i++) {
        *route = rules[i].route;
        override_pdl(route, pdl, limits);
        if (tkg_route_may_be_chosen(route, shape, limits) &&
            (!route->level->suits_k || route->level->suits_k(route, shape, limits)))
            return true;
    }
    const tkg_operator *op = part->op;
    const tkg_thresholds *thresholds = tkg_thresholds_for(part, shape);
    const tkg_question call = {*shape, limits, tkg_kernel_k(op, shape, limits)};
    for (int gate = 0; gate < op->gate_count; gate++) {
        if (!tkg_gate_route(&op->gates[gate], thresholds->at[gate], &call, route)) continue;
        override_pdl(route, pdl, limits);
        if (tkg_route_may_be_chosen(route, shape, limits)) return true;
    }
    return false;
}

bool tkg_choose_route(const tkg_operator *op, const tkg_table *table, int32_t pdl,
                      const tkg_shape *shape, const tkg_limits *limits, tkg_route *route) {
    for (int shared = limits->cluster_sms > 0; shared >= 0 && op->is_tuned(shape); shared--) {
        const tkg_part *part = tkg_find_part(table, op, shared);
        if (part && tuned_route(part, pdl, shape, limits, route)) return true;
    }
    if (!tkg_untuned_route(op, shape, limits, route)) return false;
    override_pdl(route, pdl, limits);
    return true;
}
