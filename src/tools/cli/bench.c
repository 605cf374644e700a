#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/handle.h"
#include "tools/bench/run.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"

enum { MAX_LIST = 16, ABSENT = -1 };
enum { CACHE_BOTH, CACHE_WARM, CACHE_COLD };
enum { PLAN_AUTO, PLAN_ON, PLAN_OFF };

_Static_assert(MAX_LIST *MAX_LIST <= (int)TKG_MAX_BENCH_CASES && MAX_LIST <= (int)TKG_MAX_BENCH_KS,
               "every list fits a request");

typedef struct arguments {
    const char *suites, *rows, *widths, *ks, *routes, *csv, *baselines, *table;
    int dtype, scores, lengths, variation, cache, plan;
    int64_t replays, launches, device;
    bool no_floor, all_routes, quiet;
} arguments;

/* Each starts with a bar, which is skipped. */
#define WORD(id, name) "|" name
static const char distribution_words[] = TKG_DISTRIBUTIONS(WORD);
static const char length_words[] = TKG_LENGTH_PATTERNS(WORD);
static const char variation_words[] = TKG_VARIATIONS(WORD);
#undef WORD

static bool parse(int argc, char **argv, arguments *given, int *status) {
    const tkg_option options[] = {
        {"--suite", "NAMES",
         "comma-separated: grid, reported, serving, prefill, indexer, hard, or standard for "
         "those six (default); unplanned, options, scaling, adversarial, or all",
         .text = &given->suites},
        {"-k", "LIST", "scores to select (default 512,2048)", .text = &given->ks},
        {"--dtype", "f32|bf16|f16", "the scores' type (default f32)", .choice = &given->dtype},
        {"--cache", "both|warm|cold", "whether the scores start in L2", .choice = &given->cache},
        {"--plan", "auto|on|off", "pass a plan; auto does for unequal rows, except causal ones",
         .choice = &given->plan},
        {"--rows", "LIST", "such as 8 or 1,8,64", .heading = "Your own shapes, in place of a suite",
         .text = &given->rows},
        {"--width", "LIST", "such as 33000 or 4K,1M", .text = &given->widths},
        {"--scores", &distribution_words[1], "the distribution", .choice = &given->scores},
        {"--lengths", &length_words[1], "the live lengths", .choice = &given->lengths},
        {"--variation", &variation_words[1], "how the call differs from the plain one",
         .choice = &given->variation},
        {"--route", "TEXT", "force a route as 'topkgen info' prints it, or several split by ';'",
         .heading = "Timing", .text = &given->routes},
        {"--all-routes", .help = "also time every candidate route briefly, with and without PDL",
         .flag = &given->all_routes},
        {"--no-floor", .help = "do not time the floor", .flag = &given->no_floor},
        {"--replays", "N", "of each graph; the median counts (default 7)",
         .integer = &given->replays, .least = 1, .most = 1000},
        {"--launches", "N", "in each graph (default 8 to 128, by size)",
         .integer = &given->launches, .least = 1, .most = 10000},
        {"--device", "N", "the GPU (default 0)", .integer = &given->device, .most = INT32_MAX},
        {"--table", "FILE", "a tuning table, in place of the built-in one", .text = &given->table},
        {"--csv", "FILE", "write every timing", .letter = 'o', .heading = "Output",
         .text = &given->csv},
        {"--baselines", "FILE", "compare with best_peer_us in this CSV", .text = &given->baselines},
        {"--quiet", .help = "print only the summary", .letter = 'q', .flag = &given->quiet},
        {0},
    };
    return tkg_parse_options(argc, argv,
                             "Times top-k on a GPU against the floor of only reading the scores, "
                             "and checks every timed output.",
                             options, status);
}

/* Returns how many numbers it read, or 0 after printing why not. */
static int parse_list(const char *option, const char *text, int32_t most, int32_t *numbers) {
    const char *next = text;
    for (int count = 0; count < MAX_LIST;) {
        char *end = NULL;
        long long number = strtoll(next, &end, 10);
        if (number < 1 || number > most) break;
        if (*end && strchr("kKmM", *end)) number <<= strchr("kK", *end++) ? 10 : 20;
        if (number > most || (*end && *end != ',')) break;
        numbers[count++] = (int32_t)number;
        if (!*end) return count;
        next = end + 1;
    }
    tkg_cli_usage_error("%s takes up to %d numbers from 1 to %" PRId32
                        ", separated by commas, not '%s'",
                        option, MAX_LIST, most, text);
    return 0;
}

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

static int choose_suites(const char *names, tkg_bench_request *request) {
    bool chosen[TKG_SUITE_COUNT] = {false};
    for (const char *name = names; name;) {
        const size_t length = strcspn(name, ",");
        bool known = false;
        for (int i = 0; i < TKG_SUITE_COUNT; i++)
            if (is_word(name, length, tkg_suites[i].name) || is_word(name, length, "all") ||
                (is_word(name, length, "standard") && tkg_suites[i].standard))
                known = chosen[i] = true;
        if (!known)
            return tkg_cli_usage_error(
                "--suite: there is no suite '%.*s'; see 'topkgen bench --help'", (int)length, name);
        name = name[length] ? name + length + 1 : NULL;
    }
    for (int i = 0; i < TKG_SUITE_COUNT; i++) {
        if (!chosen[i]) continue;
        tkg_bench_list *list = &request->lists[request->list_count++];
        list->suite = tkg_suites[i].name;
        list->floor = tkg_suites[i].floor;
        tkg_suites[i].list(&list->cases);
    }
    return TKG_EXIT_OK;
}

static int choose_own_shapes(const arguments *given, tkg_bench_request *request) {
    if (!given->rows || !given->widths || given->suites)
        return tkg_cli_usage_error("your own shapes need --rows and --width, and no --suite");
    int32_t rows[MAX_LIST];
    int32_t widths[MAX_LIST];
    const int row_count = parse_list("--rows", given->rows, INT32_MAX, rows);
    if (!row_count) return TKG_EXIT_USAGE;
    const int width_count = parse_list("--width", given->widths, TOPKGEN_MAX_WIDTH, widths);
    if (!width_count) return TKG_EXIT_USAGE;

    tkg_bench_case each = {0};
    if (given->lengths != ABSENT) each.lengths = (tkg_length_pattern)given->lengths;
    each.planned = tkg_wants_plan(each.lengths);
    if (given->scores != ABSENT) each.scores = (tkg_distribution)given->scores;
    if (given->variation != ABSENT) each.variation = (tkg_variation)given->variation;
    tkg_bench_list *list = &request->lists[request->list_count++];
    list->suite = "custom";
    list->floor = true;
    for (int i = 0; i < row_count * width_count; i++) {
        each.rows = rows[i / width_count];
        each.width = widths[i % width_count];
        list->cases.at[list->cases.count++] = each;
    }
    return TKG_EXIT_OK;
}

static int choose_routes(const char *texts, tkg_bench_request *request) {
    for (const char *next = texts; next;) {
        const size_t length = strcspn(next, ";");
        char text[TKG_ROUTE_TEXT_SIZE];
        if (request->route_count == TKG_MAX_FORCED_ROUTES || length >= sizeof text)
            return tkg_cli_usage_error("--route takes up to %d routes of under %zu characters",
                                       TKG_MAX_FORCED_ROUTES, sizeof text);
        snprintf(text, sizeof text, "%.*s", (int)length, next);
        if (tkg_route_parse(text, &tkg_topk, &request->routes[request->route_count++]) !=
            TOPKGEN_OK)
            return tkg_cli_usage_error("--route: %s", topkgen_last_error());
        next = next[length] ? next + length + 1 : NULL;
    }
    return TKG_EXIT_OK;
}

static int make_request(const arguments *given, tkg_bench_request *request) {
    const bool own_shapes = given->rows || given->widths || given->scores != ABSENT ||
                            given->lengths != ABSENT || given->variation != ABSENT;
    const int status = own_shapes
                           ? choose_own_shapes(given, request)
                           : choose_suites(given->suites ? given->suites : "standard", request);
    if (status != TKG_EXIT_OK) return status;
    for (tkg_bench_list *list = request->lists; list < request->lists + request->list_count;
         list++) {
        if (given->no_floor) list->floor = false;
        for (tkg_bench_case *each = list->cases.at; each < list->cases.at + list->cases.count;
             each++) {
            if (each->dtype == TOPKGEN_F32) each->dtype = given->dtype;
            if (given->plan != PLAN_AUTO) each->planned = given->plan == PLAN_ON;
        }
    }
    request->k_count = parse_list("-k", given->ks, TOPKGEN_MAX_K, request->ks);
    if (!request->k_count) return TKG_EXIT_USAGE;
    request->warm = given->cache != CACHE_COLD;
    request->cold = given->cache != CACHE_WARM;
    request->all_routes = given->all_routes;
    request->replays = (int32_t)given->replays;
    request->launches = (int32_t)given->launches;
    request->table = given->quiet ? NULL : stdout;
    request->summary = stdout;
    /* On a terminal the table itself shows the progress. */
    request->progress = request->table && isatty(STDOUT_FILENO) ? NULL : stderr;
    return choose_routes(given->routes, request);
}

static int conclude(const tkg_bench_counts *counts) {
    if (counts->wrong)
        return tkg_cli_error("%" PRId64 " of %" PRId64 " timed outputs were wrong", counts->wrong,
                             counts->timed);
    if (!counts->timed) return tkg_cli_error("nothing ran: --route fits none of the cases");
    if (counts->skipped)
        tkg_cli_notice("skipped %" PRId64 " timings that --route does not fit", counts->skipped);
    printf("\nAll %" PRId64 " timed outputs were right.\n", counts->timed);
    return TKG_EXIT_OK;
}

static int run_on(topkgen_handle *handle, const arguments *given, tkg_bench_request *request) {
    const tkg_device *device = tkg_handle_device(handle);
    if (*topkgen_warning(handle)) tkg_cli_notice("%s", topkgen_warning(handle));
    char gpu[TKG_GPU_LABEL_SIZE];
    tkg_gpu_label(device->name, gpu);
    if (given->baselines &&
        tkg_baselines_read(given->baselines, gpu, &request->baselines) != TOPKGEN_OK)
        return tkg_cli_error("%s", topkgen_last_error());
    if (given->csv) {
        request->csv = fopen(given->csv, "w");
        if (!request->csv) return tkg_cli_error("cannot write %s: %s", given->csv, strerror(errno));
    }

    printf("%s, table: %s\n", device->name, tkg_handle_table_name(handle));
    tkg_bench_counts counts;
    int status = tkg_bench_run(handle, request, &counts) == TOPKGEN_OK
                     ? conclude(&counts)
                     : tkg_cli_error("%s", topkgen_last_error());
    if (request->csv) {
        const bool failed = ferror(request->csv);
        if (fclose(request->csv) != 0 || failed)
            status = tkg_cli_error("cannot write all of %s", given->csv);
    }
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
    arguments given = {.ks = "512,2048", .scores = ABSENT, .lengths = ABSENT, .variation = ABSENT};
    int status = TKG_EXIT_OK;
    if (!parse(argc, argv, &given, &status)) return status;
    tkg_bench_request *request = calloc(1, sizeof *request);
    if (!request) return tkg_cli_error("out of memory");
    status = make_request(&given, request);
    if (status == TKG_EXIT_OK) status = run(&given, request);
    tkg_baselines_free(&request->baselines);
    free(request);
    return status;
}
