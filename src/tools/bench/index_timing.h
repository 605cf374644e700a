/* Times the indexer's calls as timing.h does top-k's, and checks a few rows of what they wrote. */
#ifndef TKG_INDEX_TIMING_H
#define TKG_INDEX_TIMING_H

#include "ops/indexer/operator.h"
#include "tools/bench/index_cases.h"
#include "tools/bench/timing.h"

typedef enum tkg_index_call {
    TKG_INDEX_TOPK,       /* with the workspace that it asks for */
    TKG_INDEX_SMALL_TOPK, /* with at most TKG_SMALL_WORKSPACE_BYTES */
    TKG_INDEX_SCORES
} tkg_index_call;

enum { TKG_SMALL_WORKSPACE_BYTES = 64 << 20 };

/* What the loaded case asks of a GPU. */
typedef struct tkg_index_work {
    tkg_shape shape;
    int64_t key_bytes; /* with their scales */
    double flops;      /* of the dot products in the windows */
    bool scores_fit;   /* whether there is room to time TKG_INDEX_SCORES */
    bool is_huge;      /* a call takes so long that it is timed once */
} tkg_index_work;

typedef struct tkg_index_timer tkg_index_timer;

/* `handle` is a CUDA handle, and outlives the timer. */
topkgen_status tkg_index_timer_create(topkgen_handle *handle, tkg_index_timer **timer);
void tkg_index_timer_destroy(tkg_index_timer *timer);

/* The functions after this one need a case that it has loaded. */
topkgen_status tkg_index_timer_load(tkg_index_timer *timer, const tkg_index_case *of, int32_t k,
                                    tkg_index_work *work);

/* The trial's route is the scorer's. Unless the trial is brief or sets its replays, the GPU is
 * first kept busy until its clock has settled. */
topkgen_status tkg_index_timer_measure(tkg_index_timer *timer, tkg_index_call call,
                                       const tkg_trial *trial, tkg_timing *timing);

/* The time to only read the keys. */
topkgen_status tkg_index_timer_floor(tkg_index_timer *timer, const tkg_trial *trial, double *us);

#endif
