/* Cases for a GPU that other kernels use too. */
#include "ops/topk/check/listing.h"

#define SHARE(...) tkg_add_topk_case(list, kind, (tkg_topk_case){__VA_ARGS__})

/* Few long rows take the largest clusters, and many take the most SMs. */
static void add_demanding(tkg_case_list *list, int32_t kind) {
    SHARE(SIZE(1, 160 << 10, 2048), SCORES(INDEXER), PAGED);
    SHARE(SIZE(4, 160 << 10, 2048), SCORES(INDEXER));
    SHARE(SIZE(8, 128 << 10, 2048), SCORES(INDEXER), PAGED);
    SHARE(SIZE(2, 64 << 10, 512), .dtype = TOPKGEN_BF16);
    SHARE(SIZE(2, 1 << 20, 512), TKG_LENGTHS(1 << 20, 700000));
    SHARE(SIZE(40, 96 << 10, 1024), .random_lengths = true, .dtype = TOPKGEN_F16);
    SHARE(SIZE(2, 150000, 1000), SORTED, .out_int64 = true, .out_values = true);
    SHARE(SIZE(1, 256 << 10, 20000));
    SHARE(SIZE(2, 200000, 8192), SORTED);
}

/* Widths for every level, in plain calls and full ones. */
static void add_each_level(tkg_case_list *list, int32_t kind) {
    EACH(width, 400, 1000, 4096, 40000) {
        SHARE(SIZE(4, width, 512), PAGED);
        SHARE(SIZE(4, width, 30), SORTED, .out_values = true, .out_counts = true);
    }
    SHARE(SIZE(2, 30000, 5000), SORTED);
}

void tkg_add_sharing_cases(tkg_case_list *list, tkg_stream_kind kind,
                           const tkg_case_request *request) {
    (void)request; /* the runner skips a k that is not built */
    (kind == TKG_STREAM_RELEASE ? add_each_level : add_demanding)(list,
                                                                  TKG_KIND_COUNT + (int32_t)kind);
}
