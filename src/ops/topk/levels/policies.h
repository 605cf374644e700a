/* What the operator's gates are made of. docs/tuning.md explains each threshold. */
#ifndef TKG_TOPK_LEVELS_POLICIES_H
#define TKG_TOPK_LEVELS_POLICIES_H

#include "core/gate.h"

/* Their variant is the scores that a block holds. */
extern const tkg_policy tkg_packed_policy, tkg_resident_policy, tkg_cluster_policy;

extern const tkg_policy tkg_pool_policy, tkg_balance_policy, tkg_split_policy, tkg_sieve_policy;

#endif
