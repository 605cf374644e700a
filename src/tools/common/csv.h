/* Reads a CSV file as editors and spreadsheets save it: UTF-8 or UTF-16, any line endings, cells
 * parted by commas, semicolons or tabs, and columns found by name, in any order and among any
 * others. Empty rows, comments (lines that start with #) and a title above the header are not rows.
 */
#ifndef TKG_CSV_H
#define TKG_CSV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "topkgen.h"

enum { TKG_CSV_MAX_COLUMNS = 32 };

/* Valid until the function that is given it returns. */
typedef struct tkg_csv_row {
    const char *path;
    size_t line;
    const char *const *columns;
    /* By the format's columns, without the spaces and quotes around them; "" if one is absent. */
    const char *cells[TKG_CSV_MAX_COLUMNS];
    char separator;
    char decimal_mark; /* of the file's numbers so far, or 0 */
} tkg_csv_row;

typedef struct tkg_csv_format {
    const char *const *columns;
    int column_count;
    int required_count;     /* the columns after these may be absent */
    const char *line_label; /* between the path and the line's number in a message */
    /* Gets the text after the # of each comment above the header. May be NULL. */
    topkgen_status (*read_comment)(const char *text, void *context);
    topkgen_status (*read_row)(tkg_csv_row *row, void *context);
} tkg_csv_format;

/* "-" is standard input. Stops at the first failure, and puts the path and the line before its
 * message. Warns on standard error if the file ends inside a cell that is read. */
topkgen_status tkg_csv_read(const char *path, const tkg_csv_format *format, void *context);

/* A whole number from least to most: 4096, 4096.0 or 4K. */
topkgen_status tkg_csv_whole(const tkg_csv_row *row, int column, int32_t least, int32_t most,
                             int32_t *value);

/* The same, of either sign and any size. One that is far beyond int32 is not exact. */
topkgen_status tkg_csv_integer(const tkg_csv_row *row, int column, int64_t *value);

/* A finite number above 0, or 0 for an empty cell. Semicolons allow a decimal comma. */
topkgen_status tkg_csv_positive(tkg_csv_row *row, int column, double *value);

#endif
