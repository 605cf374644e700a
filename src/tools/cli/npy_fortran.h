/* Gives the rows of a Fortran-order array, each of which is spread over the whole file. */
#ifndef TKG_NPY_FORTRAN_H
#define TKG_NPY_FORTRAN_H

#include "tools/cli/npy_header.h"

typedef struct tkg_fortran_reader tkg_fortran_reader;

/* For an array that is not empty, and starts `origin` bytes into a file. 0 threads means one a
 * core. NULL if out of memory. */
tkg_fortran_reader *tkg_fortran_open(int descriptor, int64_t origin, const tkg_npy_header *header,
                                     int threads);
void tkg_fortran_close(tkg_fortran_reader *reader);

/* The next rows, packed. Returns 0 or an errno value, which is ENODATA if the file ends early. */
int tkg_fortran_read(tkg_fortran_reader *reader, int64_t rows, char *elements);

#endif
