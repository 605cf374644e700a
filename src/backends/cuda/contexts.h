/* The context that a stream belongs to, and how much of the GPU it has. */
#ifndef TKG_CUDA_CONTEXTS_H
#define TKG_CUDA_CONTEXTS_H

#include "backends/cuda/gpu.h"

bool tkg_current_context_is_on(const tkg_gpu *gpu);

/* Sets limits->clusters from 2 to `largest`, for the current context. */
topkgen_status tkg_ask_cluster_capacity(const tkg_gpu *gpu, int32_t largest, tkg_limits *limits);

/* The back end's `locate` and `narrow`. */
topkgen_status tkg_locate_on_gpu(const tkg_device *device, tkg_place *place);
topkgen_status tkg_narrow_to_context(const tkg_device *device, const tkg_place *place,
                                     tkg_limits *limits);

#endif
