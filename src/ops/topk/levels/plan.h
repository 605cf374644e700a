/* The kernel that schedules unequal rows for the levels that need a plan. */
#ifndef TKG_TOPK_LEVELS_PLAN_H
#define TKG_TOPK_LEVELS_PLAN_H

#include "ops/topk/operator.h"
#include "templates/ops/topk/params.h"

/* The persistent clusters among which such a route shares the rows. */
uint32_t tkg_planned_clusters(const tkg_route *route, int64_t rows, const tkg_limits *limits);

/* What a plan and its pool need to share `params->rows` among those clusters. */
void tkg_set_schedule(tkg_params *params, const tkg_route *route, const tkg_limits *limits);

/* The launch that writes the plan for a route that fits, whether or not it will be read. */
tkg_launch tkg_plan_launch(const tkg_route *route, const topkgen_args *args,
                           const tkg_limits *limits, int32_t *plan);

#endif
