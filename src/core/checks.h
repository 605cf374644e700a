/* The pieces of an operator's argument check. They are inline, as every call runs them. */
#ifndef TKG_CHECKS_H
#define TKG_CHECKS_H

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "core/error.h"

#define TKG_REFUSE_IF(condition, ...)                                                              \
    do {                                                                                           \
        if (condition) {                                                                           \
            tkg_fail(TOPKGEN_INVALID_ARGUMENT, __VA_ARGS__);                                       \
            return TOPKGEN_INVALID_ARGUMENT;                                                       \
        }                                                                                          \
    } while (0)

#define TKG_END_OF(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))

enum { TKG_MAX_STRUCT_BYTES = 4096 };

/* Far beyond any address space, yet no sum of two such spans overflows. */
#define TKG_MAX_SPAN_BYTES (INT64_C(1) << 60)

/* Copies a handle's options and fills in the defaults. NULL gives the defaults. */
topkgen_status tkg_check_options(const topkgen_options *given, topkgen_options *checked);

/* Reads a struct from an older or newer header: missing fields are 0, and unknown ones must be. */
static inline topkgen_status tkg_copy_sized(const char *name, const void *given, size_t least,
                                            void *copy, size_t known) {
    TKG_REFUSE_IF(!given, "%s is NULL", name);
    const size_t size = *(const size_t *)given;
    TKG_REFUSE_IF(size < least || size > TKG_MAX_STRUCT_BYTES || size % sizeof(size_t) != 0,
                  "%s.size is %zu: set it to sizeof(topkgen_%s)", name, size, name);
    for (size_t i = known; i < size; i++) {
        TKG_REFUSE_IF(
            ((const char *)given)[i] != 0,
            "%s sets a field at byte %zu, which this release does not have: update topkgen", name,
            i);
    }
    const size_t common = size < known ? size : known;
    memmove(copy, given, common);
    memset((char *)copy + common, 0, known - common);
    memcpy(copy, &known, sizeof known);
    return TOPKGEN_OK;
}

static inline topkgen_status tkg_check_range(const char *name, int64_t value, int64_t least,
                                             int64_t most) {
    TKG_REFUSE_IF(value < least || value > most,
                  "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name, value, least,
                  most);
    return TOPKGEN_OK;
}

static inline topkgen_status tkg_check_aligned(const char *name, const void *pointer,
                                               size_t bytes) {
    TKG_REFUSE_IF((uintptr_t)pointer & (bytes - 1), "%s (%p) is not aligned to %zu bytes", name,
                  pointer, bytes);
    return TOPKGEN_OK;
}

/* Rows of `length` bytes, `pitch` bytes apart. It is empty if `rows` is 0. */
typedef struct tkg_region {
    const char *name;
    uintptr_t start;
    int64_t rows, length, pitch;
} tkg_region;

/* Checks a 2-D array, fills in its pitch, and says which bytes it covers. */
static inline topkgen_status tkg_check_matrix(const char *name, const char *pitch_name,
                                              const void *pointer, size_t element, int64_t rows,
                                              int64_t columns, int64_t *pitch,
                                              tkg_region *covered) {
    TKG_TRY(tkg_check_aligned(name, pointer, element));
    TKG_REFUSE_IF(*pitch < 0, "%s is %" PRId64 ", but cannot be negative", pitch_name, *pitch);
    if (*pitch == 0 || (rows <= 1 && *pitch < columns)) {
        *pitch = columns;
    }
    *covered = (tkg_region){.name = name};
    if (!pointer || rows == 0) {
        return TOPKGEN_OK;
    }
    TKG_REFUSE_IF(*pitch < columns, "%s is %" PRId64 ", less than the %" PRId64 " columns of %s",
                  pitch_name, *pitch, columns, name);
    int64_t span = 0;
    TKG_REFUSE_IF(__builtin_mul_overflow(*pitch, rows * (int64_t)element, &span) ||
                      span > TKG_MAX_SPAN_BYTES,
                  "%s is %" PRId64 ": %" PRId64 " such rows exceed the address space", pitch_name,
                  *pitch, rows);
    if (columns > 0) {
        *covered = (tkg_region){name, (uintptr_t)pointer, rows, columns * (int64_t)element,
                                *pitch * (int64_t)element};
    }
    return TOPKGEN_OK;
}

static inline topkgen_status tkg_check_workspace(const void *workspace, size_t bytes,
                                                 tkg_region *covered) {
    TKG_TRY(tkg_check_aligned("workspace", workspace, 16));
    TKG_REFUSE_IF(!workspace && bytes > 0, "workspace is NULL, but workspace_bytes is %zu", bytes);
    TKG_REFUSE_IF(bytes > (size_t)TKG_MAX_SPAN_BYTES,
                  "workspace_bytes is %zu, which exceeds the address space", bytes);
    *covered =
        (tkg_region){"workspace", (uintptr_t)workspace, bytes > 0, (int64_t)bytes, (int64_t)bytes};
    return TOPKGEN_OK;
}

/* Whether two regions share a byte. It is exact, so columns of one buffer may be interleaved. */
static inline bool tkg_overlap(const tkg_region *a, const tkg_region *b) {
    if (a->rows == 0 || b->rows == 0) {
        return false;
    }
    const tkg_region *low = a->start <= b->start ? a : b;
    const tkg_region *high = low == a ? b : a;
    const uint64_t span = (uint64_t)(((low->rows - 1) * low->pitch) + low->length);
    uint64_t distance = high->start - low->start;
    for (int64_t row = 0; row < high->rows && distance < span; row++) {
        const int64_t column = (int64_t)distance % low->pitch;
        if (column < low->length || column + high->length > low->pitch) {
            return true;
        }
        if ((row + 1) * high->pitch % low->pitch == 0) {
            break; /* the rows that follow fall in the same columns again */
        }
        distance += (uint64_t)high->pitch;
    }
    return false;
}

/* Packed int32. NULL covers nothing. */
static inline tkg_region tkg_ints_region(const char *name, const int32_t *ints, int64_t count) {
    const int64_t bytes = count * (int64_t)sizeof *ints;
    return (tkg_region){name, (uintptr_t)ints, ints && count > 0, bytes, bytes};
}

/* A call writes the first `written` regions, so none of those may meet any other. */
static inline topkgen_status tkg_check_overlaps(const tkg_region *regions, int written, int count) {
    for (int first = 0; first < written; first++) {
        if (regions[first].rows == 0) {
            continue;
        }
        for (int other = first + 1; other < count; other++) {
            TKG_REFUSE_IF(tkg_overlap(&regions[first], &regions[other]), "%s overlaps %s",
                          regions[first].name, regions[other].name);
        }
    }
    return TOPKGEN_OK;
}

#endif
