/* Shorthand for the files that list top-k's cases. ADD() appends to `list`. */
#ifndef TKG_TOPK_CHECK_LISTING_H
#define TKG_TOPK_CHECK_LISTING_H

#include "ops/topk/check/cases.h"

#define ADD(kind, ...) tkg_add_topk_case(list, TKG_KIND_##kind, (tkg_topk_case){__VA_ARGS__})
#define SIZE(row_count, row_width, count) .rows = (row_count), .width = (row_width), .k = (count)
#define PATTERN(name, number) .pattern = {.shape = TKG_PATTERN_##name, .count = (number)}
#define SCORES(name) .pattern = {.distribution = TKG_SCORES_##name}
#define PAGED .translation = TKG_TRANSLATE_PAGES
#define WITH_OFFSETS .translation = TKG_TRANSLATE_OFFSETS
#define SORTED .order = TOPKGEN_ORDER_SCORE
#define NAN_HIGH .nan = TOPKGEN_NAN_HIGH
#define KEEPING(first, last) .keep_first = (first), .keep_last = (last)
#define EACH(item, ...)                                                                            \
    for (int32_t item##_all[] = {__VA_ARGS__}, item##_at = 0, item = item##_all[0];                \
         item##_at < TKG_COUNT_OF(item##_all);                                                     \
         item##_at++, (item) = item##_all[item##_at % TKG_COUNT_OF(item##_all)])
#define EACH_DTYPE(dtype) EACH(dtype, TOPKGEN_F32, TOPKGEN_BF16, TOPKGEN_F16)
#define EACH_TIES(ties) EACH(ties, TOPKGEN_TIES_LOW, TOPKGEN_TIES_HIGH)

#endif
