/* The header of NumPy's .npy format, versions 1 to 3. */
#ifndef TKG_NPY_HEADER_H
#define TKG_NPY_HEADER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define TKG_NPY_MAGIC "\x93NUMPY"

enum { TKG_NPY_MAX_DIMS = 64, TKG_NPY_TEXT = 128, TKG_NPY_NO_COLUMNS = -1 };

typedef struct tkg_npy_header {
    char kind;    /* NumPy's letter: 'f', 'i', 'u', 'b', 'c', or 'V' for raw bytes */
    int size;     /* bytes an element, 1 to 32 */
    bool swapped; /* not in this machine's byte order */
    bool fortran;
    int dims;
    int64_t shape[TKG_NPY_MAX_DIMS];
    int64_t count;       /* elements; count * size, and any product of dimensions, is below 2^62 */
    int64_t data_offset; /* the header's own length */
} tkg_npy_header;

/* Reads up to the first element. Returns NULL, or why this is no array of numbers. */
const char *tkg_npy_read_header(FILE *file, tkg_npy_header *header);

/* Starts a C-order [rows, columns] array in this machine's byte order, or with TKG_NPY_NO_COLUMNS a
 * [rows] one. */
void tkg_npy_write_header(FILE *file, char kind, int size, int64_t rows, int64_t columns);

/* For messages: "float32" and "(8, 4096)". Both return `text`. */
const char *tkg_npy_type_name(const tkg_npy_header *header, char text[TKG_NPY_TEXT]);
const char *tkg_npy_shape_name(const int64_t *shape, int dims, char text[TKG_NPY_TEXT]);

#endif
