/* A table as text, which tkg_table_parse() reads back unchanged. */
#ifndef TKG_TABLE_WRITE_H
#define TKG_TABLE_WRITE_H

#include <stdio.h>

#include "core/table_read.h"

void tkg_table_write(const tkg_table *table, FILE *file);

/* The thresholds of a gate that differ from `inherited`, each after a space. */
void tkg_thresholds_write(const tkg_gate *gate, const int32_t *at, const int32_t *inherited,
                          FILE *file);

/* The "name = value" lines of a table's head, each after `prefix`. */
void tkg_origin_write(const tkg_origin *origin, const char *prefix, FILE *file);

enum { TKG_TABLE_FILE_NAME_SIZE = 160 };

/* Such as "nvidia-h100-80gb-hbm3-132sm.txt". Returns `name`. */
const char *tkg_table_file_name(const tkg_origin *origin, char name[TKG_TABLE_FILE_NAME_SIZE]);

#endif
