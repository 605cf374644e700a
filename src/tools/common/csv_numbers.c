#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "tools/common/csv.h"

static topkgen_status refuse_cell(const tkg_csv_row *row, int column, const char *why) {
    const char *cell = row->cells[column];
    const size_t length = strcspn(cell, "\r\n");
    const int shown = length < 40 ? (int)length : 40;
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is '%.*s%s', %s", row->columns[column], shown,
                    cell, cell[shown] ? "..." : "", why);
}

static const char digits[] = "0123456789";

/* Far beyond int32, and still in int64 with another digit or a suffix. */
#define HUGE_NUMBER (INT64_C(1) << 36)

static int64_t with_digit(int64_t number, char digit) {
    return number < HUGE_NUMBER ? number * 10 + (digit - '0') : number;
}

/* An exponent may only move the point among the digits: numpy.savetxt() writes
 * 4.096000000000000000e+03, but a spreadsheet's 4.19E+06 has lost some. */
static bool parse_whole(const char *text, int64_t *value) {
    const char *at = text + (*text == '-' || *text == '+');
    int64_t number = 0;
    if (strspn(at, digits) == 0) return false;
    for (; *at >= '0' && *at <= '9'; at++)
        number = with_digit(number, *at);
    if (*at && strchr("KkMm", *at)) {
        number <<= *at == 'K' || *at == 'k' ? 10 : 20;
        at++;
    } else {
        const char *fraction = at + (*at == '.' || *at == ','),
                   *end = fraction + strspn(fraction, digits);
        long shift = 0;
        at = end;
        if ((*end == 'e' || *end == 'E') && end[1]) shift = strtol(end + 1, (char **)&at, 10);
        if (shift < 0 || shift > end - fraction) return false;
        for (; shift > 0; shift--)
            number = with_digit(number, *fraction++);
        if (fraction + strspn(fraction, "0") != end) return false;
    }
    *value = *text == '-' ? -number : number;
    return !*at;
}

static topkgen_status check_grouping(const tkg_csv_row *row, int column) {
    const char *cell = row->cells[column] + strspn(row->cells[column], "+-");
    const char *mark = cell + strspn(cell, digits);
    const bool may_group = *mark == ',' || (*mark == '.' && row->separator != ',');
    if (may_group && *cell > '0' && mark - cell <= 3 && strcmp(mark + 1, "000") == 0)
        return refuse_cell(row, column, "which may mean thousands: write only digits");
    return TOPKGEN_OK;
}

topkgen_status tkg_csv_integer(const tkg_csv_row *row, int column, int64_t *value) {
    TKG_TRY(check_grouping(row, column));
    if (parse_whole(row->cells[column], value)) return TOPKGEN_OK;
    return refuse_cell(row, column, "not a whole number in plain digits");
}

topkgen_status tkg_csv_whole(const tkg_csv_row *row, int column, int32_t least, int32_t most,
                             int32_t *value) {
    int64_t number;
    TKG_TRY(check_grouping(row, column));
    if (!parse_whole(row->cells[column], &number) || number < least || number > most) {
        char why[80];
        (void)snprintf(why, sizeof why, "not a whole number from %d to %d in plain digits", least,
                       most);
        return refuse_cell(row, column, why);
    }
    *value = (int32_t)number;
    return TOPKGEN_OK;
}

topkgen_status tkg_csv_positive(tkg_csv_row *row, int column, double *value) {
    const char *number = row->cells[column];
    *value = 0;
    if (!*number) return TOPKGEN_OK;
    const char *mark = strpbrk(number, ".,");
    char with_point[64];
    if (mark && *mark == ',') {
        if (row->separator != ';' || strlen(number) >= sizeof with_point)
            return refuse_cell(row, column, "with a comma: use a decimal point and no grouping");
        (void)snprintf(with_point, sizeof with_point, "%.*s.%s", (int)(mark - number), number,
                       mark + 1);
        number = with_point;
    }
    char *end = NULL;
    *value = strtod(number, &end);
    if (*end || !isfinite(*value) || *value <= 0)
        return refuse_cell(row, column, "not a positive number");
    if (!mark) return TOPKGEN_OK;
    /* One of the two marks would then group thousands. */
    if (row->decimal_mark && row->decimal_mark != *mark)
        return refuse_cell(row, column, "but the numbers before it have the other decimal mark");
    row->decimal_mark = *mark;
    return TOPKGEN_OK;
}
