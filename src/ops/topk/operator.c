/* The operator's table, and its public calls. */
#include "ops/topk/operator.h"

#include "core/checks.h"
#include "core/handle.h"
#include "ops/topk/args.h"
#include "ops/topk/levels/plan.h"
#include "ops/topk/levels/policies.h"
#include "ops/topk/levels/warp.h"

static bool is_full(const topkgen_args *args) {
    return args->k > TOPKGEN_MAX_K || args->order || args->smallest || args->nan ||
           args->drop_masked || args->keep_first || args->keep_last || args->out_int64 ||
           args->out_counts || (args->page_table && args->page_stride != args->page_size);
}

tkg_shape tkg_shape_of(const topkgen_args *args) {
    return (tkg_shape){.rows = args->rows,
                       .width = (int32_t)args->width,
                       .k = args->k,
                       .dtype = args->dtype,
                       .planned = args->plan != NULL,
                       .full = is_full(args),
                       .workspace_bytes = args->workspace ? args->workspace_bytes : 0,
                       .own = {[TKG_SORTS] = args->order == TOPKGEN_ORDER_SCORE,
                               [TKG_KEPT] = args->keep_first + args->keep_last}};
}

static topkgen_status check(const void *given, void *checked) {
    return tkg_check_args(given, checked);
}

static tkg_shape shape_of(const void *checked) {
    return tkg_shape_of(checked);
}

/* A table's routes suit any call, up to the largest k that it was timed for. */
static bool is_tuned(const tkg_shape *shape) {
    const int32_t most_timed_k = tkg_topk.ks[tkg_topk.k_count - 2];
    return shape->width > shape->k && !tkg_has_short_rows(shape) && shape->k <= most_timed_k;
}

#define FIELD(name, member, least, most, counts_scores)                                            \
    {#name, offsetof(tkg_route, member), least, most, counts_scores},
static const tkg_route_field fields[] = {TKG_ROUTE_FIELDS(FIELD)};
#undef FIELD

static const tkg_gate gates[] = {
    {"packed_4k", &tkg_packed_policy, 4 << 10},
    {"packed_8k", &tkg_packed_policy, 8 << 10},
    {"resident_4k", &tkg_resident_policy, 4 << 10},
    {"resident_8k", &tkg_resident_policy, 8 << 10},
    {"resident_16k", &tkg_resident_policy, 16 << 10},
    {"cluster_2k", &tkg_cluster_policy, 2 << 10},
    {"cluster_4k", &tkg_cluster_policy, 4 << 10},
    {"cluster_8k", &tkg_cluster_policy, 8 << 10},
    {"cluster_16k", &tkg_cluster_policy, 16 << 10},
    {"split", &tkg_split_policy, 0},
    {"pool_1", &tkg_pool_policy, 0},
    {"pool_2", &tkg_pool_policy, 0},
    {"balance_1", &tkg_balance_policy, 0},
    {"balance_2", &tkg_balance_policy, 0},
    {"sieve_1", &tkg_sieve_policy, 0},
    {"sieve_2", &tkg_sieve_policy, 0},
    {"sieve_3", &tkg_sieve_policy, 0},
    {"sieve_4", &tkg_sieve_policy, 0},
    {"sieve_5", &tkg_sieve_policy, 0},
    {"sieve_6", &tkg_sieve_policy, 0},
    {"sieve_7", &tkg_sieve_policy, 0},
};
enum { GATE_COUNT = sizeof gates / sizeof *gates };
_Static_assert((int)GATE_COUNT <= TKG_MAX_GATES, "raise TKG_MAX_GATES");

const tkg_operator tkg_topk = {
    TKG_TOPK_VARIANTS, .fields = fields,         .field_count = TKG_ROUTE_FIELD_COUNT,
    .gates = gates,    .gate_count = GATE_COUNT, .check = check,
    .shape = shape_of, .is_tuned = is_tuned,
};

topkgen_status topkgen_select(topkgen_handle *handle, const topkgen_args *args, void *stream) {
    topkgen_args checked;
    return tkg_call(handle, &tkg_topk, args, &checked, (tkg_override){0}, stream);
}

topkgen_status tkg_plan_route(topkgen_handle *handle, const topkgen_args *args,
                              const tkg_route *route, int32_t *plan, void *stream) {
    topkgen_args checked;
    TKG_TRY(tkg_check_handle(handle));
    TKG_TRY(tkg_check_plan_args(args, plan, &checked));
    if (checked.rows == 0) return TOPKGEN_OK;

    /* Routes that follow a plan need no workspace, so plan for a call without one. */
    tkg_shape shape = tkg_shape_of(&checked);
    shape.workspace_bytes = route ? SIZE_MAX : 0;
    tkg_venue venue;
    tkg_route taken;
    TKG_TRY(tkg_find_venue(handle, stream, &venue));
    TKG_TRY(tkg_call_route(&venue, &tkg_topk, &shape, route, &taken));
    const tkg_device *device = tkg_handle_device(handle);
    tkg_launch launch = tkg_plan_launch(&taken, &checked, venue.limits, plan);
    return device->backend->launch(device, &launch, 1, &venue.place);
}

topkgen_status topkgen_plan(topkgen_handle *handle, const topkgen_args *args, int32_t *plan,
                            void *stream) {
    return tkg_plan_route(handle, args, NULL, plan, stream);
}

topkgen_status topkgen_workspace_bytes(topkgen_handle *handle, const topkgen_args *args,
                                       size_t *bytes) {
    topkgen_args checked;
    TKG_TRY(tkg_check_handle(handle));
    TKG_REFUSE_IF(!bytes, "bytes is NULL");
    TKG_TRY(tkg_check_shape_args(args, &checked));
    *bytes = 0;
    if (checked.rows == 0) return TOPKGEN_OK;

    tkg_shape shape = tkg_shape_of(&checked);
    shape.workspace_bytes = SIZE_MAX;
    for (int planned = 0; planned <= 1; planned++) {
        shape.planned = planned;
        tkg_route route;
        TKG_TRY(tkg_handle_route(handle, &tkg_topk, &shape, &route));
        const size_t needed = tkg_route_workspace(&route, &shape);
        if (needed > *bytes) *bytes = needed;
    }
    return TOPKGEN_OK;
}
