#include "tools/cli/bench_cases.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands.h"
#include "tools/cli/options.h"

enum { MAX_LIST = 16 };
enum { CACHE_BOTH, CACHE_WARM, CACHE_COLD };
enum { PLAN_AUTO, PLAN_ON, PLAN_OFF, PLAN_DECODE };
enum { MOST_DECODE_ROWS = 1024 };

_Static_assert(MAX_LIST *MAX_LIST <= (int)TKG_MAX_BENCH_CASES && MAX_LIST <= (int)TKG_MAX_BENCH_KS,
               "every list fits a request");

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
    bool index_chosen[TKG_INDEX_SUITE_COUNT] = {false};
    for (const char *name = names; name;) {
        const size_t length = strcspn(name, ",");
        bool known = false;
        for (int i = 0; i < TKG_SUITE_COUNT; i++)
            if (is_word(name, length, tkg_suites[i].name) || is_word(name, length, "all") ||
                (is_word(name, length, "standard") && tkg_suites[i].standard))
                known = chosen[i] = true;
        for (int i = 0; i < TKG_INDEX_SUITE_COUNT; i++)
            if (is_word(name, length, tkg_index_suites[i].name) || is_word(name, length, "index"))
                known = index_chosen[i] = true;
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
        for (const int32_t *k = tkg_suites[i].ks; k < tkg_suites[i].ks + TKG_MAX_SUITE_KS && *k;
             k++)
            list->ks[list->k_count++] = *k;
        tkg_suites[i].list(&list->cases);
    }
    for (int i = 0; i < TKG_INDEX_SUITE_COUNT; i++) {
        if (!index_chosen[i]) continue;
        tkg_index_list *list = &request->index_lists[request->index_list_count++];
        list->suite = tkg_index_suites[i].name;
        tkg_index_suites[i].list(&list->cases);
    }
    if (request->list_count && request->index_list_count)
        return tkg_cli_usage_error("--suite: top-k's suites and the indexer's need a run each");
    return TKG_EXIT_OK;
}

static int choose_own_shapes(const tkg_bench_choice *given, tkg_bench_request *request) {
    if (!given->rows || !given->widths || given->suites)
        return tkg_cli_usage_error("your own shapes need --rows and --width, and no --suite");
    int32_t rows[MAX_LIST];
    int32_t widths[MAX_LIST];
    const int row_count = parse_list("--rows", given->rows, INT32_MAX, rows);
    if (!row_count) return TKG_EXIT_USAGE;
    const int width_count = parse_list("--width", given->widths, TOPKGEN_MAX_WIDTH, widths);
    if (!width_count) return TKG_EXIT_USAGE;

    tkg_bench_case each = {0};
    if (given->lengths != TKG_ABSENT) each.lengths = (tkg_length_pattern)given->lengths;
    each.planned = tkg_wants_plan(each.lengths);
    if (given->scores != TKG_ABSENT) each.scores = (tkg_distribution)given->scores;
    if (given->variation != TKG_ABSENT) each.variation = (tkg_variation)given->variation;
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

static int choose_for_topk(const tkg_bench_choice *given, tkg_bench_request *request) {
    if (given->heads || given->phase != TKG_ABSENT || given->next_n || given->requests ||
        given->only_topk)
        return tkg_cli_usage_error(
            "--phase, --next-n, --requests, --only-topk and --heads are the indexer's: "
            "give an index suite, or --heads and no --suite");
    const bool own_shapes = given->rows || given->widths || given->scores != TKG_ABSENT ||
                            given->lengths != TKG_ABSENT || given->variation != TKG_ABSENT;
    int status = TKG_EXIT_OK;
    if (own_shapes) {
        status = choose_own_shapes(given, request);
    } else if (!given->suites) {
        status = choose_suites("standard", request);
    }
    for (tkg_bench_list *list = request->lists; list < request->lists + request->list_count;
         list++) {
        if (given->no_floor) list->floor = false;
        for (tkg_bench_case *each = list->cases.at; each < list->cases.at + list->cases.count;
             each++) {
            if (each->dtype == TOPKGEN_F32) each->dtype = given->dtype;
            if (given->plan != PLAN_AUTO) each->planned = given->plan == PLAN_ON;
            if (given->plan == PLAN_DECODE) each->planned = each->rows <= MOST_DECODE_ROWS;
        }
    }
    return status;
}

/* An option's numbers; none if it is absent. */
typedef struct numbers {
    int32_t at[MAX_LIST];
    int count;
} numbers;

typedef struct index_sizes {
    numbers heads, rows, widths;
} index_sizes;

static bool parse_numbers(const char *option, const char *text, int32_t most, numbers *list) {
    list->count = text ? parse_list(option, text, most, list->at) : 0;
    return !text || list->count > 0;
}

static bool allows(const numbers *list, int32_t number) {
    for (int i = 0; i < list->count; i++)
        if (list->at[i] == number) return true;
    return list->count == 0;
}

static bool is_asked_for(const tkg_index_case *of, const tkg_bench_choice *given,
                         const index_sizes *sizes) {
    return allows(&sizes->heads, of->heads) && allows(&sizes->rows, of->rows) &&
           allows(&sizes->widths, of->keys) &&
           (given->phase == TKG_ABSENT || given->phase == (int)of->phase) &&
           (given->lengths == TKG_ABSENT || given->lengths == (int)of->lengths) &&
           (!given->requests || given->requests == of->requests) &&
           (!given->next_n || given->next_n == of->rows / of->requests);
}

static int filter_index_suites(const tkg_bench_choice *given, const index_sizes *sizes,
                               tkg_bench_request *request) {
    int lists = 0;
    for (int i = 0; i < request->index_list_count; i++) {
        tkg_index_cases *cases = &request->index_lists[i].cases;
        int kept = 0;
        for (int at = 0; at < cases->count; at++)
            if (is_asked_for(&cases->at[at], given, sizes)) cases->at[kept++] = cases->at[at];
        cases->count = kept;
        if (kept > 0) request->index_lists[lists++] = request->index_lists[i];
    }
    request->index_list_count = lists;
    return lists > 0 ? TKG_EXIT_OK : tkg_cli_usage_error("no case of --suite has such a shape");
}

static int choose_own_index_shapes(const tkg_bench_choice *given, const index_sizes *sizes,
                                   tkg_bench_request *request) {
    const int count = sizes->heads.count * sizes->rows.count * sizes->widths.count;
    if (count == 0)
        return tkg_cli_usage_error("--heads needs --rows and --width, or an index suite");
    if (count > TKG_MAX_INDEX_CASES)
        return tkg_cli_usage_error("those are %d shapes, and a run takes %d", count,
                                   TKG_MAX_INDEX_CASES);
    if (given->next_n && given->requests)
        return tkg_cli_usage_error("--next-n and --requests exclude each other");
    tkg_index_list *list = &request->index_lists[request->index_list_count++];
    list->suite = "custom";
    for (int i = 0; i < count; i++) {
        tkg_index_case each = {.heads =
                                   sizes->heads.at[i / sizes->widths.count / sizes->rows.count],
                               .rows = sizes->rows.at[i / sizes->widths.count % sizes->rows.count],
                               .keys = sizes->widths.at[i % sizes->widths.count]};
        if (given->phase != TKG_ABSENT) each.phase = (tkg_phase)given->phase;
        if (given->lengths != TKG_ABSENT) each.lengths = (tkg_length_pattern)given->lengths;
        const int32_t divisor = (int32_t)(given->next_n + given->requests);
        if (divisor && each.rows % divisor != 0)
            return tkg_cli_usage_error("%" PRId32 " rows are not a multiple of %s", each.rows,
                                       given->next_n ? "--next-n" : "--requests");
        each.requests = each.phase == TKG_PHASE_DECODE ? each.rows : 1;
        if (divisor) each.requests = given->requests ? divisor : each.rows / divisor;
        list->cases.at[list->cases.count++] = each;
    }
    return TKG_EXIT_OK;
}

static int choose_for_indexer(const tkg_bench_choice *given, tkg_bench_request *request) {
    if (given->scores != TKG_ABSENT || given->variation != TKG_ABSENT ||
        given->dtype != TOPKGEN_F32 || given->plan != PLAN_AUTO)
        return tkg_cli_usage_error(
            "--scores, --variation, --dtype and --plan are top-k's, not the indexer's");
    index_sizes sizes;
    if (!parse_numbers("--heads", given->heads, TOPKGEN_MAX_HEADS, &sizes.heads) ||
        !parse_numbers("--rows", given->rows, INT32_MAX, &sizes.rows) ||
        !parse_numbers("--width", given->widths, TOPKGEN_MAX_WIDTH, &sizes.widths))
        return TKG_EXIT_USAGE;
    request->index_floor = !given->no_floor;
    request->only_topk = given->only_topk;
    return (given->suites ? filter_index_suites : choose_own_index_shapes)(given, &sizes, request);
}

/* Drops the cases whose own k was not asked for. */
static int filter_by_k(const numbers *ks, tkg_bench_request *request) {
    int lists = 0;
    for (int i = 0; i < request->list_count; i++) {
        tkg_bench_cases *cases = &request->lists[i].cases;
        int kept = 0;
        for (int at = 0; at < cases->count; at++)
            if (!cases->at[at].k || allows(ks, cases->at[at].k)) cases->at[kept++] = cases->at[at];
        cases->count = kept;
        if (kept > 0) request->lists[lists++] = request->lists[i];
    }
    request->list_count = lists;
    return lists > 0 ? TKG_EXIT_OK : tkg_cli_usage_error("-k: no case of --suite has such a k");
}

int tkg_choose_bench_cases(const tkg_bench_choice *given, tkg_bench_request *request) {
    int status = choose_suites(given->suites, request);
    if (status != TKG_EXIT_OK) return status;
    const bool is_indexer = given->suites ? request->index_list_count > 0 : given->heads != NULL;
    status = (is_indexer ? choose_for_indexer : choose_for_topk)(given, request);
    if (status != TKG_EXIT_OK) return status;

    const int usual_cache = is_indexer ? CACHE_COLD : CACHE_BOTH;
    const int cache = given->cache == TKG_ABSENT ? usual_cache : given->cache;
    request->warm = cache != CACHE_COLD;
    request->cold = cache != CACHE_WARM;
    const char *usual_ks = is_indexer ? "2048" : "512,2048";
    numbers ks;
    if (!parse_numbers("-k", given->ks ? given->ks : usual_ks, TOPKGEN_MAX_WIDTH, &ks))
        return TKG_EXIT_USAGE;
    request->k_count = ks.count;
    memcpy(request->ks, ks.at, (size_t)ks.count * sizeof *ks.at);
    for (tkg_bench_list *list = request->lists; list < request->lists + request->list_count;
         list++) {
        if (list->k_count && !given->ks) continue;
        list->k_count = request->k_count;
        memcpy(list->ks, request->ks, sizeof list->ks);
    }
    return given->ks && !is_indexer ? filter_by_k(&ks, request) : TKG_EXIT_OK;
}
