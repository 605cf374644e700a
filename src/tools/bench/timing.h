/* Times calls on a GPU, as many launches in one graph, and checks what they wrote.
 * Failures are reported as the library's are: a status, and topkgen_last_error(). */
#ifndef TKG_TIMING_H
#define TKG_TIMING_H

#include <stdbool.h>
#include <stdint.h>

#include "ops/topk/operator.h"
#include "tools/common/scores.h"
#include "topkgen.h"

/* Moves the winners relative to the first sample that the table's route takes of a row. */
typedef enum tkg_decoy {
    TKG_DECOY_NONE,
    TKG_DECOY_SAMPLED,  /* the sampled scores are raised above all others */
    TKG_DECOY_UNSAMPLED /* they are lowered below all others */
} tkg_decoy;

/* A call with per-row lengths and a fused page table, unless it is bare. Zero is the default of all
 * after k. */
typedef struct tkg_workload {
    int64_t rows;
    int32_t width, k, dtype;
    tkg_length_pattern lengths;
    tkg_distribution scores;
    tkg_decoy decoy;
    int32_t ties, zeros, pool_size, order, smallest, nan, drop_masked, keep_first, keep_last;
    int32_t page_stride;
    bool int64, values, counts; /* out_int64 in place of out; out_values; out_counts */
    bool bare;                  /* no page table, and no lengths if every row is full */
    bool unaligned;             /* an odd pitch, from one element past an aligned address */
    const int32_t *row_lengths; /* NULL, or each row's, from 0 to width, in place of the pattern */
} tkg_workload;

/* One way to time the loaded workload. Zero is every field's default. */
typedef struct tkg_trial {
    const tkg_route *route; /* must fit tkg_timer_shape(); NULL is the public call */
    bool planned;           /* pass a plan, made outside the timing */
    bool cold;              /* rotate over copies of the scores, and flush L2 before a replay */
    int32_t replays;        /* of the graph, whose median counts; 0 means 7 */
    int32_t launches;       /* in the graph; 0 means as many as suit the workload's size */
    int32_t warm_up_ms;     /* of replays before those that count */
    bool brief;             /* a shorter graph and 3 replays, for ranking many routes */
} tkg_trial;

typedef struct tkg_timing {
    double us;       /* a call */
    bool right;      /* the outputs, poisoned beforehand, equal the CPU back end's */
    tkg_route route; /* the one that ran */
} tkg_timing;

enum { TKG_MAX_SWEPT_ROUTES = 2 * TKG_MAX_CANDIDATES + 1 };

/* `own`, and then every other candidate of its operator, with and without PDL; returns how many. */
int tkg_routes_to_sweep(const tkg_route *own, const tkg_shape *shape, const tkg_limits *limits,
                        tkg_route routes[TKG_MAX_SWEPT_ROUTES]);

/* Owns a stream and buffers, which only grow. For use by the thread that created it. */
typedef struct tkg_timer tkg_timer;

/* `handle` is a CUDA handle, and outlives the timer. */
topkgen_status tkg_timer_create(topkgen_handle *handle, tkg_timer **timer);
void tkg_timer_destroy(tkg_timer *timer);

/* Generates and uploads a workload. The scores are kept if only k or the call's options
 * differ from the last one's, so vary those innermost. */
topkgen_status tkg_timer_load(tkg_timer *timer, const tkg_workload *workload);

/* The loaded workload as routing sees it. A route is given any workspace that it asks for. */
tkg_shape tkg_timer_shape(const tkg_timer *timer, bool planned);

/* Bytes of live scores in the loaded workload. */
int64_t tkg_timer_live_bytes(const tkg_timer *timer);

/* A replay takes up to 3 ms for inputs of up to 1 GiB, and a third of that when brief. */
topkgen_status tkg_timer_measure(tkg_timer *timer, const tkg_trial *trial, tkg_timing *timing);

/* The time to only read each live score and write each row's outputs, with the best of a few
 * launch shapes. The trial's route and plan do not matter. */
topkgen_status tkg_timer_floor(tkg_timer *timer, const tkg_trial *trial, double *us);

#endif
