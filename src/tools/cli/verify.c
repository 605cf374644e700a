/* topkgen verify */
#include "tools/check/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/handle.h"
#include "core/threads.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"

enum { BACKEND_AUTO, BACKEND_CPU, BACKEND_CUDA };
enum { UNSET = -1, RANDOM_ROWS = 10000, REPLAYS = 1000, SMALL_REPLAYS = 2, SMALL_ROUTES = 5 };

#define KIND_NAME(id, name) " " name
static const char kind_list[] = TKG_CASE_KINDS(KIND_NAME);
#undef KIND_NAME

/* "KIND,KIND" or "KIND:NUMBER". */
static bool parse_only(const char *text, tkg_verify_options *options) {
    for (;;) {
        const size_t length = strcspn(text, ",:");
        int kind = 0;
        while (kind < TKG_KIND_COUNT && (strlen(tkg_kind_names[kind]) != length ||
                                         strncmp(tkg_kind_names[kind], text, length) != 0))
            kind++;
        if (kind == TKG_KIND_COUNT) return false;
        options->kinds |= 1U << kind;
        text += length;
        if (*text == '\0') return true;
        if (*text++ == ':') break;
    }
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    options->number = (int32_t)number;
    return *end == '\0' && number >= 1 && number <= INT32_MAX;
}

static void print_gpu_summary(const tkg_verify_options *options, const tkg_verify_report *report) {
    const tkg_device *device = tkg_handle_device(options->gpu);
    printf("%s (%s, table: %s)\n", device->name, device->arch->name,
           tkg_handle_table_name(options->gpu));
    printf("  runs      %" PRId64 " eager and %" PRId64 " in a graph; %" PRId64
           " with features masked\n",
           report->eager_runs, report->graph_runs, report->masked_runs);
    printf("  streams   %" PRId64 " graph replays, %" PRId64
           " calls behind a PDL producer, %" PRId64 " on a busy GPU\n",
           report->stream_runs[TKG_KIND_REPLAYS], report->stream_runs[TKG_KIND_PDL],
           report->stream_runs[TKG_KIND_BUSY]);
    printf("  kernels   %d of %d ran; %d both eagerly and in a graph\n", report->kernels_run,
           report->kernels, report->kernels_run_both_ways);
    if (report->skipped > 0)
        printf("  skipped   %" PRId64 " cases: their k is not built, or they do not fit\n",
               report->skipped);
    const int levels = tkg_level_index(&tkg_topk_cpu);
    printf("\n  %-26s", "");
    for (int level = 0; level < levels; level++)
        printf("%10s", tkg_topk.levels[level]->name);
    printf("\n  %-26s", "runs");
    for (int level = 0; level < levels; level++)
        printf("%10" PRId64, report->level_runs[level]);
#define PRINT_RARE(name, text)                                                                     \
    printf("\n  %-26s", text);                                                                     \
    for (int level = 0; level < levels; level++)                                                   \
        printf("%10u", report->rare_counts[level][TKG_RARE_##name]);
    TKG_RARE_PATHS(PRINT_RARE)
#undef PRINT_RARE
    printf("\n\n");
}

/* Returns the number of runs. */
static int64_t print_summary(const tkg_verify_options *options, const tkg_verify_report *report) {
    int64_t runs = report->eager_runs + report->graph_runs;
    for (int kind = 0; kind < TKG_KIND_COUNT; kind++)
        runs += report->stream_runs[kind];
    for (int isa = 0; tkg_built_isas()[isa].name; isa++) {
        if (report->cpu_runs[isa] > 0)
            printf("CPU (%s): %" PRId64 " runs\n", tkg_built_isas()[isa].name,
                   report->cpu_runs[isa]);
        runs += report->cpu_runs[isa];
    }
    if (options->gpu) print_gpu_summary(options, report);
    (void)fflush(stdout);
    return runs;
}

/* A run that nothing narrowed must reach every kernel and every rare path. */
static int check_coverage(const tkg_verify_options *options, const tkg_verify_report *report) {
#define RARE_TEXT(name, text) text,
    static const char *const rare_names[] = {TKG_RARE_PATHS(RARE_TEXT)};
#undef RARE_TEXT
    if (!options->gpu || options->small || options->kinds || options->route ||
        options->most_scores || options->routes != TKG_EVERY_ROUTE)
        return TKG_EXIT_OK;
    if (report->missed_kernel)
        return tkg_cli_error("no result was wrong, but %s did not run both eagerly and in a graph",
                             report->missed_kernel);
    for (int path = 0; path < TKG_RARE_COUNT; path++)
        if (tkg_rare_total(report, path) == 0)
            return tkg_cli_error("no result was wrong, but the rare path '%s' never ran",
                                 rare_names[path]);
    return TKG_EXIT_OK;
}

static int verify(const tkg_verify_options *options) {
    tkg_verify_report report;
    if (tkg_verify(options, &report) != TOPKGEN_OK)
        return tkg_cli_error("checking stopped at %s", topkgen_last_error());
    const int64_t runs = print_summary(options, &report);
    if (report.failures > 0)
        return tkg_cli_error("%" PRId64 " of %" PRId64 " runs differ from the reference",
                             report.failures, runs);
    if (runs == 0) return tkg_cli_error("nothing ran: no case suits these options and back ends");
    if (check_coverage(options, &report) != TKG_EXIT_OK) return TKG_EXIT_FAILURE;
    printf("OK: %" PRId64 " runs of %" PRId64 " cases (%" PRId64 " rows) equal the reference\n",
           runs, report.cases, report.rows);
    return TKG_EXIT_OK;
}

/* On "auto" a machine without a GPU is no failure, but a GPU that does not work is. */
static int open_gpu(int backend, const topkgen_options *options, topkgen_handle **gpu) {
    if (backend == BACKEND_CPU) return TKG_EXIT_OK;
    const topkgen_status status = topkgen_create(options, gpu);
    if (status == TOPKGEN_OK) {
        if (*topkgen_warning(*gpu)) tkg_cli_notice("%s", topkgen_warning(*gpu));
        return TKG_EXIT_OK;
    }
    if (backend == BACKEND_CUDA || (status != TOPKGEN_NO_DEVICE && status != TOPKGEN_NOT_BUILT))
        return tkg_cli_error("%s", topkgen_last_error());
    tkg_cli_notice("checking only the CPU: %s", topkgen_last_error());
    return TKG_EXIT_OK;
}

/* The command as it was given, less the options that a failure's hint adds. */
static void describe_rerun(int argc, char **argv, char *text, size_t size) {
    size_t used = (size_t)snprintf(text, size, "topkgen");
    for (int i = 0; i < argc && used < size; i++) {
        if (strcmp(argv[i], "--only") == 0 || strcmp(argv[i], "--route") == 0)
            i++;
        else if (strncmp(argv[i], "--only=", 7) != 0 && strncmp(argv[i], "--route=", 8) != 0)
            used += (size_t)snprintf(text + used, size - used, " %s", argv[i]);
    }
}

static int64_t or_default(int64_t value, int64_t otherwise) {
    return value == UNSET ? otherwise : value;
}

int tkg_command_verify(int argc, char **argv) {
    tkg_verify_options options = {.log = stderr};
    topkgen_options handle_options = TOPKGEN_OPTIONS_INIT;
    int backend = BACKEND_AUTO;
    int64_t device = 0, seed = 1, threads = tkg_usable_cores(), timeout = 60;
    int64_t random_rows = UNSET, replays = UNSET, routes = UNSET;
    const char *only = NULL, *route_text = NULL;
    const tkg_option table[] = {
        {"--backend", "auto|cpu|cuda", "what to check; auto is the CPU and any GPU",
         .choice = &backend},
        {"--device", "N", "the GPU's ordinal (default 0)", .integer = &device, .most = 1023},
        {"--table", "FILE", "a tuning table to use", .text = &handle_options.table_path},
        {"--seed", "N", "of all scores and random choices (default 1)", .integer = &seed,
         .most = INT64_MAX},
        {"--random-rows", "N", "rows in random cases (default 10000)", .integer = &random_rows,
         .most = 100000000},
        {"--replays", "N", "graph replays with changing inputs (default 1000)", .integer = &replays,
         .most = INT32_MAX},
        {"--threads", "N", "that compute references (default: all cores)", .integer = &threads,
         .least = 1, .most = 1024},
        {"--timeout", "SECONDS", "fail if one GPU run takes longer (default 60; 0 means never)",
         .integer = &timeout, .most = INT32_MAX},
        {"--verbose", .help = "name each GPU run before it starts", .flag = &options.verbose},
        {"--small", .help = "only tiny cases of every level, for compute-sanitizer",
         .heading = "Checking less", .flag = &options.small},
        {"--only", "KIND[:N]", "only these kinds (a list with commas), or one case", .text = &only},
        {"--route", "ROUTE", "only this GPU route, as 'topkgen info' prints it",
         .text = &route_text},
        {"--routes", "N", "force at most N routes on each case", .integer = &routes, .most = 1000},
        {"--max-scores", "N", "cut cases down to about N scores", .integer = &options.most_scores,
         .least = 1, .most = INT32_MAX},
        {0},
    };
    int status;
    if (!tkg_parse_options(argc, argv, "Compares every back end and kernel with the reference.",
                           table, &status))
        return status;
    if (only && !parse_only(only, &options))
        return tkg_cli_usage_error("--only '%s' is not KIND or KIND:N; the kinds are%s", only,
                                   kind_list);
    tkg_route route;
    if (route_text) {
        if (tkg_route_parse(route_text, &tkg_topk, &route) != TOPKGEN_OK)
            return tkg_cli_usage_error("--route: %s", topkgen_last_error());
        if (backend == BACKEND_CPU)
            return tkg_cli_usage_error("--route needs a GPU, but --backend is cpu");
        backend = BACKEND_CUDA;
        options.route = &route;
    }

    char rerun[1024];
    describe_rerun(argc, argv, rerun, sizeof rerun);
    options.rerun = rerun;
    options.on_cpu = backend != BACKEND_CUDA;
    options.seed = (uint64_t)seed;
    options.random_rows = or_default(random_rows, options.small ? 0 : RANDOM_ROWS);
    options.replays = or_default(replays, options.small ? SMALL_REPLAYS : REPLAYS);
    options.routes = (int32_t)or_default(routes, options.small ? SMALL_ROUTES : TKG_EVERY_ROUTE);
    options.threads = (int32_t)threads;
    options.timeout_seconds = (int32_t)timeout;
    options.progress = isatty(STDERR_FILENO) && !options.verbose;
    handle_options.device = (int32_t)device;
    status = open_gpu(backend, &handle_options, &options.gpu);
    if (status == TKG_EXIT_OK) status = verify(&options);
    topkgen_destroy(options.gpu);
    return status;
}
