/* The oracle against examples worked out from the contract's text. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "ops/topk/args.h"
#include "ops/topk/check/reference.h"

#define INTS(...) ((const int32_t[]){__VA_ARGS__})
#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define HALVES(...) ((const uint16_t[]){__VA_ARGS__})

/* EXPECT(args, the values of out...) */
#define EXPECT(args, ...) expect_out(args, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__), __LINE__)

static void expect_out(topkgen_args args, const int32_t *wanted, size_t bytes, int line) {
    int32_t out[32];
    memset(out, 0x5A, sizeof out);
    args.size = sizeof args;
    args.rows += args.rows == 0;
    args.out = out;
    cr_assert_eq(tkg_check_args(&args, &args), TOPKGEN_OK, "%d: %s", line, topkgen_last_error());
    cr_assert(tkg_reference(&args));
    cr_expect(memcmp(out, wanted, bytes) == 0, "the example at line %d", line);
    cr_expect_eq(out[bytes / sizeof *out], 0x5A5A5A5A, "the example at line %d", line);
}

Test(reference, ascending_winners_then_padding) {
    topkgen_args args = {.scores = FLOATS(1, 9, -4, 7, 8), .width = 5, .k = 3};
    EXPECT(args, 1, 3, 4);
    args.k = 7;
    EXPECT(args, 0, 1, 2, 3, 4, -1, -1);
    args.width = 0;
    args.k = 1;
    EXPECT(args, -1);
}

Test(reference, the_examples_of_the_contract) {
    const topkgen_args plain = {.scores = FLOATS(3, NAN, 7, 3, 9), .width = 5, .k = 3};
    topkgen_args args = plain;
    EXPECT(args, 0, 2, 4);
    args.ties = TOPKGEN_TIES_HIGH;
    EXPECT(args, 2, 3, 4);

    args = plain;
    args.lengths = INTS(2);
    EXPECT(args, 0, 1, -1);
    args.drop_masked = 1;
    EXPECT(args, 0, -1, -1);

    args = plain;
    args.order = TOPKGEN_ORDER_SCORE;
    EXPECT(args, 4, 2, 0);
    args.nan = TOPKGEN_NAN_HIGH;
    EXPECT(args, 1, 4, 2);
    args.smallest = 1;
    EXPECT(args, 0, 3, 2);
    args.nan = TOPKGEN_NAN_LOW;
    EXPECT(args, 1, 0, 3);

    args = plain;
    args.keep_first = 2;
    EXPECT(args, 0, 1, 4);
    args.order = TOPKGEN_ORDER_SCORE;
    EXPECT(args, 4, 0, 1);

    args = plain;
    args.lengths = INTS(2);
    args.pool_size = 2;
    args.token_lens = INTS(5);
    EXPECT(args, 0, 1, 2, 3, 4, -1, -1);
    args.tail = TOPKGEN_TAIL_FIXED;
    EXPECT(args, 0, 1, 2, 3, -1, -1, 4);
}

Test(reference, each_order_of_the_special_values) {
    topkgen_args args = {.scores = FLOATS(-INFINITY, NAN, 0, INFINITY, -0.0F, -NAN, 1),
                         .width = 7,
                         .k = 7,
                         .order = TOPKGEN_ORDER_SCORE};
    EXPECT(args, 3, 6, 2, 4, 0, 1, 5);
    args.nan = TOPKGEN_NAN_HIGH;
    EXPECT(args, 1, 5, 3, 6, 2, 4, 0);
    args.smallest = 1;
    EXPECT(args, 0, 2, 4, 6, 3, 1, 5);
    args.zeros = TOPKGEN_ZEROS_ORDERED;
    EXPECT(args, 0, 4, 2, 6, 3, 1, 5);
    args.ties = TOPKGEN_TIES_HIGH;
    EXPECT(args, 0, 4, 2, 6, 3, 5, 1);
    args.drop_masked = 1;
    EXPECT(args, 4, 2, 6, 3, 5, 1, -1);
    args.nan = TOPKGEN_NAN_LOW;
    EXPECT(args, 4, 2, 6, 3, -1, -1, -1);
    args.drop_masked = 0;
    EXPECT(args, 5, 1, 0, 4, 2, 6, 3);
    args.smallest = 0;
    EXPECT(args, 3, 6, 2, 4, 5, 1, 0);
}

Test(reference, kept_ends_are_the_windows_and_win_once) {
    topkgen_args args = {.scores = FLOATS(9, -INFINITY, 5, 7, -INFINITY, 1, NAN, 9),
                         .width = 8,
                         .k = 4,
                         .keep_first = 1,
                         .keep_last = 2};
    args.row_starts = INTS(1);
    args.lengths = INTS(6);
    EXPECT(args, 0, 2, 4, 5);
    args.k = 3;
    EXPECT(args, 0, 4, 5);
    args.k = 6;
    args.drop_masked = 1;
    EXPECT(args, 0, 1, 2, 4, 5, -1);
    args.order = TOPKGEN_ORDER_SCORE;
    EXPECT(args, 2, 1, 4, 0, 5, -1);
    args.lengths = INTS(2);
    EXPECT(args, 1, 0, -1, -1, -1, -1);
}

Test(reference, ties_and_zeros) {
    topkgen_args args = {.scores = FLOATS(-0.0F, 0, 5, 0, -0.0F), .width = 5, .k = 2};
    EXPECT(args, 0, 2);
    args.zeros = TOPKGEN_ZEROS_ORDERED;
    EXPECT(args, 1, 2);
    args.ties = TOPKGEN_TIES_HIGH;
    EXPECT(args, 2, 3);
    args.zeros = TOPKGEN_ZEROS_EQUAL;
    EXPECT(args, 2, 4);
}

Test(reference, nan_ties_with_minus_infinity) {
    topkgen_args args = {.scores = FLOATS(NAN, -INFINITY, -NAN, -3e38F), .width = 4, .k = 2};
    EXPECT(args, 0, 3);
    args.ties = TOPKGEN_TIES_HIGH;
    EXPECT(args, 2, 3);
}

Test(reference, subnormals_keep_their_value) {
    topkgen_args args = {.scores = FLOATS(-1e-45F, 0, 1e-45F, 1.1e-38F, 1.2e-38F), .width = 5};
    args.k = 1;
    EXPECT(args, 4);
    args.k = 4;
    EXPECT(args, 1, 2, 3, 4);
    args.k = 3;
    EXPECT(args, 2, 3, 4);
}

Test(reference, the_same_bits_differ_as_bf16_and_fp16) {
    /* As fp16: 1, +inf, NaN, NaN. As bf16: three rising finite values, and NaN. */
    topkgen_args args = {.scores = HALVES(0x3C00, 0x7C00, 0x7E00, 0x7FC0), .width = 4, .k = 2};
    args.dtype = TOPKGEN_F16;
    EXPECT(args, 0, 1);
    args.dtype = TOPKGEN_BF16;
    EXPECT(args, 1, 2);
}

Test(reference, windows_are_clamped_and_indices_relative) {
    topkgen_args args = {.scores = FLOATS(9, 1, 2, 3, 9, 1, 2, 3), .rows = 2, .width = 4, .k = 2};
    args.row_starts = INTS(1, -5);
    EXPECT(args, 1, 2, 0, 3);
    args.lengths = INTS(INT32_MAX, -4);
    EXPECT(args, 1, 2, -1, -1);
    args.lengths = NULL;
    args.row_ends = INTS(2, 3);
    EXPECT(args, 0, -1, 0, 2);
    args.row_starts = INTS(INT32_MAX, 1);
    args.row_ends = INTS(INT32_MAX, INT32_MIN);
    EXPECT(args, -1, -1, -1, -1);
}

Test(reference, speculative_lengths) {
    topkgen_args args = {
        .scores = FLOATS(1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3), .rows = 4, .width = 3};
    args.k = 1;
    args.seq_lens = INTS(6, 0);
    args.next_n = 2;
    args.compress_ratio = 2;
    EXPECT(args, 1, 2, -1, -1); /* lengths 5 / 2, 6 / 2, and 0 twice */
}

Test(reference, offsets_wrap_and_spare_the_padding) {
    topkgen_args args = {.scores = FLOATS(1, 2, 1, 2), .rows = 2, .width = 2, .k = 3};
    args.offsets = INTS(100, INT32_MAX);
    EXPECT(args, 100, 101, -1, INT32_MAX, INT32_MIN, -1);
}

Test(reference, pages) {
    int32_t untranslated[3];
    topkgen_args args = {.scores = FLOATS(0, 5, 5, 0, 0, 5), .width = 6, .k = 3, .page_size = 2};
    args.page_table = INTS(7, 3, 0, 10, 20, 30);
    args.table_rows = 2;
    args.table_width = 3;
    args.out_indices = untranslated;
    EXPECT(args, 15, 6, 1);
    args.row_to_batch = INTS(1);
    args.table_starts = INTS(1);
    EXPECT(args, 41, 60, -1);
    args.table_starts = INTS(-1);
    EXPECT(args, -1, 20, 41);
    args.row_to_batch = INTS(2);
    EXPECT(args, -1, -1, -1);
    cr_expect_arr_eq(untranslated, INTS(1, 2, 5), sizeof untranslated);
}

Test(reference, strided_pages_and_repeated_rows) {
    topkgen_args args = {.scores = FLOATS(5, 0, 0, 6),
                         .rows = 3,
                         .width = 4,
                         .k = 2,
                         .scores_pitch = TOPKGEN_SAME_ROW,
                         .page_size = 2,
                         .page_stride = 10};
    args.lengths = INTS(4, 2, 4);
    args.page_table = INTS(7, 3);
    args.table_pitch = TOPKGEN_SAME_ROW;
    args.table_rows = args.table_width = 2;
    EXPECT(args, 70, 31, 70, 71, -1, -1);
}

static void expect_int64(topkgen_args args, int64_t first, int64_t second) {
    int64_t out[3] = {0};
    args.size = sizeof args;
    args.out_int64 = out;
    cr_assert_eq(tkg_check_args(&args, &args), TOPKGEN_OK, "%s", topkgen_last_error());
    cr_assert(tkg_reference(&args));
    cr_expect_arr_eq(out, ((int64_t[]){first, second, -1}), sizeof out);
}

Test(reference, int64_does_not_wrap) {
    topkgen_args args = {.scores = FLOATS(1, 2), .rows = 1, .width = 2, .k = 3};
    args.offsets = INTS(INT32_MAX);
    expect_int64(args, 2147483647, 2147483648);
    args.offsets = NULL;
    args.page_table = INTS(5, -5);
    args.table_rows = args.page_size = 1;
    args.table_width = 2;
    args.page_stride = 1000000000;
    expect_int64(args, 5000000000, -5000000000);
    EXPECT(args, 705032704, -705032704, -1);
}

Test(reference, counts_are_of_what_out_holds) {
    int32_t count = -1;
    topkgen_args args = {.scores = FLOATS(1, -INFINITY, 2),
                         .width = 3,
                         .k = 3,
                         .drop_masked = 1,
                         .pool_size = 2,
                         .out_counts = &count};
    args.token_lens = INTS(7);
    EXPECT(args, 0, 1, 4, 5, 6, -1, -1);
    cr_expect_eq(count, 5);
    args.order = TOPKGEN_ORDER_SCORE;
    args.offsets = INTS(-1);
    EXPECT(args, 3, 4, -1, 0, 5, -1, -1);
    cr_expect_eq(count, 4);
    args.offsets = NULL;
    args.page_table = INTS(2);
    args.table_rows = args.table_width = 1;
    args.page_size = 4;
    EXPECT(args, -1, -1, 8, 9, -1, -1, -1);
    cr_expect_eq(count, 2);
}

Test(reference, pools) {
    topkgen_args args = {.scores = FLOATS(1, 0, 2), .width = 2, .k = 3, .pool_size = 4};
    args.token_lens = INTS(11);
    args.offsets = INTS(100);
    EXPECT(args, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, -1, -1, -1, -1);
    args.tail = TOPKGEN_TAIL_FIXED;
    EXPECT(args, 100, 101, 102, 103, 104, 105, 106, 107, -1, -1, -1, -1, 108, 109, 110);
    args = (topkgen_args){.scores = args.scores, .width = 3, .k = 2, .pool_size = 2};
    EXPECT(args, 0, 1, 4, 5);
    args.token_lens = INTS(7);
    EXPECT(args, 0, 1, 4, 5, 6);
    args.token_lens = INTS(-7);
    EXPECT(args, 0, 1, 4, 5, -1);
}

Test(reference, values_keep_their_bits) {
    uint16_t values[3];
    topkgen_args args = {.scores = HALVES(0x3C00, 0x7E01, 0x8000), .width = 3, .k = 3};
    args.row_starts = INTS(1);
    args.out_values = values;
    args.dtype = TOPKGEN_F16;
    EXPECT(args, 0, 1, -1);
    cr_expect_arr_eq(values, HALVES(0x7E01, 0x8000, 0xFC00), sizeof values);
    args.dtype = TOPKGEN_BF16;
    EXPECT(args, 0, 1, -1);
    cr_expect_eq(values[2], 0xFF80);
    args.order = TOPKGEN_ORDER_SCORE;
    args.smallest = 1;
    EXPECT(args, 1, 0, -1);
    cr_expect_arr_eq(values, HALVES(0x8000, 0x7E01, 0xFF80), sizeof values);
}
