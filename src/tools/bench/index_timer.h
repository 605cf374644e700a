/* The inside of the indexer's timer, shared by index_workload.c, index_check.c and
 * index_timing.c. */
#ifndef TKG_INDEX_TIMER_H
#define TKG_INDEX_TIMER_H

#include "tools/bench/index_inputs.h"
#include "tools/bench/index_timing.h"
#include "tools/bench/timer.h"

enum { TKG_CHECKED_ROWS = 3 };

/* The parts of the timer's `lengths`, on the host and the device. Each has an entry a row. */
enum { TKG_ROW_STARTS, TKG_ROW_ENDS, TKG_ROW_REQUESTS, TKG_SEQ_LENS, TKG_ROW_ARRAYS };

struct tkg_index_timer {
    tkg_timer *base; /* its device.scores holds the keys, and then all else that a call reads */
    tkg_index_inputs inputs;

    tkg_index_case of;
    tkg_index_work work;
    double rough_us;
    topkgen_index_args args; /* on the first copy of the inputs, without outputs */
    topkgen_args select;

    /* The checked rows' scores are in base->host.scores, and their winners in host.expected. */
    bool has_expected;
    bool expected_is_right;
};

static inline const int32_t *tkg_row_array(const tkg_index_timer *timer, const tkg_buffer *lengths,
                                           int array) {
    return (const int32_t *)lengths->data + (size_t)array * (size_t)timer->of.rows;
}

/* Of the checked rows, in the output of a call with these arguments. Poison it before the call. */
topkgen_status tkg_index_poison(tkg_index_timer *timer, const topkgen_index_args *args);
topkgen_status tkg_index_check(tkg_index_timer *timer, const topkgen_index_args *args, bool *right);

#endif
