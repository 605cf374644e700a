/* Top-k's plans: how to make one, spoil one and judge one. */
#ifndef TKG_TOPK_CHECK_PLANS_H
#define TKG_TOPK_CHECK_PLANS_H

#include "tools/common/checker.h"

extern const tkg_plan_checker tkg_topk_plan_checker;

#endif
