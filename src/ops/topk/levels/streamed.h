/* What the levels that stream a row past a sampled cut share. */
#ifndef TKG_TOPK_LEVELS_STREAMED_H
#define TKG_TOPK_LEVELS_STREAMED_H

#include "ops/topk/launch.h"
#include "ops/topk/rough_time.h"

enum {
    TKG_LEAST_SLICE = 2048, /* scores that are worth a block of their own */
    TKG_STREAMED_FREE_FIELDS = TKG_FREE(stages) | TKG_FREE(occupancy) | TKG_FREE(resident_max) |
                               TKG_FREE(solo_max) | TKG_FREE(margin) | TKG_FREE(evict_first),
};

static inline bool tkg_is_narrow(const tkg_shape *shape) {
    return shape->width <= 2 * TKG_LEAST_SLICE;
}

void tkg_streamed_defaults(tkg_route *route);
bool tkg_streamed_suits_k(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits);
int32_t tkg_streamed_blocks_per_sm(const tkg_route *route, const tkg_kernel *kernel,
                                   const tkg_shape *shape, const tkg_limits *limits);
bool tkg_streamed_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                       const tkg_limits *limits);

/* As tkg_start_launch(). */
tkg_params tkg_streamed_launch(const tkg_routed_call *call, tkg_launch *launch);

/* The same route on another number of blocks, with the defaults that follow from it. */
tkg_route tkg_with_blocks(tkg_route route, int32_t blocks);

/* Calls `offer` with one-block routes: for the kernel's best occupancies, the deepest ring that
 * leaves the survivors enough room. */
void tkg_offer_rings(const tkg_kernel *kernel, tkg_offers *offers,
                     void (*offer)(tkg_route route, tkg_offers *offers));

/* Launch shapes as tables name them: threads a block, by blocks an SM. The list ends with NULL. */
extern const char *const tkg_ring_shapes[];

/* The one-block route of one of those shapes, as tkg_offer_rings() makes it, or with fewer blocks
 * an SM where this k needs their room. False if even one has too little. */
bool tkg_ring_route(const tkg_level *level, int32_t ring_shape, const tkg_question *call,
                    tkg_route *route);

tkg_costs tkg_streamed_costs(const tkg_route *route, int32_t pieces, const tkg_shape *shape,
                             const tkg_limits *limits);

/* Whether the call's scores pass this percent of L2. */
bool tkg_outgrows_l2(int32_t percent, const tkg_question *call);
void tkg_offer_with_and_without_eviction(tkg_route route, tkg_offers *offers);

#endif
