/* The CUDA driver, found at run time: `TKG_CUDA(cuMemAlloc, &pointer, bytes)`. */
#ifndef TKG_CUDA_DRIVER_H
#define TKG_CUDA_DRIVER_H

#include <stdbool.h>

#include "backends/cuda/abi.h"
#include "core/backend.h"

/* X(name, symbol's suffix, version of its PFN_ type, parameters). dlsym() knows nothing of the
 * renames in cuda.h, so each entry pins one exported symbol to its type. */
#define TKG_CUDA_FUNCTIONS(X)                                                                      \
    X(cuInit, "", 2000, (unsigned))                                                                \
    X(cuDriverGetVersion, "", 2020, (int *))                                                       \
    X(cuGetErrorName, "", 6000, (CUresult, const char **))                                         \
    X(cuGetErrorString, "", 6000, (CUresult, const char **))                                       \
    X(cuDeviceGetCount, "", 2000, (int *))                                                         \
    X(cuDeviceGet, "", 2000, (CUdevice *, int))                                                    \
    X(cuDeviceGetName, "", 2000, (char *, int, CUdevice))                                          \
    X(cuDeviceGetAttribute, "", 2000, (int *, CUdevice_attribute, CUdevice))                       \
    X(cuDeviceTotalMem, "_v2", 3020, (size_t *, CUdevice))                                         \
    X(cuDevicePrimaryCtxRetain, "", 7000, (CUcontext *, CUdevice))                                 \
    X(cuDevicePrimaryCtxRelease, "_v2", 11000, (CUdevice))                                         \
    X(cuCtxGetCurrent, "", 4000, (CUcontext *))                                                    \
    X(cuCtxPushCurrent, "_v2", 4000, (CUcontext))                                                  \
    X(cuCtxPopCurrent, "_v2", 4000, (CUcontext *))                                                 \
    X(cuCtxGetDevice, "", 2000, (CUdevice *))                                                      \
    X(cuCtxGetId, "", 12000, (CUcontext, unsigned long long *))                                    \
    X(cuCtxFromGreenCtx, "", 12040, (CUcontext *, CUgreenCtx))                                     \
    X(cuCtxGetDevResource, "", 12040, (CUcontext, CUdevResource *, CUdevResourceType))             \
    X(cuDeviceGetDevResource, "", 12040, (CUdevice, CUdevResource *, CUdevResourceType))           \
    X(cuDevSmResourceSplitByCount, "", 12040,                                                      \
      (CUdevResource *, unsigned *, const CUdevResource *, CUdevResource *, unsigned, unsigned))   \
    X(cuDevResourceGenerateDesc, "", 12040, (CUdevResourceDesc *, CUdevResource *, unsigned))      \
    X(cuGreenCtxCreate, "", 12040, (CUgreenCtx *, CUdevResourceDesc, CUdevice, unsigned))          \
    X(cuGreenCtxDestroy, "", 12040, (CUgreenCtx))                                                  \
    X(cuLibraryLoadData, "", 12000,                                                                \
      (CUlibrary *, const void *, CUjit_option *, void **, unsigned, CUlibraryOption *, void **,   \
       unsigned))                                                                                  \
    X(cuLibraryUnload, "", 12000, (CUlibrary))                                                     \
    X(cuLibraryGetKernel, "", 12000, (CUkernel *, CUlibrary, const char *))                        \
    X(cuKernelGetFunction, "", 12000, (CUfunction *, CUkernel))                                    \
    X(cuKernelSetAttribute, "", 12000, (CUfunction_attribute, int, CUkernel, CUdevice))            \
    X(cuOccupancyMaxActiveClusters, "", 11070, (int *, CUfunction, const CUlaunchConfig *))        \
    X(cuLaunchKernelEx, "", 11060, (const CUlaunchConfig *, CUfunction, void **, void **))         \
    X(cuTensorMapEncodeTiled, "", 12000,                                                           \
      (CUtensorMap *, CUtensorMapDataType, uint32_t, void *, const uint64_t *, const uint64_t *,   \
       const uint32_t *, const uint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,              \
       CUtensorMapL2promotion, CUtensorMapFloatOOBfill))                                           \
    X(cuMemAlloc, "_v2", 3020, (CUdeviceptr *, size_t))                                            \
    X(cuMemFree, "_v2", 3020, (CUdeviceptr))                                                       \
    X(cuMemcpyHtoDAsync, "_v2", 3020, (CUdeviceptr, const void *, size_t, CUstream))               \
    X(cuMemcpyDtoHAsync, "_v2", 3020, (void *, CUdeviceptr, size_t, CUstream))                     \
    X(cuMemcpyDtoDAsync, "_v2", 3020, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                \
    X(cuMemsetD8Async, "", 3020, (CUdeviceptr, unsigned char, size_t, CUstream))                   \
    X(cuMemsetD32Async, "", 3020, (CUdeviceptr, unsigned, size_t, CUstream))                       \
    X(cuStreamCreate, "", 2000, (CUstream *, unsigned))                                            \
    X(cuStreamDestroy, "_v2", 4000, (CUstream))                                                    \
    X(cuStreamSynchronize, "", 2000, (CUstream))                                                   \
    X(cuStreamGetCtx, "", 9020, (CUstream, CUcontext *))                                           \
    X(cuStreamGetGreenCtx, "", 12040, (CUstream, CUgreenCtx *))                                    \
    X(cuStreamBeginCapture, "_v2", 10010, (CUstream, CUstreamCaptureMode))                         \
    X(cuStreamEndCapture, "", 10000, (CUstream, CUgraph *))                                        \
    X(cuEventCreate, "", 2000, (CUevent *, unsigned))                                              \
    X(cuEventDestroy, "_v2", 4000, (CUevent))                                                      \
    X(cuEventRecord, "", 2000, (CUevent, CUstream))                                                \
    X(cuEventSynchronize, "", 2000, (CUevent))                                                     \
    X(cuEventElapsedTime, "", 2000, (float *, CUevent, CUevent))                                   \
    X(cuGraphInstantiateWithFlags, "", 11040, (CUgraphExec *, CUgraph, unsigned long long))        \
    X(cuGraphLaunch, "", 10000, (CUgraphExec, CUstream))                                           \
    X(cuGraphExecDestroy, "", 10000, (CUgraphExec))                                                \
    X(cuGraphDestroy, "", 10000, (CUgraph))

typedef struct tkg_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator, not an expression */
#define TKG_CUDA_MEMBER(name, suffix, version, parameters) CUresult(*name) parameters;
    TKG_CUDA_FUNCTIONS(TKG_CUDA_MEMBER)
#undef TKG_CUDA_MEMBER
} tkg_driver;

/* Valid once tkg_driver_load() has succeeded, as it has wherever a CUDA handle exists. */
extern tkg_driver tkg_cuda;

/* Opens and initialises the driver, once for all threads. Fails with TOPKGEN_NO_DEVICE. */
topkgen_status tkg_driver_load(void);

/* False only without a driver, or with one that says that it has no GPU. */
bool tkg_driver_may_have_gpus(void);

/* TOPKGEN_OK for CUDA_SUCCESS; otherwise records "`what` failed: ..." as the last error. */
topkgen_status tkg_cuda_status(CUresult result, const char *what);

/* Calls the driver and gives a topkgen_status. */
#define TKG_CUDA(name, ...) tkg_cuda_status(tkg_cuda.name(__VA_ARGS__), #name)

enum { TKG_CUDA_ATTRIBUTES = 3 };

/* The driver's form of a launch. The result points into `attributes`. */
CUlaunchConfig tkg_cuda_config(const tkg_launch *launch, CUstream stream,
                               CUlaunchAttribute attributes[TKG_CUDA_ATTRIBUTES]);

#endif
