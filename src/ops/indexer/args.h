/* The indexer's argument checks, shared by every back end. */
#ifndef TKG_INDEXER_ARGS_H
#define TKG_INDEXER_ARGS_H

#include "ops/topk/args.h"

/* Each copies `given` into `checked`, and fills in the defaults. */

topkgen_status tkg_check_scores_args(const topkgen_index_args *given, topkgen_index_args *checked);

/* `select` becomes the checked selection of all rows, but without scores or a workspace. */
topkgen_status tkg_check_index_topk_args(const topkgen_index_args *given,
                                         topkgen_index_args *checked, topkgen_args *select);

/* The same for what topkgen_index_workspace_bytes() reads. */
topkgen_status tkg_check_index_shape_args(const topkgen_index_args *given,
                                          topkgen_index_args *checked, topkgen_args *select);

#endif
