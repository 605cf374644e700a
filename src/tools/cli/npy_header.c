#include "tools/cli/npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAGIC_BYTES = sizeof TKG_NPY_MAGIC - 1,
    MOST_HEADER_BYTES = 1 << 20,
    MOST_ELEMENT_BYTES = 32,
    DATA_ALIGNMENT = 64,
};

static const int64_t most_elements = (INT64_C(1) << 62) / MOST_ELEMENT_BYTES - 1;
static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
static const char damaged[] = "its .npy header is damaged";
static const char impossible_shape[] = "its header claims an impossibly large shape";

/* The header is a Python dict literal. Each parser advances *at over what it accepts. */
static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

static bool take_string(const char **at, char text[TKG_NPY_TEXT]) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at >= TKG_NPY_TEXT) return false;
    snprintf(text, TKG_NPY_TEXT, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static const char *parse_descr(const char **at, tkg_npy_header *header) {
    char descr[TKG_NPY_TEXT];
    if (take(at, "[")) return "it holds a structured array; save the field that has the numbers";
    if (!take_string(at, descr)) return damaged;
    const char *type = descr + (descr[0] && strchr("<>|=", descr[0]));
    header->swapped = (descr[0] == '<' || descr[0] == '>') && descr[0] != native_order;
    header->kind = type[0];
    if (!header->kind) return damaged;
    if (header->kind == 'O')
        return "it holds an object array (pickled data); save a rectangular array of numbers";
    if (strchr("SU", header->kind)) return "it holds text, not numbers";
    if (strchr("Mm", header->kind)) return "it holds dates or times, not numbers";
    char *end;
    long size = strtol(type + 1, &end, 10);
    if (!strchr("fiubcV", header->kind) || *end || size < 1 || size > MOST_ELEMENT_BYTES)
        return "its header names an unknown element type";
    header->size = (int)size;
    return NULL;
}

static const char *parse_order(const char **at, tkg_npy_header *header) {
    header->fortran = take(at, "True");
    return header->fortran || take(at, "False") ? NULL : damaged;
}

static const char *parse_shape(const char **at, tkg_npy_header *header) {
    if (!take(at, "(")) return damaged;
    int64_t extent = 1; /* leaves out zeros, which would hide an overflow in the rest */
    header->count = 1;
    while (!take(at, ")")) {
        if (!isdigit((unsigned char)**at) || header->dims == TKG_NPY_MAX_DIMS) return damaged;
        char *end;
        int64_t length = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* as Python 2 wrote it */
        if (length > most_elements / extent) return impossible_shape;
        extent *= length ? length : 1;
        header->count *= length;
        header->shape[header->dims++] = length;
        if (!take(at, ",") && **at != ')') return damaged;
    }
    return NULL;
}

static const char *parse_dict(const char *at, const char *end, tkg_npy_header *header) {
    static const struct {
        const char *key;
        const char *(*parse)(const char **at, tkg_npy_header *header);
    } fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    enum { FIELDS = sizeof fields / sizeof fields[0] };

    unsigned seen = 0;
    if (!take(&at, "{")) return damaged;
    while (!take(&at, "}")) {
        char key[TKG_NPY_TEXT];
        if (!take_string(&at, key) || !take(&at, ":")) return damaged;
        unsigned field = 0;
        while (field < FIELDS && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == FIELDS || seen & 1U << field) return damaged;
        seen |= 1U << field;
        const char *problem = fields[field].parse(&at, header);
        if (problem) return problem;
        if (!take(&at, ",") && *at != '}') return damaged;
    }
    take(&at, "");
    return seen == (1U << FIELDS) - 1 && at == end ? NULL : damaged;
}

static const char *why_not_npy(const unsigned char *start, size_t bytes) {
    if (bytes == 0) return "it is empty";
    if (bytes >= 4 && memcmp(start, "PK", 2) == 0 && start[2] < ' ')
        return "it is a zip archive (.npz or .pt), not a .npy file; save one array with numpy.save";
    if (bytes >= 2 && start[0] == 0x1F && start[1] == 0x8B)
        return "it is gzip-compressed; pipe it through zcat and read '-'";
    return "it is not a .npy file; save the array with numpy.save";
}

static const char *why_short(FILE *file) {
    return ferror(file) ? strerror(errno) : "it is truncated inside its .npy header";
}

const char *tkg_npy_read_header(FILE *file, tkg_npy_header *header) {
    *header = (tkg_npy_header){0};
    unsigned char start[MAGIC_BYTES + 2];
    size_t got = fread(start, 1, sizeof start, file);
    if (ferror(file)) return strerror(errno);
    if (got == 0 || memcmp(start, TKG_NPY_MAGIC, got < MAGIC_BYTES ? got : MAGIC_BYTES) != 0)
        return why_not_npy(start, got);
    if (got < sizeof start) return why_short(file);
    int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0) return "its .npy version is not 1.0, 2.0 or 3.0";

    unsigned char digits[4] = {0};
    size_t digit_count = major == 1 ? 2 : 4;
    if (fread(digits, 1, digit_count, file) != digit_count) return why_short(file);
    size_t length = digits[0] | digits[1] << 8 | digits[2] << 16 | (size_t)digits[3] << 24;
    if (length > MOST_HEADER_BYTES) return "its .npy header is too long for an array of numbers";
    header->data_offset = (int64_t)(sizeof start + digit_count + length);

    char *text = calloc(length + 1, 1);
    if (!text) return strerror(ENOMEM);
    const char *problem = fread(text, 1, length, file) == length
                              ? parse_dict(text, text + length, header)
                              : why_short(file);
    free(text);
    return problem;
}

void tkg_npy_write_header(FILE *file, char kind, int size, int64_t rows, int64_t columns) {
    enum { BYTES = 2 * DATA_ALIGNMENT, LENGTH = BYTES - MAGIC_BYTES - 4 };
    char shape[TKG_NPY_TEXT], dict[LENGTH + TKG_NPY_TEXT];
    tkg_npy_shape_name((int64_t[]){rows, columns}, columns == TKG_NPY_NO_COLUMNS ? 1 : 2, shape);
    snprintf(dict, sizeof dict, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': %s, }",
             kind == 'V' ? '|' : native_order, kind, size, shape);
    fprintf(file, "%s%c%c%c%c%-*s\n", TKG_NPY_MAGIC, 1, 0, LENGTH, 0, LENGTH - 1, dict);
}

const char *tkg_npy_type_name(const tkg_npy_header *header, char text[TKG_NPY_TEXT]) {
    static const char kinds[] = "fiucV";
    static const char *const names[] = {"float", "int", "uint", "complex", "void"};
    const char *kind = strchr(kinds, header->kind);
    if (kind)
        snprintf(text, TKG_NPY_TEXT, "%s%d", names[kind - kinds], 8 * header->size);
    else
        snprintf(text, TKG_NPY_TEXT, "bool");
    return text;
}

const char *tkg_npy_shape_name(const int64_t *shape, int dims, char text[TKG_NPY_TEXT]) {
    enum { LONGEST_DIM = 32 };
    size_t used = (size_t)snprintf(text, TKG_NPY_TEXT, "(");
    int dim = 0;
    for (; dim < dims && used < TKG_NPY_TEXT - LONGEST_DIM; dim++)
        used +=
            snprintf(text + used, TKG_NPY_TEXT - used, "%s%" PRId64, dim ? ", " : "", shape[dim]);
    const char *last = dim < dims ? ", ...)" : ")";
    snprintf(text + used, TKG_NPY_TEXT - used, "%s", dims == 1 ? ",)" : last);
    return text;
}
