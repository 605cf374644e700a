/* The interface of a back end: something that runs kernels, and knows none of them. */
#ifndef TKG_BACKEND_H
#define TKG_BACKEND_H

#include <stddef.h>

#include "core/registry.h"
#include "topkgen.h"

enum { TKG_LARGEST_CLUSTER = 16, TKG_MAX_PARAMS_BYTES = 640 };

/* What routing knows of a device. */
typedef struct tkg_limits {
    int32_t sm_count;         /* on the CPU, threads */
    int32_t shared_per_block; /* with the opt-in */
    int32_t shared_per_sm;
    int32_t shared_reserved; /* what the driver takes from shared_per_sm for each block */
    int64_t l2_bytes;
    bool pdl;
    bool poses_as_older; /* a mask took its clusters, and so whatever came with them */
    /* Clusters of each size that fit at once with one block an SM, as the driver says. 0 where
     * that size cannot run; clusters[1] is sm_count. */
    int32_t clusters[TKG_LARGEST_CLUSTER + 1];
    /* On a shared GPU, the most SMs that a cluster may need at once. 0 where it is not shared. */
    int32_t cluster_sms;
    const tkg_kernel *kernels; /* those built for its architecture */
    int32_t kernel_count;
} tkg_limits;

/* A back end's own state starts with this. Nothing here changes while it is in use. */
typedef struct tkg_device {
    const tkg_backend *backend;
    const tkg_arch *arch; /* the built one that it runs */
    tkg_limits limits;
    char name[128];
    char driver[32]; /* a version, or "" */
    char remedy[64]; /* if its arch is PTX, how to get machine code */
    int32_t ordinal;
    int32_t capability; /* 90 for 9.0 */
    size_t memory_bytes;
} tkg_device;

/* Where a call runs. */
typedef struct tkg_place {
    void *stream;
    void *context;       /* the back end's */
    uint64_t context_id; /* 0 for the device's own; any other is never given twice */
} tkg_place;

enum { TKG_TILE_MAP_BYTES = 128 };

/* An array that a GPU's copy engine reads in tiles. Axes start from the innermost. */
typedef struct tkg_tiling {
    const void *base;
    uint64_t extents[3];
    uint64_t pitches[2]; /* of the outer axes, in bytes */
    uint32_t tile[3];
    /* If so, a tile has NaN where it leaves the array. If not, the elements are bytes, that part is
     * 0, and the tile is swizzled for the tensor cores. */
    bool of_floats;
} tkg_tiling;

/* The cluster is (1, grid_y, 1). On the CPU, up to `threads` threads share the blocks, and each
 * gets `shared_bytes` from the heap. */
typedef struct tkg_launch {
    const tkg_kernel *kernel; /* one of the device's */
    uint32_t grid_x, grid_y, threads, shared_bytes;
    bool pdl;
    /* A cluster's blocks may share SMs. If not, it waits for an SM each, and where several of them
     * would fit one, even for both SMs of a pair. */
    bool packs;
    /* params starts with this many places of TKG_TILE_MAP_BYTES. Each holds a tkg_tiling, which the
     * kernel receives as a simt_tile_map. */
    int32_t tilings;
    _Alignas(16) unsigned char params[TKG_MAX_PARAMS_BYTES]; /* its only argument, by value */
} tkg_launch;

typedef enum tkg_direction { TKG_TO_DEVICE, TKG_TO_HOST, TKG_ON_DEVICE } tkg_direction;

/* Some of a device's SMs, with a stream whose kernels run only on them: a green context. */
typedef struct tkg_partition {
    void *context, *stream;
    int32_t sm_count;
} tkg_partition;

/* Memory, streams, events and graphs, which only the tools use. They act on the device that the
 * thread has entered. Each function that ends something accepts NULL. */
typedef struct tkg_runtime {
    bool (*may_have_devices)(void); /* also if a driver is there, but cannot say */
    topkgen_status (*enter)(const tkg_device *device);
    void (*leave)(void);

    topkgen_status (*allocate)(void **memory, size_t bytes);
    void (*release)(void *memory);
    /* A source on the host may change as soon as it returns. */
    topkgen_status (*copy)(void *to, const void *from, size_t bytes, tkg_direction direction,
                           void *stream);
    /* Writes `count` elements of 1 or 4 bytes. */
    topkgen_status (*fill)(void *to, uint32_t value, size_t element, size_t count, void *stream);

    topkgen_status (*create_stream)(void **stream);
    void (*destroy_stream)(void *stream);
    topkgen_status (*await_stream)(void *stream);

    /* Splits off at least `sm_count` SMs as engines do, and takes those or the remainder. Destroy
     * it even if this fails. */
    topkgen_status (*create_partition)(int32_t sm_count, bool remainder, tkg_partition *partition);
    void (*destroy_partition)(tkg_partition *partition);

    topkgen_status (*create_event)(void **event);
    void (*destroy_event)(void *event);
    topkgen_status (*record_event)(void *event, void *stream);
    /* Waits for `end`. */
    topkgen_status (*elapsed_ms)(void *begin, void *end, float *ms);

    topkgen_status (*begin_capture)(void *stream);
    /* Ends the capture in any case; `status` is that of what was captured. */
    topkgen_status (*end_capture)(void *stream, topkgen_status status, void **graph);
    topkgen_status (*replay)(void *graph, void *stream);
    void (*destroy_graph)(void *graph);
} tkg_runtime;

struct tkg_backend {
    bool tuned;                 /* whether tables choose its routes */
    const tkg_runtime *runtime; /* NULL if it works on host memory, before its launch returns */

    /* Loads the kernels of `arch`, or for NULL the best that run there. `options` is checked.
     * Whatever it leaves in `device` needs closing, even after a failure. */
    topkgen_status (*open)(const tkg_target *target, const topkgen_options *options,
                           const char *arch, tkg_device **device);
    void (*close)(tkg_device *device);

    /* These may be called in a capture. They allocate nothing on a GPU, but for kernels that the
     * driver loads in a context's first call. A back end without contexts has only `launch`. */

    /* Fills in the rest of a place that has its stream. */
    topkgen_status (*locate)(const tkg_device *device, tkg_place *place);
    /* Lowers the device's SMs and clusters to those of a place whose context_id is not 0. */
    topkgen_status (*narrow)(const tkg_device *device, const tkg_place *place, tkg_limits *limits);
    /* In order. */
    topkgen_status (*launch)(const tkg_device *device, tkg_launch *launches, int count,
                             const tkg_place *place);
};

static inline topkgen_status tkg_locate(const tkg_device *device, void *stream, tkg_place *place) {
    *place = (tkg_place){.stream = stream};
    return device->backend->locate ? device->backend->locate(device, place) : TOPKGEN_OK;
}

/* For a launch that needs no route. */
static inline topkgen_status tkg_launch_on(const tkg_device *device, tkg_launch *launch,
                                           void *stream) {
    tkg_place place;
    const topkgen_status status = tkg_locate(device, stream, &place);
    return status == TOPKGEN_OK ? device->backend->launch(device, launch, 1, &place) : status;
}

#endif
