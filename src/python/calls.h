/* What the functions that topkgen/_native.py calls share, in tvm-ffi's C calling convention. */
#ifndef TKG_PYTHON_CALLS_H
#define TKG_PYTHON_CALLS_H

#include <tvm/ffi/extra/c_env_api.h>

#include "python/values.h"

/* Exports `static bool call_NAME(values, count, result)` under the symbol that tvm-ffi looks up. */
#define TKG_EXPORT(name, least_count)                                                              \
    TOPKGEN_API int __tvm_ffi_##name(void *, const TVMFFIAny *, int32_t, TVMFFIAny *);             \
    TOPKGEN_API int __tvm_ffi_##name(void *self, const TVMFFIAny *values, int32_t count,           \
                                     TVMFFIAny *result) {                                          \
        (void)self;                                                                                \
        const bool done = count >= (least_count)                                                   \
                              ? call_##name(values, count, result)                                 \
                              : tkg_raise("TypeError", #name " lacks arguments");                  \
        return done ? 0 : -1;                                                                      \
    }

/* A call returns None when done. Otherwise it has launched nothing, and returns one of these or the
 * size of the workspace that it wants. */
enum { TKG_NEEDS_HANDLE = -1, TKG_NEEDS_ALIGNED_SCALES = -2, TKG_NEEDS_COPY = -3 };

static inline bool tkg_answer(TVMFFIAny *result, int64_t value) {
    *result = (TVMFFIAny){.type_index = kTVMFFIInt, .v_int64 = value};
    return true;
}

static inline bool tkg_answer_text(TVMFFIAny *result, const char *text) {
    const TVMFFIAny view = {.type_index = kTVMFFIRawStr, .v_c_str = text};
    return TVMFFIAnyViewToOwnedAny(&view, result) == 0;
}

/* Asks for a packed copy of the parameter at this position, in int32 if it holds integers. */
static inline bool tkg_ask_for_copy(TVMFFIAny *result, int position) {
    return tkg_answer(result, TKG_NEEDS_COPY - position);
}

/* A stream may follow a call's parameters. Without one it takes what tvm-ffi got from the arrays.
 */
static inline void *tkg_stream_of(const TVMFFIAny *extras, int32_t count, int32_t device) {
    if (count > 0 && extras->type_index == kTVMFFIInt) {
        return extras->v_ptr;
    }
    return device == TKG_HOST ? NULL : TVMFFIEnvGetStream(kDLCUDA, device);
}

#endif
