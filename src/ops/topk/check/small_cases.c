/* Tiny cases that reach every level, for slow checkers. */
#include "ops/topk/check/listing.h"

static void add_plain(tkg_case_list *list) {
    ADD(KERNELS, SIZE(2, 500, 512), TKG_LENGTHS(500, -1), PAGED, .out_values = true);
    ADD(KERNELS, SIZE(2, 4096, 512), TKG_LENGTHS(4096, 1500), PAGED);
    ADD(KERNELS, SIZE(2, 24000, 512), SCORES(INDEXER), TKG_LENGTHS(24000, 3000), PAGED);
    ADD(ALIGNMENT, SIZE(2, 20001, 512), .dtype = TOPKGEN_BF16, .scores_shift = 3, .starts = true,
        .out_shift = 1, .out_values = true);
    ADD(CROWDED, SIZE(1, 4000, 512), PATTERN(CLUSTER, 2000));
    ADD(PLATEAU, SIZE(2, 20000, 512), SCORES(TIES), TKG_LENGTHS(20000, 3000),
        .ties = TOPKGEN_TIES_HIGH);
    ADD(POOLS, SIZE(3, 3001, 37), TKG_LENGTHS(3001, 5, 900), .pool_size = 4, .token_lens = true,
        .dtype = TOPKGEN_F16, WITH_OFFSETS, .out_indices = true);
}

static void add_full(tkg_case_list *list) {
    ADD(OPTIONS, SIZE(2, 3000, 100), TKG_LENGTHS(3000, 70), SORTED, NAN_HIGH,
        PATTERN(SPRINKLED, 90), .out_int64 = true, .out_values = true);
    ADD(OPTIONS, SIZE(2, 2000, 300), TKG_LENGTHS(2000, 700), SCORES(MASKED), .drop_masked = true,
        KEEPING(1, 2), PAGED, .page_stride = 80, .out_counts = true);
    ADD(OPTIONS, SIZE(1, 20000, 200), SORTED, .smallest = true, .dtype = TOPKGEN_BF16,
        KEEPING(3, 0), .out_values = true);
    ADD(OPTIONS, SIZE(2, 20000, 512), TKG_LENGTHS(20000, 900), PATTERN(FEW_FINITE, 400),
        .drop_masked = true, WITH_OFFSETS, .far = true, .out_int64 = true, .out_counts = true);
    ADD(LARGE_K, SIZE(1, 12000, 4100), .out_counts = true);
    ADD(LARGE_K, SIZE(1, 9000, 4100), SORTED, .dtype = TOPKGEN_F16, .out_values = true);
    /* More winners than a block's shared memory holds, or than it sorts at once. */
    ADD(LARGE_K, SIZE(1, 30000, 29000), KEEPING(90, 70), .pool_size = 2);
    ADD(LARGE_K, SIZE(1, 18000, 17500), SORTED, .out_int64 = true);
    ADD(SHORT_ROWS, SIZE(5, 60, 4), .random_lengths = true);
    ADD(SHORT_ROWS, SIZE(3, 256, 8), SORTED, .out_int64 = true, .out_values = true);
    ADD(SHORT_ROWS, SIZE(3, 1000, 16), TKG_LENGTHS(1000, 2, 333), SCORES(MASKED),
        .drop_masked = true, KEEPING(1, 2), .out_counts = true);
    ADD(SHORT_ROWS, SIZE(9, 100, 24), .random_lengths = true, .pool_size = 4, .token_lens = true,
        WITH_OFFSETS, .far = true, .out_counts = true);
}

void tkg_add_small_cases(tkg_case_list *list) {
    add_plain(list);
    add_full(list);
}
