/* The inside of a timer, which timer.c gives to the code that loads and times each operator. */
#ifndef TKG_TIMER_H
#define TKG_TIMER_H

#include "tools/bench/buffers.h"
#include "tools/bench/timing.h"

enum { TKG_BENCH_PAGE_SIZE = 64, TKG_POISON = 0xA5 };

struct tkg_timer {
    topkgen_handle *handle;
    const tkg_runtime *runtime;
    void *stream;
    void *begin, *end; /* events */

    struct {
        tkg_buffer scores, lengths, page_table, expected, out, shares, times;
    } host;
    struct {
        tkg_buffer scores, copies, lengths, page_table, out, plan, workspace, shares, flush, row;
    } device;

    bool loaded;
    tkg_workload workload;
    topkgen_args args;    /* checked, on device pointers, without plan or workspace */
    size_t lead_bytes;    /* from the start of a copy of the scores to its first row */
    size_t copy_bytes;    /* from one copy to the next */
    size_t out_bytes;     /* of all outputs, which follow each other in one buffer */
    size_t row_out_bytes; /* that a call writes for each row */
    int64_t live_bytes;
    int32_t copies_made;
    int64_t table_pages; /* in the page table that was last uploaded */
};

/* Of the top-k scores that were loaded last. */
bool tkg_rows_are_full(const tkg_timer *timer);

/* Enqueues one call on the timer's stream, reading the copy of the scores that starts there. */
typedef topkgen_status tkg_enqueue(tkg_timer *timer, const char *copy, const void *context);

/* The median time of one such call. */
topkgen_status tkg_timer_replay(tkg_timer *timer, const tkg_trial *trial, tkg_enqueue *enqueue,
                                const void *context, double *us);

/* What the floor reads in each copy, and the integers that it writes for a row. */
typedef struct tkg_floor_rows {
    int64_t count, pitch;   /* in items */
    const int32_t *lengths; /* on the host */
    size_t item_bytes;
    int64_t live_bytes;
    int64_t columns;
} tkg_floor_rows;

/* tkg_timer_floor() of any rows. */
topkgen_status tkg_timer_read(tkg_timer *timer, const tkg_trial *trial, const tkg_floor_rows *rows,
                              double *us);

#endif
