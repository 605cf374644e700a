#include "tools/common/checker.h"

const tkg_checker tkg_indexer_checker = {.op = &tkg_indexer};
