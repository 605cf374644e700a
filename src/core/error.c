#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[TKG_MESSAGE_SIZE];

topkgen_status tkg_fail(topkgen_status status, const char *format, ...) {
    char message[TKG_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, sizeof message);
    return status;
}

const char *topkgen_last_error(void) {
    return last_error;
}

const char *topkgen_status_name(topkgen_status status) {
    switch (status) {
    case TOPKGEN_OK:
        return "TOPKGEN_OK";
    case TOPKGEN_INVALID_ARGUMENT:
        return "TOPKGEN_INVALID_ARGUMENT";
    case TOPKGEN_NO_DEVICE:
        return "TOPKGEN_NO_DEVICE";
    case TOPKGEN_NOT_BUILT:
        return "TOPKGEN_NOT_BUILT";
    case TOPKGEN_BAD_TABLE:
        return "TOPKGEN_BAD_TABLE";
    case TOPKGEN_OUT_OF_MEMORY:
        return "TOPKGEN_OUT_OF_MEMORY";
    case TOPKGEN_CUDA_ERROR:
        return "TOPKGEN_CUDA_ERROR";
    }
    return "unknown status";
}
