#include "tools/cli/tune_request.h"

#include <string.h>

#include "core/scan.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"

enum { FULL_SECONDS = 200, QUICK_SECONDS = 20, CHECK_SECONDS = 20, INDEX_SECONDS = 30 };
enum { ALL_OPERATORS = TKG_TUNED_OPERATORS, ABSENT = -1 };

/* Of --seconds, where both operators are timed. */
static const double index_share = 0.125;

static bool is_built(const tkg_limits *limits, int32_t k) {
    return tkg_k_is_built(&tkg_topk, k, limits->kernels, limits->kernel_count);
}

int tkg_choose_ks(const char *list, const tkg_limits *limits, tkg_scope *scope) {
    const int32_t *classes = tkg_topk.ks;
    const int count = tkg_topk.k_count;
    bool wanted[TKG_MAX_K_CLASSES] = {false};
    tkg_scan scan = {list, list ? list + strlen(list) : NULL};
    for (bool more = list != NULL; more; more = tkg_scan_take(&scan, ",")) {
        int32_t k = TKG_ANY_K;
        if (!tkg_scan_take(&scan, "any") &&
            tkg_scan_number(&scan, "k (or 'any')", 1, TOPKGEN_MAX_K, &k) != TOPKGEN_OK)
            return tkg_cli_usage_error("-k: %s", topkgen_last_error());
        int at = 0;
        while (at < count && classes[at] != k)
            at++;
        if (at == count)
            return tkg_cli_usage_error("-k: %d has no kernels of its own; tune 'any' for it", k);
        if (!is_built(limits, k))
            return tkg_cli_error("-k %s names kernels that this build lacks; see 'topkgen info'",
                                 list);
        wanted[at] = true;
    }
    if (list && !tkg_scan_done(&scan))
        return tkg_cli_usage_error("-k: '%s' is not a list such as 512,2048,any", list);
    for (int at = 0; at < count; at++)
        if (list ? wanted[at] : is_built(limits, classes[at]))
            scope->ks[scope->k_count++] = classes[at];
    return TKG_EXIT_OK;
}

int32_t tkg_rows_to_tune_shared(const tkg_limits *limits) {
    enum { MOST_WAVES = 4 }; /* of clusters that a table gives a batch */
    const int32_t too_large = limits->cluster_sms + 1;
    return too_large > TKG_LARGEST_CLUSTER ? 0 : MOST_WAVES * limits->clusters[too_large];
}

static int check_request(const tkg_tune_request *asked, int which, double seconds) {
    const bool narrowed = asked->most_rows < INT32_MAX || asked->most_width < TOPKGEN_MAX_WIDTH;
    const bool saves = asked->of[TKG_TUNE_TOPK].save || asked->of[TKG_TUNE_INDEXER].save;
    if (asked->check && (asked->output || saves || asked->refits || asked->quick))
        return tkg_cli_usage_error("--check writes nothing, and takes no -o, --quick or timings");
    if (asked->shared_gpu && asked->of[TKG_TUNE_INDEXER].wanted && !asked->refits)
        return tkg_cli_usage_error(
            "--shared-gpu is for top-k: the indexer's scorers have no clusters");
    if (asked->refits && (asked->shared_gpu || saves || asked->quick || asked->ks || seconds > 0 ||
                          narrowed || which != ABSENT))
        return tkg_cli_usage_error(
            "--from-timings and --from-index-timings time nothing, and take only -o and --table");
    for (int op = 0; op < TKG_TUNED_OPERATORS; op++)
        if (asked->of[op].save && !asked->of[op].wanted)
            return tkg_cli_usage_error(
                "%s would be empty: --operator or -k leaves its operator out", asked->of[op].save);
    return TKG_EXIT_OK;
}

static void choose_operators(tkg_tune_request *asked, int which, double seconds) {
    asked->refits = asked->of[TKG_TUNE_TOPK].from || asked->of[TKG_TUNE_INDEXER].from;
    if (which == ABSENT) which = asked->ks || asked->shared_gpu ? TKG_TUNE_TOPK : ALL_OPERATORS;
    const int usual = asked->check ? CHECK_SECONDS : asked->quick ? QUICK_SECONDS : FULL_SECONDS;
    const double usual_seconds[] = {usual, INDEX_SECONDS};
    const double shares[] = {1 - index_share, index_share};
    for (int op = 0; op < TKG_TUNED_OPERATORS; op++) {
        asked->of[op].wanted =
            asked->refits ? asked->of[op].from != NULL : which == op || which == ALL_OPERATORS;
        asked->of[op].seconds =
            seconds > 0 ? seconds * (which == op ? 1 : shares[op]) : usual_seconds[op];
    }
}

bool tkg_parse_tune_request(int argc, char **argv, tkg_tune_request *asked, int *status) {
    *asked = (tkg_tune_request){.most_rows = INT32_MAX, .most_width = TOPKGEN_MAX_WIDTH};
    int which = ABSENT;
    double seconds = 0;
    const tkg_option options[] = {
        {"--output", "PATH", "the table's file, or its folder (default .)", .letter = 'o',
         .text = &asked->output},
        {"--quick", .help = "time fewer shapes", .flag = &asked->quick},
        {"--check", .help = "judge the table in use on shapes that are never tuned",
         .flag = &asked->check},
        {"--table", "FILE", "the table to check or improve (default: the one in use)",
         .text = &asked->table},
        {"--device", "N", "the GPU (default 0)", .integer = &asked->device, .most = INT32_MAX},
        {"--operator", "topk|indexer|all",
         "the other keeps its part of the table (default all; with -k, topk)",
         .heading = "What to time", .choice = &which},
        {"--shared-gpu", .help = "top-k's routes for a shared GPU; the others are kept",
         .flag = &asked->shared_gpu},
        {"-k", "LIST", "such as 512,any (default: all that are built)", .text = &asked->ks},
        {"--max-rows", "N", "leave larger batches untuned", .integer = &asked->most_rows,
         .least = 1, .most = INT32_MAX},
        {"--max-width", "N", "leave wider scores untuned", .integer = &asked->most_width,
         .least = 2, .most = TOPKGEN_MAX_WIDTH},
        {"--seconds", "S",
         "the most time to take (default 200, or 20 if quick or to check; and 30 more for the "
         "indexer)",
         .real = &seconds, .least = 1, .most = 86400},
        {"--save-timings", "FILE", "also write every timing of top-k, as CSV",
         .heading = "Raw timings", .text = &asked->of[TKG_TUNE_TOPK].save},
        {"--from-timings", "FILE", "fit a table to saved timings; needs no GPU",
         .text = &asked->of[TKG_TUNE_TOPK].from},
        {"--save-index-timings", "FILE", "as --save-timings, of the indexer",
         .text = &asked->of[TKG_TUNE_INDEXER].save},
        {"--from-index-timings", "FILE", "as --from-timings, of the indexer",
         .text = &asked->of[TKG_TUNE_INDEXER].from},
        {0},
    };
    if (!tkg_parse_options(argc, argv,
                           "Times the kernels on this GPU, and writes its tuning table.", options,
                           status))
        return false;
    choose_operators(asked, which, seconds);
    *status = check_request(asked, which, seconds);
    if (!asked->output) asked->output = ".";
    return *status == TKG_EXIT_OK;
}
