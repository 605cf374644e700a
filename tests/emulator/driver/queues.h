/* Work that waits in streams, and the order in which it runs. */
#ifndef TKG_FAKE_QUEUES_H
#define TKG_FAKE_QUEUES_H

#include "driver.h"

typedef enum work_kind { WORK_LAUNCH, WORK_COPY, WORK_FILL, WORK_EVENT } work_kind;

typedef struct work {
    work_kind kind;
    emu_launch launch;
    fake_sms sms;  /* those of the context that it was launched or captured in */
    bool skipped;  /* a launch that only takes time */
    bool started;  /* a `meet` kernel that is waiting */
    fake_sms held; /* by it */
    void *to;
    const void *from; /* NULL: the payload */
    size_t bytes;
    uint32_t pattern;
    CUevent event;
    struct work *next;
    size_t payload_bytes;
    _Alignas(16) char payload[]; /* a launch's argument, or staged host data */
} work;

typedef struct CUgraph_st {
    work *first, *last;
} work_list;

struct CUstream_st {
    CUcontext context;
    work_list waiting;
    CUgraph capture;
    bool blocking, capture_failed, capture_is_strict;
    struct CUstream_st *next;
};

struct CUevent_st {
    bool timed, recorded, pending;
    double microseconds;
};

extern CUstream fake_streams;

/* Appends a copy. */
CUresult fake_append(work_list *list, const work *item, const void *payload);
void fake_discard(work_list *list);
/* Runs the list to its end, and of the streams only as much as it waits for. */
void fake_finish(work_list *list);

#endif
