/* Calls of the indexer on made-up addresses, whose launches are looked at and never run. */
#ifndef TKG_INDEX_EXAMPLE_H
#define TKG_INDEX_EXAMPLE_H

#include "ops/indexer/args.h"
#include "ops/indexer/operator.h"
#include "tools/bench/index_cases.h"

/* Far enough apart for arrays of any size. */
#define TKG_MADE_UP(array) ((void *)((uintptr_t)(array) << 58))

/* Checked for topkgen_index_scores(). Decode has requests of next_n rows, and prefill has one. */
static inline topkgen_status tkg_index_example(tkg_phase phase, int32_t heads, int64_t rows,
                                               int32_t width, int32_t next_n,
                                               topkgen_index_args *checked) {
    topkgen_index_args args = {.size = sizeof args,
                               .rows = rows,
                               .heads = heads,
                               .width = width,
                               .next_n = next_n,
                               .q = TKG_MADE_UP(1),
                               .weights = TKG_MADE_UP(2),
                               .keys = TKG_MADE_UP(3),
                               .scores = TKG_MADE_UP(4)};
    *(phase == TKG_PHASE_DECODE ? &args.seq_lens : &args.row_ends) = TKG_MADE_UP(5);
    if (phase == TKG_PHASE_PAGED_PREFILL) args.row_to_batch = TKG_MADE_UP(6);
    if (phase == TKG_PHASE_PREFILL) {
        args.row_starts = TKG_MADE_UP(7);
        args.key_scales = TKG_MADE_UP(8);
    } else {
        args.key_table = TKG_MADE_UP(9);
        args.key_table_rows = phase == TKG_PHASE_DECODE ? rows / next_n : 1;
        args.key_table_width = args.key_pages = (width + TKG_PAGE_KEYS - 1) / TKG_PAGE_KEYS;
    }
    return tkg_check_scores_args(&args, checked);
}

#endif
