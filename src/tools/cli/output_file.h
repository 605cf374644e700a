/* Output that appears whole or not at all. Failures are reported on standard error.
 *
 * A regular file is written beside its target and renamed over it. Standard output, a pipe or a
 * device is spooled, and gets its bytes at the commit. */
#ifndef TKG_OUTPUT_FILE_H
#define TKG_OUTPUT_FILE_H

#include <stdbool.h>
#include <stdio.h>

typedef struct tkg_output_file {
    FILE *stream; /* write here; NULL if not open */
    const char *name;
    char *target, *temporary; /* to rename, or both NULL */
    FILE *sink;               /* or to copy to */
} tkg_output_file;

/* "-" is standard output. At most four may be open at once. */
bool tkg_output_open(tkg_output_file *output, const char *path);

/* Whether every write so far has worked. */
bool tkg_output_check(const tkg_output_file *output);

/* Puts the open ones among `outputs` in place, once all of them are complete. */
bool tkg_output_commit(tkg_output_file *outputs, int count);

/* Discards what was not committed. Accepts a zeroed struct. */
void tkg_output_close(tkg_output_file *output);

/* Whether it is "-", or any other name for where standard output goes. */
bool tkg_is_standard_output(const char *path);

/* The absolute path, past any links, of a file that need not exist yet. To be freed. NULL sets
 * errno. */
char *tkg_resolve_path(const char *path);

/* A nameless file in $TMPDIR, or NULL. */
FILE *tkg_scratch_file(void);

/* Copies the rest of `from`, and flushes `to`. Sets errno and reports nothing. */
bool tkg_copy_stream(FILE *from, FILE *to);

#endif
