/* Leaves out each barrier of the kernels in turn: the emulator or a case must report it. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "core/route_text.h"
#include "ops/indexer/check/cases.h"
#include "ops/topk/check/cases.h"
#include "support/child.h"
#include "tools/check/verify.h"

enum { MOST_BARRIERS = 256, MOST_CASES = 256, TEXT_SIZE = 256 };
enum { MOST_ROUNDS = 40, ROUTES = 3, MILLION = 1000000 };
enum { PASSED = 0, NO_SUCH_CASE = 4 };

typedef struct barrier {
    char site[TEXT_SIZE]; /* templates/FILE:LINE */
    char name[TEXT_SIZE]; /* its function, and its place among that function's barriers */
    bool excused, reached, caught;
} barrier;

typedef struct probe {
    const tkg_checker *checker;
    int32_t kind, number;
    int64_t most_scores;     /* 0 for a small case */
    const char *gpu, *route; /* NULL for an H100, and for random routes */
    bool reaches[MOST_BARRIERS];
} probe;

static const struct {
    const char *name, *why;
} cannot_show[] = {
    {"sort_rows 4", "guards how many rows a plan gives to teams, and any number is right"},
    {"choose_team_rows 1", "guards that number too"},
    {"await_entries 1", "only gathers a warp before it spins on the mailbox that orders the data"},
    {"exchange_edge 1", "also only gathers a warp before it spins"},
    {"team_exchange 1", "callers' collectives keep the lanes together; a GPU also needs the fence"},
    {"sync_team 2", "a lone block has just passed select_in_passes 2 or order_chunks 2"},
    {"thin_list 2", "its one caller passes finish_entries 1 before it reads the list"},
    {"cut_in_floor 1", "the bounds that would overwrite those just read nearly always differ too"},
    {"filter_slice 3", "the emulator runs no other warp between a fetch and the stores after it"},
};

#define TOPK(name, which) .checker = &tkg_topk_checker, .kind = TKG_KIND_##name, .number = (which)
#define LONE_DEEP .route = "deep threads=1024 vectors=4 blocks=1"
#define LONG_POOL                                                                                  \
    .most_scores = 600000, .route = "pool threads=256 vectors=4 blocks=1 stages=2 occupancy=1"

/* Barriers that small cases on random routes rarely or never need. */
static struct {
    const char *name;
    probe by;
} aimed_at[] = {
    {"run_resident 1", {TOPK(KERNELS, 2), .gpu = "l40"}},
    {"deep_level 1", {TOPK(LARGE_K, 3), LONE_DEEP}},
    {"select_in_passes 1", {TOPK(LARGE_K, 3), LONE_DEEP}},
    {"select_in_passes 2", {TOPK(LARGE_K, 3), LONE_DEEP}},
    {"order_chunks 1", {TOPK(LARGE_K, 4), .gpu = "l40", LONE_DEEP}},
    {"sieve_row 1", {TOPK(STATE, 3), LONG_POOL}},
    {"run_pool 3", {TOPK(STATE, 3), LONG_POOL}},
    {"run_pool 4", {TOPK(STATE, 3), LONG_POOL}},
};

typedef struct trial {
    const probe *of;
    int seed;
    const barrier *without; /* or NULL */
    int64_t most_microseconds;
} trial;

static barrier barriers[MOST_BARRIERS];
static int barrier_count;

static bool matches(const char *pattern, const char *text, regmatch_t *place) {
    regex_t compiled;
    cr_assert_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE), 0);
    const bool found = regexec(&compiled, text, place != NULL, place, 0) == 0;
    regfree(&compiled);
    return found;
}

static int add_barriers_of_file(const char *path, const struct stat *status, int type) {
    (void)status;
    const char *file = path + strlen(TEMPLATES);
    if (type != FTW_F) return 0;
    FILE *source = fopen(path, "r");
    cr_assert_not_null(source, "%s", path);
    char line[TEXT_SIZE];
    char function[TEXT_SIZE] = "";
    for (int number = 1, place = 0; fgets(line, sizeof line, source); number++) {
        regmatch_t name;
        if (strstr(line, "TKG_DEVICE") == line && matches("[a-z0-9_]+\\(", line, &name)) {
            (void)snprintf(function, TEXT_SIZE, "%.*s", name.rm_eo - name.rm_so - 1,
                           line + name.rm_so);
            place = 0;
        }
        if (!strstr(line, "simt_") ||
            !matches("simt_(sync_block|sync_warp|cluster_sync|cluster_wait)\\(\\);", line, NULL))
            continue;
        cr_assert_lt(barrier_count, MOST_BARRIERS);
        barrier *added = &barriers[barrier_count++];
        (void)snprintf(added->site, TEXT_SIZE, "templates%s:%d", file, number);
        (void)snprintf(added->name, TEXT_SIZE, "%.200s %d", function, ++place);
    }
    return fclose(source);
}

static barrier *barrier_named(const char *name) {
    for (barrier *at = barriers; at < barriers + barrier_count; at++)
        if (strcmp(at->name, name) == 0) return at;
    cr_assert_fail("no barrier is named '%s'", name);
    abort();
}

static void list_barriers(void) {
    cr_assert_eq(ftw(TEMPLATES "/blocks", add_barriers_of_file, 8), 0);
    cr_assert_eq(ftw(TEMPLATES "/ops", add_barriers_of_file, 8), 0);
    for (int i = 0; i < TKG_COUNT_OF(cannot_show); i++)
        barrier_named(cannot_show[i].name)->excused = true;
}

/* The emulator reads its variables when the driver loads, so only children load that. */
static int verify_case(const void *argument) {
    const trial *run = argument;
    const probe *of = run->of;
    char seed[16];
    (void)snprintf(seed, sizeof seed, "%d", run->seed);
    setenv("TKG_EMULATOR_SEED", seed, 1);
    if (run->without) {
        setenv("TKG_EMULATOR_SKIP_BARRIER", run->without->site, 1);
        /* A kernel may now spin. That reports nothing, and so does not count. */
        const struct timeval limit = {run->most_microseconds / MILLION,
                                      run->most_microseconds % MILLION};
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = limit}, NULL);
    } else {
        setenv("TKG_EMULATOR_TRACE_BARRIERS", "1", 1);
    }
    setenv("TKG_FAKE_GPU", of->gpu ? of->gpu : "h100", 1);
    setenv("TKG_FAKE_SMS", of->route ? "2" : "8", 1);
    tkg_route route;
    tkg_verify_options options = {.seed = (uint64_t)run->seed,
                                  .small = of->most_scores == 0,
                                  .most_scores = of->most_scores,
                                  .routes = ROUTES,
                                  .route = of->route ? &route : NULL,
                                  .kinds = 1U << of->kind,
                                  .number = of->number,
                                  .threads = 1,
                                  .stops_at_failure = true,
                                  .log = stderr};
    tkg_verify_report report;
    if ((of->route && tkg_route_parse(of->route, of->checker->op, &route) != TOPKGEN_OK) ||
        topkgen_create(NULL, &options.gpu) != TOPKGEN_OK ||
        tkg_verify(of->checker, &options, &report) != TOPKGEN_OK) {
        (void)fprintf(stderr, "%s\n", topkgen_last_error());
        return EXIT_FAILURE;
    }
    if (report.cases == report.skipped) return NO_SUCH_CASE;
    return report.failures > 0 ? EXIT_FAILURE : PASSED;
}

/* A wrong result, a fault that names the running kernel, or undefined behaviour in device code. */
static bool blames_a_kernel(const child_result *result) {
    return matches("^FAILED |^  in [a-z0-9_]+, block \\(|templates/[^ ]+: runtime error: ",
                   result->text, NULL);
}

static bool mentions(const child_result *result, const barrier *wanted) {
    char line_end[TEXT_SIZE + 1];
    (void)snprintf(line_end, sizeof line_end, "%s\n", wanted->site);
    return strstr(result->text, line_end) != NULL;
}

static bool is_open(const barrier *at) {
    return at->excused ? !at->reached : !at->caught;
}

static int64_t microseconds_of_children(void) {
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    return (usage.ru_utime.tv_sec * MILLION) + usage.ru_utime.tv_usec;
}

/* Runs the case whole, and then with the same seed without each open barrier that it reached, or
 * `only` that one. False if there is no such case. */
static bool try_case(probe *of, int seed, const barrier *only) {
    const int64_t before = microseconds_of_children();
    const child_result whole = run_in_child(verify_case, &(trial){.of = of, .seed = seed});
    const int64_t limit = (2 * (microseconds_of_children() - before)) + (MILLION / 4);
    if (whole.status == NO_SUCH_CASE) return false;
    cr_assert_eq(whole.status, PASSED, "with every barrier: %s", whole.text);
    for (int i = 0; i < barrier_count; i++) {
        barrier *at = &barriers[i];
        if (!mentions(&whole, at)) continue;
        of->reaches[i] = at->reached = true;
        if (!is_open(at) || (only && at != only)) continue;
        const child_result result = run_in_child(verify_case, &(trial){of, seed, at, limit});
        cr_assert(mentions(&result, at), "%s was not left out: %s", at->site, result.text);
        at->caught = blames_a_kernel(&result);
    }
    return true;
}

static bool may_help(const probe *of) {
    for (int i = 0; i < barrier_count; i++)
        if (is_open(&barriers[i]) && (of->reaches[i] || !barriers[i].reached)) return true;
    return false;
}

Test(barriers, leaving_one_out_is_reported) {
    static const tkg_checker *const checkers[] = {&tkg_topk_checker, &tkg_indexer_checker};
    static probe cases[MOST_CASES];
    int count = 0;
    int seed = 0;
    list_barriers();
    for (int i = 0; i < TKG_COUNT_OF(aimed_at); i++) {
        const barrier *wanted = barrier_named(aimed_at[i].name);
        for (int round = 0; round < MOST_ROUNDS && is_open(wanted); round++)
            cr_assert(try_case(&aimed_at[i].by, ++seed, wanted), "no case for '%s'", wanted->name);
    }
    for (int i = 0; i < TKG_COUNT_OF(checkers); i++) {
        for (int32_t kind = 0; kind < checkers[i]->kind_count; kind++) {
            for (int32_t number = 1;; number++, count++) {
                cr_assert_lt(count, MOST_CASES);
                cases[count] = (probe){.checker = checkers[i], .kind = kind, .number = number};
                if (!try_case(&cases[count], ++seed, NULL)) break;
            }
        }
    }
    for (int round = 1; round < MOST_ROUNDS; round++)
        for (int i = 0; i < count; i++)
            if (may_help(&cases[i])) try_case(&cases[i], ++seed, NULL);
    for (const barrier *at = barriers; at < barriers + barrier_count; at++)
        cr_expect_not(is_open(at), "%s (%s) %s", at->site, at->name,
                      at->reached ? "can be left out unnoticed" : "is reached by no case");
}

static int end_without_a_report(const void *signal_number) {
    (void)fputs("emulator: skipping the barrier at templates/blocks/sort.h:96\n", stderr);
    (void)fputs("src/core/table.c:1:1: runtime error: not in a kernel\n", stderr);
    if (signal_number) (void)raise(*(const int *)signal_number);
    return EXIT_FAILURE;
}

Test(barriers, an_error_or_a_time_limit_is_not_a_catch) {
    const child_result failed = run_in_child(end_without_a_report, NULL);
    const child_result killed = run_in_child(end_without_a_report, &(int){SIGKILL});
    cr_expect(failed.status != 0 && !blames_a_kernel(&failed));
    cr_expect(killed.status != 0 && !blames_a_kernel(&killed));
}
