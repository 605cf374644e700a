/* Memory that only grows. Growing loses its contents. */
#ifndef TKG_BUFFERS_H
#define TKG_BUFFERS_H

#include "core/backend.h"

typedef struct tkg_buffer {
    void *data;
    size_t capacity;
} tkg_buffer;

topkgen_status tkg_reserve_host(tkg_buffer *buffer, size_t bytes);
topkgen_status tkg_reserve_device(const tkg_runtime *runtime, tkg_buffer *buffer, size_t bytes);

/* Reserves, copies and waits. */
topkgen_status tkg_upload(const tkg_runtime *runtime, tkg_buffer *to, const void *from,
                          size_t bytes, void *stream);

#endif
