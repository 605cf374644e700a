/* The indexer's answers to `topkgen verify`. */
#include "tools/common/checker.h"

#include "core/error.h"
#include "core/routing.h"
#include "ops/indexer/check/problem.h"
#include "ops/indexer/operator.h"
#include "tools/common/cpu_handle.h"

#define NAME(id, name) name,
static const char *const kinds[] = {TKG_INDEX_KINDS(NAME)};
#undef NAME

_Static_assert((int)TKG_INDEX_KIND_COUNT <= TKG_MOST_OWN_KINDS, "too many kinds");

static const int32_t own_sizes[][TKG_OWN_SIZES] = {
    {[TKG_PADDED_HEADS] = 32, [TKG_SHARING_ROWS] = 1},
    {[TKG_PADDED_HEADS] = 64, [TKG_SHARING_ROWS] = 1},
    {[TKG_PADDED_HEADS] = 32, [TKG_SHARING_ROWS] = 1024},
    {[TKG_PADDED_HEADS] = 64, [TKG_SHARING_ROWS] = 1024}};

/* A build for only some k has every scorer, but cannot select for the others, nor in full calls. */
static bool lacks_selection(const topkgen_handle *gpu, const tkg_topk_case *select) {
    if (!gpu || select->k == 0) return false;
    const tkg_shape shape = {.k = select->k, .full = tkg_topk_case_is_full(select)};
    const tkg_limits *limits = tkg_handle_limits(gpu);
    return !tkg_k_is_built(&tkg_topk, tkg_kernel_k(&tkg_topk, &shape, limits), limits->kernels,
                           limits->kernel_count);
}

/* A case that the GPU must skip gets a twin that only scores. */
static void add_cases(tkg_case_list *list, const tkg_case_request *request) {
    (request->small ? tkg_add_small_index_cases : tkg_add_listed_index_cases)(list);
    tkg_add_random_index_cases(list, request->seed, request->random_rows, request->most_scores);
    for (int32_t i = 0, count = list->count; i < count; i++) {
        tkg_index_case twin = *(const tkg_index_case *)list->items[i];
        if (!lacks_selection(request->gpu, &twin.select)) continue;
        twin.select.k = 0;
        twin.select.base.gpu_only = true;
        tkg_add_index_case(list, twin.select.base.kind, twin);
    }
}

/* In chunks, so that scorers and selections follow one another through the same workspace. */
static void add_stream_case(tkg_case_list *list, int32_t kind, const tkg_case_request *request) {
    tkg_index_case item = {.select = {.rows = request->small ? 4 : 12,
                                      .width = request->small ? 300 : 8192,
                                      .k = request->small ? 16 : 512,
                                      .random_lengths = true,
                                      .form = TKG_FORM_SEQ_LENS,
                                      .next_n = 2,
                                      .translation = TKG_TRANSLATE_PAGES},
                           .heads = kind % 2 ? 32 : 64,
                           .paged = true,
                           .workspace_rows = request->small ? 2 : 4};
    if (lacks_selection(request->gpu, &item.select)) item.select.k = 0;
    tkg_add_index_case(list, kind, item);
}

static void add_sharing_cases(tkg_case_list *list, tkg_stream_kind kind,
                              const tkg_case_request *request) {
    /* Long rows, whose selections take the largest clusters, and many rows, which fill the GPU. */
    static const tkg_index_case demanding[] = {
        {.select = {.rows = 1, .width = 160 << 10, .k = 2048}, .heads = 64, .paged = true},
        {.select = {.rows = 8,
                    .width = 128 << 10,
                    .k = 2048,
                    .form = TKG_FORM_SEQ_LENS,
                    .next_n = 2,
                    .translation = TKG_TRANSLATE_PAGES},
         .heads = 32,
         .paged = true,
         .workspace_rows = 4},
        {.select = {.rows = 256, .width = 8192, .k = 512},
         .heads = 64,
         .windows = TKG_WINDOWS_CAUSAL}};
    /* Only the last call is followed by the dependent, so each takes that place. */
    static const tkg_index_case released[] = {
        {.select = {.rows = 4, .width = 4096}, .heads = 64, .paged = true},
        {.select = {.rows = 16, .width = 2048}, .heads = 32},
        {.select = {.rows = 4, .width = 8192, .k = 512},
         .heads = 64,
         .paged = true,
         .workspace_rows = 2,
         .selects_last = true}};
    _Static_assert(sizeof demanding == sizeof released, "one loop lists either");
    for (int32_t i = 0; i < TKG_COUNT_OF(demanding); i++) {
        tkg_index_case item = (kind == TKG_STREAM_RELEASE ? released : demanding)[i];
        if (lacks_selection(request->gpu, &item.select)) item.select.k = 0;
        tkg_add_index_case(list, TKG_INDEX_KIND_COUNT + (int32_t)kind, item);
    }
}

static topkgen_status create_problem(const tkg_case *of, tkg_variant variant,
                                     tkg_problem *problem) {
    tkg_index_case item = *(const tkg_index_case *)of;
    if (variant.narrow) item.select.width /= 4;
    if (variant.short_rows) item.select.length_count = 1; /* a stream case lists only zeros */
    return tkg_index_problem_create(&item, variant.seed, (tkg_index_problem *)problem);
}

/* Every instruction set must agree with the first. */
static topkgen_status score_plainly_on_cpu(const topkgen_index_args *args) {
    topkgen_handle *handle = NULL;
    TKG_TRY(tkg_create_for_cpu(tkg_built_isas()[0].name, 1, &handle));
    const topkgen_status status = topkgen_index_scores(handle, args, NULL);
    topkgen_destroy(handle);
    return status;
}

/* Every route of a level must agree with the first that fits. */
static topkgen_status score_plainly(const tkg_trial *trial, const topkgen_index_args *args) {
    if (!tkg_handle_device(trial->handle)->backend->runtime) return score_plainly_on_cpu(args);
    if (!trial->override.route) return topkgen_index_scores(trial->handle, args, trial->stream);
    const tkg_limits *limits = tkg_handle_limits(trial->handle);
    const tkg_shape shape = tkg_index_shape(args);
    for (int32_t i = 0; i < limits->kernel_count; i++) {
        if (limits->kernels[i].level != trial->override.route->level) continue;
        const tkg_route route = tkg_route_for_kernel(&limits->kernels[i], 1);
        if (tkg_route_fits(&route, &shape, limits))
            return tkg_index_scores(trial->handle, args, (tkg_override){.route = &route},
                                    trial->stream);
    }
    return tkg_index_scores(trial->handle, args, trial->override, trial->stream);
}

static topkgen_status select_keys(const tkg_trial *trial, const topkgen_index_args *args) {
    if (args->select->k == 0) return TOPKGEN_OK;
    return trial->override.route
               ? tkg_index_topk(trial->handle, args, trial->override, trial->stream)
               : topkgen_index_topk(trial->handle, args, trial->stream);
}

static topkgen_status call(const tkg_trial *trial) {
    tkg_index_calls calls = tkg_index_problem_calls(trial->problem, trial->memory);
    calls.topk.select = &calls.select;
    calls.topk.workspace = trial->workspace;
    calls.topk.workspace_bytes = trial->workspace_bytes;
    calls.topk.release_late = calls.scores.release_late = trial->release_late;
    const bool selects_last = ((const tkg_index_case *)trial->problem->of)->selects_last;
    if (!selects_last) TKG_TRY(select_keys(trial, &calls.topk));
    TKG_TRY(trial->override.route
                ? tkg_index_scores(trial->handle, &calls.scores, trial->override, trial->stream)
                : topkgen_index_scores(trial->handle, &calls.scores, trial->stream));
    if (calls.plain.rows > 0) TKG_TRY(score_plainly(trial, &calls.plain));
    return selects_last ? select_keys(trial, &calls.topk) : TOPKGEN_OK;
}

static topkgen_status workspace_bytes(topkgen_handle *handle, const tkg_problem *problem,
                                      size_t *bytes) {
    enum { ROW_ALIGNMENT = 128 };
    tkg_index_calls calls = tkg_index_problem_calls(problem, &problem->host);
    calls.topk.select = &calls.select;
    *bytes = 0;
    if (calls.select.k == 0) return TOPKGEN_OK;
    TKG_TRY(topkgen_index_workspace_bytes(handle, &calls.topk, bytes));
    const size_t rows = (size_t)((const tkg_index_case *)problem->of)->workspace_rows;
    const size_t lines =
        (((size_t)calls.topk.width * sizeof(float)) + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT;
    if (rows > 0) *bytes = rows * lines * ROW_ALIGNMENT;
    return TOPKGEN_OK;
}

const tkg_checker tkg_indexer_checker = {
    .op = &tkg_indexer,
    .kinds = kinds,
    .kind_count = TKG_INDEX_KIND_COUNT,
    .add_cases = add_cases,
    .add_stream_case = add_stream_case,
    .trim_case = tkg_trim_index_case,
    .describe_case = tkg_describe_index_case,
    .problem_bytes = sizeof(tkg_index_problem),
    .create_problem = create_problem,
    .is_solved = tkg_index_problem_is_solved,
    .call = call,
    .add_sharing_cases = add_sharing_cases,
    .workspace_bytes = workspace_bytes,
    .needs_workspace = true,
    .own_sizes = own_sizes,
    .own_size_count = TKG_COUNT_OF(own_sizes),
};
