#include "autotune/table_write.h"

#include <ctype.h>
#include <string.h>

#include "core/route_text.h"

void tkg_origin_write(const tkg_origin *origin, const char *prefix, FILE *file) {
    fprintf(file, "%sgpu = %s\n", prefix, origin->gpu);
    fprintf(file, "%sarch = %s\n", prefix, origin->arch);
    fprintf(file, "%ssms = %d\n", prefix, origin->sms);
    if (origin->driver[0]) fprintf(file, "%sdriver = %s\n", prefix, origin->driver);
    if (origin->toolkit[0]) fprintf(file, "%stoolkit = %s\n", prefix, origin->toolkit);
}

typedef struct number_text {
    char text[16];
} number_text;

static number_text number(int32_t value) {
    number_text written = {"max"};
    const int shift = value == 0               ? 0
                      : value % (1 << 20) == 0 ? 20
                      : value % (1 << 10) == 0 ? 10
                                               : 0;
    if (value != TKG_NO_BOUND)
        (void)snprintf(written.text, sizeof written.text, "%d%s", value >> shift,
                       shift == 20   ? "M"
                       : shift == 10 ? "K"
                                     : "");
    return written;
}

void tkg_thresholds_write(const tkg_gate *gate, const int32_t *at, const int32_t *inherited,
                          FILE *file) {
    for (int index = 0; index < tkg_threshold_count(gate); index++) {
        const tkg_threshold *threshold = tkg_gate_threshold(gate, index);
        if (at[index] == inherited[index]) continue;
        const number_text value = number(at[index]);
        fprintf(file, " %s=%s", threshold->name,
                threshold->unit == TKG_UNIT_CHOICE ? threshold->choices[at[index]] : value.text);
    }
}

static void write_gate(const tkg_gate *gate, const int32_t *at, const int32_t *inherited,
                       FILE *file) {
    fprintf(file, "%-14s", gate->name);
    tkg_thresholds_write(gate, at, inherited, file);
    fputc('\n', file);
}

static void write_changes(const tkg_operator *op, const tkg_thresholds *own,
                          const tkg_thresholds *inherited, FILE *file) {
    for (int gate = 0; gate < op->gate_count; gate++)
        if (memcmp(own->at[gate], inherited->at[gate], sizeof own->at[gate]) != 0)
            write_gate(&op->gates[gate], own->at[gate], inherited->at[gate], file);
}

/* Every gate of a level, with its rows and its launch shape even where they are the usual ones. */
static void write_all_gates(const tkg_operator *op, const tkg_thresholds *thresholds, FILE *file) {
    tkg_thresholds implied = tkg_usual_thresholds(op);
    for (int gate = 0; gate < op->gate_count; gate++) {
        const tkg_policy *policy = op->gates[gate].policy;
        if (!policy->level) continue;
        implied.at[gate][TKG_MAX_ROWS] = -1;
        if (policy->own_count > 0 && policy->own->unit == TKG_UNIT_CHOICE)
            implied.at[gate][TKG_FIRST_OWN_THRESHOLD] = -1;
    }
    write_changes(op, thresholds, &implied, file);
}

static void write_range(const char *name, int32_t above, int32_t bound, FILE *file) {
    if (above > 0) fprintf(file, "%s<", number(above).text);
    fprintf(file, "%s<=%-4s ", name, number(bound).text);
}

static void write_section(const tkg_part *part, const tkg_section *section, FILE *file) {
    if (section->calls.k == TKG_ANY_K)
        fprintf(file, "\n[k=any");
    else
        fprintf(file, "\n[k=%d", section->calls.k);
    fprintf(file, " bits=%d planned=%s]\n", section->calls.bits,
            section->calls.planned ? "yes" : "no");
    write_changes(part->op, &section->thresholds, &part->common[section->calls.planned], file);
    for (int32_t i = 0; i < section->rule_count; i++) {
        const tkg_rule *rule = &section->rules[i];
        char text[TKG_ROUTE_TEXT_SIZE];
        write_range("rows", rule->box.rows_above, rule->box.rows, file);
        write_range("width", rule->box.width_above, rule->box.width, file);
        fprintf(file, "%s\n", tkg_route_text(&rule->route, text));
    }
}

static bool plans_matter(const tkg_part *part) {
    for (const tkg_level *const *level = part->op->levels; *level; level++)
        if ((*level)->takes_plan) return true;
    return memcmp(&part->common[true], &part->common[false], sizeof *part->common) != 0;
}

static void write_part(const tkg_part *part, FILE *file) {
    fprintf(file, "\n[%s%s]\nepoch = %d\n", part->op->name, tkg_part_suffix(part->shared),
            part->epoch);
    if (part->has_gates) {
        write_all_gates(part->op, &part->common[false], file);
        if (plans_matter(part)) fprintf(file, "\n[planned]\n");
        write_changes(part->op, &part->common[true], &part->common[false], file);
    }
    for (int32_t i = 0; i < part->section_count; i++)
        write_section(part, &part->sections[i], file);
}

void tkg_table_write(const tkg_table *table, FILE *file) {
    fprintf(
        file,
        "topkgen-table %d\n"
        "# Written by 'topkgen tune'. A call takes the first rule of its section that covers\n"
        "# its shape, or else the first gate that does. Later headings list only what differs.\n",
        TKG_TABLE_FORMAT);
    tkg_origin_write(&table->origin, "", file);
    for (int32_t i = 0; i < table->part_count; i++)
        write_part(&table->parts[i], file);
    fprintf(file, "\nend\n");
}

const char *tkg_table_file_name(const tkg_origin *origin, char name[TKG_TABLE_FILE_NAME_SIZE]) {
    size_t length = 0;
    for (const char *at = origin->gpu; *at; at++) {
        if (isalnum((unsigned char)*at))
            name[length++] = (char)tolower((unsigned char)*at);
        else if (length > 0 && name[length - 1] != '-')
            name[length++] = '-';
    }
    (void)snprintf(name + length, TKG_TABLE_FILE_NAME_SIZE - length, "%s%dsm.txt",
                   length > 0 && name[length - 1] != '-' ? "-" : "", origin->sms);
    return name;
}
