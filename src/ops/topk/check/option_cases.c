/* The fixed cases of full calls' options, of large k and of short rows. */
#include "ops/topk/check/listing.h"

#define EACH_ORDER(order) EACH(order, TOPKGEN_ORDER_INDEX, TOPKGEN_ORDER_SCORE)
/* For a warp, for one block's registers, and for a cluster or a sieve. */
#define EACH_WIDTH(width) EACH(width, 200, 3000, 36000)

static void add_large_k(tkg_case_list *list) {
    ADD(LARGE_K, SIZE(1, 3 << 20, (1 << 20) + 3), SORTED, .out_int64 = true, .out_values = true);
    ADD(LARGE_K, SIZE(2, 1 << 21, (1 << 20) + 1), TKG_LENGTHS(1 << 21, 70000), SCORES(TIES), PAGED,
        .dtype = TOPKGEN_BF16, .out_counts = true);
    EACH(k, 4097, 8192, 16383, 16384) {
        ADD(LARGE_K, SIZE(4, 131072, k), .form = TKG_FORM_NONE);
    }
    EACH(k, 8193, 16384, 16385, 17408, 17409, 40000) {
        ADD(LARGE_K, SIZE(3, 50000, k), SORTED, .dtype = k % 3, .ties = k % 2, .out_values = true,
            .out_int64 = k % 2, .spare = k == 8193 || k == 16385);
    }
    EACH_ORDER(order) {
        ADD(LARGE_K, SIZE(2, 131072, 131072), .order = order, .out_values = true, .spare = true);
        ADD(LARGE_K, SIZE(5, 9000, 10000), TKG_LENGTHS(9000, 0, 1, 4097, 300), .order = order,
            .out_values = true, .out_counts = true);
        ADD(LARGE_K, SIZE(2, 40000, 20000), SCORES(MASKED), .drop_masked = true, .order = order,
            KEEPING(5000, 3), .out_counts = true, PAGED, .spare = order);
        ADD(LARGE_K, SIZE(2, 20000, 5000), .random_lengths = true, .order = order, .pool_size = 3,
            .token_lens = true, .tail = order, .out_indices = true, .out_values = true);
        EACH(k, 6000, 16384, 30000) {
            const bool spare = k != (order ? 6000 : 16384);
            ADD(LARGE_K, SIZE(2, 70000, k), SCORES(RAMP), .order = order, .spare = spare);
            ADD(LARGE_K, SIZE(2, 70000, k), SCORES(DESCENDING), .order = order,
                .dtype = TOPKGEN_BF16, .spare = true);
            ADD(LARGE_K, SIZE(2, 70000, k), PATTERN(PLATEAU, 2 * k), .order = order, .ties = order,
                .spare = spare);
            ADD(LARGE_K, SIZE(2, 70000, k), SCORES(EQUAL), .order = order, .ties = !order,
                .spare = true);
            ADD(LARGE_K, SIZE(4, 70000, k), PATTERN(FLOOD, k / 2), NAN_HIGH, .order = order,
                .smallest = !order, .out_values = true, .spare = true);
        }
    }
}

/* Each row of a flood puts the cut on another special value. */
static void add_rankings(tkg_case_list *list) {
    for (int32_t rules = 0; rules < 32; rules++) {
        /* Every value of smallest, nan and drop_masked, and half of those of zeros and ties. */
        const bool is_among_few = rules / 8 == (rules + (rules / 4)) % 4;
        EACH_DTYPE(dtype) {
            EACH_WIDTH(width) {
                const int32_t k = width < 1024 ? 24 : 300;
                const bool spare = dtype != rules % 3 || (width > 1024 && !is_among_few);
                tkg_topk_case item = {SIZE(4, width, k),
                                      PATTERN(FLOOD, k * 2 / 3),
                                      .dtype = dtype,
                                      .smallest = rules & 1,
                                      .nan = rules >> 1 & 1,
                                      .drop_masked = rules >> 2 & 1,
                                      .zeros = rules >> 3 & 1,
                                      .ties = rules >> 4,
                                      .order = (rules / 3 + dtype) % 2,
                                      .out_values = true,
                                      .out_counts = true,
                                      .least_rows = 4,
                                      .spare = spare,
                                      .base.few_routes = spare};
                tkg_add_topk_case(list, TKG_KIND_RANKING, item);
                /* Here a sample sees few of them, or none. */
                item.pattern = (tkg_pattern){.shape = TKG_PATTERN_SPRINKLED,
                                             .count = (3 + 2 * (rules / 8 % 2)) * k};
                item.spare |= width < 32768;
                item.rows = 2 + item.spare;
                item.least_rows = 0;
                tkg_add_topk_case(list, TKG_KIND_RANKING, item);
            }
        }
    }
}

static void add_masks(tkg_case_list *list) {
    EACH(finite, 0, 80, 504, 512) {
        ADD(OPTIONS, SIZE(4, 16384, 512), PATTERN(FEW_FINITE, finite), .drop_masked = true,
            .out_counts = finite % 80);
    }
    EACH_WIDTH(width) {
        ADD(OPTIONS, SIZE(2, width, 32), PATTERN(FEW_FINITE, 20), .drop_masked = true, SORTED,
            KEEPING(3, 4), .out_values = true, .out_counts = true);
        ADD(OPTIONS, SIZE(2, width, 32), PATTERN(FEW_FINITE, 20), .drop_masked = true,
            .smallest = true, .pool_size = 4, .token_lens = true, .random_lengths = true,
            .out_counts = true);
    }
}

static void add_kept_ends(tkg_case_list *list) {
    ADD(OPTIONS, SIZE(128, 1024, 16), .growing_lengths = true, KEEPING(1, 2), .least_rows = 20);
    EACH_ORDER(order) {
        EACH_WIDTH(width) {
            ADD(OPTIONS, SIZE(10, width, 16), TKG_LENGTHS(width, 0, 1, 4, 7, 8, 9, 15, 16, 17),
                KEEPING(3, 5), .order = order, .dtype = width % 7 % 3, .out_values = true,
                .out_counts = order);
            ADD(OPTIONS, SIZE(3, width, 20), TKG_LENGTHS(width, 19, 21), KEEPING(13, 7),
                SCORES(TIES), .order = order, .starts = true, .ties = order);
        }
        ADD(OPTIONS, SIZE(2, 40000, 2048), KEEPING(2047, 0), .order = order, PAGED);
        ADD(OPTIONS, SIZE(2, 6000, 2048), KEEPING(0, 1500), SCORES(RAMP), .order = order,
            .smallest = true, .scores_shift = 1);
    }
}

static void add_translations(tkg_case_list *list) {
    EACH_WIDTH(width) {
        EACH(wide, false, true) {
            ADD(OPTIONS, SIZE(6, width, 30), WITH_OFFSETS, .far = true, KEEPING(2, 0),
                .out_int64 = wide, .out_counts = true, .out_shift = 1, .out_pitch = 33);
            ADD(OPTIONS, SIZE(6, width, 30), PAGED, .far = true, .page_size = 2,
                .page_stride = wide ? INT32_MAX : 2, .out_int64 = wide, .out_counts = true,
                .out_indices = true);
            ADD(OPTIONS, SIZE(8, width, 30), PAGED, .wild = true, .page_stride = 4160,
                .table_starts = true, .row_to_batch = wide, .pool_size = 4, .token_lens = true,
                .tail = wide, .order = wide, .out_int64 = wide, .out_counts = true);
        }
        ADD(OPTIONS, SIZE(5, width, 30), PAGED, .table_pitch = TOPKGEN_SAME_ROW,
            .scores_pitch = TOPKGEN_SAME_ROW, .random_lengths = true, .starts = width == 3000,
            .out_values = true, .order = width == 200);
    }
    ADD(OPTIONS, SIZE(5, 4000, 512), TKG_LENGTHS(9, 3000, 600, 0, 4000), .out_int64 = true,
        .out_pitch = (1 << 29) + 1);
    ADD(OPTIONS, SIZE(3, 0, 5), SORTED, KEEPING(1, 1), .out_values = true, .out_counts = true);
    ADD(OPTIONS, SIZE(0, 4096, 512), SORTED, .out_int64 = true, .out_counts = true);
}

static void add_sorted(tkg_case_list *list) {
    ADD(OPTIONS, SIZE(1, 152064, 20), SORTED, NAN_HIGH, .out_int64 = true, .out_values = true);
    ADD(OPTIONS, SIZE(64, 262144, 1024), SORTED, NAN_HIGH, .out_int64 = true, .out_values = true,
        .spare = true);
    ADD(OPTIONS, SIZE(300, 20000, 100), SORTED, .random_lengths = true, SCORES(INDEXER), PAGED);
    EACH(k, 1, 33, 513, 2048, TOPKGEN_MAX_K) {
        ADD(OPTIONS, SIZE(3, 4096, k), TKG_LENGTHS(4096, k, k / 2), SORTED, SCORES(TIES),
            .ties = k % 2, .dtype = k % 3, .out_values = true);
        ADD(OPTIONS, SIZE(2, 40000, k), SORTED, PATTERN(ANY_BITS, 0), .nan = k % 2,
            .dtype = (k + 1) % 3, .out_indices = true, WITH_OFFSETS);
    }
}

/* Around each count of scores that a lane may hold, in batches that fill no block. */
static void add_short_rows(tkg_case_list *list) {
    static const int32_t ks[] = {1, 2, 8, 31, 32, 33, 5};
    int32_t turn = 0;
    EACH(edge, 2, 8, 16, 32, 64, 128, 256, 512, 1024) {
        EACH(step, -1, 0, 1) {
            tkg_topk_case item = {SIZE(301 + (2 * turn), edge + step, ks[turn % TKG_COUNT_OF(ks)]),
                                  .dtype = (turn + turn / 3) % 3,
                                  .ties = turn % 2,
                                  .pattern.distribution =
                                      turn % 4 ? TKG_SCORES_NORMAL : TKG_SCORES_TIES,
                                  .form = step ? TKG_FORM_LENGTHS : TKG_FORM_NONE,
                                  .random_lengths = true,
                                  .least_rows = 5};
            item.spare = turn % 4 != 0;
            tkg_add_topk_case(list, TKG_KIND_SHORT_ROWS, item);
            item.spare = turn++ % 4 != 2;
            item.order = TOPKGEN_ORDER_SCORE;
            item.nan = TOPKGEN_NAN_HIGH;
            item.out_int64 = item.out_values = true;
            tkg_add_topk_case(list, TKG_KIND_SHORT_ROWS, item);
        }
    }
    ADD(SHORT_ROWS, SIZE(70001, 64, 8), SORTED, .out_values = true, .least_rows = 67);
    ADD(SHORT_ROWS, SIZE(333, 8, 8), SORTED, PATTERN(SPECIALS, 0), .smallest = true,
        .out_values = true, .least_rows = 35);
    ADD(SHORT_ROWS, SIZE(333, 1024, 1024), SORTED, .random_lengths = true, .out_counts = true);
    ADD(SHORT_ROWS, SIZE(333, 700, 200), .random_lengths = true, .starts = true, PAGED,
        .wild = true, .least_rows = 9);
}

void tkg_add_option_cases(tkg_case_list *list) {
    add_large_k(list);
    add_rankings(list);
    add_masks(list);
    add_kept_ends(list);
    add_translations(list);
    add_sorted(list);
    add_short_rows(list);
}
