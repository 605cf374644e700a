/* The least and the greatest of some words, over a block or a team. */
#ifndef TKG_BLOCKS_BOUNDS_H
#define TKG_BLOCKS_BOUNDS_H

#include "blocks/team.h"

typedef struct tkg_bounds {
    u32 low, high;
} tkg_bounds;

typedef struct tkg_warp_bounds {
    u32 lows[SIMT_MAX_WARPS], highs[SIMT_MAX_WARPS];
} tkg_warp_bounds;

/* Where the bounds are worked out. */
typedef struct tkg_bounder {
    tkg_warps warps;
    u32 of_warps; /* the offset of a tkg_warp_bounds */
    u32 of_team;  /* the offset of a tkg_bounds */
} tkg_bounder;

TKG_DEVICE tkg_warp_bounds *bounds_of_warps(tkg_bounder bounder) {
    return (tkg_warp_bounds *)shared_at(bounder.of_warps);
}
TKG_DEVICE tkg_bounds *bounds_of_team(tkg_bounder bounder) {
    return (tkg_bounds *)shared_at(bounder.of_team);
}

/* The bounds over all threads of the block. A barrier must come before the next call. */
TKG_DEVICE tkg_bounds block_bounds(tkg_bounder bounder, tkg_bounds mine) {
    const tkg_bounds warp = {simt_min(mine.low), simt_max(mine.high)};
    if (lane_id() == 0) {
        bounds_of_warps(bounder)->lows[bounder.warps.own] = warp.low;
        bounds_of_warps(bounder)->highs[bounder.warps.own] = warp.high;
    }
    simt_sync_block();
    const u32 other = lane_id() % warp_count(bounder.warps);
    const tkg_bounds all = {simt_min(bounds_of_warps(bounder)->lows[other]),
                            simt_max(bounds_of_warps(bounder)->highs[other])};
    return all;
}

TKG_DEVICE tkg_bounds team_bounds(tkg_bounder bounder, tkg_team *team, tkg_bounds mine) {
    tkg_bounds bounds = block_bounds(bounder, mine);
#if TKG_CLUSTERS
    if (!has_peers(team)) return bounds;
    if (bounder.warps.own == 0) {
        const u32x4 message = {{~bounds.low, bounds.high, 0, 0}};
        const u32 *rows = team_exchange(team, message);
        const tkg_bounds all = {~simt_max(word_of_each(team, rows, 0)),
                                simt_max(word_of_each(team, rows, 1))};
        if (lane_id() == 0) {
            bounds_of_team(bounder)->low = all.low;
            bounds_of_team(bounder)->high = all.high;
        }
    }
    simt_sync_block();
    bounds.low = bounds_of_team(bounder)->low;
    bounds.high = bounds_of_team(bounder)->high;
#else
    (void)team;
#endif
    return bounds;
}

#endif
