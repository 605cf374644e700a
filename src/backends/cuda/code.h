/* Which of a build's code runs on a GPU, and loading it. */
#ifndef TKG_CUDA_CODE_H
#define TKG_CUDA_CODE_H

#include "backends/cuda/gpu.h"

/* Sets the device's capability and arch: the one named `only`, or for NULL the best, which is
 * PTX only if no machine code runs there. */
topkgen_status tkg_find_code(const tkg_target *target, const char *only, tkg_gpu *gpu);

/* Fills gpu->libraries and gpu->kernels. */
topkgen_status tkg_load_images(tkg_gpu *gpu);

/* Fails with `status`, adding to the last error what was loaded and which driver that needs. */
topkgen_status tkg_explain_load_failure(const tkg_target *target, const tkg_gpu *gpu,
                                        topkgen_status status);

#endif
