/* Reads integers as they are typed, printed or saved from a spreadsheet. A header is optional. */
#ifndef TKG_CSV_INTEGERS_H
#define TKG_CSV_INTEGERS_H

#include <stdint.h>
#include <stdio.h>

#include "topkgen.h"

typedef struct tkg_integers {
    int64_t *values; /* to be freed; as tkg_csv_integer() gives them */
    int64_t count;
    int64_t columns;    /* of every line, or 0 if lines differ */
    size_t header_line; /* the last one that was taken for a title or a header, or 0 */
} tkg_integers;

/* A list in any layout, with or without brackets, or else the column called `name`. */
topkgen_status tkg_read_integer_list(FILE *file, const char *name, tkg_integers *list);

/* A row a line. Messages of both name the line, and not the file. */
topkgen_status tkg_read_integer_table(FILE *file, tkg_integers *table);

#endif
