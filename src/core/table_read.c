#include "core/table_read.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/table_lines.h"

enum { MAX_FILE_BYTES = 4 << 20 };

typedef enum stage { BEFORE_FORMAT, IN_HEAD, IN_OPERATOR, IN_PLANNED, IN_SECTION, AFTER_END } stage;

typedef struct reader {
    tkg_table *table;
    int32_t format;
    stage at;
    tkg_part *part; /* the last one; format 1 has it from the start */
    tkg_section *section;
    bool gates_seen[TKG_MAX_GATES]; /* since the last heading */
} reader;

static topkgen_status start_part(reader *in, const tkg_operator *op, bool shared) {
    TKG_TRY(tkg_add_part(in->table, op, shared, &in->part));
    in->part->epoch = TKG_NO_EPOCH;
    return TOPKGEN_OK;
}

static topkgen_status parse_format(tkg_scan *scan, reader *in) {
    if (!tkg_scan_take(scan, "topkgen-table"))
        return tkg_scan_unexpected(scan, "'topkgen-table', which starts a tuning table");
    TKG_TRY(tkg_scan_number(scan, "the format", 1, INT32_MAX, &in->format));
    if (in->format > TKG_TABLE_FORMAT)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                        "this is format %d, and this release reads up to %d: update topkgen",
                        in->format, TKG_TABLE_FORMAT);
    in->at = IN_HEAD;
    return in->format == 1 ? start_part(in, tkg_operators[0], false) : TOPKGEN_OK;
}

static topkgen_status parse_head(tkg_scan *scan, reader *in) {
    if (in->format > 1) return tkg_scan_origin(scan, "or an [operator]", &in->table->origin);
    if (tkg_scan_take(scan, "kernels")) return tkg_scan_kernels(scan, &in->part->epoch);
    return tkg_scan_origin(scan, "kernels or a [section]", &in->table->origin);
}

/* Checks what a heading, or the end, closes. */
static topkgen_status close_lines(reader *in) {
    TKG_TRY(tkg_origin_check(&in->table->origin));
    if (in->part && in->part->epoch == TKG_NO_EPOCH)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "'%s = ...' is missing above",
                        in->format == 1 ? "kernels" : "epoch");
    if (in->part && in->at == IN_OPERATOR) in->part->common[true] = in->part->common[false];
    memset(in->gates_seen, 0, sizeof in->gates_seen);
    return TOPKGEN_OK;
}

static topkgen_status parse_planned_heading(tkg_scan *scan, reader *in) {
    if (in->at != IN_OPERATOR)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "[planned] must be the next heading after [%s%s]",
                        in->part->op->name, tkg_part_suffix(in->part->shared));
    in->at = IN_PLANNED;
    return tkg_scan_expect(scan, "]");
}

static bool starts_with_word(tkg_scan scan, const char *word) {
    return tkg_scan_take(&scan, word);
}

static topkgen_status parse_heading(tkg_scan *scan, reader *in) {
    TKG_TRY(close_lines(in));
    if (in->part && (in->format == 1 || starts_with_word(*scan, "k"))) {
        tkg_class calls;
        TKG_TRY(tkg_scan_class(scan, in->part->op, &calls));
        in->at = IN_SECTION;
        return tkg_add_section(in->part, calls, &in->section);
    }
    if (in->part && tkg_scan_take(scan, "planned")) return parse_planned_heading(scan, in);
    const char *example = tkg_operators[0]->name;
    for (const tkg_operator *const *op = tkg_operators; *op; op++) {
        if (!tkg_scan_take(scan, (*op)->name)) continue;
        in->at = IN_OPERATOR;
        TKG_TRY(start_part(in, *op, tkg_scan_take(scan, "shared_gpu")));
        return tkg_scan_expect(scan, "]");
    }
    char what[96];
    (void)snprintf(what, sizeof what, "%san operator of this release, such as '%s'",
                   in->part ? "'k', 'planned' or " : "", example);
    return tkg_scan_unexpected(scan, what);
}

static topkgen_status parse_gate(tkg_scan *scan, reader *in) {
    const tkg_operator *op = in->part->op;
    tkg_thresholds *thresholds =
        in->at == IN_SECTION ? &in->section->thresholds : &in->part->common[in->at == IN_PLANNED];
    for (int gate = 0; gate < op->gate_count; gate++) {
        if (!tkg_scan_take(scan, op->gates[gate].name)) continue;
        if (in->gates_seen[gate])
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is given twice under one heading",
                            op->gates[gate].name);
        in->gates_seen[gate] = in->part->has_gates = true;
        return tkg_scan_thresholds(scan, &op->gates[gate], thresholds->at[gate]);
    }
    char what[96];
    (void)snprintf(what, sizeof what, "a gate such as '%s', a rule or a [heading]",
                   op->gate_count > 0 ? op->gates[0].name : "");
    return tkg_scan_unexpected(scan, what);
}

static topkgen_status parse_body(tkg_scan *scan, reader *in) {
    if (in->at == IN_OPERATOR && tkg_scan_take(scan, "epoch"))
        return tkg_scan_epoch(scan, &in->part->epoch);
    if (in->format > 1 && !tkg_scan_at_digit(scan) && !starts_with_word(*scan, "rows"))
        return parse_gate(scan, in);
    if (in->at != IN_SECTION)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "a rule needs a [k=...] section above it");
    tkg_rule rule;
    TKG_TRY(tkg_scan_rule(scan, in->part->op, &rule));
    return tkg_add_rule(in->section, rule.box, &rule.route);
}

static topkgen_status parse_line(tkg_scan *scan, reader *in) {
    if (tkg_scan_done(scan)) return TOPKGEN_OK;
    if (in->at == AFTER_END) return tkg_scan_unexpected(scan, "nothing after 'end'");
    if (in->at == BEFORE_FORMAT) {
        TKG_TRY(parse_format(scan, in));
    } else if (tkg_scan_take(scan, "[")) {
        TKG_TRY(parse_heading(scan, in));
    } else if (tkg_scan_take(scan, "end")) {
        TKG_TRY(close_lines(in));
        in->at = AFTER_END;
    } else {
        TKG_TRY(in->at == IN_HEAD ? parse_head(scan, in) : parse_body(scan, in));
    }
    return tkg_scan_end(scan);
}

static bool starts_with(const char *text, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

static topkgen_status parse_lines(const char *text, size_t size, size_t *line, tkg_table *table) {
    if (starts_with(text, size, "\xFF\xFE") || starts_with(text, size, "\xFE\xFF"))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the file is UTF-16: save it as UTF-8");
    reader in = {.table = table};
    size_t start = starts_with(text, size, "\xEF\xBB\xBF") ? 3 : 0;
    while (start < size) {
        size_t stop = start;
        while (stop < size && text[stop] != '\n' && text[stop] != '\r')
            stop++;
        const char *comment = memchr(text + start, '#', stop - start);
        tkg_scan scan = {text + start, comment ? comment : text + stop};
        TKG_TRY(parse_line(&scan, &in));
        start = stop + (starts_with(text + stop, size - stop, "\r\n") ? 2 : 1);
        *line += start < size;
    }
    if (in.at == BEFORE_FORMAT) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the table is empty");
    if (in.at != AFTER_END)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the table is cut short: 'end' is missing");
    return TOPKGEN_OK;
}

topkgen_status tkg_table_parse(const char *name, const char *text, size_t size, tkg_table *table) {
    *table = (tkg_table){0};
    size_t line = 1;
    const topkgen_status status = parse_lines(text, size, &line, table);
    if (status == TOPKGEN_OK) return status;
    tkg_table_free(table);
    return tkg_fail(status == TOPKGEN_OUT_OF_MEMORY ? status : TOPKGEN_BAD_TABLE,
                    "%.400s: line %zu: %s", name, line, topkgen_last_error());
}

static topkgen_status unreadable(const char *path) {
    return tkg_fail(TOPKGEN_BAD_TABLE, "cannot read the tuning table %.400s: %s", path,
                    strerror(errno));
}

static topkgen_status read_stream(const char *path, FILE *file, char *text, tkg_table *table) {
    if (!text) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "no memory to read %s", path);
    const size_t size = fread(text, 1, MAX_FILE_BYTES + 1, file);
    if (ferror(file)) return unreadable(path);
    if (size > MAX_FILE_BYTES)
        return tkg_fail(TOPKGEN_BAD_TABLE, "%.400s is over %d MiB, too large for a tuning table",
                        path, MAX_FILE_BYTES >> 20);
    return tkg_table_parse(path, text, size, table);
}

topkgen_status tkg_table_read(const char *path, tkg_table *table) {
    *table = (tkg_table){0};
    FILE *file = fopen(path, "rbe");
    if (!file) return unreadable(path);
    char *text = malloc(MAX_FILE_BYTES + 1);
    const topkgen_status status = read_stream(path, file, text, table);
    free(text);
    (void)fclose(file);
    return status;
}
