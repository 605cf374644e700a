#include "ops/indexer/operator.h"

const tkg_level tkg_indexer_cpu_scorer = {.name = "cpu_scorer", .op = &tkg_indexer};
