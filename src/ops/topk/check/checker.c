/* Top-k's answers to `topkgen verify`. */
#include "tools/common/checker.h"

#include "ops/topk/check/plans.h"
#include "ops/topk/check/problem.h"
#include "templates/ops/topk/params.h"

#define NAME(id, name) name,
static const char *const kinds[] = {TKG_CASE_KINDS(NAME)};
static const char *const rare_paths[] = {TKG_RARE_PATHS(NAME)};
#undef NAME

_Static_assert((int)TKG_KIND_COUNT <= TKG_MOST_OWN_KINDS, "too many kinds");

static void add_cases(tkg_case_list *list, const tkg_case_request *request) {
    (request->small ? tkg_add_small_cases : tkg_add_fault_cases)(list);
    if (!request->small) tkg_add_option_cases(list);
    if (request->gpu) {
        tkg_add_sampler_cases(list, tkg_handle_limits(request->gpu), request->small);
        tkg_add_team_cases(list, tkg_handle_limits(request->gpu), request->small);
        tkg_add_serving_cases(list, tkg_handle_limits(request->gpu), request->small);
        if (!request->small) tkg_add_table_cases(list, request->gpu);
    }
    tkg_add_random_cases(list, request->seed, request->random_rows, request->most_scores);
}

static void add_stream_case(tkg_case_list *list, int32_t kind, const tkg_case_request *request) {
    const tkg_limits *limits = tkg_handle_limits(request->gpu);
    int32_t k = 0;
    for (int32_t i = 0; i < limits->kernel_count && k == 0; i++)
        if (limits->kernels[i].level->op == &tkg_topk) k = limits->kernels[i].k;
    tkg_topk_case item = {.rows = request->small ? 2 : 6,
                          .width = request->small ? 20000 : 65536,
                          .k = k ? k : 500,
                          .pattern = {.distribution = TKG_SCORES_INDEXER},
                          .random_lengths = true,
                          .translation = TKG_TRANSLATE_PAGES};
    tkg_add_topk_case(list, kind, item);
    item.k = 100;
    item.order = TOPKGEN_ORDER_SCORE;
    item.keep_last = 2;
    item.out_int64 = item.out_counts = item.out_values = true;
    tkg_add_topk_case(list, kind, item);
}

static topkgen_status create_problem(const tkg_case *of, tkg_variant variant,
                                     tkg_problem *problem) {
    tkg_topk_case item = *(const tkg_topk_case *)of;
    if (variant.narrow) item.width /= 4;
    if (variant.short_rows) item.length_count = 1; /* a stream case lists only zeros */
    return tkg_topk_problem_create(&item, variant.seed, (tkg_topk_problem *)problem);
}

static topkgen_status call(const tkg_trial *trial) {
    topkgen_args args = tkg_topk_problem_args(trial->problem, trial->memory);
    args.plan = trial->plan;
    args.workspace = trial->workspace;
    args.workspace_bytes = trial->workspace_bytes;
    args.release_late = trial->release_late;
    if (!trial->override.route) return topkgen_select(trial->handle, &args, trial->stream);
    return tkg_call(trial->handle, &tkg_topk, &args, &args, trial->override, trial->stream);
}

static topkgen_status workspace_bytes(topkgen_handle *handle, const tkg_problem *problem,
                                      size_t *bytes) {
    return topkgen_workspace_bytes(handle, &((const tkg_topk_problem *)problem)->args, bytes);
}

const tkg_checker tkg_topk_checker = {
    .op = &tkg_topk,
    .kinds = kinds,
    .kind_count = TKG_KIND_COUNT,
    .rare_paths = rare_paths,
    .rare_path_count = TKG_RARE_COUNT,
    .add_cases = add_cases,
    .add_stream_case = add_stream_case,
    .trim_case = tkg_trim_topk_case,
    .describe_case = tkg_describe_topk_case,
    .problem_bytes = sizeof(tkg_topk_problem),
    .create_problem = create_problem,
    .is_solved = tkg_problem_is_solved,
    .call = call,
    .add_sharing_cases = tkg_add_sharing_cases,
    .workspace_bytes = workspace_bytes,
    .plans = &tkg_topk_plan_checker,
};
