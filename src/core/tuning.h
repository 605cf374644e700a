/* Finds the table for a GPU: a file that the user names, or a built-in one. */
#ifndef TKG_TUNING_H
#define TKG_TUNING_H

#include "core/backend.h"
#include "core/error.h"
#include "core/table_read.h"

typedef struct tkg_tuning {
    tkg_table table;
    bool tuned;                     /* false: the table is empty */
    char name[TKG_MESSAGE_SIZE];    /* a path, "built-in FILE" or "untuned" */
    char warning[TKG_MESSAGE_SIZE]; /* or "" */
} tkg_tuning;

/* `path`, or else $TOPKGEN_TABLE; NULL if neither is given. */
const char *tkg_table_path(const char *path);

/* Loads tkg_table_path(path), or else the built-in table of `gpu`, which may be NULL. */
topkgen_status tkg_tuning_load(const char *path, const tkg_origin *gpu, tkg_tuning *tuning);

void tkg_warn_if_ptx(const tkg_device *device, tkg_tuning *tuning);

/* The name of a built-in table's file, or NULL past the last one. */
const char *tkg_builtin_table_name(int index);
topkgen_status tkg_builtin_table_parse(int index, tkg_table *table);

bool tkg_same_gpu(const tkg_origin *a, const tkg_origin *b);

#endif
