/* The threads that a CPU handle keeps: how long they live, overlapping calls, fork() and exit. */
#include <criterion/criterion.h>
#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backends/cpu/pool.h"
#include "support/child.h"
#include "tools/common/cpu_handle.h"
#include "tools/common/scores.h"

enum { THREADS = 3, ROWS = 24, WIDTH = 32768, K = 64 };
enum { PATIENCE_S = 20, NAP_US = 200 };

TestSuite(cpu_threads, .timeout = 3 * PATIENCE_S);

/* Whether the condition came true in time. */
#define AWAIT(condition)                                                                           \
    __extension__({                                                                                \
        for (int naps = 0; !(condition) && naps < PATIENCE_S * (1000000 / NAP_US); naps++)         \
            usleep(NAP_US);                                                                        \
        (condition);                                                                               \
    })

static void *do_nothing(void *shared) {
    return shared;
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) abort();
    int count = 0;
    for (const struct dirent *task = readdir(tasks); task; task = readdir(tasks))
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* Work that no thread leaves before `expected` have come, nor while it is `held`. */
typedef struct meeting {
    tkg_pool *pool;
    int expected;
    _Atomic bool held;
    _Atomic int came, newcomers, open_to_signals, closed_to_faults;
} meeting;

static void *attend(void *shared) {
    static _Thread_local bool came_before;
    meeting *met = shared;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    met->open_to_signals += !sigismember(&blocked, SIGINT) || !sigismember(&blocked, SIGRTMAX);
    met->closed_to_faults += sigismember(&blocked, SIGSEGV) || sigismember(&blocked, SIGBUS);
    met->newcomers += !came_before;
    came_before = true;
    met->came++;
    (void)AWAIT(met->came >= met->expected && !met->held);
    return NULL;
}

static void *convene(void *shared) {
    meeting *met = shared;
    tkg_pool_run(met->pool, THREADS, attend, met);
    return NULL;
}

/* How many of its threads had met before, or -1 if it had other than `expected`. */
static int meet(tkg_pool *pool, int expected) {
    meeting met = {.pool = pool, .expected = expected};
    convene(&met);
    return met.came == expected ? expected - met.newcomers : -1;
}

/* Leaves another thread, and its helpers, inside a call. */
static pthread_t hold(meeting *met, tkg_pool *pool) {
    *met = (meeting){.pool = pool, .expected = THREADS, .held = true};
    pthread_t caller;
    cr_assert_eq(pthread_create(&caller, NULL, convene, met), 0);
    cr_assert(AWAIT(met->came == THREADS));
    return caller;
}

static void release(meeting *met, pthread_t caller) {
    met->held = false;
    pthread_join(caller, NULL);
}

static void expect_in_child(int (*body)(const void *), const void *argument) {
    const child_result child = run_in_child(body, argument);
    cr_assert_eq(child.status, 0, "status %d: %s", child.status, child.text);
}

Test(cpu_threads, the_same_ones_serve_each_call) {
    tkg_pool pool = {0};
    cr_assert_eq(meet(&pool, THREADS), 0);
    for (int call = 0; call < 20; call++)
        cr_assert_eq(meet(&pool, THREADS), THREADS);
    tkg_pool_free(&pool);
}

static void *count_visit(void *visits) {
    ++*(_Atomic int *)visits;
    usleep(10 * NAP_US);
    return NULL;
}

/* Its memory has a share for no more. */
Test(cpu_threads, a_call_gets_no_more_than_it_asks_for) {
    tkg_pool pool = {0};
    tkg_pool_run(&pool, 8, do_nothing, NULL);
    for (int call = 0; call < 10; call++) {
        _Atomic int visits = 0;
        tkg_pool_run(&pool, 2, count_visit, (void *)&visits);
        cr_assert_leq(visits, 2);
    }
    tkg_pool_free(&pool);
}

Test(cpu_threads, only_the_caller_takes_signals_and_any_may_fault) {
    tkg_pool pool = {0};
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    meeting met = {.pool = &pool, .expected = THREADS};
    convene(&met);
    cr_expect(met.came == THREADS && met.open_to_signals == 1 && met.closed_to_faults == 0);
    tkg_pool_free(&pool);
}

Test(cpu_threads, a_call_has_all_of_its_own_while_another_is_stuck) {
    tkg_pool pool = {0};
    meeting stuck;
    const pthread_t caller = hold(&stuck, &pool);
    cr_expect_eq(meet(&pool, THREADS), 0);
    release(&stuck, caller);
    tkg_pool_free(&pool);
}

Test(cpu_threads, a_cancelled_caller_finishes_its_call) {
    tkg_pool pool = {0};
    meeting stuck;
    const pthread_t caller = hold(&stuck, &pool);
    pthread_cancel(caller);
    usleep(10 * NAP_US);
    release(&stuck, caller);
    cr_expect_eq(meet(&pool, THREADS), THREADS - 1);
    tkg_pool_free(&pool);
}

static void set_default_stack(size_t bytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, bytes), 0);
    cr_assert_eq(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

/* These run in a child, where an alarm ends a deadlock. */

static int only_free(const void *pool) {
    alarm(PATIENCE_S);
    tkg_pool_free((tkg_pool *)pool);
    return 0;
}

static int meet_and_free(const void *pool) {
    alarm(PATIENCE_S);
    if (meet((tkg_pool *)pool, THREADS) < 0) return 1;
    return meet((tkg_pool *)pool, THREADS) == THREADS ? only_free(pool) : 2;
}

static int meet_and_fork_again(const void *pool) {
    alarm(PATIENCE_S);
    if (meet((tkg_pool *)pool, THREADS) < 0) return 1;
    return run_in_child(meet_and_free, pool).status ? 3 : meet_and_free(pool);
}

static void expect_children_to_work(tkg_pool *pool) {
    expect_in_child(only_free, pool);
    expect_in_child(meet_and_free, pool);
    expect_in_child(meet_and_fork_again, pool);
}

Test(cpu_threads, a_child_starts_its_own_and_the_parent_keeps_its) {
    tkg_pool pool = {0};
    cr_assert_eq(meet(&pool, THREADS), 0);
    expect_children_to_work(&pool);
    cr_expect_eq(meet(&pool, THREADS), THREADS);
    tkg_pool_free(&pool);
}

Test(cpu_threads, fork_does_not_wait_for_a_call) {
    tkg_pool pool = {0};
    meeting stuck;
    const pthread_t caller = hold(&stuck, &pool);
    expect_children_to_work(&pool);
    release(&stuck, caller);
    cr_expect_eq(meet(&pool, THREADS), THREADS - 1);
    tkg_pool_free(&pool);
}

static tkg_pool *pool_for_handler;

static void use_pool_in_handler(void) {
    if (!pool_for_handler) return;
    alarm(PATIENCE_S);
    (void)meet(pool_for_handler, THREADS);
}

/* With a priority, so that this handler runs before the library's. */
__attribute__((constructor(101))) static void register_handler(void) {
    (void)pthread_atfork(NULL, NULL, use_pool_in_handler);
}

static int meet_the_handlers_threads(const void *pool) {
    return meet((tkg_pool *)pool, THREADS) == THREADS ? only_free(pool) : 1;
}

Test(cpu_threads, the_programs_fork_handler_may_call) {
    tkg_pool pool = {0};
    cr_assert_eq(meet(&pool, THREADS), 0);
    pool_for_handler = &pool;
    expect_in_child(meet_the_handlers_threads, &pool);
    pool_for_handler = NULL;
    tkg_pool_free(&pool);
}

static _Atomic bool calling;

static void *call_without_pause(void *pool) {
    for (calling = true; calling;)
        tkg_pool_run(pool, THREADS, do_nothing, NULL);
    return NULL;
}

/* Calls without work hold the lock for much of their time. */
Test(cpu_threads, fork_may_come_at_any_moment) {
    tkg_pool pool = {0};
    cr_assert_eq(meet(&pool, THREADS), 0);
    pthread_t caller;
    cr_assert_eq(pthread_create(&caller, NULL, call_without_pause, &pool), 0);
    cr_assert(AWAIT(calling)); /* a thread that is starting may hold the sanitizer's own locks */
    for (int child = 0; child < 20; child++)
        expect_in_child(child % 2 ? only_free : meet_and_free, &pool);
    calling = false;
    pthread_join(caller, NULL);
    tkg_pool_free(&pool);
}

static size_t mapped_bytes(void) {
    char pages[32] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    if (!sizes || !fgets(pages, sizeof pages, sizes)) abort();
    (void)fclose(sizes);
    return strtoul(pages, NULL, 10) * (size_t)getpagesize();
}

Test(cpu_threads, idle_ones_end_and_give_back_their_stacks_and_others_start) {
    const size_t stack = (size_t)256 << 20; /* more than the C library keeps for reuse */
    set_default_stack(stack);
    const int others = count_threads();
    tkg_pool used = {0}, forgotten = {0};
    cr_assert(meet(&used, THREADS) == 0 && meet(&forgotten, THREADS) == 1);
    const size_t with_four = mapped_bytes();
    cr_assert(AWAIT(count_threads() == others));
    cr_expect_lt(mapped_bytes(), with_four - 2 * stack - stack / 2);
    expect_children_to_work(&used);
    cr_expect_eq(meet(&used, THREADS), 1);
    tkg_pool_free(&used);
    tkg_pool_free(&forgotten);
}

static tkg_pool pool_at_exit;

static void meet_at_exit(void) {
    _exit(meet_and_free(&pool_at_exit));
}

static int end_last_thread(const void *unused) {
    (void)unused;
    /* Not an alarm, which workers block. */
    struct sigevent kill_us = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer = NULL;
    if (timer_create(CLOCK_MONOTONIC, &kill_us, &timer)) return 1;
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = PATIENCE_S}, NULL);
    if (meet(&pool_at_exit, THREADS) < 0 || atexit(meet_at_exit)) return 1;
    pthread_exit(NULL);
}

Test(cpu_threads, a_process_ends_after_its_last_thread_and_its_exit_handler_may_call) {
    expect_in_child(end_last_thread, NULL);
}

static void *stay(void *came) {
    ++*(_Atomic int *)came;
    sleep(2 * PATIENCE_S);
    return NULL;
}

static void *call_and_stay(void *came) {
    tkg_pool_run(&pool_at_exit, THREADS, stay, came);
    return NULL;
}

static int exit_beside_a_call(const void *unused) {
    (void)unused;
    alarm(PATIENCE_S);
    static _Atomic int came;
    pthread_t caller;
    if (pthread_create(&caller, NULL, call_and_stay, (void *)&came)) return 1;
    exit(!AWAIT(came == THREADS));
}

/* As from a signal handler that interrupts a call. */
static int exit_holding_the_lock(const void *unused) {
    (void)unused;
    alarm(PATIENCE_S);
    if (meet(&pool_at_exit, THREADS) < 0) return 1;
    pool_at_exit.crew.wanted++;
    pthread_mutex_lock(&pool_at_exit.crew.lock);
    exit(0);
}

static int only_exit(const void *unused) {
    (void)unused;
    alarm(PATIENCE_S);
    exit(0);
}

Test(cpu_threads, exit_waits_for_no_call_and_for_none_of_a_parents) {
    cr_assert_eq(meet(&pool_at_exit, THREADS), 0);
    expect_in_child(exit_beside_a_call, NULL);
    expect_in_child(exit_holding_the_lock, NULL);
    expect_in_child(only_exit, NULL);
    tkg_pool_free(&pool_at_exit);
}

/* From here on, through the public calls. */

static float scores[ROWS * WIDTH];
static int32_t wanted[ROWS * K];

static bool select_rows(topkgen_handle *handle, int64_t rows, int32_t *out) {
    topkgen_args args = {sizeof args, scores, .rows = rows, .width = WIDTH, .k = K};
    args.out = out;
    return topkgen_select(handle, &args, NULL) == TOPKGEN_OK;
}

static bool selects_rightly(topkgen_handle *handle, int64_t rows) {
    int32_t out[ROWS * K] = {0};
    return select_rows(handle, rows, out) && !memcmp(out, wanted, (size_t)rows * K * sizeof *out);
}

static topkgen_handle *open_handle(void) {
    tkg_generate_scores(TKG_SCORES_NORMAL, 1, scores, ROWS * WIDTH);
    topkgen_handle *handle = NULL;
    cr_assert_eq(tkg_create_for_cpu(NULL, 1, &handle), TOPKGEN_OK);
    cr_assert(select_rows(handle, ROWS, wanted));
    topkgen_destroy(handle);
    cr_assert_eq(tkg_create_for_cpu(NULL, THREADS, &handle), TOPKGEN_OK);
    return handle;
}

Test(cpu_threads, a_large_call_starts_them_and_destroying_the_handle_ends_them) {
    const int others = count_threads();
    topkgen_handle *handle = open_handle();
    cr_assert(selects_rightly(handle, THREADS));
    cr_assert_eq(count_threads(), others);
    for (int call = 0; call < 3; call++) {
        cr_assert(selects_rightly(handle, ROWS));
        cr_assert_eq(count_threads(), others + THREADS - 1);
    }
    topkgen_destroy(handle);
    cr_assert(AWAIT(count_threads() == others)); /* a joined thread is listed a moment longer */
}

Test(cpu_threads, if_none_can_start_the_caller_does_all_and_the_next_call_tries_again) {
    const int others = count_threads();
    topkgen_handle *handle = open_handle();
    set_default_stack((size_t)1 << 60);
    cr_expect(selects_rightly(handle, ROWS));
    cr_expect_eq(count_threads(), others);
    set_default_stack((size_t)8 << 20);
    cr_expect(selects_rightly(handle, ROWS));
    cr_expect_eq(count_threads(), others + THREADS - 1);
    topkgen_destroy(handle);
}

static _Atomic int wrong_results;

static void *select_repeatedly(void *handle) {
    for (int call = 0; call < 10; call++)
        wrong_results += !selects_rightly(handle, ROWS - call);
    return NULL;
}

Test(cpu_threads, callers_share_a_handle) {
    topkgen_handle *handle = open_handle();
    tkg_threads_run(4, select_repeatedly, handle);
    topkgen_destroy(handle);
    cr_assert_eq(wrong_results, 0);
}
