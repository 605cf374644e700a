#include "tools/cli/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/options.h"
#include "tools/cli/output_file.h"

enum { WINDOW_BYTES = 1 << 16, DISK_BLOCK_BYTES = 4096 };

bool tkg_npy_refuse(const tkg_npy *npy, const char *format, ...) {
    char cause[512];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    tkg_cli_error("%s: %s", npy->name, cause);
    return false;
}

static bool refuse_with_errno(const tkg_npy *npy) {
    return tkg_npy_refuse(npy, "%s", strerror(errno));
}

static int64_t data_bytes(const tkg_npy *npy) {
    return npy->header.count * npy->header.size;
}

static bool refuse_truncated(const tkg_npy *npy, int64_t bytes_held) {
    char shape[TKG_NPY_TEXT], type[TKG_NPY_TEXT];
    if (ferror(npy->file)) return refuse_with_errno(npy);
    return tkg_npy_refuse(npy,
                          "it is truncated: its header claims %s %s, which is %" PRId64
                          " bytes, but only %" PRId64 " follow",
                          tkg_npy_shape_name(npy->header.shape, npy->header.dims, shape),
                          tkg_npy_type_name(&npy->header, type), data_bytes(npy), bytes_held);
}

/* At the array's end. Another array may follow, as numpy.save() can append; anything else means
 * that the header and the data do not belong together. */
static bool check_what_follows(const tkg_npy *npy) {
    char next[sizeof TKG_NPY_MAGIC] = {0};
    if (fread(next, 1, sizeof next - 1, npy->file) == 0) return true;
    if (strcmp(next, TKG_NPY_MAGIC) != 0)
        return tkg_npy_refuse(npy, "it is damaged: it holds more data than its header claims");
    tkg_cli_notice("%s: it holds several arrays; using the first", npy->name);
    return true;
}

/* A seekable file is measured at once, so that a bad one fails before any work is done. */
static bool check_size(const tkg_npy *npy) {
    if (fseeko(npy->file, 0, SEEK_END) != 0) return refuse_with_errno(npy);
    int64_t held = ftello(npy->file) - npy->origin;
    if (held < data_bytes(npy)) return refuse_truncated(npy, held);
    if (fseeko(npy->file, npy->origin + data_bytes(npy), SEEK_SET) != 0)
        return refuse_with_errno(npy);
    if (!check_what_follows(npy)) return false;
    return fseeko(npy->file, npy->origin, SEEK_SET) == 0 || refuse_with_errno(npy);
}

/* A Fortran-order row is spread over the whole file, which a pipe cannot go back through. */
static bool copy_pipe_to_file(tkg_npy *npy) {
    FILE *copy = tkg_scratch_file();
    if (!copy) return false;
    bool copied = tkg_copy_stream(npy->file, copy);
    if (!copied) tkg_npy_refuse(npy, "cannot copy it to a temporary file: %s", strerror(errno));
    tkg_npy_close(npy);
    npy->file = copy;
    npy->origin = 0;
    return copied;
}

bool tkg_npy_adopt(tkg_npy *npy, FILE *file, const char *name) {
    *npy = (tkg_npy){.name = name, .file = file, .rows = 1, .width = 1};
    tkg_npy_header *header = &npy->header;
    const char *problem = tkg_npy_read_header(file, header);
    if (problem) return tkg_npy_refuse(npy, "%s", problem);
    for (int dim = 0; dim + 1 < header->dims; dim++)
        npy->rows *= header->shape[dim];
    if (header->dims > 0) npy->width = header->shape[header->dims - 1];
    if (npy->rows == 1 || header->count == 0) header->fortran = false;

    npy->origin = ftello(file);
    if (npy->origin < 0 && header->fortran && !copy_pipe_to_file(npy)) return false;
    return npy->origin < 0 || check_size(npy);
}

bool tkg_npy_open(tkg_npy *npy, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    *npy = (tkg_npy){.name = is_stdin ? "standard input" : path};
    if (is_stdin && isatty(STDIN_FILENO))
        return tkg_npy_refuse(npy, "it is a terminal; pipe a .npy file in");
    FILE *file = is_stdin ? stdin : fopen(path, "rb");
    return file ? tkg_npy_adopt(npy, file, npy->name) : refuse_with_errno(npy);
}

void tkg_npy_close(tkg_npy *npy) {
    if (npy->file && npy->file != stdin) fclose(npy->file);
    npy->file = NULL;
}

static bool read_c_rows(const tkg_npy *npy, int64_t rows, void *elements) {
    int64_t row_bytes = npy->width * npy->header.size;
    int64_t got = (int64_t)fread(elements, 1, (size_t)(rows * row_bytes), npy->file);
    if (got < rows * row_bytes) return refuse_truncated(npy, npy->next_row * row_bytes + got);
    bool pipe_is_done = npy->origin < 0 && npy->next_row + rows == npy->rows;
    return !pipe_is_done || check_what_follows(npy);
}

/* Where a wanted row lies within each column of a Fortran-order file. */
typedef struct row_place {
    int64_t offset, row;
} row_place;

static int64_t fortran_offset(const tkg_npy_header *header, int64_t row) {
    int64_t position = 0;
    for (int dim = header->dims - 2; dim >= 0; dim--) {
        position = position * header->shape[dim] + row % header->shape[dim];
        row /= header->shape[dim];
    }
    return position * header->size;
}

static int in_file_order(const void *left, const void *right) {
    const row_place *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Walks forward through the file behind a window, skipping what other chunks of rows need. */
static bool gather_columns(const tkg_npy *npy, const row_place *places, int64_t rows,
                           char *elements) {
    const int64_t size = npy->header.size, column_bytes = npy->rows * size;
    const int64_t last_needed = places[rows - 1].offset + size;
    const bool worth_skipping = column_bytes - (last_needed - places[0].offset) > DISK_BLOCK_BYTES;
    char window[WINDOW_BYTES];
    int64_t window_start = 0, window_end = 0;
    for (int64_t column = 0; column < npy->width; column++) {
        for (const row_place *place = places; place < places + rows; place++) {
            int64_t offset = column * column_bytes + place->offset;
            if (offset + size > window_end) {
                int64_t wanted = last_needed - place->offset;
                if (!worth_skipping || wanted > WINDOW_BYTES) wanted = WINDOW_BYTES;
                if (fseeko(npy->file, npy->origin + offset, SEEK_SET) != 0)
                    return refuse_with_errno(npy);
                window_start = offset;
                window_end = offset + (int64_t)fread(window, 1, (size_t)wanted, npy->file);
                if (offset + size > window_end) return refuse_truncated(npy, window_end);
            }
            memcpy(elements + (place->row * npy->width + column) * size,
                   window + (offset - window_start), (size_t)size);
        }
    }
    return true;
}

static bool read_fortran_rows(const tkg_npy *npy, int64_t rows, void *elements) {
    row_place *places = calloc((size_t)rows, sizeof *places);
    if (!places) return refuse_with_errno(npy);
    for (int64_t row = 0; row < rows; row++)
        places[row] = (row_place){fortran_offset(&npy->header, npy->next_row + row), row};
    qsort(places, (size_t)rows, sizeof *places, in_file_order);
    bool read = gather_columns(npy, places, rows, elements);
    free(places);
    return read;
}

static void swap_bytes(unsigned char *element, int64_t count, int size) {
    for (int64_t i = 0; i < count; i++, element += size) {
        for (int low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

bool tkg_npy_read_rows(tkg_npy *npy, int64_t rows, void *elements) {
    if (rows < 1) return true;
    if (!(npy->header.fortran ? read_fortran_rows : read_c_rows)(npy, rows, elements)) return false;
    if (npy->header.swapped) swap_bytes(elements, rows * npy->width, npy->header.size);
    npy->next_row += rows;
    return true;
}

/* A uint64 beyond int64 becomes INT64_MAX. */
static int64_t integer_at(const tkg_npy_header *header, const char *element) {
    const int unused_bits = 64 - 8 * header->size;
    uint64_t bits = 0;
    memcpy(&bits, element, (size_t)header->size);
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__) bits <<= unused_bits;
    if (header->kind == 'i') return (int64_t)bits >> unused_bits;
    bits >>= unused_bits;
    return bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
}

static bool narrow_integers(const tkg_npy *npy, const char *elements, bool saturate,
                            int32_t *values) {
    for (int64_t i = 0; i < npy->header.count; i++) {
        int64_t value = integer_at(&npy->header, elements + i * npy->header.size);
        bool fits = value >= INT32_MIN && value <= INT32_MAX;
        if (!fits && !saturate)
            return tkg_npy_refuse(npy, "its entry %" PRId64 " does not fit in int32", i);
        int32_t nearest = value < 0 ? INT32_MIN : INT32_MAX;
        values[i] = fits ? (int32_t)value : nearest;
    }
    return true;
}

int32_t *tkg_npy_read_int32(tkg_npy *npy, bool saturate) {
    const tkg_npy_header *header = &npy->header;
    bool integers = (header->kind == 'i' || header->kind == 'u') && header->size <= 8;
    if (!integers && header->count > 0) { /* numpy.array([]) is float64 */
        char type[TKG_NPY_TEXT];
        tkg_npy_refuse(npy, "it holds %s, but integers are needed; convert it with astype('int32')",
                       tkg_npy_type_name(header, type));
        return NULL;
    }
    char *elements = calloc((size_t)header->count + 1, (size_t)header->size);
    int32_t *values = calloc((size_t)header->count + 1, sizeof *values);
    bool read =
        elements && values
            ? tkg_npy_read_rows(npy, npy->rows, elements) &&
                  narrow_integers(npy, elements, saturate, values)
            : tkg_npy_refuse(npy, "its %" PRId64 " entries do not fit in memory", header->count);
    free(elements);
    if (read) return values;
    free(values);
    return NULL;
}
