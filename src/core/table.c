#include "core/table.h"

#include <stdlib.h>

#include "core/error.h"

enum { MAX_SECTIONS = 256, MAX_BAND = 1024 };

void tkg_table_free(tkg_table *table) {
    free(table->sections);
    free(table->rules);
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

topkgen_status tkg_table_add_section(tkg_table *table, tkg_class calls) {
    if (tkg_table_section(table, calls))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "this section is given twice");
    if (table->section_count == MAX_SECTIONS)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "there are over %d sections", MAX_SECTIONS);
    tkg_section *sections = grown(table->sections, table->section_count, sizeof *sections);
    if (!sections) return out_of_memory();
    table->sections = sections;
    sections[table->section_count++] = (tkg_section){calls, table->rule_count, 0};
    return TOPKGEN_OK;
}

topkgen_status tkg_table_add_rule(tkg_table *table, int32_t rows, int32_t width,
                                  const tkg_route *route) {
    if (table->section_count == 0)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "a rule comes before the first section");
    tkg_section *section = &table->sections[table->section_count - 1];
    if (section->count > 0) {
        const tkg_rule *last = &table->rules[table->rule_count - 1];
        if (rows < last->rows || (rows == last->rows && width < last->width))
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                            "this rule is out of order: sort a section by rows, then by width");
    }
    tkg_rule *rules = grown(table->rules, table->rule_count, sizeof *rules);
    if (!rules) return out_of_memory();
    table->rules = rules;
    tkg_rule *own = rules + section->first;
    for (int32_t i = section->count - 1; i >= 0 && own[i].rows == rows; i--)
        if (++own[i].band > MAX_BAND)
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "over %d rules have the same rows", MAX_BAND);
    rules[table->rule_count++] = (tkg_rule){rows, width, *route, 1};
    section->count++;
    return TOPKGEN_OK;
}

const tkg_section *tkg_table_section(const tkg_table *table, tkg_class calls) {
    for (int32_t i = 0; i < table->section_count; i++)
        if (tkg_class_equal(table->sections[i].calls, calls)) return &table->sections[i];
    return NULL;
}

static int rules_in_section(const tkg_table *table, const tkg_section *section,
                            const tkg_shape *shape, const tkg_rule **rules) {
    if (!section || section->count == 0) return 0;
    const tkg_rule *rule = &table->rules[section->first];
    const tkg_rule *end = rule + section->count;
    while (rule < end && rule->rows < shape->rows)
        rule += rule->band;
    while (rule < end && rule->width < shape->width)
        rule++;
    if (rule == end) return 0;
    int count = 1;
    while (count < rule->band && rule[count].width == rule->width)
        count++;
    *rules = rule;
    return count;
}

int tkg_table_rules(const tkg_table *table, const tkg_shape *shape, const tkg_rule **rules) {
    const int32_t bits = shape->dtype == TOPKGEN_F32 ? 32 : 16;
    for (int planned = shape->planned; planned >= 0; planned--) {
        const tkg_section *section = tkg_table_section(table, (tkg_class){shape->k, bits, planned});
        if (!section) section = tkg_table_section(table, (tkg_class){TKG_ANY_K, bits, planned});
        const int count = rules_in_section(table, section, shape, rules);
        if (count > 0) return count;
    }
    return 0;
}

static void override_pdl(tkg_route *route, int32_t pdl, const tkg_limits *limits) {
    route->pdl = limits->pdl && (pdl == TOPKGEN_PDL_TUNED ? route->pdl : pdl == TOPKGEN_PDL_ON);
}

bool tkg_choose_route(const tkg_operator *op, const tkg_table *table, int32_t pdl,
                      const tkg_shape *shape, const tkg_limits *limits, tkg_route *route) {
    const tkg_rule *rules = NULL;
    const int count = table && op->is_tuned(shape) ? tkg_table_rules(table, shape, &rules) : 0;
    for (int i = 0; i < count; i++) {
        *route = rules[i].route;
        override_pdl(route, pdl, limits);
        if (tkg_route_fits(route, shape, limits)) return true;
    }
    if (!tkg_untuned_route(op, shape, limits, route)) return false;
    override_pdl(route, pdl, limits);
    return true;
}
