/* A libcuda.so.1 for tests, which runs the real kernels on the emulator. `ninja fake-driver`, then
 *
 *   LD_LIBRARY_PATH=build/tests/fake build/bin/topkgen verify --small     any program, or Python
 *   build/tests/fake-sanitized/topkgen verify --small                     under ASan and UBSan
 *
 * The second is the command line built with the sanitizers, for every architecture and k.
 *
 *   TKG_FAKE_GPU=NAME          h100 (the default), a100, l40 (99 KB, no clusters), rtx5090 (99 KB),
 *                              b200, future (which runs PTX) or none
 *   TKG_FAKE_SMS=N             that many SMs
 *   TKG_FAKE_CLUSTERS=0        no cluster fits, as on some MIG slices
 *   TKG_FAKE_DRIVER=N          its CUDA version; below 13000, cuStreamGetCtx refuses green streams
 *   TKG_FAKE_GREEN=0           no green context can be created
 *   CUDA_LAUNCH_BLOCKING=1     all work runs at once, so no two kernels overlap
 *   TKG_FAKE_GRAPH_LAUNCHES=N  a replay runs only its first N kernels, which hurries benchmarks
 *   TKG_FAKE_TRACE=1           prints each launch
 *
 * emulator.h has more. Device images are ignored: kernels are found by name. Device pointers are
 * host pointers, and kernels accept any host memory too. Work on the NULL stream runs at once; on
 * other streams it runs when something waits for it. Times are made up. */
#ifndef TKG_FAKE_DRIVER_H
#define TKG_FAKE_DRIVER_H

#include "backends/cuda/driver.h"
#include "emulator.h"
#include "sms.h"

/* Each entry point has the type and the symbol that the library expects. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator, not an expression */
#define FAKE_DECLARE(name, suffix, version, parameters)                                            \
    __attribute__((visibility("default"))) CUresult name parameters __asm__(#name suffix);
/* NOLINTEND(bugprone-macro-parentheses) */
TKG_CUDA_FUNCTIONS(FAKE_DECLARE)
/* For the tests that play an application. */
FAKE_DECLARE(cuCtxSetCurrent, "", 4000, (CUcontext))
#undef FAKE_DECLARE

enum {
    FAKE_NOT_INITIALIZED = 3,
    FAKE_ILLEGAL_STATE = 401,
    FAKE_NOT_READY = 600,
    FAKE_CAPTURE_UNSUPPORTED = 900,
    FAKE_CAPTURE_INVALIDATED = 901,
    FAKE_INVALID_CLUSTER_SIZE = 912,
    FAKE_INVALID_RESOURCE_CONFIGURATION = 915
};

enum { FAKE_RESERVED_SHARED = 1024 };

typedef struct fake_gpu {
    const char *key, *name;
    int major, minor, sm_count, shared_per_block, threads_per_sm;
    int largest_cluster; /* 0 without cluster launch */
    uint8_t gpcs[16];    /* the SMs of each, ended by 0 */
} fake_gpu;

/* One kernel of the variant space, and the emulated kernel that serves it. */
typedef struct fake_stand_in {
    const char *name, *emulated;
    uint32_t k; /* 0: any */
    int major, minor;
    uint32_t minors; /* as in tkg_arch */
    bool has_ptx;
    bool pdl;
} fake_stand_in;

extern const fake_stand_in fake_stand_ins[]; /* ended by a NULL name */
extern fake_gpu fake_device;

int fake_setting(const char *name, int otherwise);
int fake_driver_version(void);
CUresult fake_check_device(CUdevice device);
size_t fake_free_bytes(void);

/* Each gives NULL if there is none. A default stream belongs to the current one. */
CUcontext fake_current_context(void);
CUcontext fake_stream_context(CUstream stream);
const fake_sms *fake_context_sms(CUcontext context);
/* Notes that one of its streams was created (1) or destroyed (-1). */
void fake_count_stream(CUcontext context, int change);

/* Holds the driver's one lock until the function returns. */
int fake_lock(void);
void fake_unlock(const int *held);
#define FAKE_LOCKED __attribute__((cleanup(fake_unlock))) const int fake_held = fake_lock()

/* Says why on standard error, which a real driver does not. */
__attribute__((format(printf, 2, 3))) CUresult fake_refuse(CUresult result, const char *format,
                                                           ...);

/* Copies the launch and its argument. */
CUresult fake_enqueue_launch(CUstream stream, const emu_launch *launch);

#endif
