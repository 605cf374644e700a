/* Where `topkgen select` runs. It hides whether host memory has to be mirrored on a GPU.
 * Failures are reported on standard error. */
#ifndef TKG_SELECT_BACKEND_H
#define TKG_SELECT_BACKEND_H

#include <stddef.h>

#include "core/backend.h"
#include "tools/cli/select_request.h"

typedef struct tkg_selector {
    topkgen_handle *handle;
    const tkg_runtime *runtime; /* NULL on the CPU */
    const char *name;           /* the GPU's, or the CPU's instruction set */
    void *mirrors[1 + TKG_ARRAY_COUNT + TKG_RESULT_COUNT];
    int mirror_count;
} tkg_selector;

/* Opens the requested back end; for auto, a GPU if one can run `args`. Close it whatever it
 * returns. */
bool tkg_backend_open(tkg_selector *backend, const tkg_select_request *request,
                      const topkgen_args *args);
void tkg_backend_close(tkg_selector *backend);

/* The back end's counterpart of a host buffer, valid until it closes; NULL on failure. */
void *tkg_backend_mirror(tkg_selector *backend, void *host, size_t bytes);

bool tkg_backend_upload(const tkg_selector *backend, void *mirror, const void *host, size_t bytes);
bool tkg_backend_download(const tkg_selector *backend, void *host, const void *mirror,
                          size_t bytes);
bool tkg_backend_select(const tkg_selector *backend, const topkgen_args *args);

#endif
