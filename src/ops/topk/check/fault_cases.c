/* The fixed cases. Most have broken some top-k kernel in production. */
#include "ops/topk/check/listing.h"

static void add_wide(tkg_case_list *list) {
    ADD(WIDE, SIZE(1, TOPKGEN_MAX_WIDTH, 2048), SCORES(TIES), .ties = TOPKGEN_TIES_HIGH, PAGED);
    ADD(WIDE, SIZE(1, (1 << 22) + 3, TOPKGEN_MAX_K), .dtype = TOPKGEN_BF16, .out_values = true);
    ADD(WIDE, SIZE(3, 1 << 20, 512), SCORES(INDEXER), TKG_LENGTHS(1 << 20, 700, 600001), PAGED);
    ADD(WIDE, SIZE(1, 1 << 20, 1), SCORES(RAMP));
}

static void add_crowded(tkg_case_list *list) {
    ADD(CROWDED, SIZE(64, 262144, 2048), PAGED);
    ADD(CROWDED, SIZE(4, 32768, 2048), PATTERN(NARROW, 0));
    ADD(CROWDED, SIZE(2, 4096, 512), PATTERN(CLUSTER, 2000));
    EACH(count, 4097, 9407, 17802) {
        ADD(CROWDED, SIZE(2, 32768, 2048), PATTERN(CLUSTER, count));
    }
    EACH(bit, 16, 8, 0) {
        EACH(width, 16384, 65536) {
            ADD(CROWDED, SIZE(2, width, 2048),
                .pattern = {.shape = TKG_PATTERN_TWO_CLUSTERS, .count = 4097, .bit = bit});
        }
    }
    ADD(CROWDED, SIZE(2, 131072, 512), SCORES(UNIFORM));
    ADD(CROWDED, SIZE(2, 131072, 1024), SCORES(CROWDED));
    ADD(CROWDED, SIZE(2, 100000, 512), SCORES(BURST));
}

static void add_plateaus(tkg_case_list *list) {
    EACH_TIES(ties) {
        ADD(PLATEAU, SIZE(2, 8320, 2048), PATTERN(POSITIVES, 100), .ties = ties);
        ADD(PLATEAU, SIZE(2, 16000, 2048), PATTERN(RELU, 0), .ties = ties);
        ADD(PLATEAU, SIZE(2, 16384, 2048), PATTERN(PLATEAU, 4097), .ties = ties);
        ADD(PLATEAU, SIZE(2, 50000, 512), PATTERN(PLATEAU, 8193), .ties = ties);
        ADD(PLATEAU, SIZE(1, 65536 + 1024, 1024), PATTERN(POSITIVES, 1024), .ties = ties);
        ADD(PLATEAU, SIZE(2, 32768, 512), SCORES(TIES), .ties = ties);
        ADD(PLATEAU, SIZE(2, 70000, 777), SCORES(EQUAL), .ties = ties, .random_lengths = true);
    }
}

static void add_special_values(tkg_case_list *list) {
    EACH_DTYPE(dtype) {
        ADD(PADDING, SIZE(2, 64, 16), PATTERN(FEW_FINITE, 3), TKG_LENGTHS(51), .dtype = dtype,
            .ties = dtype % 2, .out_values = true);
        ADD(PADDING, SIZE(3, 40000, 2048), SCORES(MASKED), TKG_LENGTHS(40000, 5001, 2500),
            .dtype = dtype, .ties = dtype % 2);
        ADD(PADDING, SIZE(2, 12000, 512), PATTERN(INFINITIES, 700), .dtype = dtype);
        ADD(PADDING, SIZE(2, 24000, 512), PATTERN(PAST_HALF, 700), .dtype = dtype);
        ADD(NANS, SIZE(16, 2048, 512), SCORES(NANS), .dtype = dtype, .out_values = true);
        ADD(NANS, SIZE(16, 2048, 512), PATTERN(ALL_NAN, 0), .dtype = dtype, .out_values = true);
        ADD(NANS, SIZE(1, 40001, 512), PATTERN(ALL_NAN, 0), .dtype = dtype, .ties = dtype % 2);
        ADD(NANS, SIZE(3, 30000, 2048), PATTERN(SPECIALS, 0), TKG_LENGTHS(30000, 4000, 2200),
            .dtype = dtype, .zeros = dtype % 2, .out_values = true);
        ADD(NANS, SIZE(2, 30000, 1024), PATTERN(SUBNORMALS, 0), TKG_LENGTHS(30000, 2048),
            .dtype = dtype);
        ADD(NANS, SIZE(2, 30000, 300), PATTERN(ANY_BITS, 0), TKG_LENGTHS(30000, 500),
            .dtype = dtype);
    }
    ADD(PADDING, SIZE(2, 50001, 512), PATTERN(FEW_FINITE, 100), .ties = TOPKGEN_TIES_HIGH);
    ADD(PADDING, SIZE(2, 50001, 512), SCORES(HUGE_MASK), TKG_LENGTHS(50001, 1500));
    EACH_TIES(ties) {
        EACH(zeros, TOPKGEN_ZEROS_EQUAL, TOPKGEN_ZEROS_ORDERED) {
            ADD(ZEROS, SIZE(2, 4096, 512), PATTERN(SIGNED_ZEROS, 100), TKG_LENGTHS(4096, 700),
                .ties = ties, .zeros = zeros, .out_values = true);
            ADD(ZEROS, SIZE(1, 40000, 512), PATTERN(SIGNED_ZEROS, 100), .ties = ties,
                .zeros = zeros, .dtype = (ties + 2 * zeros) % 3);
        }
    }
    EACH(dtype, TOPKGEN_F32, TOPKGEN_BF16, TOPKGEN_F16) {
        ADD(ZEROS, SIZE(1, 40000, 512), PATTERN(MINUS_ZEROS, 100), .ties = dtype % 2,
            .zeros = TOPKGEN_ZEROS_ORDERED, .dtype = dtype);
    }
}

static void add_lengths(tkg_case_list *list) {
    EACH(k, 16, 512, 2048) {
        EACH(width, k, 4096, 20000) {
            ADD(LENGTHS, SIZE(11, width, k), PAGED, .form = k == 16 ? TKG_FORM_ENDS : 0,
                TKG_LENGTHS(-4, -3, -2, -1, 0, 1, k - 1, k, k + 1, width + 1, INT32_MAX));
        }
    }
    ADD(LENGTHS, SIZE(1, 8, 4), PATTERN(LAST_WINS, 0), TKG_LENGTHS(5));
    ADD(LENGTHS, SIZE(3, 0, 512), .out_values = true);
    ADD(LENGTHS, SIZE(0, 4096, 512));
    ADD(LENGTHS, SIZE(3, 9000, 512), .form = TKG_FORM_NONE, .starts = true);
    ADD(LENGTHS, SIZE(8, 30000, 1024), .form = TKG_FORM_ENDS, .starts = true,
        .random_lengths = true, WITH_OFFSETS);
    EACH(ratio, 1, 4) {
        ADD(LENGTHS, SIZE(12, 6000, 512), .form = TKG_FORM_SEQ_LENS, .next_n = 3,
            .compress_ratio = ratio, TKG_LENGTHS(6000, 0, 0, 513, 0, 0, 0, 0, 0, 4097), PAGED,
            .row_to_batch = true, .out_indices = true);
    }
}

static void add_edges(tkg_case_list *list) {
    /* Whole tiles, then what blocks and clusters of each shape hold in registers. */
    EACH(edge, 1024, 2048, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 65536, 131072, 262144) {
        const int32_t k = edge % 3 ? 512 : 2048;
        ADD(EDGES, SIZE(3, edge, k), TKG_LENGTHS(edge, edge - 1, edge / 2 + 1), PAGED);
        ADD(EDGES, SIZE(3, edge + 1, k), TKG_LENGTHS(edge + 1, edge, edge - 1));
    }
    ADD(EDGES, SIZE(8, 33000, 2048), PAGED,
        TKG_LENGTHS(32767, 32768, 32769, 33000, 2000, 12000, 16385, 1000));
    ADD(EDGES, SIZE(8, 130800, 2048), TKG_LENGTHS(130800, 2000), PAGED);
    ADD(EDGES, SIZE(15, 49152, 512), PAGED);
    ADD(EDGES, SIZE(1, 65537, 2048), PAGED);
    ADD(EDGES, SIZE(30, 131072, 1024), PAGED);
    ADD(EDGES, SIZE(31, 65537, 512), PAGED);
}

static void add_batches(tkg_case_list *list) {
    ADD(STATE, SIZE(9, 60000, 512), SCORES(TIES),
        TKG_LENGTHS(60000, 600, 59000, 0, 30000, 5, 60000, 3000, 45000));
    ADD(STATE, SIZE(700, 20000, 512), SCORES(INDEXER), .random_lengths = true, PAGED);
    ADD(STATE, SIZE(2500, 1500, 100), .random_lengths = true, .dtype = TOPKGEN_BF16);
    ADD(STATE, SIZE(70000, 9, 2), .random_lengths = true, .base.tuned_only = true);
    EACH(width, 4096, 20000, 70000) {
        EACH(rows, 1, 32, 33, 64, 65) {
            ADD(BATCH, SIZE(rows, width, 512), SCORES(TIES), .same_rows = true,
                .base.tuned_only = true);
        }
    }
}

static void add_alignment(tkg_case_list *list) {
    for (int32_t shift = 1; shift <= 7; shift++) {
        ADD(ALIGNMENT, SIZE(6, 7, 1), TKG_LENGTHS(2, 3, 4, 5, 6, 7), .scores_shift = shift,
            .dtype = shift % 3, .out_shift = shift % 4);
        ADD(ALIGNMENT, SIZE(3, 2501 * shift * shift, 512), PATTERN(LAST_WINS, 0),
            .scores_shift = shift, .dtype = shift % 3, .out_shift = shift % 4, .out_pitch = 515,
            .starts = shift % 2, .out_values = true);
    }
}

static void add_huge_offsets(tkg_case_list *list) {
    const int64_t far = (1 << 30) + 1;
    ADD(OFFSETS, SIZE(4097, 600, 16), .scores_pitch = 1 << 20, .random_lengths = true);
    ADD(OFFSETS, SIZE(4097, 600, 16), .table_pitch = 1 << 20, PAGED);
    ADD(OFFSETS, SIZE(5, 20000, 512), TKG_LENGTHS(9, 3000, 600, 0, 20000), .scores_pitch = far,
        .dtype = TOPKGEN_BF16, .out_values = true);
    ADD(OFFSETS, SIZE(5, 4000, 512), TKG_LENGTHS(9, 3000, 600, 0, 4000), .table_pitch = far, PAGED);
    ADD(OFFSETS, SIZE(5, 4000, 512), TKG_LENGTHS(9, 3000, 600, 0, 4000), .out_pitch = far);
}

static void add_pools(tkg_case_list *list) {
    EACH(pools, 256, 511, 512) {
        EACH(tail, TOPKGEN_TAIL_PACKED, TOPKGEN_TAIL_FIXED) {
            ADD(POOLS, SIZE(8, tail ? 4000 : 30000, pools), .pool_size = 4, .token_lens = true,
                TKG_LENGTHS(0, 1, 511, 512, 513, 2, 255, 30000), .tail = tail,
                .out_pitch = pools == 512 ? 2176 : 2048, .out_indices = true, .out_values = true,
                .translation = tail ? TKG_TRANSLATE_PAGES : TKG_TRANSLATE_OFFSETS,
                .page_size = tail);
        }
    }
    ADD(POOLS, SIZE(4, 65536, 512), .pool_size = 4, .random_lengths = true, .starts = true, PAGED);
    ADD(POOLS, SIZE(4, 512, 512), .pool_size = 3, .token_lens = true, .random_lengths = true);
    ADD(POOLS, SIZE(4, 900, 16), .pool_size = 128, .token_lens = true, .random_lengths = true);
}

static void add_wild(tkg_case_list *list) {
    EACH(form, TKG_FORM_LENGTHS, TKG_FORM_ENDS, TKG_FORM_SEQ_LENS) {
        EACH(width, 300, 4000, 30000) {
            ADD(WILD, SIZE(16, width, 512), .wild = true, .form = form, .starts = true, PAGED,
                .next_n = form == TKG_FORM_SEQ_LENS ? 2 : 0, .row_to_batch = width != 4000,
                .table_starts = true, .pool_size = form == TKG_FORM_ENDS ? 4 : 0,
                .token_lens = form == TKG_FORM_ENDS, .out_indices = true);
        }
    }
    ADD(WILD, SIZE(16, 5000, 512), .wild = true, WITH_OFFSETS);
    ADD(WILD, SIZE(16, 5000, 512), .wild = true, PAGED, .page_size = 1 << 30);
}

static void add_kernels(tkg_case_list *list) {
    ADD(TOOLKIT, SIZE(1, 131072, 512), PATTERN(SPREAD, 0));
    ADD(TOOLKIT, SIZE(2, 32768, 2048), PATTERN(SPREAD, 0), PAGED);
    EACH(k, TKG_TOPK_KS, 1, 777, TOPKGEN_MAX_K) {
        EACH_DTYPE(dtype) {
            EACH(width, k, k < 4096 ? 4096 : 8000, 90000) {
                ADD(KERNELS, SIZE(2, width, k), SCORES(INDEXER), TKG_LENGTHS(width, width * 2 / 3),
                    .dtype = dtype, .translation = dtype, .out_values = dtype == TOPKGEN_F16);
            }
        }
    }
}

void tkg_add_fault_cases(tkg_case_list *list) {
    /* The slowest references first, so that other threads work meanwhile. */
    add_wide(list);
    add_crowded(list);
    add_plateaus(list);
    add_special_values(list);
    add_lengths(list);
    add_edges(list);
    add_batches(list);
    add_alignment(list);
    add_huge_offsets(list);
    add_pools(list);
    add_wild(list);
    add_kernels(list);
}
