/* What the launches of the GPU's levels have in common. */
#ifndef TKG_TOPK_LAUNCH_H
#define TKG_TOPK_LAUNCH_H

#include <string.h>

#include "ops/topk/operator.h"
#include "templates/ops/topk/params.h"

/* Shared memory, in the order of templates/ops/topk/layout.h. What a level lacks is 0. */
typedef struct tkg_geometry {
    uint32_t ring_offset, kept_offset, kept_capacity;
    uint32_t pages_offset, pages_capacity;
    uint32_t entries_offset, entries_capacity;
    uint32_t shared_bytes;
} tkg_geometry;

/* Pages that have no room in shared memory are read in place. */
enum { TKG_PAGE_OVERHANG = 32 };

/* Scores that the registers of one block hold. */
static inline int32_t tkg_block_capacity(const tkg_route *route) {
    return route->threads * route->vectors * 4;
}

/* The same for all of a row's blocks. */
static inline int32_t tkg_route_capacity(const tkg_route *route) {
    return tkg_route_blocks(route) * tkg_block_capacity(route);
}

/* What selecting among held scores takes, with a kernel that is specialised for `kernel_k`. */
tkg_geometry tkg_selection_geometry(const tkg_route *route, int32_t kernel_k);

enum { TKG_SHARED_GRAIN = 128 }; /* in which an SM hands out shared memory */

static inline uint32_t tkg_whole_grains(uint32_t bytes) {
    return (bytes + TKG_SHARED_GRAIN - 1) / TKG_SHARED_GRAIN * TKG_SHARED_GRAIN;
}

/* Appends room for a block's part of the page table. */
void tkg_add_pages(tkg_geometry *geometry, int32_t pages);

/* Appends room for a full kernel's entries. */
void tkg_add_entries(tkg_geometry *geometry, int32_t bytes);

tkg_params tkg_window_params(const topkgen_args *args);
void tkg_set_outputs(tkg_params *params, const topkgen_args *args);

/* Fills in a launch with a cluster for each row, and gives its parameters. */
tkg_params tkg_start_launch(const tkg_routed_call *call, const tkg_geometry *geometry,
                            tkg_launch *launch);

static inline void tkg_set_params(tkg_launch *launch, const tkg_params *params) {
    _Static_assert(sizeof *params <= sizeof launch->params, "raise TKG_MAX_PARAMS_BYTES");
    memcpy(launch->params, params, sizeof *params);
}

static inline tkg_params tkg_params_of(const tkg_launch *launch) {
    tkg_params params;
    memcpy(&params, launch->params, sizeof params);
    return params;
}

#endif
