/* Argument checks, shared by every back end. */
#ifndef TKG_ARGS_H
#define TKG_ARGS_H

#include "core/checks.h"
#include "ops/topk/fields.h"
#include "templates/ops/topk/pitch.h"

/* Copies `given` into `checked`, which may be the same struct, and fills in the defaults: pitches,
 * and 1 for next_n, compress_ratio and pool_size. With page_table, page_size is a power of two,
 * and page_stride is set.
 * Checked arguments pass the check again unchanged. */
topkgen_status tkg_check_args(const topkgen_args *given, topkgen_args *checked);

/* The same for what topkgen_plan() reads: rows, width, dtype, k and the window. The rest of
 * `checked` is at its default, and checked->plan is `plan`. */
topkgen_status tkg_check_plan_args(const topkgen_args *given, const int32_t *plan,
                                   topkgen_args *checked);

/* The same for rows, width, dtype and k alone. */
topkgen_status tkg_check_shape_args(const topkgen_args *given, topkgen_args *checked);

/* The steps of tkg_check_args(), for an operator that ends in a selection. */

/* The outputs come first. */
enum {
    TKG_REGION_WORKSPACE = TKG_OUTPUT_FIELD_COUNT,
    TKG_WRITTEN_REGIONS,
    TKG_REGION_SCORES = TKG_WRITTEN_REGIONS,
    TKG_REGION_PAGE_TABLE,
    TKG_REGIONS
};

topkgen_status tkg_copy_args(const topkgen_args *given, topkgen_args *copy);
/* Reads only rows and the window. */
topkgen_status tkg_check_window(topkgen_args *args);
/* All but whether there are scores, and whether the regions overlap. */
topkgen_status tkg_check_fields(topkgen_args *args, tkg_region regions[TKG_REGIONS]);
/* That none of `count` written regions meets a per-row array or the plan of checked arguments. */
topkgen_status tkg_check_row_arrays(const topkgen_args *args, const tkg_region *written, int count);

#endif
