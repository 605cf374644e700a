/* Times a selection, and checks its output. */
#include <string.h>

#include "core/error.h"
#include "core/handle.h"
#include "tools/bench/timer.h"

typedef struct select_call {
    topkgen_args args;
    const tkg_route *route;
} select_call;

static topkgen_status enqueue_select(tkg_timer *timer, const char *copy, const void *context) {
    const select_call *call = context;
    topkgen_args args = call->args;
    args.scores = copy + timer->lead_bytes;
    if (!call->route) return topkgen_select(timer->handle, &args, timer->stream);
    return tkg_call(timer->handle, &tkg_topk, &args, &args, (tkg_override){.route = call->route},
                    timer->stream);
}

static topkgen_status add_workspace(tkg_timer *timer, bool planned, select_call *call) {
    size_t bytes = 0;
    if (call->route) {
        const tkg_shape shape = tkg_timer_shape(timer, planned);
        bytes = tkg_route_workspace(call->route, &shape);
    } else {
        TKG_TRY(topkgen_workspace_bytes(timer->handle, &call->args, &bytes));
    }
    if (bytes == 0) return TOPKGEN_OK;
    TKG_TRY(tkg_reserve_device(timer->runtime, &timer->device.workspace, bytes));
    call->args.workspace = timer->device.workspace.data;
    call->args.workspace_bytes = bytes;
    return TOPKGEN_OK;
}

static topkgen_status add_plan(tkg_timer *timer, select_call *call) {
    const size_t bytes = ((size_t)call->args.rows + 1) * 2 * sizeof(int32_t);
    TKG_TRY(tkg_reserve_device(timer->runtime, &timer->device.plan, bytes));
    int32_t *plan = timer->device.plan.data;
    call->args.plan = plan;
    if (!call->route) return topkgen_plan(timer->handle, &call->args, plan, timer->stream);
    return tkg_plan_route(timer->handle, &call->args, call->route, plan, timer->stream);
}

topkgen_status tkg_timer_measure(tkg_timer *timer, const tkg_trial *trial, tkg_timing *timing) {
    if (!timer->loaded) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "no workload is loaded");
    select_call call = {timer->args, trial->route};
    TKG_TRY(add_workspace(timer, trial->planned, &call));
    if (trial->planned) TKG_TRY(add_plan(timer, &call));
    if (trial->route) {
        timing->route = *trial->route;
    } else {
        const tkg_shape shape = tkg_shape_of(&call.args);
        TKG_TRY(tkg_handle_route(timer->handle, &tkg_topk, &shape, &timing->route));
    }

    const tkg_runtime *runtime = timer->runtime;
    void *out = timer->device.out.data;
    TKG_TRY(runtime->fill(out, TKG_POISON, 1, timer->out_bytes, timer->stream));
    TKG_TRY(tkg_timer_replay(timer, trial, enqueue_select, &call, &timing->us));
    TKG_TRY(runtime->copy(timer->host.out.data, out, timer->out_bytes, TKG_TO_HOST, timer->stream));
    TKG_TRY(runtime->await_stream(timer->stream));
    timing->right = memcmp(timer->host.out.data, timer->host.expected.data, timer->out_bytes) == 0;
    return TOPKGEN_OK;
}

int tkg_routes_to_sweep(const tkg_route *own, const tkg_shape *shape, const tkg_limits *limits,
                        tkg_route routes[TKG_MAX_SWEPT_ROUTES]) {
    tkg_route candidates[TKG_MAX_CANDIDATES];
    const int candidate_count = tkg_candidate_routes(own->level->op, shape, limits, candidates);
    int count = 0;
    routes[count++] = *own;
    for (int i = 0; i < 2 * candidate_count; i++) {
        tkg_route route = candidates[i / 2];
        route.pdl = i % 2;
        if (!tkg_route_equal(&route, own) && tkg_route_fits(&route, shape, limits))
            routes[count++] = route;
    }
    return count;
}
