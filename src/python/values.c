#include "python/values.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/error.h"

/* Each caller gets a copy for its own number of dimensions. */
#define READER_INLINE static inline __attribute__((always_inline))

typedef struct label {
    char text[48];
} label;

bool tkg_raise(const char *kind, const char *format, ...) {
    char message[TKG_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    TVMFFIErrorSetRaisedFromCStr(kind, message);
    return false;
}

bool tkg_succeeded(topkgen_status status) {
    switch (status) {
    case TOPKGEN_OK:
        return true;
    case TOPKGEN_INVALID_ARGUMENT:
    case TOPKGEN_BAD_TABLE:
        return tkg_raise("ValueError", "%s", topkgen_last_error());
    case TOPKGEN_OUT_OF_MEMORY:
        return tkg_raise("MemoryError", "%s", topkgen_last_error());
    default:
        return tkg_raise("RuntimeError", "%s", topkgen_last_error());
    }
}

bool tkg_wrote_out(topkgen_status status, const char *name_in_c) {
    if (status == TOPKGEN_INVALID_ARGUMENT) {
        const char *message = topkgen_last_error();
        const size_t length = strlen(name_in_c);
        if (strncmp(message, name_in_c, length) == 0 && message[length] == ' ') {
            return tkg_raise("ValueError", "out%s", message + length);
        }
    }
    return tkg_succeeded(status);
}

const char *tkg_text_of(const TVMFFIAny *value) {
    switch (value->type_index) {
    case kTVMFFISmallStr:
        return value->v_bytes;
    case kTVMFFIRawStr:
        return value->v_c_str;
    case kTVMFFIStr:
        return ((const TVMFFIByteArray *)(value->v_obj + 1))->data;
    default:
        return NULL;
    }
}

bool tkg_read_int(const char *name, const TVMFFIAny *value, int32_t least, int32_t most,
                  int32_t *result) {
    if (value->type_index != kTVMFFIInt) {
        return tkg_raise("TypeError", "%s must be an integer from %d to %d", name, least, most);
    }
    if (value->v_int64 < least || value->v_int64 > most) {
        return tkg_raise("ValueError", "%s is %" PRId64 ", but must be from %d to %d", name,
                         value->v_int64, least, most);
    }
    *result = (int32_t)value->v_int64;
    return true;
}

bool tkg_read_bool(const char *name, const TVMFFIAny *value, bool *result) {
    if (value->type_index != kTVMFFIBool &&
        !(value->type_index == kTVMFFIInt && (uint64_t)value->v_int64 <= 1)) {
        return tkg_raise("TypeError", "%s must be True or False", name);
    }
    *result = value->v_int64 != 0;
    return true;
}

bool tkg_read_choice(const char *name, const TVMFFIAny *value, const char *const *choices,
                     int32_t *result) {
    const char *text = tkg_text_of(value);
    for (int32_t i = 0; text && choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) {
            *result = i;
            return true;
        }
    }
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        const size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s'%s'", i ? " or " : "", choices[i]);
    }
    return text ? tkg_raise("ValueError", "%s is '%s', but must be %s", name, text, list)
                : tkg_raise("TypeError", "%s must be %s", name, list);
}

static label dtype_label(DLDataType dtype) {
    static const char *const families[] = {[kDLInt] = "int",         [kDLUInt] = "uint",
                                           [kDLFloat] = "float",     [kDLBfloat] = "bfloat",
                                           [kDLComplex] = "complex", [kDLBool] = "bool"};
    static const char *const fp8_formats[] = {"e3m4",     "e4m3", "e4m3b11fnuz", "e4m3fn",
                                              "e4m3fnuz", "e5m2", "e5m2fnuz",    "e8m0fnu"};
    label name;
    if (dtype.code >= kDLFloat8_e3m4 && dtype.code <= kDLFloat8_e8m0fnu) {
        snprintf(name.text, sizeof name.text, "float8_%s",
                 fp8_formats[dtype.code - kDLFloat8_e3m4]);
    } else if (dtype.code < sizeof families / sizeof *families && families[dtype.code]) {
        snprintf(name.text, sizeof name.text, "%s%.0d", families[dtype.code],
                 dtype.code == kDLBool ? 0 : dtype.bits);
    } else {
        snprintf(name.text, sizeof name.text, "of another %d-bit type", dtype.bits);
    }
    return name;
}

static label device_label(int32_t device) {
    label name = {"the CPU"};
    if (device != TKG_HOST) {
        snprintf(name.text, sizeof name.text, "cuda:%d", device);
    }
    return name;
}

static bool same_dtype(DLDataType a, DLDataType b) {
    return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

static const DLTensor *tensor_of(const TVMFFIAny *value) {
    if (value->type_index == kTVMFFITensor) {
        return (const DLTensor *)(value->v_obj + 1);
    }
    return value->type_index == kTVMFFIDLTensorPtr ? value->v_ptr : NULL;
}

const DLTensor *tkg_read_tensor(const char *name, const TVMFFIAny *value) {
    const DLTensor *tensor = tensor_of(value);
    if (!tensor) {
        tkg_raise("TypeError", "%s must be a PyTorch, NumPy or CuPy array", name);
    }
    return tensor;
}

static bool read_device(const DLTensor *tensor, tkg_matrix *matrix) {
    switch (tensor->device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
        matrix->device = TKG_HOST;
        return true;
    case kDLCUDA:
    case kDLCUDAManaged:
        matrix->device = tensor->device.device_id;
        return true;
    default:
        return tkg_raise("ValueError",
                         "%s is on a device (DLPack type %d) that is neither the CPU nor CUDA",
                         matrix->name, (int)tensor->device.device_type);
    }
}

enum { NO_AXIS = -1 };

/* Returns the axis whose stride keeps an array from being rows, or else sets their pitch, which is
 * 0 if they are all the first. A dimension of one element may have any stride. */
READER_INLINE int find_pitch(const DLTensor *tensor, int row_dims, bool may_repeat,
                             int64_t *pitch) {
    int axis = tensor->ndim - 1;
    int64_t columns = 1;
    for (; axis >= tensor->ndim - row_dims; columns *= tensor->shape[axis--]) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != columns) {
            return axis;
        }
    }
    *pitch = columns;
    for (int64_t inner_rows = 1; axis >= 0; inner_rows *= tensor->shape[axis--]) {
        if (tensor->shape[axis] == 1) {
            continue;
        }
        if (inner_rows == 1) {
            *pitch = tensor->strides[axis];
        }
        if ((*pitch < columns && !(may_repeat && *pitch == 0)) ||
            tensor->strides[axis] != *pitch * inner_rows) {
            return axis;
        }
    }
    return NO_AXIS;
}

static bool refuse_stride(const char *name, const DLTensor *tensor, int row_dims, int axis) {
    if (axis < tensor->ndim - row_dims) {
        return tkg_raise("ValueError",
                         "%s has stride %" PRId64 " in dimension %d, but its rows must ascend "
                         "evenly without overlap: pass a contiguous array",
                         name, tensor->strides[axis], axis);
    }
    int64_t packed = 1;
    for (int inner = axis + 1; inner < tensor->ndim; inner++) {
        packed *= tensor->shape[inner];
    }
    return tkg_raise("ValueError",
                     "%s has stride %" PRId64 " in dimension %d, but needs %" PRId64
                     ": pass a contiguous array",
                     name, tensor->strides[axis], axis, packed);
}

static bool is_empty(const DLTensor *tensor) {
    for (int axis = 0; axis < tensor->ndim; axis++) {
        if (tensor->shape[axis] == 0) {
            return true;
        }
    }
    return false;
}

static bool breaks_layout(const DLTensor *tensor, tkg_layout layout) {
    int64_t pitch = 0;
    return tensor->strides && !is_empty(tensor) &&
           find_pitch(tensor, layout == TKG_PACKED ? tensor->ndim : 1, layout == TKG_ANY_ROWS,
                      &pitch) != NO_AXIS;
}

bool tkg_scores_need_copy(const TVMFFIAny *value) {
    const DLTensor *tensor = tensor_of(value);
    return tensor && tensor->ndim > 0 && tensor->shape[tensor->ndim - 1] <= TOPKGEN_MAX_WIDTH &&
           breaks_layout(tensor, TKG_ANY_ROWS);
}

bool tkg_ints_need_copy(const TVMFFIAny *value, tkg_layout layout) {
    const DLTensor *tensor = tensor_of(value);
    return tensor && (same_dtype(tensor->dtype, TKG_INT64) ||
                      (same_dtype(tensor->dtype, TKG_INT32) && tensor->ndim > 0 &&
                       breaks_layout(tensor, layout)));
}

bool tkg_is_int64(const TVMFFIAny *value) {
    const DLTensor *tensor = tensor_of(value);
    return tensor && same_dtype(tensor->dtype, TKG_INT64);
}

READER_INLINE bool read_rows(const char *name, const DLTensor *tensor, int row_dims,
                             bool may_repeat, tkg_matrix *matrix) {
    /* An empty array may have no address, which the library would take for an absent argument. */
    static _Alignas(TKG_ALIGNMENT) char never_touched;
    *matrix = (tkg_matrix){.name = name, .data = &never_touched, .rows = 1, .columns = 1};
    const int first = tensor->ndim - row_dims;
    if (first < 0) {
        return tkg_raise("ValueError", "%s must have at least one dimension", name);
    }
    for (int axis = 0; axis < first; axis++) {
        matrix->rows *= tensor->shape[axis];
    }
    for (int axis = 0; axis < row_dims; axis++) {
        matrix->columns *= tensor->shape[first + axis];
    }
    matrix->pitch = matrix->columns;
    matrix->dtype = tensor->dtype;
    if (!read_device(tensor, matrix)) {
        return false;
    }
    if (matrix->rows == 0 || matrix->columns == 0) {
        return true;
    }
    if (!tensor->data) {
        return tkg_raise("ValueError", "%s has no memory behind it", name);
    }
    matrix->data = (char *)tensor->data + tensor->byte_offset;
    const int axis =
        tensor->strides ? find_pitch(tensor, row_dims, may_repeat, &matrix->pitch) : NO_AXIS;
    if (matrix->pitch == 0) {
        matrix->pitch = TOPKGEN_SAME_ROW;
    }
    return axis == NO_AXIS || refuse_stride(name, tensor, row_dims, axis);
}

bool tkg_read_rows(const char *name, const DLTensor *tensor, int row_dims, tkg_matrix *matrix) {
    return read_rows(name, tensor, row_dims, false, matrix);
}

bool tkg_read_matrix(const char *name, const TVMFFIAny *value, tkg_matrix *matrix) {
    const DLTensor *tensor = tkg_read_tensor(name, value);
    return tensor && read_rows(name, tensor, 1, false, matrix);
}

bool tkg_read_any_rows(const char *name, const TVMFFIAny *value, tkg_matrix *matrix) {
    const DLTensor *tensor = tkg_read_tensor(name, value);
    return tensor && read_rows(name, tensor, 1, true, matrix);
}

bool tkg_check_device(const tkg_matrix *matrix, const tkg_matrix *lead) {
    return matrix->device == lead->device ||
           tkg_raise("ValueError", "%s is on %s, but %s is on %s", matrix->name,
                     device_label(matrix->device).text, lead->name,
                     device_label(lead->device).text);
}

bool tkg_check_like(const tkg_matrix *matrix, const tkg_matrix *lead, DLDataType dtype) {
    if (!same_dtype(matrix->dtype, dtype)) {
        return tkg_raise("TypeError", "%s is %s, but must be %s", matrix->name,
                         dtype_label(matrix->dtype).text, dtype_label(dtype).text);
    }
    return tkg_check_device(matrix, lead);
}

bool tkg_read_matrix_like(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                          DLDataType dtype, tkg_matrix *matrix) {
    return tkg_read_matrix(name, value, matrix) && tkg_check_like(matrix, lead, dtype);
}

bool tkg_read_output(const char *name, const TVMFFIAny *value, const tkg_matrix *scores,
                     DLDataType dtype, int64_t columns, tkg_matrix *output) {
    if (!tkg_read_matrix_like(name, value, scores, dtype, output)) {
        return false;
    }
    return (output->rows == scores->rows && output->columns >= columns) ||
           tkg_raise("ValueError",
                     "%s has %" PRId64 " rows of %" PRId64 ", but needs %" PRId64
                     " rows of at least %" PRId64,
                     name, output->rows, output->columns, scores->rows, columns);
}

bool tkg_check_entries(const tkg_matrix *matrix, int64_t count) {
    if (matrix->pitch != matrix->columns) {
        return tkg_raise("ValueError", "%s has gaps between its rows: pass a contiguous array",
                         matrix->name);
    }
    const int64_t size = matrix->rows * matrix->columns;
    return count < 0 || size == count ||
           tkg_raise("ValueError", "%s has %" PRId64 " entries, but needs %" PRId64, matrix->name,
                     size, count);
}

bool tkg_read_entries(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                      int64_t count, tkg_matrix *entries) {
    const DLTensor *tensor = tkg_read_tensor(name, value);
    return tensor && read_rows(name, tensor, tensor->ndim > 0, false, entries) &&
           tkg_check_like(entries, lead, TKG_INT32) && tkg_check_entries(entries, count);
}

bool tkg_read_ints(const char *name, const TVMFFIAny *value, const tkg_matrix *lead, int64_t *count,
                   const int32_t **result) {
    if (tkg_is_none(value)) {
        return true;
    }
    tkg_matrix ints;
    if (!tkg_read_entries(name, value, lead, *count, &ints)) {
        return false;
    }
    *count = ints.rows * ints.columns;
    *result = ints.data;
    return true;
}

bool tkg_read_score_type(const tkg_matrix *scores, int32_t *dtype) {
    static const DLDataType types[] = {[TOPKGEN_F32] = {kDLFloat, 32, 1},
                                       [TOPKGEN_BF16] = {kDLBfloat, 16, 1},
                                       [TOPKGEN_F16] = {kDLFloat, 16, 1}};
    for (*dtype = TOPKGEN_F32; *dtype <= TOPKGEN_F16; ++*dtype) {
        if (same_dtype(scores->dtype, types[*dtype])) {
            return true;
        }
    }
    return tkg_raise("TypeError", "%s is %s, but must be float32, bfloat16 or float16",
                     scores->name, dtype_label(scores->dtype).text);
}

bool tkg_check_fp8(const char *name, DLDataType dtype) {
    return same_dtype(dtype, (DLDataType){kDLFloat8_e4m3fn, 8, 1}) ||
           same_dtype(dtype, (DLDataType){kDLUInt, 8, 1}) ||
           tkg_raise("TypeError", "%s is %s, but must be float8_e4m3fn, or its bits as uint8", name,
                     dtype_label(dtype).text);
}
