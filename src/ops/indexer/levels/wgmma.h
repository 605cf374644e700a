/* Hopper's scorer. */
#ifndef TKG_INDEXER_WGMMA_LEVEL_H
#define TKG_INDEXER_WGMMA_LEVEL_H

#include "ops/indexer/operator.h"

/* Whether this level runs on the device. No other may then be chosen, as each rounds in its own
 * way. */
bool tkg_has_warp_groups(const tkg_limits *limits);

#endif
