#include "ops/topk/check/plans.h"

#include <stdlib.h>

#include "core/error.h"
#include "ops/topk/check/problem.h"
#include "templates/ops/topk/params.h"

enum { DAMAGED_ENTRIES = 3 };

static int32_t entries_of(const tkg_problem *problem) {
    return 2 * ((int32_t)problem->shape.rows + 1);
}

static size_t plan_bytes(const tkg_problem *problem) {
    return (size_t)entries_of(problem) * sizeof(int32_t);
}

static const tkg_runtime *runtime_of(const tkg_trial *trial) {
    return tkg_handle_device(trial->handle)->backend->runtime;
}

static topkgen_status plan_for(const tkg_trial *trial, const topkgen_args *args) {
    const tkg_route *route = trial->override.route;
    if (!route) return topkgen_plan(trial->handle, args, trial->plan, trial->stream);
    return tkg_plan_route(trial->handle, args, route, trial->plan, trial->stream);
}

static topkgen_status make_fresh(const tkg_trial *trial) {
    const topkgen_args args = tkg_topk_problem_args(trial->problem, trial->memory);
    return plan_for(trial, &args);
}

static topkgen_status upload_random(const tkg_trial *trial, int32_t *to, int32_t count,
                                    tkg_random *random, int32_t least, int32_t most) {
    int32_t *values = malloc((size_t)count * sizeof *values);
    if (!values) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    for (int32_t i = 0; i < count; i++)
        values[i] = tkg_random_between(random, least, most);
    const topkgen_status status = runtime_of(trial)->copy(
        to, values, (size_t)count * sizeof *values, TKG_TO_DEVICE, trial->stream);
    free(values);
    return status;
}

static topkgen_status make_stale(const tkg_trial *trial, tkg_random *random) {
    const tkg_runtime *runtime = runtime_of(trial);
    topkgen_args args = tkg_topk_problem_args(trial->problem, trial->memory);
    void *lengths = NULL;
    TKG_TRY(runtime->allocate(&lengths, (size_t)args.rows * sizeof(int32_t)));
    args.lengths = lengths;
    args.row_ends = args.seq_lens = NULL;
    args.next_n = args.compress_ratio = 0;
    topkgen_status status =
        upload_random(trial, lengths, (int32_t)args.rows, random, 0, (int32_t)args.width);
    if (status == TOPKGEN_OK) status = plan_for(trial, &args);
    if (status == TOPKGEN_OK) status = runtime->await_stream(trial->stream);
    runtime->release(lengths);
    return status;
}

static topkgen_status spoil(const tkg_trial *trial, tkg_plan_kind kind, tkg_random *random) {
    const int32_t rows = (int32_t)trial->problem->shape.rows;
    const int32_t entries = entries_of(trial->problem);
    int32_t *plan = trial->plan;
    if (tkg_random_one_in(random, 2))
        TKG_TRY(upload_random(trial, plan, entries, random, INT32_MIN, INT32_MAX));
    else
        TKG_TRY(upload_random(trial, plan, entries, random, -1,
                              tkg_random_between(random, 0, rows + 1)));
    if (kind == TKG_PLAN_STALE) return make_stale(trial, random);
    if (kind != TKG_PLAN_DAMAGED) return TOPKGEN_OK;
    TKG_TRY(make_fresh(trial));
    for (int i = 0; i < DAMAGED_ENTRIES; i++)
        TKG_TRY(upload_random(trial, plan + tkg_random_between(random, 0, entries - 1), 1, random,
                              -1, rows));
    return TOPKGEN_OK;
}

/* Whether it names each row once, roughly from the longest down. */
static bool is_sound(const tkg_problem *problem, const int32_t *plan) {
    const int32_t rows = (int32_t)problem->shape.rows;
    int32_t shortest = TOPKGEN_MAX_WIDTH;
    for (int32_t slot = 0; slot < rows; slot++) {
        const int32_t row = plan[(2 * slot) + TKG_PLAN_ROW_IN_SLOT];
        if (row < 0 || row >= rows || plan[(2 * row) + TKG_PLAN_SLOT_OF_ROW] != slot) return false;
        const int32_t length = problem->live_lengths[row];
        if (length > (2 * shortest) + problem->shape.k) return false;
        if (length < shortest) shortest = length;
    }
    return plan[TKG_PLAN_TEAM_ROWS] >= 0 && plan[TKG_PLAN_TEAM_ROWS] <= rows;
}

static const char *fault(const tkg_problem *problem, const void *plan) {
    return is_sound(problem, plan) ? NULL : "the plan does not list each row once, longest first";
}

const tkg_plan_checker tkg_topk_plan_checker = {
    .level = &tkg_topk_plan,
    .bytes = plan_bytes,
    .make = make_fresh,
    .spoil = spoil,
    .fault = fault,
};
