/* Every instruction set against the reference, on rows aimed at the CPU back end's own edges. */
#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/topk/args.h"
#include "ops/topk/check/cpu_select.h"
#include "ops/topk/check/reference.h"
#include "support/odd_float_mode.h"
#include "templates/ops/topk/cpu/row.h"
#include "templates/ops/topk/cpu/sample.h"
#include "tools/common/scores.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

static uint64_t random_state = 1;

static int32_t below(int32_t limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int32_t)((random_state >> 33) % (uint32_t)limit);
}

/* Exactly as large as asked, so that the sanitizer sees any access past the end. */
static void *poisoned(size_t bytes) {
    void *memory = malloc(bytes ? bytes : 1);
    cr_assert_not_null(memory);
    return memset(memory, 0x5A, bytes);
}

static void *stored(const float *scores, int32_t count, int32_t dtype) {
    void *memory = poisoned((size_t)count * tkg_score_bytes(dtype));
    tkg_store_scores(memory, dtype, scores, (size_t)count);
    return memory;
}

/* Gives `args` its outputs in one allocation, which starts at args->out_values. */
static size_t attach_outputs(topkgen_args *args, bool wide, bool with_indices) {
    int64_t pitch = topkgen_columns(args) + 1;
    size_t slots = (size_t)(args->rows * pitch);
    size_t bytes = ((wide ? 4 : 3) * slots + (size_t)args->rows) * sizeof(int32_t);
    int32_t *memory = poisoned(bytes);
    args->out_values = memory;
    args->out_indices = with_indices ? memory + slots : NULL;
    if (wide)
        args->out_int64 = (int64_t *)(memory + 2 * slots);
    else
        args->out = memory + 2 * slots;
    args->out_counts = memory + (wide ? 4 : 3) * slots;
    args->out_pitch = args->out_indices_pitch = args->out_values_pitch = pitch;
    cr_assert_eq(tkg_check_args(args, args), TOPKGEN_OK, "%s", topkgen_last_error());
    return bytes;
}

static void expect_reference(topkgen_args args, int threads, const char *what) {
    const bool wide = below(2), with_indices = below(2);
    args.size = sizeof args;
    topkgen_args wanted = args;
    size_t bytes = attach_outputs(&wanted, wide, with_indices);
    cr_assert(tkg_reference(&wanted));
    for (const tkg_arch *isa = tkg_built_isas(); isa->name; isa++) {
        if (!isa->runs_here()) continue;
        topkgen_args got = args;
        attach_outputs(&got, wide, with_indices);
        cr_assert_eq(tkg_cpu_select(&got, isa->name, threads), TOPKGEN_OK);
        cr_assert(memcmp(got.out_values, wanted.out_values, bytes) == 0,
                  "%s on %s: width %ld, k %d, dtype %d, ties %d, zeros %d, order %d, smallest %d, "
                  "nan %d, drop %d, keep %d and %d",
                  what, isa->name, (long)args.width, args.k, args.dtype, args.ties, args.zeros,
                  args.order, args.smallest, args.nan, args.drop_masked, args.keep_first,
                  args.keep_last);
        free(got.out_values);
    }
    free(wanted.out_values);
}

static void choose_ranking(topkgen_args *args) {
    args->order = below(2);
    args->smallest = below(2);
    args->nan = below(2);
    args->drop_masked = below(2);
    args->keep_first = below(4) ? 0 : below(args->k + 1);
    args->keep_last = below(4) ? 0 : below(args->k - args->keep_first + 1);
}

/* One row under the `variant`-th of the twelve combinations of score type, ties and zeros: with no
 * other option, and with a random ranking. */
static void expect_row(const float *row, int32_t length, int32_t k, int variant, const char *what) {
    topkgen_args args = {.rows = 1, .width = length, .k = k};
    args.ties = variant % 2;
    args.zeros = variant / 2 % 2;
    args.dtype = variant / 4 % 3;
    void *scores = stored(row, length, args.dtype);
    args.scores = scores;
    expect_reference(args, 1, what);
    choose_ranking(&args);
    expect_reference(args, 1, what);
    free(scores);
}

tkg_cpu_row_function tkg_cpu_row_portable;

static tkg_cpu_outcome effort_of(const float *row, int32_t length, int32_t k, bool ties_high) {
    static _Alignas(64) int32_t keys[TKG_CPU_STACK_SLOTS], indices[TKG_CPU_STACK_SLOTS];
    tkg_cpu_scratch scratch = {keys, indices};
    tkg_cpu_row window = {(const char *)row, length, k, TOPKGEN_F32, .ties_high = ties_high};
    return tkg_cpu_row_portable(&window, &scratch);
}

Test(cpu, every_distribution) {
    static const int32_t ks[] = {1, 16, 511, 512, 2048, 4096, 4097, 16384};
    static float row[70001];
    for (int id = 0; id < TKG_DISTRIBUTION_COUNT; id++) {
        for (int variant = 0; variant < 12; variant++) {
            int32_t length = variant % 6 == id % 6 ? 70001 : 4097 + below(16000);
            tkg_generate_scores(id, (uint64_t)variant, row, length);
            expect_row(row, length, ks[below(COUNT_OF(ks))], variant, tkg_distribution_names[id]);
        }
    }
}

Test(cpu, lengths_around_blocks_chunks_and_the_buffer) {
    static const int32_t edges[] = {1,    64,   128, 1024, TKG_CPU_ROOM(4), TKG_CPU_ROOM(63),
                                    4096, 8064, 8192};
    static float row[8200];
    for (size_t edge = 0; edge < COUNT_OF(edges); edge++) {
        for (int32_t length = edges[edge] - 1; length <= edges[edge] + 1; length++) {
            for (int variant = 0; variant < 6; variant++) {
                tkg_generate_scores(variant < 2 ? TKG_SCORES_EQUAL : TKG_SCORES_NORMAL, 1, row,
                                    length);
                expect_row(row, length, 4, variant, "edge");
                expect_row(row, length, 63, variant, "edge");
            }
        }
    }
}

/* Few distinct values, so that the cut falls on each special one in turn. */
static void fill_specially(float *row, int32_t length) {
    static const float values[] = {NAN,   -NAN,   INFINITY, -INFINITY, 0.0F,
                                   -0.0F, 1e-45F, -1e-45F,  1e-39F,    -1e-39F,
                                   6e-8F, -6e-8F, 1,        -1,        -3e38F};
    float chosen[4];
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        chosen[i] = values[below(COUNT_OF(values))];
    for (int32_t i = 0; i < length; i++)
        row[i] = chosen[below(1 + below(COUNT_OF(chosen)))];
}

static void expect_special_values(void) {
    static float row[10000];
    for (int round = 0; round < 360; round++) {
        /* The longest are sieved whatever k is. */
        int32_t length = round % 5 > 1 ? 2 + below(300)
                         : round % 5   ? 2 + below(3000)
                                       : 8193 + below(1800);
        fill_specially(row, length);
        expect_row(row, length, 1 + below(length), round, "special values");
    }
}

Test(cpu, special_values) {
    expect_special_values();
}

Test(cpu, flush_to_zero_changes_nothing) {
    enter_odd_float_mode();
    const uint32_t subnormals[] = {1, 3, 0, 2, 0x80000001};
    int32_t out[2];
    topkgen_args args = {sizeof args, subnormals, .rows = 1, .width = 5, .k = 2, .out = out};
    cr_assert_eq(tkg_check_args(&args, &args), TOPKGEN_OK);
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OK);
    cr_assert(out[0] == 1 && out[1] == 3);
    expect_special_values();
}

Test(cpu, a_misleading_sample_costs_two_passes) {
    enum { LENGTH = 66000 };
    static const int32_t ks[] = {100, 2048}; /* sampled in long runs, and singly */
    static float row[LENGTH];
    for (int variant = 0; variant < 8; variant++) {
        int32_t k = ks[variant / 2 % 2];
        bool ties_high = variant % 2, too_high = variant / 4;
        tkg_cpu_sample sample = tkg_cpu_sample_of(LENGTH, k);
        for (int32_t i = 0; i < LENGTH; i++)
            row[i] = (float)(ties_high ? LENGTH - i : i);
        for (int32_t run = 0; run < (too_high ? sample.rank : sample.runs); run++)
            for (int32_t i = 0; i < (too_high ? 1 : sample.run_length); i++)
                row[tkg_cpu_run_start(sample, run) + i] = too_high ? 1e9F : -1e9F;
        row[0] = row[LENGTH - 1] = -1e9F;
        expect_row(row, LENGTH, k, variant % 2, "misleading sample");
        expect_row(row, LENGTH, k, 4 + variant % 2, "misleading sample");
        tkg_cpu_outcome effort = effort_of(row, LENGTH, k, ties_high);
        cr_assert_eq(effort.passes, 3);
        cr_assert_lt(effort.candidates, LENGTH / 3);
    }
}

Test(cpu, no_distribution_makes_much_of_a_row_a_candidate) {
    enum { LENGTH = 1 << 18 };
    static float row[LENGTH];
    for (int id = 0; id < TKG_DISTRIBUTION_COUNT; id++) {
        tkg_generate_scores(id, 7, row, LENGTH);
        for (int variant = 0; variant < 4; variant++) {
            tkg_cpu_outcome effort = effort_of(row, LENGTH, variant / 2 ? 2048 : 512, variant % 2);
            cr_expect_eq(effort.passes, 1, "%s", tkg_distribution_names[id]);
            cr_expect_lt(effort.candidates, LENGTH / 16, "%s", tkg_distribution_names[id]);
        }
    }
}

static void fill_wildly(int32_t *values, size_t count, int32_t typical) {
    static const int32_t extremes[] = {INT32_MIN, -1, 0, INT32_MAX};
    for (size_t i = 0; i < count; i++)
        values[i] = below(6) ? below(typical + 2) : extremes[below(COUNT_OF(extremes))];
}

Test(cpu, every_option) {
    enum { ROWS = 6, WIDTH = 150, PITCH = 153, PAGES = 40 };
    static float scores[ROWS * PITCH];
    int32_t starts[ROWS], lengths[ROWS], offsets[ROWS], batches[ROWS], first_pages[ROWS];
    int32_t token_lens[ROWS], table[ROWS * PAGES];
    for (int round = 0; round < 1500; round++) {
        tkg_generate_scores(below(2) ? TKG_SCORES_TIES : TKG_SCORES_NORMAL, round, scores,
                            ROWS * PITCH);
        fill_wildly(starts, ROWS, WIDTH / 2);
        fill_wildly(lengths, ROWS, WIDTH);
        fill_wildly(offsets, ROWS, 1000);
        fill_wildly(batches, ROWS, ROWS);
        fill_wildly(first_pages, ROWS, PAGES);
        fill_wildly(token_lens, ROWS, 1000);
        fill_wildly(table, COUNT_OF(table), 1000);
        topkgen_args args = {.scores = scores, .rows = ROWS, .width = WIDTH, .scores_pitch = PITCH};
        args.dtype = below(3);
        args.k = 1 + below(70);
        args.ties = below(2);
        if (below(2)) choose_ranking(&args);
        if (below(8) == 0) args.scores_pitch = TOPKGEN_SAME_ROW;
        args.row_starts = below(2) ? starts : NULL;
        if (round % 4 == 1) args.lengths = lengths;
        if (round % 4 == 2) args.row_ends = lengths;
        if (round % 4 == 3) {
            args.seq_lens = lengths;
            args.next_n = 1 + below(3);
            args.compress_ratio = 1 + below(4);
        }
        if (round % 3 == 1) args.offsets = offsets;
        if (round % 3 == 2) {
            args.page_table = table;
            args.table_rows = ROWS - below(2);
            args.table_width = PAGES - below(PAGES);
            args.table_pitch = below(4) ? PAGES : TOPKGEN_SAME_ROW;
            args.page_size = 1 << (below(8) ? below(5) : 30);
            if (below(2)) args.page_stride = below(4) ? args.page_size + below(9) : INT32_MAX;
            args.row_to_batch = below(2) ? batches : NULL;
            args.table_starts = below(2) ? first_pages : NULL;
        }
        args.pool_size = below(40) ? below(6) : 250 + below(300);
        args.token_lens = args.pool_size && below(2) ? token_lens : NULL;
        args.tail = below(2);
        expect_reference(args, 1, "options");
    }
}

/* Each width up to well past the narrow ones, in rows that fill some batches and leave a few over.
 */
Test(cpu, every_short_width) {
    enum { ROWS = 37, MOST_WIDTH = 140 };
    static float row[ROWS * (MOST_WIDTH + 1)];
    int32_t starts[ROWS], lengths[ROWS], offsets[ROWS];
    for (int round = 0; round < 1600; round++) {
        topkgen_args args = {.rows = ROWS, .width = 1 + round % (round % 3 ? 44 : MOST_WIDTH)};
        args.scores_pitch = below(8) ? args.width + below(2) : TOPKGEN_SAME_ROW;
        args.k = 1 + below(below(2) ? 8 : (int32_t)args.width + 2);
        args.dtype = below(3);
        args.ties = below(2);
        args.zeros = below(2);
        if (below(4)) choose_ranking(&args);
        fill_wildly(starts, ROWS, (int32_t)args.width / 2);
        fill_wildly(lengths, ROWS, (int32_t)args.width);
        fill_wildly(offsets, ROWS, 1000);
        args.row_starts = below(3) ? NULL : starts;
        args.lengths = below(3) ? NULL : lengths;
        args.offsets = below(6) ? NULL : offsets;
        args.pool_size = below(6) ? 0 : 3;
        const int32_t count = (int32_t)((ROWS - 1) * tkg_row_step(args.scores_pitch) + args.width);
        if (below(2))
            fill_specially(row, count);
        else
            tkg_generate_scores(TKG_SCORES_NORMAL, (uint64_t)round, row, count);
        void *scores = stored(row, count, args.dtype);
        args.scores = scores;
        expect_reference(args, 1, "short rows");
        free(scores);
    }
}

/* Two far scores squeeze all the others into one value of the top digits. */
Test(cpu, sorting_winners_that_differ_only_in_their_last_bits) {
    static const int32_t ks[] = {63, 81, 300, 4096, 9000, 40000};
    static float row[41000];
    for (int round = 0; round < 2 * (int)COUNT_OF(ks); round++) {
        topkgen_args args = {.scores = row,
                             .rows = 1,
                             .k = ks[round / 2],
                             .ties = round % 2,
                             .order = TOPKGEN_ORDER_SCORE,
                             .keep_first = 2};
        args.width = args.k + below(1000);
        for (int32_t i = 0; i < args.width; i++)
            row[i] = 1 + ((float)below(200) * FLT_EPSILON);
        row[0] = -INFINITY;
        row[1] = INFINITY;
        expect_reference(args, 1, "crowded winners");
    }
}

Test(cpu, large_k_on_several_threads) {
    enum { ROWS = 3, WIDTH = 40000 };
    static const int32_t ks[] = {4097, 16384, WIDTH - 1, WIDTH + 1};
    static float scores[ROWS * WIDTH];
    tkg_generate_scores(TKG_SCORES_NORMAL, 5, scores, ROWS * WIDTH);
    for (size_t i = 0; i < COUNT_OF(ks); i++) {
        topkgen_args args = {.scores = scores, .rows = ROWS, .width = WIDTH, .k = ks[i]};
        choose_ranking(&args);
        expect_reference(args, ROWS, "large k");
    }
}

/* Takes the place of the C library's, which the back end allocates with. */
static bool heap_is_full;
static size_t last_allocation;
void *aligned_alloc(size_t alignment, size_t size) {
    void *memory = NULL;
    last_allocation = size;
    return heap_is_full || posix_memalign(&memory, alignment, size) ? NULL : memory;
}

Test(cpu, only_more_than_4096_winners_need_the_heap) {
    enum { WIDTH = 6000 };
    static float row[WIDTH];
    static int32_t out[TOPKGEN_MAX_WIDTH / 16];
    topkgen_args args = {sizeof args,
                         row,
                         .rows = 1,
                         .width = WIDTH,
                         .k = 4097,
                         .out = out,
                         .order = TOPKGEN_ORDER_SCORE};
    heap_is_full = true;
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OUT_OF_MEMORY);
    cr_assert_not_null(strstr(topkgen_last_error(), "no memory"));
    for (int32_t i = 0; i < args.k; i++)
        cr_assert_eq(out[i], 0);
    args.k = 4096;
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OK);
    args.k = COUNT_OF(out);
    args.width = 4096;
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OK);

    heap_is_full = false;
    args.width = WIDTH;
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OK);
    cr_assert_lt(last_allocation, 17 * WIDTH);
    cr_assert(out[WIDTH - 1] == WIDTH - 1 && out[WIDTH] == -1 && out[args.k - 1] == -1);
}

Test(cpu, any_number_of_threads) {
    enum { ROWS = 301, WIDTH = 700 };
    static float scores[ROWS * WIDTH];
    int32_t lengths[ROWS];
    tkg_generate_scores(TKG_SCORES_NORMAL, 3, scores, ROWS * WIDTH);
    fill_wildly(lengths, ROWS, WIDTH);
    topkgen_args args = {
        .scores = scores, .rows = ROWS, .width = WIDTH, .k = 256, .lengths = lengths};
    static const int threads[] = {0, 2, 5, INT32_MAX};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        expect_reference(args, threads[i], "threads");
}

Test(cpu, an_unknown_instruction_set_is_refused) {
    const topkgen_args args = {.size = sizeof args, .k = 1};
    cr_assert_eq(tkg_cpu_select(&args, NULL, 1), TOPKGEN_OK);
    cr_assert_eq(tkg_cpu_select(&args, "sse9", 1), TOPKGEN_NOT_BUILT);
}
