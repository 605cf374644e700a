/* Reads tuning tables of every format. */
#ifndef TKG_TABLE_READ_H
#define TKG_TABLE_READ_H

#include "core/table.h"

enum { TKG_TABLE_FORMAT = 2 };

/* Reads `size` bytes, which need no final zero. Fails with TOPKGEN_BAD_TABLE, in a message that
 * starts with `name` and the line's number, and then leaves the table empty. */
topkgen_status tkg_table_parse(const char *name, const char *text, size_t size, tkg_table *table);
topkgen_status tkg_table_read(const char *path, tkg_table *table);

#endif
