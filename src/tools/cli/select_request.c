#include "tools/cli/select_request.h"

#include <string.h>
#include <unistd.h>

#include "tools/cli/commands.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"
#include "topkgen.h"

#define OPTION_NAME(id, option, field) option,
const char *const tkg_select_array_options[TKG_ARRAY_COUNT] = {TKG_SELECT_ARRAYS(OPTION_NAME)};

static const char *const result_options[TKG_RESULT_COUNT] = {"--output", "--indices", "--values"};

static const char summary[] =
    "Selects the k best scores of each row, exactly, and gives their indices in ascending order, "
    "then -1, as int32 [rows, k]. Every FILE is a NumPy .npy file, or '-' for standard input or "
    "output. Per-row files hold one integer, of any type, for each row.";

static bool parse(int argc, char **argv, tkg_select_request *request, int *status) {
#define ARRAY(id, help)                                                                            \
    tkg_select_array_options[TKG_ARRAY_##id], "FILE", help, .text = &request->arrays[TKG_ARRAY_##id]
#define RESULT(id, help)                                                                           \
    result_options[TKG_RESULT_##id], "FILE", help, .text = &request->results[TKG_RESULT_##id]
#define NUMBER(field, at_most) .integer = &request->field, .least = 1, .most = (at_most)
    const tkg_option options[] = {
        {"SCORES.npy", .help = "float32, float16 or float64; the last dimension is a row",
         .required = true, .text = &request->scores},
        {"-k", "K", "scores to select in each row, 1 to 4096", .required = true,
         NUMBER(k, TOPKGEN_MAX_K)},
        {"--bf16", .help = "SCORES holds bfloat16 bits, saved as uint16, int16 or by ml_dtypes",
         .flag = &request->bf16},
        {"--ties", "low|high", "which index wins between equal scores (default low)",
         .choice = &request->ties},
        {"--zeros", "equal|ordered", "whether +0 outranks -0 (default equal)",
         .choice = &request->zeros},

        {RESULT(OUT, "write the result here instead of printing it"), .letter = 'o',
         .heading = "Output"},
        {RESULT(INDICES, "also write the untranslated indices")},
        {RESULT(VALUES, "also write the selected scores, then -inf")},

        {ARRAY(STARTS, "where each window starts; indices count from there"),
         .heading = "Each row's window (default: the whole row)"},
        {ARRAY(LENGTHS, "each window's length")},
        {ARRAY(ENDS, "or where each window ends")},
        {ARRAY(SEQ_LENS, "or each request's length in tokens, for speculative decode")},
        {"--next-n", "N", "rows a request, with --seq-lens (default 1)", NUMBER(next_n, INT32_MAX)},
        {"--compress-ratio", "N", "tokens a score, with --seq-lens (default 1)",
         NUMBER(compress_ratio, INT32_MAX)},

        {ARRAY(OFFSETS, "add each row's offset to its indices"), .heading = "Translation"},
        {ARRAY(PAGE_TABLE, "or map them through a [batch, pages] table")},
        {"--page-size", "N", "tokens a page, a power of two", NUMBER(page_size, 1 << 30)},
        {ARRAY(ROW_TO_BATCH, "each row's table row (default: its own number)")},
        {ARRAY(TABLE_STARTS, "each row's first table column (default 0)")},

        {"--pool-size", "P", "each score stands for P tokens: select k pools and give their tokens",
         NUMBER(pool_size, 1 << 23), .heading = "Pools"},
        {ARRAY(TOKEN_LENS,
               "each row's tokens; adds its incomplete last pool, in P - 1 more columns")},
        {"--tail", "packed|fixed",
         "put that pool after the last winner (default), or at column k * P",
         .choice = &request->tail},

        {"--backend", "auto|cpu|cuda", "auto (default) takes a GPU if it can, else the CPU",
         .choice = &request->backend, .heading = "Running"},
        {"--device", "N", "the CUDA device (default 0)", .integer = &request->device,
         .most = INT32_MAX},
        {"--threads", "N", "CPU threads (default: one a core)", NUMBER(threads, INT32_MAX)},
        {"--verbose", .help = "say what ran, and where", .letter = 'v', .flag = &request->verbose},
        {0},
    };
    return tkg_parse_options(argc, argv, summary, options, status);
}

static bool check_combinations(const tkg_select_request *request) {
#define GIVEN(id) (request->arrays[TKG_ARRAY_##id] != NULL)
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {GIVEN(LENGTHS) + GIVEN(ENDS) + GIVEN(SEQ_LENS) > 1,
         "give only one of --lengths, --ends and --seq-lens"},
        {request->next_n && !GIVEN(SEQ_LENS), "--next-n needs --seq-lens"},
        {request->compress_ratio && !GIVEN(SEQ_LENS), "--compress-ratio needs --seq-lens"},
        {GIVEN(OFFSETS) && GIVEN(PAGE_TABLE), "give only one of --offsets and --page-table"},
        {GIVEN(PAGE_TABLE) && !request->page_size, "--page-table needs --page-size"},
        {request->page_size && !GIVEN(PAGE_TABLE), "--page-size needs --page-table"},
        {(request->page_size & (request->page_size - 1)) != 0,
         "--page-size must be a power of two"},
        {GIVEN(ROW_TO_BATCH) && !GIVEN(PAGE_TABLE), "--row-to-batch needs --page-table"},
        {GIVEN(TABLE_STARTS) && !GIVEN(PAGE_TABLE), "--table-starts needs --page-table"},
        {GIVEN(TOKEN_LENS) && !request->pool_size, "--token-lens needs --pool-size"},
        {request->tail && !GIVEN(TOKEN_LENS), "--tail needs --token-lens"},
        {request->device && request->backend == TKG_USE_CPU,
         "--device does not go with --backend cpu"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof rules[0]; i++) {
        if (!rules[i].broken) continue;
        tkg_cli_usage_error("%s", rules[i].rule);
        return false;
    }
    return true;
}

static bool is_dash(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static bool check_streams(const tkg_select_request *request) {
    int readers = is_dash(request->scores), binary_writers = 0;
    for (int i = 0; i < TKG_ARRAY_COUNT; i++)
        readers += is_dash(request->arrays[i]);
    for (int i = 0; i < TKG_RESULT_COUNT; i++)
        binary_writers += is_dash(request->results[i]);
    const char *problem = NULL;
    if (readers > 1) problem = "only one file can come from standard input";
    if (binary_writers && isatty(STDOUT_FILENO))
        problem = "a .npy file is not for a terminal: name a file, or leave out -o to print";
    if (binary_writers + !request->results[TKG_RESULT_OUT] > 1)
        problem = "only one result can go to standard output; name files for the others";
    if (problem) tkg_cli_usage_error("%s", problem);
    return !problem;
}

static bool spares(const char *option, const char *path, const char *other_option,
                   const char *other) {
    if (!path || !other || is_dash(path) || is_dash(other) || !tkg_same_file(path, other))
        return true;
    tkg_cli_usage_error("%s would overwrite %s, which is also given as %s", option, path,
                        other_option);
    return false;
}

static bool check_overwrites(const tkg_select_request *request) {
    for (int result = 0; result < TKG_RESULT_COUNT; result++) {
        const char *option = result_options[result], *path = request->results[result];
        if (!spares(option, path, "the scores", request->scores)) return false;
        for (int i = 0; i < TKG_ARRAY_COUNT; i++)
            if (!spares(option, path, tkg_select_array_options[i], request->arrays[i]))
                return false;
        for (int i = 0; i < result; i++)
            if (!spares(option, path, result_options[i], request->results[i])) return false;
    }
    return true;
}

bool tkg_parse_select(int argc, char **argv, tkg_select_request *request, int *status) {
    *request = (tkg_select_request){0};
    if (!parse(argc, argv, request, status)) return false;
    bool sound = check_combinations(request) && check_streams(request) && check_overwrites(request);
    if (!sound) *status = TKG_EXIT_USAGE;
    return sound;
}
