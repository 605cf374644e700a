/* Reads a .npy file as rows: its last dimension is the width, and the others count rows in C
 * order. Memory use is bounded, whatever the file. Failures name the file on standard error. */
#ifndef TKG_NPY_H
#define TKG_NPY_H

#include "tools/cli/npy_fortran.h"
#include "tools/cli/npy_header.h"

typedef struct tkg_npy {
    const char *name;
    FILE *file;
    tkg_npy_header header;
    int64_t rows, width;
    int64_t next_row;
    int64_t origin; /* where the elements start in a seekable file; -1 in a pipe */
    int threads;    /* that may read Fortran order; 0 for one a core */
    tkg_fortran_reader *fortran;
} tkg_npy;

/* "-" is standard input. Call tkg_npy_close() whatever these return. */
bool tkg_npy_open(tkg_npy *npy, const char *path);
bool tkg_npy_open_file(tkg_npy *npy, const char *path); /* and reads nothing yet */
bool tkg_npy_adopt(tkg_npy *npy, FILE *file, const char *name);
void tkg_npy_close(tkg_npy *npy);

/* The next `rows` rows, packed and in this machine's byte order. */
bool tkg_npy_read_rows(tkg_npy *npy, int64_t rows, void *elements);

/* The whole of an integer array, to be freed; NULL on failure. Values beyond int32 are clamped
 * if `saturate`, and refused otherwise. */
int32_t *tkg_npy_read_int32(tkg_npy *npy, bool saturate);

/* The same, of elements that are already in memory. */
int32_t *tkg_npy_narrow(const tkg_npy *npy, const void *elements, bool saturate);

/* Says "NAME: ..." as an error, and returns false. */
__attribute__((format(printf, 2, 3))) bool tkg_npy_refuse(const tkg_npy *npy, const char *format,
                                                          ...);

#endif
