#include "tools/check/device.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"

enum { DAMAGED_ENTRIES = 3 };

topkgen_status tkg_device_problem_open(const tkg_runtime *runtime, tkg_problem *problem,
                                       void *stream, tkg_device_problem *device) {
    *device = (tkg_device_problem){.problem = problem, .runtime = runtime, .stream = stream};
    for (int id = 0; id < TKG_ARRAY_COUNT; id++) {
        const tkg_array *array = &problem->arrays[id];
        if (array->bytes == 0) continue;
        TKG_TRY(device->runtime->allocate((void **)&device->memory.at[id], array->bytes));
        for (size_t span = 0; span < array->spans && id >= TKG_OUTPUT_COUNT; span++) {
            const size_t at = span * array->pitch_bytes;
            TKG_TRY(device->runtime->copy(device->memory.at[id] + at, problem->host.at[id] + at,
                                          array->span_bytes, TKG_TO_DEVICE, stream));
        }
    }
    const size_t pairs = (size_t)problem->of.rows + 1;
    TKG_TRY(device->runtime->allocate((void **)&device->stale_lengths, pairs * sizeof(int32_t)));
    return device->runtime->allocate((void **)&device->plan, pairs * 2 * sizeof(int32_t));
}

void tkg_device_problem_close(tkg_device_problem *device) {
    if (!device->runtime) return;
    device->runtime->await_stream(device->stream);
    for (int id = 0; id < TKG_ARRAY_COUNT; id++)
        device->runtime->release(device->memory.at[id]);
    device->runtime->release(device->plan);
    device->runtime->release(device->stale_lengths);
    device->runtime->release(device->workspace);
    *device = (tkg_device_problem){0};
}

/* The driver has taken its copy of pageable memory by the time that it returns. */
static topkgen_status upload_random(const tkg_device_problem *device, int32_t *to, int32_t count,
                                    tkg_random *random, int32_t least, int32_t most) {
    int32_t *values = malloc((size_t)count * sizeof *values);
    if (!values) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    for (int32_t i = 0; i < count; i++)
        values[i] = tkg_random_between(random, least, most);
    const topkgen_status status = device->runtime->copy(to, values, (size_t)count * sizeof *values,
                                                        TKG_TO_DEVICE, device->stream);
    free(values);
    return status;
}

static topkgen_status make_plan(const tkg_session *session, const tkg_device_problem *device,
                                const tkg_attempt *attempt, const topkgen_args *args) {
    topkgen_handle *handle = session->views[attempt->view].handle;
    if (!attempt->forced) return topkgen_plan(handle, args, device->plan, device->stream);
    return tkg_plan_route(handle, args, &attempt->route, device->plan, device->stream);
}

static topkgen_status prepare_plan(const tkg_session *session, const tkg_device_problem *device,
                                   const tkg_attempt *attempt, tkg_random *random) {
    const int32_t rows = device->problem->of.rows;
    const int32_t entries = 2 * (rows + 1);
    topkgen_args args = tkg_problem_args(device->problem, &device->memory);
    if (tkg_random_one_in(random, 2))
        TKG_TRY(upload_random(device, device->plan, entries, random, INT32_MIN, INT32_MAX));
    else
        TKG_TRY(upload_random(device, device->plan, entries, random, -1,
                              tkg_random_between(random, 0, rows + 1)));
    if (attempt->plan == TKG_PLAN_STALE) {
        TKG_TRY(upload_random(device, device->stale_lengths, rows, random, 0, (int32_t)args.width));
        args.lengths = device->stale_lengths;
        args.row_ends = args.seq_lens = NULL;
        args.next_n = args.compress_ratio = 0;
        return make_plan(session, device, attempt, &args);
    }
    if (attempt->plan != TKG_PLAN_DAMAGED) return TOPKGEN_OK;
    TKG_TRY(make_plan(session, device, attempt, &args));
    for (int i = 0; i < DAMAGED_ENTRIES; i++)
        TKG_TRY(upload_random(device, device->plan + tkg_random_between(random, 0, entries - 1), 1,
                              random, -1, rows));
    return TOPKGEN_OK;
}

topkgen_status tkg_device_prepare(const tkg_session *session, tkg_device_problem *device,
                                  const tkg_attempt *attempt, tkg_random *random) {
    if (attempt->workspace_bytes > 0) {
        /* Stale data that would win: +inf, the largest 16-bit scores, and small indices. */
        const uint32_t dirt[] = {0x7F800000, 0x7BFF7BFF, 0, 3, (uint32_t)tkg_random_bits(random)};
        device->runtime->release(device->workspace);
        TKG_TRY(device->runtime->allocate((void **)&device->workspace, attempt->workspace_bytes));
        TKG_TRY(device->runtime->fill(device->workspace, TKG_RANDOM_ITEM(random, dirt), 4,
                                      attempt->workspace_bytes / 4, device->stream));
    }
    return attempt->plan == TKG_PLAN_NONE ? TOPKGEN_OK
                                          : prepare_plan(session, device, attempt, random);
}

topkgen_status tkg_device_poison_outputs(const tkg_device_problem *device) {
    for (int id = 0; id < TKG_OUTPUT_COUNT; id++) {
        const tkg_array *array = &device->problem->arrays[id];
        for (size_t span = 0; span < array->spans; span++)
            TKG_TRY(device->runtime->fill(device->memory.at[id] + (span * array->pitch_bytes),
                                          TKG_POISON, 1, array->span_bytes, device->stream));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_device_call(const tkg_session *session, const tkg_device_problem *device,
                               const tkg_attempt *attempt) {
    topkgen_handle *handle = session->views[attempt->view].handle;
    topkgen_args args = tkg_problem_args(device->problem, &device->memory);
    if (attempt->plan == TKG_PLAN_FRESH) TKG_TRY(make_plan(session, device, attempt, &args));
    if (attempt->plan != TKG_PLAN_NONE) args.plan = device->plan;
    if (attempt->workspace_bytes > 0) args.workspace = device->workspace;
    args.workspace_bytes = attempt->workspace_bytes;
    if (!attempt->forced) return topkgen_select(handle, &args, device->stream);
    uint32_t *rare_counts =
        session->rare_counts + ((size_t)tkg_level_index(attempt->route.level) * TKG_RARE_COUNT);
    return tkg_call(handle, &tkg_topk, &args, &args, (tkg_override){&attempt->route, rare_counts},
                    device->stream);
}

topkgen_status tkg_device_fetch_outputs(const tkg_device_problem *device) {
    const tkg_problem *problem = device->problem;
    for (int id = 0; id < TKG_OUTPUT_COUNT; id++) {
        const tkg_array *array = &problem->arrays[id];
        for (size_t span = 0; span < array->spans; span++) {
            const size_t at = span * array->pitch_bytes;
            TKG_TRY(device->runtime->copy(problem->actual.at[id] + at, device->memory.at[id] + at,
                                          array->span_bytes, TKG_TO_HOST, device->stream));
        }
    }
    return device->runtime->await_stream(device->stream);
}

static bool plan_is_sound(const tkg_problem *problem, const int32_t *plan) {
    const int32_t rows = problem->of.rows;
    int32_t shortest = TOPKGEN_MAX_WIDTH;
    for (int32_t slot = 0; slot < rows; slot++) {
        const int32_t row = plan[(2 * slot) + TKG_PLAN_ROW_IN_SLOT];
        if (row < 0 || row >= rows || plan[(2 * row) + TKG_PLAN_SLOT_OF_ROW] != slot) return false;
        const int32_t length = problem->live_lengths[row];
        if (length > (2 * shortest) + problem->of.k) return false;
        if (length < shortest) shortest = length;
    }
    return plan[TKG_PLAN_TEAM_ROWS] >= 0 && plan[TKG_PLAN_TEAM_ROWS] <= rows;
}

topkgen_status tkg_device_check_plan(const tkg_device_problem *device, bool *is_sound) {
    const size_t bytes = ((size_t)device->problem->of.rows + 1) * 2 * sizeof(int32_t);
    int32_t *plan = malloc(bytes);
    if (!plan) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    topkgen_status status =
        device->runtime->copy(plan, device->plan, bytes, TKG_TO_HOST, device->stream);
    if (status == TOPKGEN_OK) status = device->runtime->await_stream(device->stream);
    *is_sound = status == TOPKGEN_OK && plan_is_sound(device->problem, plan);
    free(plan);
    return status;
}
