/* topkgen verify */
#include "tools/check/verify.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/handle.h"
#include "core/threads.h"
#include "tools/check/checkers.h"
#include "tools/check/summary.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"

enum { BACKEND_AUTO, BACKEND_CPU, BACKEND_CUDA };
enum { UNSET = -1, RANDOM_ROWS = 10000, REPLAYS = 1000, SMALL_REPLAYS = 2, SMALL_ROUTES = 5 };

/* The bit of the kind that the first `length` characters name, or 0. */
static uint32_t kind_bit(const tkg_checker *checker, const char *text, size_t length) {
    for (int32_t kind = 0; tkg_kind_name(checker, kind); kind++) {
        const char *name = tkg_kind_name(checker, kind);
        if (strlen(name) == length && strncmp(name, text, length) == 0) return 1U << kind;
    }
    return 0;
}

/* The first that has such a kind, or NULL. */
static const tkg_checker *checker_of_kind(const char *text, size_t length) {
    const tkg_checker *const *checker = tkg_checkers;
    while (*checker && !kind_bit(*checker, text, length))
        checker++;
    return *checker;
}

/* "KIND,KIND" or "KIND:NUMBER". The options get those kinds that this checker has. */
static bool parse_only(const char *text, const tkg_checker *checker, tkg_verify_options *options) {
    options->kinds = 0;
    for (;;) {
        const size_t length = strcspn(text, ",:");
        if (!checker_of_kind(text, length)) return false;
        options->kinds |= kind_bit(checker, text, length);
        text += length;
        if (*text == '\0') return true;
        if (*text++ == ':') break;
    }
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    options->number = (int32_t)number;
    return *end == '\0' && number >= 1 && number <= INT32_MAX;
}

static int refuse_only(const char *only) {
    char kinds[1024] = "";
    for (const tkg_checker *const *checker = tkg_checkers; *checker; checker++) {
        for (int32_t kind = 0; tkg_kind_name(*checker, kind); kind++) {
            const char *name = tkg_kind_name(*checker, kind);
            const size_t used = strlen(kinds);
            if (checker_of_kind(name, strlen(name)) == *checker)
                (void)snprintf(kinds + used, sizeof kinds - used, " %s", name);
        }
    }
    return tkg_cli_usage_error("--only '%s' is not KIND or KIND:N; the kinds are%s", only, kinds);
}

static const tkg_checker *checker_named(const char *name) {
    const tkg_checker *const *checker = tkg_checkers;
    while (*checker && strcmp((*checker)->op->name, name) != 0)
        checker++;
    return *checker;
}

static int refuse_operator(const char *name) {
    char names[TKG_CASE_TEXT_SIZE] = "";
    for (const tkg_checker *const *checker = tkg_checkers; *checker; checker++)
        tkg_add_word(names, true, (*checker)->op->name);
    return tkg_cli_usage_error("--operator '%s' is unknown; the operators are%s", name, names);
}

/* As a route of the operator that has its level. If none has, the first one's message stands. */
static topkgen_status parse_route(const char *text, tkg_route *route) {
    const tkg_operator *op = tkg_operators[0];
    for (const tkg_checker *const *checker = tkg_checkers; *checker; checker++) {
        tkg_scan scan = {text, text + strlen(text)};
        if (tkg_scan_level(&scan, (*checker)->op)) op = (*checker)->op;
    }
    return tkg_route_parse(text, op, route);
}

/* Of all operators. */
typedef struct totals {
    int64_t runs, cases, rows, failures;
    const char *missed_kernel, *missed_path;
} totals;

static void add_report(totals *sum, const tkg_verify_report *report) {
    sum->runs += tkg_report_runs(report);
    sum->cases += report->cases;
    sum->rows += report->rows;
    sum->failures += report->failures;
    if (!sum->missed_kernel) sum->missed_kernel = report->missed_kernel;
    if (!sum->missed_path) sum->missed_path = tkg_missed_rare_path(report);
}

/* A run that nothing narrowed must reach every kernel and every rare path. */
static int check_coverage(const tkg_verify_options *options, const totals *sum) {
    if (!options->gpu || options->small || options->route || options->most_scores ||
        options->routes != TKG_EVERY_ROUTE)
        return TKG_EXIT_OK;
    if (sum->missed_kernel)
        return tkg_cli_error("no result was wrong, but %s did not run both eagerly and in a graph",
                             sum->missed_kernel);
    if (sum->missed_path)
        return tkg_cli_error("no result was wrong, but the rare path '%s' never ran",
                             sum->missed_path);
    return TKG_EXIT_OK;
}

static topkgen_status verify_operator(const tkg_checker *checker, tkg_verify_options options,
                                      const char *only, totals *sum) {
    if (only && (!parse_only(only, checker, &options) || options.kinds == 0)) return TOPKGEN_OK;
    if (options.route && options.route->level->op != checker->op) return TOPKGEN_OK;
    tkg_verify_report report;
    const topkgen_status status = tkg_verify(checker, &options, &report);
    if (status == TOPKGEN_OK) {
        if (tkg_checkers[1]) printf("%s:\n", checker->op->name);
        tkg_print_verify_summary(&report, options.gpu);
        add_report(sum, &report);
    }
    tkg_report_free(&report);
    return status;
}

/* `chosen` is the only checker to run, or NULL. */
static int verify(const tkg_verify_options *options, const tkg_checker *chosen, const char *only) {
    totals sum = {0};
    for (const tkg_checker *const *checker = tkg_checkers; *checker; checker++)
        if ((!chosen || *checker == chosen) &&
            verify_operator(*checker, *options, only, &sum) != TOPKGEN_OK)
            return tkg_cli_error("checking stopped at %s", topkgen_last_error());
    if (sum.failures > 0)
        return tkg_cli_error("%" PRId64 " of %" PRId64 " runs failed", sum.failures, sum.runs);
    if (sum.runs == 0)
        return tkg_cli_error("nothing ran: no case suits these options and back ends");
    if (!only && check_coverage(options, &sum) != TKG_EXIT_OK) return TKG_EXIT_FAILURE;
    printf("OK: %" PRId64 " runs of %" PRId64 " cases (%" PRId64 " rows) equal the reference\n",
           sum.runs, sum.cases, sum.rows);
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
    const char *only = NULL, *route_text = NULL, *operator_name = NULL;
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
        {"--unshared", .help = "call without shared_gpu beside the neighbour, which may then fail",
         .flag = &options.unshared},
        {"--verbose", .help = "name each GPU run before it starts", .flag = &options.verbose},
        {"--small", .help = "only tiny cases of every level, for compute-sanitizer",
         .heading = "Checking less", .flag = &options.small},
        {"--operator", "NAME", "only this operator, such as topk or indexer",
         .text = &operator_name},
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
    const tkg_checker *chosen = operator_name ? checker_named(operator_name) : NULL;
    if (operator_name && !chosen) return refuse_operator(operator_name);
    if (only && !parse_only(only, tkg_checkers[0], &options)) return refuse_only(only);
    tkg_route route;
    if (route_text) {
        if (parse_route(route_text, &route) != TOPKGEN_OK)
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
    options.table_path = handle_options.table_path;
    handle_options.device = (int32_t)device;
    status = open_gpu(backend, &handle_options, &options.gpu);
    if (status == TKG_EXIT_OK) status = verify(&options, chosen, only);
    topkgen_destroy(options.gpu);
    return status;
}
