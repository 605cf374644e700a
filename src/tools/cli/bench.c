#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/handle.h"
#include "ops/indexer/operator.h"
#include "tools/cli/bench_cases.h"
#include "tools/cli/commands.h"
#include "tools/cli/file_uses.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"

typedef struct arguments {
    tkg_bench_choice cases;
    const char *routes, *csv, *baselines, *table;
    int64_t replays, launches, device;
    bool all_routes, quiet;
} arguments;

/* Each starts with a bar, which is skipped. */
#define WORD(id, name) "|" name
static const char distribution_words[] = TKG_DISTRIBUTIONS(WORD);
static const char length_words[] = TKG_LENGTH_PATTERNS(WORD);
static const char variation_words[] = TKG_VARIATIONS(WORD);
#undef WORD

static bool parse(int argc, char **argv, arguments *given, int *status) {
    tkg_bench_choice *cases = &given->cases;
    const tkg_option options[] = {
        {"--suite", "NAMES",
         "comma-separated: grid, reported, serving, prefill, indexer, hard, or standard for "
         "those six (default); unplanned, options, scaling, adversarial, sorted, short, large-k, "
         "features, any-k, plateaus, model, or all for those seventeen; "
         "the indexer's index-prefill, index-decode, index-mixed, or index for those three",
         .text = &cases->suites},
        {"-k", "LIST",
         "scores to select (default 512,2048; for the indexer, 2048); of the cases that have their "
         "own k, only those with one of these run",
         .text = &cases->ks},
        {"--dtype", "f32|bf16|f16", "the scores' type (default f32)", .choice = &cases->dtype},
        {"--cache", "both|warm|cold",
         "whether the inputs start in L2 (default both; for the indexer, cold)",
         .choice = &cases->cache},
        {"--plan", "auto|on|off|decode",
         "pass a plan: decode does up to 1024 rows, as an engine would; auto (default) only for "
         "unequal rows, except causal and ragged ones",
         .choice = &cases->plan},
        {"--rows", "LIST", "such as 8 or 1,8,64", .heading = "Your own shapes, in place of a suite",
         .text = &cases->rows},
        {"--width", "LIST", "such as 33000 or 4K,1M", .text = &cases->widths},
        {"--scores", &distribution_words[1], "the distribution", .choice = &cases->scores},
        {"--lengths", &length_words[1], "the live lengths", .choice = &cases->lengths},
        {"--variation", &variation_words[1], "how the call differs from the plain one",
         .choice = &cases->variation},
        {"--heads", "LIST", "such as 64 or 32,64",
         .heading = "The indexer's own shapes; with an index suite, these and the shape's other "
                    "options filter it",
         .text = &cases->heads},
        {"--phase", TKG_PHASE_WORDS,
         "paged keys and seq_lens (default); dense keys; or paged keys and row_to_batch",
         .choice = &cases->phase},
        {"--next-n", "N", "rows of each request (default 1 in decode, and all in prefill)",
         .integer = &cases->next_n, .least = 1, .most = INT32_MAX},
        {"--requests", "N", "that share the rows, in place of --next-n",
         .integer = &cases->requests, .least = 1, .most = INT32_MAX},
        {"--route", "TEXT", "force a route as 'topkgen info' prints it, or several split by ';'",
         .heading = "Timing", .text = &given->routes},
        {"--all-routes", .help = "also time every candidate route briefly, with and without PDL",
         .flag = &given->all_routes},
        {"--no-floor", .help = "do not time the floor", .flag = &cases->no_floor},
        {"--only-topk", .help = "of the indexer, time only index_topk with its own workspace",
         .flag = &cases->only_topk},
        {"--replays", "N", "of each graph; the median counts (default 7)",
         .integer = &given->replays, .least = 1, .most = 1000},
        {"--launches", "N", "in each graph (default up to 128, by size)",
         .integer = &given->launches, .least = 1, .most = 10000},
        {"--device", "N", "the GPU (default 0)", .integer = &given->device, .most = INT32_MAX},
        {"--table", "FILE", "a tuning table, in place of the built-in one", .text = &given->table},
        {"--csv", "FILE", "write every timing; with '-', the report goes to standard error",
         .letter = 'o', .heading = "Output", .text = &given->csv},
        {"--baselines", "FILE", "compare with best_peer_us, or pair_us, in this CSV",
         .text = &given->baselines},
        {"--quiet", .help = "print only the summary", .letter = 'q', .flag = &given->quiet},
        {0},
    };
    return tkg_parse_options(
        argc, argv,
        "Times top-k or the indexer on a GPU against the floor of only reading the inputs, "
        "and checks every timed output.",
        options, status);
}

static int choose_routes(const char *texts, tkg_bench_request *request) {
    const tkg_operator *op = request->index_list_count ? &tkg_indexer : &tkg_topk;
    for (const char *next = texts; next;) {
        const size_t length = strcspn(next, ";");
        char text[TKG_ROUTE_TEXT_SIZE];
        if (request->route_count == TKG_MAX_FORCED_ROUTES || length >= sizeof text)
            return tkg_cli_usage_error("--route takes up to %d routes of under %zu characters",
                                       TKG_MAX_FORCED_ROUTES, sizeof text);
        snprintf(text, sizeof text, "%.*s", (int)length, next);
        if (tkg_route_parse(text, op, &request->routes[request->route_count++]) != TOPKGEN_OK)
            return tkg_cli_usage_error("--route: %s", topkgen_last_error());
        next = next[length] ? next + length + 1 : NULL;
    }
    return TKG_EXIT_OK;
}

static int make_request(const arguments *given, tkg_bench_request *request) {
    const int status = tkg_choose_bench_cases(&given->cases, request);
    if (status != TKG_EXIT_OK) return status;
    request->all_routes = given->all_routes;
    request->replays = (int32_t)given->replays;
    request->launches = (int32_t)given->launches;
    request->summary = given->csv && tkg_is_standard_output(given->csv) ? stderr : stdout;
    request->table = given->quiet ? NULL : request->summary;
    /* On a terminal the table itself shows the progress. */
    request->progress = request->table && isatty(fileno(request->table)) ? NULL : stderr;
    return choose_routes(given->routes, request);
}

static int check_files(const arguments *given, const tkg_bench_request *request) {
    const tkg_file_use uses[] = {
        tkg_table_use(given->table),
        {"--baselines", given->baselines, TKG_READS},
        {"--csv", given->csv, TKG_WRITES_TEXT},
        {"the report", request->summary == stdout ? "-" : NULL, TKG_WRITES_TEXT},
    };
    return tkg_check_file_uses(uses, sizeof uses / sizeof *uses) ? TKG_EXIT_OK : TKG_EXIT_USAGE;
}

/* The CSV is whole even with wrong outputs, and says which they were. */
static int conclude(const tkg_bench_counts *counts, tkg_output_file *csv, FILE *summary) {
    if (!counts->timed) return tkg_cli_error("nothing ran: --route fits none of the cases");
    if (!tkg_output_commit(csv, 1)) return TKG_EXIT_FAILURE;
    if (counts->wrong)
        return tkg_cli_error("%" PRId64 " of %" PRId64 " timed outputs were wrong", counts->wrong,
                             counts->timed);
    if (counts->skipped)
        tkg_cli_notice("skipped %" PRId64 " timings that --route does not fit", counts->skipped);
    fprintf(summary, "\nAll %" PRId64 " timed outputs were right.\n", counts->timed);
    return TKG_EXIT_OK;
}

static int run_on(topkgen_handle *handle, const arguments *given, tkg_bench_request *request) {
    const tkg_device *device = tkg_handle_device(handle);
    if (*topkgen_warning(handle)) tkg_cli_notice("%s", topkgen_warning(handle));
    char gpu[TKG_GPU_LABEL_SIZE];
    tkg_gpu_label(device->name, gpu);
    const bool is_indexer = request->index_list_count > 0;
    if (given->baselines && (is_indexer ? tkg_index_baselines_read : tkg_baselines_read)(
                                given->baselines, gpu, &request->baselines) != TOPKGEN_OK)
        return tkg_cli_error("%s", topkgen_last_error());

    tkg_output_file csv = {0};
    int status = TKG_EXIT_FAILURE;
    if (!given->csv || tkg_output_open(&csv, given->csv)) {
        request->csv = csv.stream;
        fprintf(request->summary, "%s, table: %s\n", device->name, tkg_handle_table_name(handle));
        tkg_bench_counts counts;
        status = (is_indexer ? tkg_index_bench_run : tkg_bench_run)(handle, request, &counts) ==
                         TOPKGEN_OK
                     ? conclude(&counts, &csv, request->summary)
                     : tkg_cli_error("%s", topkgen_last_error());
    }
    tkg_output_close(&csv);
    return status;
}

static int run(const arguments *given, tkg_bench_request *request) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.device = (int32_t)given->device;
    options.table_path = given->table;
    topkgen_handle *handle = NULL;
    if (topkgen_create(&options, &handle) != TOPKGEN_OK)
        return tkg_cli_error("%s", topkgen_last_error());
    const int status = run_on(handle, given, request);
    topkgen_destroy(handle);
    return status;
}

int tkg_command_bench(int argc, char **argv) {
    arguments given = {.cases = {.scores = TKG_ABSENT,
                                 .lengths = TKG_ABSENT,
                                 .variation = TKG_ABSENT,
                                 .cache = TKG_ABSENT,
                                 .phase = TKG_ABSENT}};
    int status = TKG_EXIT_OK;
    if (!parse(argc, argv, &given, &status)) return status;
    tkg_bench_request *request = calloc(1, sizeof *request);
    if (!request) return tkg_cli_error("out of memory");
    status = make_request(&given, request);
    if (status == TKG_EXIT_OK) status = check_files(&given, request);
    if (status == TKG_EXIT_OK) status = run(&given, request);
    tkg_baselines_free(&request->baselines);
    free(request);
    return status;
}
