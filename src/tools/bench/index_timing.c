/* Times one of the indexer's calls. */
#include <math.h>

#include "core/error.h"
#include "tools/bench/index_timer.h"

enum { REPLAY_US = 2000, BRIEF_REPLAY_US = 500, MOST_LAUNCHES = 128, MOST_BRIEF_LAUNCHES = 48 };

/* The tensor cores draw enough power to lower the clock, which overshoots before it settles. */
enum { PREFILL_WARM_UP_MS = 200, PREFILL_REPLAY_US = 25000, DECODE_WARM_UP_MS = 5 };

typedef struct timed_call {
    topkgen_index_args args;
    const tkg_route *route;
} timed_call;

/* The same place in another copy of the inputs, which start with the keys. */
static const void *in_copy(const timed_call *call, const void *place, const char *copy) {
    return place ? copy + ((const char *)place - (const char *)call->args.keys) : NULL;
}

static topkgen_status enqueue_call(tkg_timer *base, const char *copy, const void *context) {
    const timed_call *call = context;
    topkgen_index_args args = call->args;
    args.keys = copy;
    args.key_scales = in_copy(call, args.key_scales, copy);
    args.q = in_copy(call, args.q, copy);
    args.weights = in_copy(call, args.weights, copy);
    if (!call->route)
        return (args.scores ? topkgen_index_scores : topkgen_index_topk)(base->handle, &args,
                                                                         base->stream);
    return (args.scores ? tkg_index_scores : tkg_index_topk)(
        base->handle, &args, (tkg_override){.route = call->route}, base->stream);
}

/* One buffer serves as the workspace and as the matrix of scores. */
static topkgen_status add_outputs(tkg_index_timer *timer, tkg_index_call call,
                                  topkgen_index_args *args) {
    tkg_timer *base = timer->base;
    size_t bytes = (size_t)(args->rows * args->scores_pitch) * sizeof(float);
    if (call != TKG_INDEX_SCORES) {
        args->select = &timer->select;
        TKG_TRY(topkgen_index_workspace_bytes(base->handle, args, &bytes));
    }
    if (call == TKG_INDEX_SMALL_TOPK && bytes > TKG_SMALL_WORKSPACE_BYTES)
        bytes = TKG_SMALL_WORKSPACE_BYTES;
    TKG_TRY(tkg_reserve_device(base->runtime, &base->device.workspace, bytes));
    if (call == TKG_INDEX_SCORES) {
        args->scores = base->device.workspace.data;
    } else {
        args->workspace = base->device.workspace.data;
        args->workspace_bytes = bytes;
    }
    return TOPKGEN_OK;
}

static tkg_trial sized_for_the_case(const tkg_index_timer *timer, tkg_trial trial) {
    const bool decodes = timer->of.phase == TKG_PHASE_DECODE;
    const double replay_us = decodes ? REPLAY_US : PREFILL_REPLAY_US;
    if (trial.launches == 0)
        trial.launches =
            (int32_t)fmin(ceil((trial.brief ? BRIEF_REPLAY_US : replay_us) / timer->rough_us),
                          trial.brief ? MOST_BRIEF_LAUNCHES : MOST_LAUNCHES);
    if (trial.replays == 0 && !trial.brief)
        trial.warm_up_ms = decodes ? DECODE_WARM_UP_MS : PREFILL_WARM_UP_MS;
    if (trial.replays == 0 && timer->work.is_huge) trial.replays = 1;
    return trial;
}

topkgen_status tkg_index_timer_measure(tkg_index_timer *timer, tkg_index_call call,
                                       const tkg_trial *trial, tkg_timing *timing) {
    tkg_timer *base = timer->base;
    timed_call timed = {timer->args, trial->route};
    tkg_venue venue;
    TKG_TRY(tkg_find_venue(base->handle, base->stream, &venue));
    TKG_TRY(tkg_call_route(&venue, &tkg_indexer, &timer->work.shape, trial->route, &timing->route));
    TKG_TRY(add_outputs(timer, call, &timed.args));
    TKG_TRY(tkg_index_poison(timer, &timed.args));
    const tkg_trial sized = sized_for_the_case(timer, *trial);
    TKG_TRY(tkg_timer_replay(base, &sized, enqueue_call, &timed, &timing->us));
    return tkg_index_check(timer, &timed.args, &timing->right);
}

topkgen_status tkg_index_timer_floor(tkg_index_timer *timer, const tkg_trial *trial, double *us) {
    const size_t key_bytes = TKG_HEAD_DIM + sizeof(float);
    const int32_t keys = (int32_t)(timer->work.key_bytes / (int64_t)key_bytes);
    const tkg_floor_rows rows = {.count = 1,
                                 .lengths = &keys,
                                 .item_bytes = key_bytes,
                                 .live_bytes = timer->work.key_bytes,
                                 .columns = timer->select.k};
    return tkg_timer_read(timer->base, trial, &rows, us);
}
