/* A CSV file's text, lines and fields, whether or not it has a header. */
#ifndef TKG_CSV_TEXT_H
#define TKG_CSV_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "topkgen.h"

typedef struct tkg_span {
    char *at, *end;
} tkg_span;

/* The rest of a UTF-8 file, or of a UTF-16 one with a byte-order mark, as a UTF-8 string. Free it
 * whatever this returns. A message does not name the file. */
topkgen_status tkg_read_text(FILE *file, char **text);

/* Moves `text` past a line, and returns it without its ending. */
tkg_span tkg_take_line(char **text);

/* Moves `rest` past a field, and gives it trimmed. False once the last one has been taken. */
bool tkg_take_field(tkg_span *rest, char separator, tkg_span *field);

/* Without the spaces and quotes around it. */
tkg_span tkg_trimmed(tkg_span text);

/* It starts with #, and not with a spreadsheet's error, such as #N/A or #REF!. */
bool tkg_is_comment(tkg_span line);

/* "Seq Lens" is seq-lens, and seq_lens. */
bool tkg_is_called(tkg_span field, const char *name, size_t length);

#endif
