#include "tools/common/csv_integers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/checks.h"
#include "tools/common/csv.h"
#include "tools/common/csv_text.h"

enum { EVERY_COLUMN = -1 };

typedef struct reader {
    const char *name; /* NULL for a table */
    tkg_integers *read;
    int64_t capacity;
    size_t line;
    int column;     /* the one that the header chose */
    char separator; /* the header's, if it chose one */
    int header_fields;
    bool skips_index; /* a table's first column */
} reader;

/* Where there are semicolons or tabs, a comma belongs to a number. */
static char separator_of(tkg_span line) {
    if (strchr(line.at, ';')) return ';';
    line = tkg_trimmed(line);
    const char *tab = memchr(line.at, '\t', (size_t)(line.end - line.at));
    if (tab && tab[-1] != ',') return '\t';
    return strchr(line.at, ',') ? ',' : '\0';
}

static bool starts_number(tkg_span cell) {
    return cell.at < cell.end && strchr("0123456789+-[]", *cell.at);
}

static bool is_called(tkg_span cell, const char *name) {
    const size_t length = strlen(name);
    return tkg_is_called(cell, name, length) ||
           tkg_is_called(cell, name, length - (name[length - 1] == 's'));
}

/* pandas leaves its index's column unnamed, and numbers other columns without a name from 0. */
static bool numbers_columns(const char *line, const char *next_line) {
    long count = 0;
    for (char *end; *line == ',' && isdigit((unsigned char)line[1]); line = end)
        if (strtol(line + 1, &end, 10) != count++) return false;
    return count > 0 && !*line && isdigit((unsigned char)*next_line);
}

/* Takes a line without numbers for a title or a header. */
static bool take_header(reader *in, tkg_span line, const char *next_line) {
    char separator = separator_of(line);
    if (!separator) separator = '\t';
    const bool is_numbered = numbers_columns(line.at, next_line);
    int column = EVERY_COLUMN, fields = 0, filled = 0;
    bool has_index = false;
    for (tkg_span cell; tkg_take_field(&line, separator, &cell); fields++) {
        if (starts_number(cell) && !is_numbered) return false;
        filled += cell.at < cell.end;
        has_index |= fields == 1 && filled == 1 && cell.at < cell.end;
        if (in->name && is_called(cell, in->name)) column = fields;
    }
    if (filled == 0) return true;
    if (in->name && has_index && filled == 1) column = 1;
    in->read->header_line = in->line;
    in->column = column;
    if (filled == 1 && column == 0) in->column = EVERY_COLUMN; /* it may head a row */
    in->separator = separator;
    in->header_fields = fields;
    in->skips_index = !in->name && has_index && filled == fields - 1;
    return true;
}

static topkgen_status add(reader *in, tkg_span cell, char separator, bool follows_number) {
    *cell.end = '\0';
    const tkg_csv_row row = {
        .columns = (const char *[]){"a cell"}, .cells = {cell.at}, .separator = separator};
    int64_t value;
    TKG_TRY(tkg_csv_integer(&row, 0, &value));
    TKG_REFUSE_IF(follows_number && *cell.at == '0' && strlen(cell.at) == 3 && value < 100 &&
                      !strpbrk(cell.at, ".,"),
                  "'%s' may be the end of a number with grouped thousands: write only digits",
                  cell.at);
    tkg_integers *read = in->read;
    if (!read->values || read->count == in->capacity) {
        in->capacity = 2 * in->capacity + 64;
        int64_t *grown = realloc(read->values, (size_t)in->capacity * sizeof *grown);
        if (!grown) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "its integers do not fit in memory");
        read->values = grown;
    }
    read->values[read->count++] = value;
    return TOPKGEN_OK;
}

static topkgen_status read_column(reader *in, tkg_span line) {
    int field = 0;
    for (tkg_span cell; tkg_take_field(&line, in->separator, &cell); field++) {
        if (cell.at == cell.end) continue;
        TKG_REFUSE_IF(field >= in->header_fields, "it has more cells than the header");
        if (field == in->column) TKG_TRY(add(in, cell, in->separator, false));
    }
    return TOPKGEN_OK;
}

static topkgen_status read_cells(reader *in, tkg_span line) {
    for (char *bracket; in->name && (bracket = strpbrk(line.at, "[]"));)
        *bracket = ' ';
    char separator = separator_of(line);
    if (!separator) separator = ' ';
    const int64_t before = in->read->count;
    bool after_gap = false;
    tkg_span index;
    if (in->skips_index) tkg_take_field(&line, separator, &index);
    for (tkg_span cell; tkg_take_field(&line, separator, &cell);) {
        const bool follows_number = in->read->count > before;
        if (cell.at == cell.end) {
            after_gap = follows_number && separator != ' ';
            continue;
        }
        TKG_REFUSE_IF(after_gap, "a cell between two numbers is empty");
        TKG_TRY(add(in, cell, separator, follows_number));
    }
    return TOPKGEN_OK;
}

static topkgen_status read_line(reader *in, tkg_span line, const char *next_line) {
    tkg_integers *read = in->read;
    const int64_t before = read->count;
    if (tkg_is_comment(line) || (before == 0 && take_header(in, line, next_line)))
        return TOPKGEN_OK;
    TKG_TRY((in->column == EVERY_COLUMN ? read_cells : read_column)(in, line));
    const int64_t added = read->count - before;
    TKG_REFUSE_IF(in->skips_index && added > 0 && added != in->header_fields - 1,
                  "it has %" PRId64 " integers after its index, but the header has %d", added,
                  in->header_fields - 1);
    if (before == 0) read->columns = added;
    if (before == 0 || added == 0) return TOPKGEN_OK;
    TKG_REFUSE_IF(!in->name && added != read->columns,
                  "it has %" PRId64 " integers, but the lines above have %" PRId64, added,
                  read->columns);
    TKG_REFUSE_IF(in->name && in->header_fields > 1 && added > 1,
                  "there are several columns, and the header calls none of them '%s'", in->name);
    if (added != read->columns) read->columns = 0;
    return TOPKGEN_OK;
}

static topkgen_status read_integers(FILE *file, const char *name, tkg_integers *read) {
    *read = (tkg_integers){0};
    reader in = {.name = name, .read = read, .column = EVERY_COLUMN};
    char *text;
    topkgen_status status = tkg_read_text(file, &text);
    for (char *next = text; status == TOPKGEN_OK && *next;) {
        in.line++;
        const tkg_span line = tkg_take_line(&next);
        *line.end = '\0';
        status = read_line(&in, line, next);
        if (status != TOPKGEN_OK) tkg_fail(status, "line %zu: %s", in.line, topkgen_last_error());
    }
    free(text);
    return status;
}

topkgen_status tkg_read_integer_list(FILE *file, const char *name, tkg_integers *list) {
    return read_integers(file, name, list);
}

topkgen_status tkg_read_integer_table(FILE *file, tkg_integers *table) {
    return read_integers(file, NULL, table);
}
