/* The inside of a timer, shared by timing.c, workload.c and floor.c. */
#ifndef TKG_TIMER_H
#define TKG_TIMER_H

#include "backends/cuda/driver.h"
#include "tools/bench/timing.h"

enum { TKG_BENCH_PAGE_SIZE = 64 };

typedef struct tkg_host_buffer {
    void *data;
    size_t capacity;
} tkg_host_buffer;

typedef struct tkg_device_buffer {
    CUdeviceptr address;
    size_t capacity;
} tkg_device_buffer;

struct tkg_timer {
    topkgen_handle *handle;
    CUstream stream;
    CUevent begin, end;
    CUlibrary tools;
    CUkernel floor_kernel;

    struct {
        tkg_host_buffer scores, lengths, page_table, expected, out, shares, times;
    } host;
    struct {
        tkg_device_buffer scores, copies, lengths, page_table, out, plan, workspace, shares, flush;
    } device;

    bool loaded;
    tkg_workload workload;
    topkgen_args args; /* checked, on device pointers, without plan or workspace */
    size_t lead_bytes; /* from the start of a copy of the scores to its first row */
    size_t copy_bytes; /* from one copy to the next */
    size_t out_bytes;
    int64_t live_bytes;
    int32_t copies_made;
};

/* Each loses the buffer's contents if it has to grow. */
topkgen_status tkg_reserve_host(tkg_host_buffer *buffer, size_t bytes);
topkgen_status tkg_reserve_device(tkg_device_buffer *buffer, size_t bytes);

/* Reserves, copies and waits. */
topkgen_status tkg_timer_upload(tkg_timer *timer, tkg_device_buffer *to, const void *from,
                                size_t bytes);

/* Enqueues one call on the timer's stream, reading the copy of the scores that starts there. */
typedef topkgen_status tkg_enqueue(tkg_timer *timer, CUdeviceptr copy, const void *context);

/* The median time of one such call. */
topkgen_status tkg_timer_replay(tkg_timer *timer, const tkg_trial *trial, tkg_enqueue *enqueue,
                                const void *context, double *us);

#endif
