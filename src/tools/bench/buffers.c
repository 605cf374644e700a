#include "tools/bench/buffers.h"

#include <stdlib.h>

#include "core/error.h"

enum { MOST_HEADROOM = 256 << 20 };

/* Doubles, so that a rising series of sizes reallocates seldom. */
static size_t with_headroom(size_t bytes) {
    return bytes + (bytes < MOST_HEADROOM ? bytes : MOST_HEADROOM) + 16;
}

topkgen_status tkg_reserve_host(tkg_buffer *buffer, size_t bytes) {
    if (buffer->data && bytes <= buffer->capacity) return TOPKGEN_OK;
    free(buffer->data);
    buffer->capacity = with_headroom(bytes);
    buffer->data = malloc(buffer->capacity);
    if (buffer->data) return TOPKGEN_OK;
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
}

topkgen_status tkg_reserve_device(const tkg_runtime *runtime, tkg_buffer *buffer, size_t bytes) {
    if (buffer->data && bytes <= buffer->capacity) return TOPKGEN_OK;
    runtime->release(buffer->data);
    buffer->capacity = with_headroom(bytes);
    return runtime->allocate(&buffer->data, buffer->capacity);
}

topkgen_status tkg_upload(const tkg_runtime *runtime, tkg_buffer *to, const void *from,
                          size_t bytes, void *stream) {
    TKG_TRY(tkg_reserve_device(runtime, to, bytes));
    TKG_TRY(runtime->copy(to->data, from, bytes, TKG_TO_DEVICE, stream));
    return runtime->await_stream(stream);
}
