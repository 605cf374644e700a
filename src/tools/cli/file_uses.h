/* Keeps a command's files apart, however their names are spelt, linked or redirected. */
#ifndef TKG_FILE_USES_H
#define TKG_FILE_USES_H

#include <stdbool.h>

typedef enum tkg_access { TKG_READS, TKG_WRITES_TEXT, TKG_WRITES_BINARY } tkg_access;

typedef struct tkg_file_use {
    const char *role; /* for messages, such as "--csv" */
    const char *path; /* "-" is standard input or output; NULL if there is no such file */
    tkg_access access;
} tkg_file_use;

/* The tuning table that a handle reads, given the value of --table or NULL. */
tkg_file_use tkg_table_use(const char *option);

/* Reports, as a wrong command line, an output that is also an input or another output, two inputs
 * from one stream, and binary output to a terminal. */
bool tkg_check_file_uses(const tkg_file_use *uses, int count);

#endif
