/* Every pass over the file costs a read for each column, so one pass transposes a whole band of
 * rows. It does so a tile at a time, which stays in the cache, on several threads. */
#include "tools/cli/npy_fortran.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/threads.h"

enum {
    MOST_BAND_BYTES = 256 << 20,
    SPARE_BYTES = 16 << 20, /* that the rest of the program must still be able to get */
    TILE_COLUMNS = 64,
    TILE_COLUMN_BYTES = 8192,
    SHORT_COLUMN_BYTES = 2048, /* copied in about the time of a system call */
    LINE_BYTES = 64, /* pads a stride, as a power of two would crowd a few sets of the cache */
    TILE_STRIDE = TILE_COLUMN_BYTES + LINE_BYTES,
    MOST_THREADS = 8,
};

/* Where a row of the band lies within each column. */
typedef struct row_place {
    int64_t offset, row;
} row_place;

struct tkg_fortran_reader {
    int descriptor, threads;
    int64_t origin;
    tkg_npy_header header;
    int64_t rows, width, next_row;

    char *band;
    int64_t band_stride, most_band_rows, band_start, band_rows;
    row_place *places; /* in the file's order */
    _Atomic int64_t next_tile;
    _Atomic int error;
};

static int64_t least_of(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static bool allocate_band(tkg_fortran_reader *reader, int64_t rows) {
    const size_t places = (size_t)rows * sizeof(row_place);
    const size_t bytes = places + (size_t)(rows * reader->band_stride);
    void *volatile trial = malloc(bytes + (rows > 1 ? SPARE_BYTES : 0));
    const bool fits = trial != NULL;
    free(trial);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (!fits || posix_memalign((void **)&reader->places, page, bytes) != 0) return false;
    madvise(reader->places, bytes, MADV_HUGEPAGE);
    reader->band = (char *)reader->places + places;
    reader->most_band_rows = rows;
    return true;
}

tkg_fortran_reader *tkg_fortran_open(int descriptor, int64_t origin, const tkg_npy_header *header,
                                     int threads) {
    tkg_fortran_reader *reader = malloc(sizeof *reader);
    if (!reader) return NULL;
    const int64_t width = header->shape[header->dims - 1], row_bytes = width * header->size;
    *reader = (tkg_fortran_reader){
        .descriptor = descriptor,
        .threads = (int)least_of(threads ? threads : tkg_usable_cores(), MOST_THREADS),
        .origin = origin,
        .header = *header,
        .rows = header->count / width,
        .width = width,
        .band_stride = row_bytes + (width > TILE_COLUMNS ? LINE_BYTES : 0),
    };
    /* With more dimensions, neighbouring rows lie apart, and a pass may read everything. */
    const int64_t enough =
        header->dims > 2 && width > TILE_COLUMNS ? reader->rows : TILE_COLUMN_BYTES / header->size;
    int64_t rows = least_of(least_of(reader->rows, enough), (MOST_BAND_BYTES - 1) / row_bytes + 1);
    while (rows > 0 && !allocate_band(reader, rows))
        rows /= 2;
    if (rows > 0) return reader;
    free(reader);
    return NULL;
}

void tkg_fortran_close(tkg_fortran_reader *reader) {
    if (reader) free(reader->places);
    free(reader);
}

static int read_at(const tkg_fortran_reader *reader, int64_t offset, int64_t bytes, char *into) {
    while (bytes > 0) {
        const ssize_t got = pread(reader->descriptor, into, (size_t)bytes, reader->origin + offset);
        if (got <= 0) return got < 0 ? errno : ENODATA;
        into += got;
        offset += got;
        bytes -= got;
    }
    return 0;
}

static inline void gather(char *to, const char *from, int64_t stride, int64_t count, size_t size) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, from + i * stride, size);
}

/* Rows whose places, from `first` to before `end`, fit a tile's column. */
static int transpose_rows(const tkg_fortran_reader *reader, const row_place *first,
                          const row_place *end, int64_t column, char *tile) {
    const int64_t size = reader->header.size, column_bytes = reader->rows * size;
    const int64_t columns = least_of(TILE_COLUMNS, reader->width - column);
    const int64_t span = end[-1].offset + size - first->offset;
    const int64_t start = column * column_bytes + first->offset;
    const bool at_once = column_bytes <= SHORT_COLUMN_BYTES;
    const int64_t stride = at_once ? column_bytes : TILE_STRIDE;
    int error = at_once ? read_at(reader, start, (columns - 1) * stride + span, tile) : 0;
    for (int64_t i = 0; i < columns && !at_once && !error; i++)
        error = read_at(reader, start + i * column_bytes, span, tile + i * stride);

    for (const row_place *place = first; place < end && !error; place++) {
        char *to = reader->band + place->row * reader->band_stride + column * size;
        const char *from = tile + (place->offset - first->offset);
        /* A constant size makes each copy one move. */
        if (size == 2)
            gather(to, from, stride, columns, 2);
        else if (size == 4)
            gather(to, from, stride, columns, 4);
        else if (size == 8)
            gather(to, from, stride, columns, 8);
        else
            gather(to, from, stride, columns, (size_t)size);
    }
    return error;
}

static void *transpose_tiles(void *shared) {
    tkg_fortran_reader *reader = shared;
    const row_place *last = reader->places + reader->band_rows;
    char *tile = malloc((size_t)TILE_COLUMNS * TILE_STRIDE);
    while (tile && !reader->error) {
        const int64_t column = reader->next_tile++ * TILE_COLUMNS;
        if (column >= reader->width) break;
        for (const row_place *first = reader->places, *end = first; first < last; first = end) {
            while (end < last &&
                   end->offset + reader->header.size - first->offset <= TILE_COLUMN_BYTES)
                end++;
            const int error = transpose_rows(reader, first, end, column, tile);
            if (error) reader->error = error;
        }
    }
    free(tile);
    return NULL;
}

static int64_t offset_in_column(const tkg_npy_header *header, int64_t row) {
    int64_t position = 0;
    for (int dim = header->dims - 2; dim > 0; dim--) {
        position = position * header->shape[dim] + row % header->shape[dim];
        row /= header->shape[dim];
    }
    return (position * header->shape[0] + row) * header->size;
}

static int in_file_order(const void *left, const void *right) {
    const row_place *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int read_band(tkg_fortran_reader *reader) {
    reader->band_start = reader->next_row;
    reader->band_rows = least_of(reader->most_band_rows, reader->rows - reader->next_row);
    for (int64_t row = 0; row < reader->band_rows; row++)
        reader->places[row] =
            (row_place){offset_in_column(&reader->header, reader->band_start + row), row};
    if (reader->header.dims > 2)
        qsort(reader->places, (size_t)reader->band_rows, sizeof(row_place), in_file_order);

    const int64_t megabytes = reader->band_rows * reader->band_stride >> 20;
    reader->next_tile = 0;
    tkg_threads_run((int)least_of(megabytes, reader->threads), transpose_tiles, reader);
    /* A thread without memory for a tile takes none. */
    return reader->next_tile == 0 ? ENOMEM : reader->error;
}

int tkg_fortran_read(tkg_fortran_reader *reader, int64_t rows, char *elements) {
    const int64_t row_bytes = reader->width * reader->header.size;
    for (int64_t row = 0; row < rows; row++, reader->next_row++) {
        if (reader->next_row == reader->band_start + reader->band_rows) {
            const int error = read_band(reader);
            if (error) return error;
        }
        memcpy(elements + row * row_bytes,
               reader->band + (reader->next_row - reader->band_start) * reader->band_stride,
               (size_t)row_bytes);
    }
    return 0;
}
