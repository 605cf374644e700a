#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/route_text.h"
#include "core/table.h"

enum { MAX_FILE_BYTES = 4 << 20 };

typedef enum stage { BEFORE_FORMAT, IN_HEAD, IN_SECTIONS, AFTER_END } stage;

static topkgen_status parse_format(tkg_scan *scan) {
    if (!tkg_scan_take(scan, "topkgen-table"))
        return tkg_scan_unexpected(scan, "'topkgen-table 1', which starts a tuning table");
    int32_t format = 0;
    TKG_TRY(tkg_scan_number(scan, "the format", 1, INT32_MAX, &format));
    if (format > TKG_TABLE_FORMAT)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                        "this is format %d, and this release reads up to %d: update topkgen",
                        format, TKG_TABLE_FORMAT);
    return TOPKGEN_OK;
}

static topkgen_status parse_origin(tkg_scan *scan, tkg_origin *origin) {
    const struct {
        const char *name;
        char *text;
        size_t size;
    } texts[] = {
        {"gpu", origin->gpu, sizeof origin->gpu},
        {"arch", origin->arch, sizeof origin->arch},
        {"driver", origin->driver, sizeof origin->driver},
        {"toolkit", origin->toolkit, sizeof origin->toolkit},
        {"kernels", origin->kernels, sizeof origin->kernels},
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (!tkg_scan_take(scan, texts[i].name)) continue;
        if (texts[i].text[0])
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is given twice", texts[i].name);
        TKG_TRY(tkg_scan_expect(scan, "="));
        return tkg_scan_text(scan, texts[i].name, texts[i].text, texts[i].size);
    }
    if (!tkg_scan_take(scan, "sms"))
        return tkg_scan_unexpected(scan, "gpu, arch, sms, driver, toolkit, kernels or a [section]");
    if (origin->sms) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "sms is given twice");
    TKG_TRY(tkg_scan_expect(scan, "="));
    return tkg_scan_number(scan, "sms", 1, INT32_MAX, &origin->sms);
}

static topkgen_status expect_line_end(tkg_scan *scan) {
    return tkg_scan_done(scan) ? TOPKGEN_OK : tkg_scan_unexpected(scan, "the line's end");
}

topkgen_status tkg_origin_parse_line(const char *line, size_t size, tkg_origin *origin) {
    tkg_scan scan = {line, line + size};
    TKG_TRY(parse_origin(&scan, origin));
    return expect_line_end(&scan);
}

int32_t tkg_origin_epoch(const tkg_origin *origin) {
    if (strcasecmp(origin->kernels, "6162c986f3b32cd8") == 0) return 1;
    return strlen(origin->kernels) < 10 ? (int32_t)strtol(origin->kernels, NULL, 10) : 0;
}

topkgen_status tkg_origin_check(const tkg_origin *origin) {
    const char *missing = !origin->gpu[0]       ? "gpu"
                          : !origin->arch[0]    ? "arch"
                          : !origin->sms        ? "sms"
                          : !origin->kernels[0] ? "kernels"
                                                : NULL;
    if (missing) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "'%s = ...' is missing above", missing);
    return TOPKGEN_OK;
}

static topkgen_status expect_name(tkg_scan *scan, const char *name, const char *sign) {
    TKG_TRY(tkg_scan_expect(scan, name));
    return tkg_scan_expect(scan, sign);
}

static topkgen_status parse_section(tkg_scan *scan, tkg_table *table) {
    tkg_class calls = {.k = TKG_ANY_K};
    TKG_TRY(expect_name(scan, "k", "="));
    if (!tkg_scan_take(scan, "any"))
        TKG_TRY(tkg_scan_number(scan, "k (or 'any')", 1, TOPKGEN_MAX_K, &calls.k));
    TKG_TRY(expect_name(scan, "bits", "="));
    calls.bits = tkg_scan_take(scan, "32") ? 32 : tkg_scan_take(scan, "16") ? 16 : 0;
    if (!calls.bits) return tkg_scan_unexpected(scan, "32 or 16 for bits");
    TKG_TRY(expect_name(scan, "planned", "="));
    calls.planned = tkg_scan_take(scan, "yes");
    if (!calls.planned && !tkg_scan_take(scan, "no"))
        return tkg_scan_unexpected(scan, "yes or no for planned");
    TKG_TRY(tkg_scan_expect(scan, "]"));
    return tkg_table_add_section(table, calls);
}

static topkgen_status parse_bound(tkg_scan *scan, const char *name, int32_t *bound) {
    TKG_TRY(expect_name(scan, name, "<="));
    *bound = TKG_NO_BOUND;
    if (tkg_scan_take(scan, "max")) return TOPKGEN_OK;
    return tkg_scan_number(scan, name, 1, TKG_NO_BOUND, bound);
}

static topkgen_status parse_rule(tkg_scan *scan, tkg_table *table) {
    int32_t rows = 0;
    int32_t width = 0;
    tkg_route route;
    TKG_TRY(parse_bound(scan, "rows", &rows));
    TKG_TRY(parse_bound(scan, "width", &width));
    TKG_TRY(tkg_scan_route(scan, tkg_operators[0], &route));
    return tkg_table_add_rule(table, rows, width, &route);
}

static topkgen_status parse_line(tkg_scan *scan, stage *at, tkg_table *table) {
    if (tkg_scan_done(scan)) return TOPKGEN_OK;
    if (*at == AFTER_END) return tkg_scan_unexpected(scan, "nothing after 'end'");
    if (*at == BEFORE_FORMAT) {
        *at = IN_HEAD;
        TKG_TRY(parse_format(scan));
    } else if (tkg_scan_take(scan, "[")) {
        *at = IN_SECTIONS;
        TKG_TRY(tkg_origin_check(&table->origin));
        TKG_TRY(parse_section(scan, table));
    } else if (tkg_scan_take(scan, "end")) {
        *at = AFTER_END;
        TKG_TRY(tkg_origin_check(&table->origin));
    } else {
        TKG_TRY(*at == IN_HEAD ? parse_origin(scan, &table->origin) : parse_rule(scan, table));
    }
    return expect_line_end(scan);
}

static bool starts_with(const char *text, size_t size, const char *mark) {
    return size >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

static topkgen_status parse_lines(const char *text, size_t size, size_t *line, tkg_table *table) {
    if (starts_with(text, size, "\xFF\xFE") || starts_with(text, size, "\xFE\xFF"))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the file is UTF-16: save it as UTF-8");
    stage at = BEFORE_FORMAT;
    size_t start = starts_with(text, size, "\xEF\xBB\xBF") ? 3 : 0;
    while (start < size) {
        size_t stop = start;
        while (stop < size && text[stop] != '\n' && text[stop] != '\r')
            stop++;
        const char *comment = memchr(text + start, '#', stop - start);
        tkg_scan scan = {text + start, comment ? comment : text + stop};
        TKG_TRY(parse_line(&scan, &at, table));
        start = stop + (starts_with(text + stop, size - stop, "\r\n") ? 2 : 1);
        *line += start < size;
    }
    if (at == BEFORE_FORMAT) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "the table is empty");
    if (at != AFTER_END)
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
