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
}
