/* Reads a call's tvm-ffi values. A reader that returns false has raised an error naming `name`. */
#ifndef TKG_PYTHON_VALUES_H
#define TKG_PYTHON_VALUES_H

#include <stdbool.h>
#include <stdint.h>

#include <tvm/ffi/c_api.h>

#include "topkgen.h"

enum { TKG_HOST = -1 };      /* a device: the CPU, or else a CUDA ordinal */
enum { TKG_ALIGNMENT = 16 }; /* the most that the library asks of an array */

/* An array seen as rows: its last dimension is contiguous, and the others step by one pitch. */
typedef struct tkg_matrix {
    const char *name;
    void *data;
    int64_t rows, columns, pitch;
    int32_t device;
    DLDataType dtype;
} tkg_matrix;

/* How an array must lie to be read in place. */
typedef enum tkg_layout {
    TKG_PACKED,
    TKG_ROWS,    /* as a tkg_matrix */
    TKG_ANY_ROWS /* or with every row at the first: its pitch is then TOPKGEN_SAME_ROW */
} tkg_layout;

/* Whether the readers would refuse an input for what a packed copy mends: its strides, or int64 in
 * place of int32. These raise nothing. */
bool tkg_scores_need_copy(const TVMFFIAny *value);
bool tkg_ints_need_copy(const TVMFFIAny *value, tkg_layout layout);

bool tkg_is_int64(const TVMFFIAny *value);

/* Raises the Python exception called `kind`, and returns false. */
bool tkg_raise(const char *kind, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* True for TOPKGEN_OK; otherwise raises the library's last error. */
bool tkg_succeeded(topkgen_status status);

/* The same for a call whose `out` has another name in C. */
bool tkg_wrote_out(topkgen_status status, const char *name_in_c);

static inline bool tkg_is_none(const TVMFFIAny *value) {
    return value->type_index == kTVMFFINone;
}

/* NULL if the value is no string. The text ends with a NUL. */
const char *tkg_text_of(const TVMFFIAny *value);

bool tkg_read_int(const char *name, const TVMFFIAny *value, int32_t least, int32_t most,
                  int32_t *result);

/* True or False, or else 1 or 0. */
bool tkg_read_bool(const char *name, const TVMFFIAny *value, bool *result);

/* `choices` ends with NULL; the result is the position of the one given. */
bool tkg_read_choice(const char *name, const TVMFFIAny *value, const char *const *choices,
                     int32_t *result);

/* Any array on the CPU or a CUDA device. */
bool tkg_read_matrix(const char *name, const TVMFFIAny *value, tkg_matrix *matrix);

/* The same, laid out as TKG_ANY_ROWS. */
bool tkg_read_any_rows(const char *name, const TVMFFIAny *value, tkg_matrix *matrix);

/* NULL, with an error raised, if the value is no array. */
const DLTensor *tkg_read_tensor(const char *name, const TVMFFIAny *value);

/* An array whose last `row_dims` dimensions make one contiguous row. */
bool tkg_read_rows(const char *name, const DLTensor *tensor, int row_dims, tkg_matrix *matrix);

bool tkg_check_device(const tkg_matrix *matrix, const tkg_matrix *lead);

/* That an array has this dtype, and is on the device of `lead`. */
bool tkg_check_like(const tkg_matrix *matrix, const tkg_matrix *lead, DLDataType dtype);

/* Reads an array and checks that. */
bool tkg_read_matrix_like(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                          DLDataType dtype, tkg_matrix *matrix);

/* Such an array with a row for each of the scores', of at least `columns`. */
bool tkg_read_output(const char *name, const TVMFFIAny *value, const tkg_matrix *scores,
                     DLDataType dtype, int64_t columns, tkg_matrix *output);

/* That the array is contiguous, and has `count` entries unless that is negative. */
bool tkg_check_entries(const tkg_matrix *matrix, int64_t count);

/* Reads such an array of int32, which may have no dimensions. */
bool tkg_read_entries(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                      int64_t count, tkg_matrix *entries);

/* None, or contiguous int32 of any shape on the device of `lead`. A negative `*count` takes the
 * array's size; any other must match it. */
bool tkg_read_ints(const char *name, const TVMFFIAny *value, const tkg_matrix *lead, int64_t *count,
                   const int32_t **result);

bool tkg_read_score_type(const tkg_matrix *scores, int32_t *dtype);

/* e4m3, or its bits as uint8. */
bool tkg_check_fp8(const char *name, DLDataType dtype);

#define TKG_INT32 ((DLDataType){kDLInt, 32, 1})
#define TKG_INT64 ((DLDataType){kDLInt, 64, 1})
#define TKG_FLOAT32 ((DLDataType){kDLFloat, 32, 1})

#endif
