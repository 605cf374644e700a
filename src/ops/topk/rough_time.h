/* A rough model of time, which routes a GPU that has no table. Its unit is the time in which one
 * SM streams a score, and its constants were fitted to timings on Hopper. */
#ifndef TKG_TOPK_ROUGH_TIME_H
#define TKG_TOPK_ROUGH_TIME_H

#include "core/operator.h"

/* What a level says of one launch. */
typedef struct tkg_costs {
    double clusters;
    double start;      /* of a block on its own */
    double block_work; /* after its start */
    double sharing;    /* blocks that run on an SM at once */
    bool streams;      /* whether memory can bound it */
} tkg_costs;

/* Adds what listing, sorting and writing the winners take in a full call. */
void tkg_add_full_costs(const tkg_route *route, const tkg_shape *shape, tkg_costs *costs);

/* The start of a block, in its cluster. */
double tkg_start_time(const tkg_route *route, const tkg_costs *costs);

double tkg_launch_time(const tkg_route *route, const tkg_costs *costs, const tkg_limits *limits);

#endif
