/* The CPU scorer's own promises: the same bytes from every instruction set, count of threads and
 * float mode, on inputs whose sums round. `verify` compares it with the reference. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/indexer/check/reference.h"
#include "ops/indexer/operator.h"
#include "support/odd_float_mode.h"
#include "tools/common/cpu_handle.h"
#include "tools/common/random.h"

enum { MOST_ROWS = 40, TABLE_ROWS = 3, MOST_COLUMNS = 80, PAGES = 9 };
enum { UNWRITTEN = 0x5A };

static tkg_random generator = {1};

static int32_t below(int32_t limit) {
    return tkg_random_between(&generator, 0, limit - 1);
}

/* Exactly as large as asked, so that the sanitizer sees any access past the end. */
static void *filled(int64_t bytes, int byte) {
    void *memory = malloc((size_t)bytes);
    cr_assert_not_null(memory);
    return memset(memory, byte, (size_t)bytes);
}

static void fill_e4m3(uint8_t *values, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        values[at] = (uint8_t)(below(TKG_E4M3_NAN) | below(2) << 7);
}

static void fill_floats(float *values, int64_t count, float unit) {
    for (int64_t at = 0; at < count; at++)
        values[at] = unit * (float)(below(2000001) - 1000000);
}

typedef struct problem {
    topkgen_index_args args;
    int32_t starts[MOST_ROWS], ends[MOST_ROWS], requests[MOST_ROWS];
    int32_t table[TABLE_ROWS * MOST_COLUMNS];
} problem;

/* Whole rows of dense keys. */
static void make_dense(problem *made, int64_t rows, int32_t heads, int64_t width, float unit) {
    uint8_t *q = filled(rows * heads * TKG_HEAD_DIM, 0), *keys = filled(width * TKG_HEAD_DIM, 0);
    float *weights = filled(rows * heads * 4, 0), *scales = filled(width * 4, 0);
    fill_e4m3(q, rows * heads * TKG_HEAD_DIM);
    fill_e4m3(keys, width * TKG_HEAD_DIM);
    fill_floats(weights, rows * heads, unit);
    fill_floats(scales, width, 1e-6F);
    made->args = (topkgen_index_args){.size = sizeof made->args,
                                      .q = q,
                                      .rows = rows,
                                      .heads = heads,
                                      .weights = weights,
                                      .keys = keys,
                                      .key_scales = scales,
                                      .width = width};
}

static void add_windows(problem *made) {
    const int32_t width = (int32_t)made->args.width;
    for (int row = 0; row < made->args.rows; row++) {
        made->starts[row] = below(2) ? 0 : below(width);
        made->ends[row] = below(2) ? width : below(width);
    }
    made->args.row_starts = made->starts;
    made->args.row_ends = made->ends;
}

/* Some pages, and some rows of the table, are missing. */
static void make_paged(problem *made) {
    enum { PAGE_BYTES = TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES };
    topkgen_index_args *args = &made->args;
    free((void *)args->keys);
    free((void *)args->key_scales);
    uint8_t *pages = filled((int64_t)PAGES * PAGE_BYTES, 0);
    for (size_t page = 0; page < PAGES; page++) {
        fill_e4m3(pages + page * PAGE_BYTES, TKG_PAGE_KEY_BYTES);
        fill_floats((float *)(pages + page * PAGE_BYTES + TKG_PAGE_KEY_BYTES), TKG_PAGE_KEYS,
                    1e-6F);
    }
    for (int at = 0; at < TABLE_ROWS * MOST_COLUMNS; at++)
        made->table[at] = below(PAGES + 2) - 1;
    for (int row = 0; row < args->rows; row++)
        made->requests[row] = row > 0 && below(3) ? made->requests[row - 1] : below(TABLE_ROWS + 1);
    args->keys = pages;
    args->key_scales = NULL;
    args->key_pages = PAGES;
    args->key_table = made->table;
    args->key_table_rows = TABLE_ROWS;
    args->key_table_width = MOST_COLUMNS;
    args->row_to_batch = made->requests;
}

static void free_problem(problem *made) {
    free((void *)made->args.q);
    free((void *)made->args.weights);
    free((void *)made->args.keys);
    free((void *)made->args.key_scales);
}

static float *scores_of(topkgen_index_args args, const char *isa, int32_t threads) {
    topkgen_handle *handle = NULL;
    cr_assert_eq(tkg_create_for_cpu(isa, threads, &handle), TOPKGEN_OK);
    args.scores = filled(args.rows * args.width * 4, UNWRITTEN);
    cr_assert_eq(topkgen_index_scores(handle, &args, NULL), TOPKGEN_OK, "%s", topkgen_last_error());
    topkgen_destroy(handle);
    return args.scores;
}

static void expect_bytes(const void *wanted, topkgen_index_args args, const char *isa,
                         int32_t threads) {
    void *got = scores_of(args, isa, threads);
    cr_assert(memcmp(got, wanted, (size_t)(args.rows * args.width * 4)) == 0,
              "%s, %d threads: %d rows, %d heads, width %d, %s", isa ? isa : "best", threads,
              (int)args.rows, args.heads, (int)args.width, args.key_table ? "paged" : "dense");
    free(got);
}

static void expect_on_every_set(const void *wanted, topkgen_index_args args) {
    for (const tkg_arch *isa = tkg_built_isas(); isa->name; isa++)
        if (isa->runs_here()) expect_bytes(wanted, args, isa->name, 1);
}

Test(cpu_scorer, instruction_sets_agree) {
    for (int32_t heads = 1; heads <= TOPKGEN_MAX_HEADS; heads++) {
        problem made;
        make_dense(&made, 1 + below(4), heads, 1 + below(200), 1e-6F);
        if (below(4)) add_windows(&made);
        if (below(2)) make_paged(&made);
        float *wanted = scores_of(made.args, "portable", 1);
        expect_on_every_set(wanted, made.args);
        free(wanted);
        free_problem(&made);
    }
}

Test(cpu_scorer, any_number_of_threads) {
    static const int32_t rows[] = {1, 16, 17, MOST_ROWS}, threads[] = {2, 5, INT32_MAX};
    for (int round = 0; round < 8; round++) {
        problem made;
        const bool is_one_row = round % 4 == 0;
        make_dense(&made, rows[round % 4], 40, is_one_row ? 5000 : 700 + below(64), 1e-6F);
        if (!is_one_row) add_windows(&made);
        if (round >= 4) make_paged(&made);
        float *wanted = scores_of(made.args, NULL, 1);
        for (int at = 0; at < 3; at++)
            expect_bytes(wanted, made.args, NULL, threads[at]);
        free(wanted);
        free_problem(&made);
    }
}

static uint32_t threads_for(int64_t rows, int64_t width) {
    topkgen_handle *handle = NULL;
    cr_assert_eq(tkg_create_for_cpu(NULL, 8, &handle), TOPKGEN_OK);
    const topkgen_index_args args = {.rows = rows, .heads = 64, .width = width, .next_n = 1};
    const tkg_scoring scoring = tkg_scoring_of(&args);
    tkg_route route;
    cr_assert_eq(tkg_handle_route(handle, &tkg_indexer, &scoring.shape, &route), TOPKGEN_OK);
    tkg_launch launches[TKG_MAX_LAUNCHES];
    tkg_route_launches(&route, &scoring, tkg_handle_limits(handle), NULL, launches);
    topkgen_destroy(handle);
    cr_assert_geq(launches->grid_x, launches->threads);
    return launches->threads;
}

Test(cpu_scorer, one_long_row_takes_every_thread_and_a_small_call_none) {
    cr_assert_eq(threads_for(1, 32768), 8);
    cr_assert_eq(threads_for(4, 128), 2);
    cr_assert_eq(threads_for(3, 128), 1);
}

/* Row r has the value r in one dimension, and key j the value j there. */
Test(cpu_scorer, every_pair_of_values_multiplies_exactly) {
    enum { VALUES = 256, DIM = 77 };
    static _Alignas(16) uint8_t vectors[VALUES][TKG_HEAD_DIM];
    static _Alignas(16) float ones[VALUES];
    static uint32_t wanted[VALUES][VALUES];
    for (int row = 0; row < VALUES; row++) {
        vectors[row][DIM] = (uint8_t)row;
        ones[row] = 1;
        for (int key = 0; key < VALUES; key++) {
            const float product = tkg_e4m3_value((uint8_t)row) * tkg_e4m3_value((uint8_t)key);
            if (product > 0) memcpy(&wanted[row][key], &product, sizeof product);
            if (isnan(product)) wanted[row][key] = TKG_NAN_SCORE_BITS;
        }
    }
    expect_on_every_set(wanted, (topkgen_index_args){.size = sizeof(topkgen_index_args),
                                                     .q = vectors,
                                                     .rows = VALUES,
                                                     .heads = 1,
                                                     .weights = ones,
                                                     .keys = vectors,
                                                     .key_scales = ones,
                                                     .width = VALUES});
}

Test(cpu_scorer, the_callers_float_mode_changes_nothing_and_is_kept) {
    problem made;
    make_dense(&made, 3, 64, 700, 0x1p-149F); /* subnormal weights */
    float *wanted = scores_of(made.args, NULL, 1);
    cr_assert_neq(wanted[0], 0);
    const float_mode mode = enter_odd_float_mode();
    expect_on_every_set(wanted, made.args);
    expect_bytes(wanted, made.args, NULL, 3);
    cr_assert_eq(get_float_mode(), mode);
    free(wanted);
    free_problem(&made);
}
