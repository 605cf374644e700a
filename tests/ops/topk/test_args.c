#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ops/topk/args.h"
#include "ops/topk/operator.h"
#include "tools/common/random.h"

enum { ROWS = 4, WIDTH = 16, K = 4, UNTOUCHED = 0x5A5A5A5A };

static float scores[ROWS * WIDTH];
static int64_t wide[ROWS * K];
static int32_t out[ROWS * WIDTH], other[ROWS * WIDTH], numbers[ROWS + 1];
static topkgen_handle *cpu;

static void open_cpu(void) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.backend = TOPKGEN_BACKEND_CPU;
    cr_assert_eq(topkgen_create(&options, &cpu), TOPKGEN_OK);
    for (int i = 0; i < ROWS * WIDTH; i++) {
        scores[i] = (float)i;
        out[i] = UNTOUCHED;
    }
}

static void close_cpu(void) {
    topkgen_destroy(cpu);
}

TestSuite(args, .init = open_cpu, .fini = close_cpu);

static topkgen_args good(void) {
    return (topkgen_args){.size = sizeof(topkgen_args),
                          .scores = scores,
                          .rows = ROWS,
                          .width = WIDTH,
                          .k = K,
                          .out = out};
}

static void expect_refusal(topkgen_status status, const char *cause) {
    cr_expect_eq(status, TOPKGEN_INVALID_ARGUMENT, "%s", cause);
    cr_expect(strstr(topkgen_last_error(), cause), "'%s' lacks '%s'", topkgen_last_error(), cause);
    for (int i = 0; i < ROWS * WIDTH; i++)
        cr_assert_eq(out[i], UNTOUCHED, "%s", cause);
}

#define REFUSED(cause, ...)                                                                        \
    do {                                                                                           \
        topkgen_args a = good();                                                                   \
        __VA_ARGS__;                                                                               \
        expect_refusal(topkgen_select(cpu, &a, NULL), cause);                                      \
    } while (0)

#define ODD(pointer) ((void *)((char *)(pointer) + 1))
#define PAGED a.page_table = other, a.table_rows = ROWS, a.table_width = 4, a.page_size = 4

Test(args, bad_ones_are_named_and_nothing_is_written) {
    expect_refusal(topkgen_select(cpu, NULL, NULL), "args is NULL");
    expect_refusal(topkgen_select(NULL, NULL, NULL), "handle is NULL");
    REFUSED("args.size", a.size = 0);
    REFUSED("args.size", a.size = sizeof a - 4);
    REFUSED("scores is NULL", a.scores = NULL);
    REFUSED("out is NULL", a.out = NULL);
    REFUSED("rows is -1", a.rows = -1);
    REFUSED("2147483647", a.rows = INT64_C(1) << 31);
    REFUSED("16777216", a.width = TOPKGEN_MAX_WIDTH + 1);
    REFUSED("width is -1", a.width = -1);
    REFUSED("k is 0", a.k = 0);
    REFUSED("k is 16777217", a.k = TOPKGEN_MAX_WIDTH + 1);
    REFUSED("dtype", a.dtype = 3);
    REFUSED("ties", a.ties = 2);
    REFUSED("zeros", a.zeros = -1);
    REFUSED("tail", a.tail = 2);
    REFUSED("scores_pitch", a.scores_pitch = WIDTH - 1);
    REFUSED("scores_pitch", a.scores_pitch = INT64_MAX);
    REFUSED("out_pitch", a.out_pitch = -K);
    REFUSED("out_pitch", a.pool_size = 2, a.token_lens = numbers, a.out_pitch = 2 * K);
    REFUSED("out_indices_pitch", a.out_indices = other, a.out_indices_pitch = K - 1);
    REFUSED("out_values_pitch", a.out_values = other, a.out_values_pitch = K - 1);
    REFUSED("lengths and row_ends", a.lengths = numbers, a.row_ends = numbers);
    REFUSED("row_ends and seq_lens", a.seq_lens = numbers, a.row_ends = numbers);
    REFUSED("next_n needs", a.next_n = 2);
    REFUSED("compress_ratio needs", a.compress_ratio = 4);
    REFUSED("compress_ratio is -1", a.seq_lens = numbers, a.compress_ratio = -1);
    REFUSED("multiple of next_n", a.seq_lens = numbers, a.next_n = 3);
    REFUSED("offsets and page_table", PAGED, a.offsets = numbers);
    REFUSED("page_size is 0", PAGED, a.page_size = 0);
    REFUSED("power of two", PAGED, a.page_size = 48);
    REFUSED("page_size", PAGED, a.page_size = INT64_C(1) << 31);
    REFUSED("table_rows", PAGED, a.table_rows = INT64_C(1) << 31);
    REFUSED("table_width", PAGED, a.table_width = -1);
    REFUSED("table_pitch", PAGED, a.table_pitch = 3);
    REFUSED("page_table is NULL", PAGED, a.page_table = NULL);
    REFUSED("row_to_batch needs", a.row_to_batch = numbers);
    REFUSED("table_starts needs", a.table_starts = numbers);
    REFUSED("token_lens needs", a.token_lens = numbers);
    REFUSED("pool_size is -1", a.pool_size = -1);
    REFUSED("columns", a.pool_size = 1 << 22);
    REFUSED("tokens", a.pool_size = 128, a.width = TOPKGEN_MAX_WIDTH);
    REFUSED("workspace is NULL", a.workspace_bytes = 16);
    REFUSED("out overlaps out_indices", a.out_indices = out + 1);
    REFUSED("out overlaps scores", a.scores = out);
    REFUSED("out_values overlaps scores", a.out_values = scores + WIDTH);
    REFUSED("out overlaps page_table", PAGED, a.page_table = out);
}

#define WIDE a.out = NULL, a.out_int64 = wide

Test(args, bad_options_of_full_calls_are_named) {
    REFUSED("order is 2", a.order = 2);
    REFUSED("smallest is 2", a.smallest = 2);
    REFUSED("nan is -1", a.nan = -1);
    REFUSED("drop_masked is -1", a.drop_masked = -1);
    REFUSED("keep_first is -1", a.keep_first = -1, a.keep_last = 1);
    REFUSED("keep_last is 2147483647", a.keep_first = 1, a.keep_last = INT32_MAX);
    REFUSED("keep_first (2) and keep_last (3) add up to more than k (4)", a.keep_first = 2,
            a.keep_last = 3);
    REFUSED("page_stride needs page_table", a.page_stride = 4);
    REFUSED("page_stride is 3, less than the page_size of 4", PAGED, a.page_stride = 3);
    REFUSED("page_stride is -4", PAGED, a.page_stride = -4);
    REFUSED("page_stride is 2147483648", PAGED, a.page_stride = INT64_C(1) << 31);
    REFUSED("out and out_int64", a.out_int64 = wide);
    REFUSED("out_int64 (0x", WIDE, a.out_int64 = (int64_t *)((char *)wide + 4));
    REFUSED("out_pitch", WIDE, a.out_pitch = K - 1);
    REFUSED("out_pitch", a.out_pitch = TOPKGEN_SAME_ROW);
    REFUSED("out_int64 overlaps out_counts", WIDE, a.out_counts = (int32_t *)&wide[ROWS * K - 1]);
    REFUSED("out overlaps out_counts", a.out_counts = out + 1);
    REFUSED("out_counts overlaps scores", a.out_counts = (int32_t *)scores);
    REFUSED("out overlaps scores", a.scores = out, a.scores_pitch = TOPKGEN_SAME_ROW);
}

Test(args, no_output_may_lie_over_a_per_row_array_or_the_plan) {
    int32_t *const last = &out[(ROWS * K) - 1];
    REFUSED("out overlaps lengths", a.lengths = last);
    REFUSED("out overlaps row_starts", a.row_starts = last);
    REFUSED("out overlaps row_ends", a.row_ends = last);
    REFUSED("out overlaps seq_lens", a.seq_lens = last);
    REFUSED("out overlaps offsets", a.offsets = last);
    REFUSED("out overlaps row_to_batch", PAGED, a.row_to_batch = last);
    REFUSED("out overlaps table_starts", PAGED, a.table_starts = last);
    REFUSED("out overlaps token_lens", a.pool_size = 1, a.token_lens = last);
    REFUSED("out overlaps plan", a.plan = out, a.out = &out[(2 * ROWS) + 1]);
    REFUSED("out_int64 overlaps lengths", WIDE, a.lengths = (int32_t *)wide);
    REFUSED("out_indices overlaps lengths", a.lengths = a.out_indices = other);
    REFUSED("out_values overlaps lengths", a.out_values = other, a.lengths = other);
    REFUSED("out_counts overlaps lengths", a.lengths = other, a.out_counts = other + ROWS - 1);
    REFUSED("workspace overlaps lengths", a.lengths = a.workspace = other, a.workspace_bytes = 16);

    topkgen_args args = good();
    args.lengths = &out[(2 * ROWS) + 1];
    expect_refusal(topkgen_plan(cpu, &args, out, NULL), "plan overlaps lengths");
    args.lengths++;
    cr_expect_eq(topkgen_plan(cpu, &args, out, NULL), TOPKGEN_OK);
}

Test(args, an_output_may_touch_a_per_row_array_or_hold_it_between_its_rows) {
    topkgen_args args = good(), checked;
    args.out = out + (ROWS / 2), args.out_pitch = K + ROWS;
    args.seq_lens = out, args.next_n = 2;
    args.offsets = args.out + K;
    cr_expect_eq(tkg_check_args(&args, &checked), TOPKGEN_OK, "%s", topkgen_last_error());
    REFUSED("out overlaps offsets", a = args, a.offsets++);
    REFUSED("out overlaps seq_lens", a = args, a.next_n = 1);
}

Test(args, a_repeated_row_covers_only_itself) {
    topkgen_args a = good(), checked;
    PAGED, a.table_pitch = a.scores_pitch = TOPKGEN_SAME_ROW;
    a.out_values = scores + WIDTH;
    a.out_indices = other + a.table_width;
    cr_expect_eq(tkg_check_args(&a, &checked), TOPKGEN_OK, "%s", topkgen_last_error());
}

static bool is_full(const topkgen_args *args) {
    topkgen_args checked;
    cr_assert_eq(tkg_check_args(args, &checked), TOPKGEN_OK, "%s", topkgen_last_error());
    return tkg_shape_of(&checked).full;
}

#define TAKES_FULL_KERNELS(wanted, ...)                                                            \
    do {                                                                                           \
        topkgen_args a = good();                                                                   \
        __VA_ARGS__;                                                                               \
        cr_expect_eq(is_full(&a), wanted, #__VA_ARGS__);                                           \
    } while (0)

Test(args, only_their_own_options_make_a_call_full) {
    TAKES_FULL_KERNELS(false, a.rows = 0, a.k = TOPKGEN_MAX_K);
    TAKES_FULL_KERNELS(false, PAGED, a.table_pitch = a.scores_pitch = TOPKGEN_SAME_ROW);
    TAKES_FULL_KERNELS(false, PAGED, a.page_stride = a.page_size);
    TAKES_FULL_KERNELS(true, PAGED, a.page_stride = INT32_MAX);
    TAKES_FULL_KERNELS(true, a.rows = 0, a.k = TOPKGEN_MAX_K + 1);
    TAKES_FULL_KERNELS(true, a.rows = 0, a.k = TOPKGEN_MAX_WIDTH);
    TAKES_FULL_KERNELS(true, a.order = TOPKGEN_ORDER_SCORE);
    TAKES_FULL_KERNELS(true, a.smallest = 1);
    TAKES_FULL_KERNELS(true, a.nan = TOPKGEN_NAN_HIGH);
    TAKES_FULL_KERNELS(true, a.drop_masked = 1);
    TAKES_FULL_KERNELS(true, a.keep_first = K);
    TAKES_FULL_KERNELS(true, a.keep_last = K);
    TAKES_FULL_KERNELS(true, WIDE);
    TAKES_FULL_KERNELS(true, a.out_counts = numbers);
}

Test(args, every_pointer_must_be_aligned) {
#define MISALIGNED(field, ...) REFUSED(#field " (0x", __VA_ARGS__, a.field = ODD(other))
    MISALIGNED(scores, a.dtype = TOPKGEN_BF16);
    MISALIGNED(out, (void)0);
    MISALIGNED(out_indices, (void)0);
    MISALIGNED(out_values, (void)0);
    MISALIGNED(out_counts, (void)0);
    MISALIGNED(row_starts, (void)0);
    MISALIGNED(lengths, (void)0);
    MISALIGNED(row_ends, (void)0);
    MISALIGNED(seq_lens, (void)0);
    MISALIGNED(offsets, (void)0);
    MISALIGNED(page_table, PAGED);
    MISALIGNED(row_to_batch, PAGED);
    MISALIGNED(table_starts, PAGED);
    MISALIGNED(token_lens, a.pool_size = 2);
    MISALIGNED(plan, (void)0);
    MISALIGNED(workspace, (void)0);
}

Test(args, empty_calls_need_no_arrays) {
    topkgen_args args = {.size = sizeof args, .width = WIDTH, .k = K, .next_n = 2};
    cr_expect_eq(topkgen_select(cpu, &args, NULL), TOPKGEN_OK);
    cr_expect_eq(topkgen_plan(cpu, &args, NULL, NULL), TOPKGEN_OK);
    args = good();
    args.scores = NULL;
    args.width = 0;
    cr_assert_eq(topkgen_select(cpu, &args, NULL), TOPKGEN_OK);
    cr_expect_eq(out[ROWS * K - 1], -1);
}

Test(args, checking_twice_changes_nothing) {
    topkgen_args args = good(), once, twice;
    cr_assert_eq(tkg_check_args(&args, &once), TOPKGEN_OK);
    cr_expect(once.scores_pitch == WIDTH && once.out_pitch == K && once.pool_size == 1);
    cr_assert_eq(tkg_check_args(&once, &twice), TOPKGEN_OK);
    cr_expect_arr_eq(&once, &twice, sizeof once);

    topkgen_args a = good();
    PAGED, WIDE, a.table_pitch = a.scores_pitch = TOPKGEN_SAME_ROW;
    cr_assert_eq(tkg_check_args(&a, &once), TOPKGEN_OK);
    cr_expect(once.page_stride == a.page_size && once.out_pitch == K);
    cr_expect(once.scores_pitch == TOPKGEN_SAME_ROW && once.table_pitch == TOPKGEN_SAME_ROW);
    cr_assert_eq(tkg_check_args(&once, &twice), TOPKGEN_OK);
    cr_expect_arr_eq(&once, &twice, sizeof once);
}

/* An exact allocation lets the sanitizer see a read past the caller's struct. */
static topkgen_status select_with_size(size_t size, int last_byte) {
    topkgen_args args = good();
    args.size = size;
    unsigned char *sized = calloc(1, size);
    cr_assert(sized);
    memcpy(sized, &args, size < sizeof args ? size : sizeof args);
    sized[size - 1] = (unsigned char)last_byte;
    const topkgen_status status = topkgen_select(cpu, (const topkgen_args *)sized, NULL);
    free(sized);
    return status;
}

Test(args, structs_may_be_older_or_newer) {
    expect_refusal(select_with_size(sizeof(topkgen_args) + 16, 1), "update topkgen");
    cr_expect_eq(select_with_size(sizeof(topkgen_args) + 16, 0), TOPKGEN_OK);
    cr_expect_eq(out[0], WIDTH - K);
    out[0] = 0;
    cr_expect_eq(select_with_size(offsetof(topkgen_args, out_indices), 0), TOPKGEN_OK);
    cr_expect_eq(out[0], WIDTH - K);

    const topkgen_options older = {.size = offsetof(topkgen_options, cpu_threads), .pdl = 77};
    topkgen_options checked;
    cr_assert_eq(tkg_check_options(&older, &checked), TOPKGEN_OK);
    cr_expect(checked.pdl == TOPKGEN_PDL_TUNED && checked.cpu_threads == 1);
}

Test(args, a_struct_of_0_1_0_makes_the_plain_call) {
    enum { RELEASED_SIZE = 248 };
    topkgen_args args = good();
    args.size = RELEASED_SIZE;
    memset((char *)&args + RELEASED_SIZE, 0x5A, sizeof args - RELEASED_SIZE);
    cr_expect_not(is_full(&args));
    cr_assert_eq(select_with_size(RELEASED_SIZE, 0), TOPKGEN_OK);
    for (int i = 0; i < ROWS * K; i++)
        cr_expect_eq(out[i], WIDTH - K + i % K);
}

Test(args, overlap_is_exact_for_any_pitches) {
    tkg_random random = {1};
    for (int round = 0; round < 5000; round++) {
        topkgen_args args = good(), checked;
        const int shift = tkg_random_between(&random, 0, 40);
        args.rows = tkg_random_between(&random, 1, ROWS);
        args.out = other + 20;
        args.out_pitch = tkg_random_between(&random, K, 12);
        args.out_indices = other + shift;
        args.out_indices_pitch = round % 2 ? args.out_pitch : tkg_random_between(&random, K, 12);
        bool shared = false;
        for (int i = 0; i < args.rows * K; i++)
            for (int j = 0; j < args.rows * K; j++)
                shared |= 20 + i / K * args.out_pitch + i % K ==
                          shift + j / K * args.out_indices_pitch + j % K;
        const bool refused = tkg_check_args(&args, &checked) != TOPKGEN_OK;
        cr_assert(refused == shared, "round %d", round);
    }
}

Test(args, the_other_calls_read_only_what_they_need) {
    topkgen_args args = {.size = sizeof args, .rows = 1, .width = WIDTH, .k = K, .ties = 9};
    size_t bytes = 1;
    int32_t plan[4] = {1, 1, 1, 1};
    cr_expect_eq(topkgen_workspace_bytes(cpu, &args, &bytes), TOPKGEN_OK);
    cr_expect_eq(bytes, 0);
    cr_expect_eq(topkgen_plan(cpu, &args, plan, NULL), TOPKGEN_OK);
    cr_expect_eq(plan[3], 0);
    expect_refusal(topkgen_plan(cpu, &args, NULL, NULL), "plan is NULL");
    expect_refusal(topkgen_workspace_bytes(cpu, &args, NULL), "bytes is NULL");

    args.pool_size = 4;
    cr_expect_eq(topkgen_columns(&args), 4 * K);
    args.token_lens = numbers;
    cr_expect_eq(topkgen_columns(&args), 4 * K + 3);
    cr_expect_eq(topkgen_columns(NULL), 0);
}

Test(args, bad_options_give_no_handle) {
    topkgen_handle *handle = cpu;
    topkgen_options options = {.size = sizeof options, .backend = 2};
    expect_refusal(topkgen_create(&options, &handle), "backend");
    cr_expect_null(handle);
    options = (topkgen_options){.size = sizeof options, .device = -1};
    expect_refusal(topkgen_create(&options, &handle), "device");
    expect_refusal(topkgen_create(NULL, NULL), "handle is NULL");
}
