#include "tools/cli/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/options.h"
#include "tools/cli/output_file.h"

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

bool tkg_npy_open_file(tkg_npy *npy, const char *path) {
    bool is_stdin = strcmp(path, "-") == 0;
    *npy = (tkg_npy){.name = is_stdin ? "standard input" : path};
    npy->file = is_stdin ? stdin : fopen(path, "rb");
    return npy->file || refuse_with_errno(npy);
}

bool tkg_npy_open(tkg_npy *npy, const char *path) {
    if (!tkg_npy_open_file(npy, path)) return false;
    if (isatty(fileno(npy->file)))
        return tkg_npy_refuse(npy, "it is a terminal; pipe a .npy file in");
    return tkg_npy_adopt(npy, npy->file, npy->name);
}

void tkg_npy_close(tkg_npy *npy) {
    if (npy->file && npy->file != stdin) fclose(npy->file);
    npy->file = NULL;
    tkg_fortran_close(npy->fortran);
    npy->fortran = NULL;
}

static bool read_c_rows(const tkg_npy *npy, int64_t rows, void *elements) {
    int64_t row_bytes = npy->width * npy->header.size;
    int64_t got = (int64_t)fread(elements, 1, (size_t)(rows * row_bytes), npy->file);
    if (got < rows * row_bytes) return refuse_truncated(npy, npy->next_row * row_bytes + got);
    bool pipe_is_done = npy->origin < 0 && npy->next_row + rows == npy->rows;
    return !pipe_is_done || check_what_follows(npy);
}

static bool read_fortran_rows(tkg_npy *npy, int64_t rows, void *elements) {
    if (!npy->fortran)
        npy->fortran = tkg_fortran_open(fileno(npy->file), npy->origin, &npy->header, npy->threads);
    const int error = npy->fortran ? tkg_fortran_read(npy->fortran, rows, elements) : ENOMEM;
    if (error == ENODATA) return tkg_npy_refuse(npy, "it was truncated while it was being read");
    return !error || tkg_npy_refuse(npy, "%s", strerror(error));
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
    if (!(npy->header.fortran ? read_fortran_rows(npy, rows, elements)
                              : read_c_rows(npy, rows, elements)))
        return false;
    if (npy->header.swapped) swap_bytes(elements, rows * npy->width, npy->header.size);
    npy->next_row += rows;
    return true;
}

static void refuse_too_large(const tkg_npy *npy) {
    tkg_npy_refuse(npy, "its %" PRId64 " entries do not fit in memory", npy->header.count);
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

int32_t *tkg_npy_narrow(const tkg_npy *npy, const void *elements, bool saturate) {
    int32_t *values = calloc((size_t)npy->header.count + 1, sizeof *values);
    if (!values) refuse_too_large(npy);
    for (int64_t i = 0; values && i < npy->header.count; i++) {
        int64_t value = integer_at(&npy->header, (const char *)elements + i * npy->header.size);
        bool fits = value >= INT32_MIN && value <= INT32_MAX;
        if (!fits && !saturate) {
            tkg_npy_refuse(npy, "its entry %" PRId64 " does not fit in int32", i);
            free(values);
            return NULL;
        }
        int32_t nearest = value < 0 ? INT32_MIN : INT32_MAX;
        values[i] = fits ? (int32_t)value : nearest;
    }
    return values;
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
    if (!elements) refuse_too_large(npy);
    bool read = elements && tkg_npy_read_rows(npy, npy->rows, elements);
    int32_t *values = read ? tkg_npy_narrow(npy, elements, saturate) : NULL;
    free(elements);
    return values;
}
