/* Finding the bin that holds the need-th best score. A search leaves the bins zero again. */
#ifndef TKG_DEVICE_SEARCH_H
#define TKG_DEVICE_SEARCH_H

#include "ops/topk/team.h"

enum { TKG_SEARCHERS = TKG_BINS / 4 };

/* Takes the thread's four bins, as running sums. */
TKG_DEVICE u32x4 take_bins(void) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    u32x4 sums = shared()->bins[simt_thread()];
    shared()->bins[simt_thread()] = zeros;
    TKG_UNROLL
    for (u32 bin = 1; bin < 4; bin++)
        sums.at[bin] += sums.at[bin - 1];
    return sums;
}

TKG_DEVICE void announce_bin(u32 bin, u32 need, u32 population) {
    shared()->found.bin = bin;
    shared()->found.need = need;
    shared()->found.population = population;
    shared()->edge_count = 0;
    shared()->late_before = 0;
}

/* Within this block, whose bins hold at least `need` scores. */
TKG_DEVICE tkg_found search_solo(const tkg_block *block, u32 need, bool wants_best_bin) {
    const bool searching =
        block->threads == TKG_SEARCHERS || block->warp < TKG_SEARCHERS / SIMT_LANES;
    u32 *warp_sums = (u32 *)shared()->bin_groups;
    u32x4 sums = {{0, 0, 0, 0}};
    u32 better = 0;
    simt_sync_block();
    if (searching) {
        sums = take_bins();
        const u32 warp_sum = simt_sum(sums.at[3]);
        if (lane_id() == 0) warp_sums[block->warp] = warp_sum;
        better = simt_scan(sums.at[3], SIMT_LANES) - sums.at[3];
    }
    simt_sync_block();
    if (searching) {
        better += simt_sum(lane_id() < block->warp ? warp_sums[lane_id()] : 0);
        const u32 left = need - better;
        if (wants_best_bin && better == 0 && sums.at[3] != 0)
            shared()->found.best_bin = 4 * simt_thread();
        if (left - 1 < sums.at[3]) {
            u32 bin = 0, passed = 0, reached = sums.at[0];
            TKG_UNROLL
            for (u32 next = 1; next < 4; next++) {
                if (sums.at[next - 1] >= left) continue;
                bin = next;
                passed = sums.at[next - 1];
                reached = sums.at[next];
            }
            announce_bin(4 * simt_thread() + bin, left - passed, reached - passed);
        }
    }
    simt_sync_block();
    const tkg_found *found = &shared()->found;
    const tkg_found result = {
        found->bin, found->need, found->population, {wants_best_bin ? found->best_bin : 0}, 0, 0};
    return result;
}

#if TKG_CLUSTERS

#define TKG_GROUPS 32
#define TKG_GROUP_BINS (TKG_BINS / TKG_GROUPS)
#define TKG_GROUP_QUADS (TKG_GROUP_BINS / 4)
static_assert(TKG_GROUPS == SIMT_LANES && TKG_GROUP_BINS == SIMT_LANES,
              "a lane sums one group, then one bin of a group");

/* Sums the groups of bins over the team, then the bins of the group that holds the cut. */
TKG_DEVICE void negotiate_bin(tkg_block *block, const u32x4 *running, u32 need) {
    const u32 lane = lane_id(), own_group = ((const u32 *)shared()->bin_groups)[lane];
    const u32 *groups = team_exchange(block, shared()->bin_groups[lane % TKG_ROW_QUADS]);
    const bool passed = simt_scan(sum_rows(groups), SIMT_LANES) < need;
    const u32 group = simt_popcount(simt_ballot(passed));
    if (group == TKG_GROUPS) {
        if (lane == 0) announce_bin(TKG_BINS, 0, 0);
        return;
    }
    const u32 in_group = word_of_each(block, groups, group);

    /* Each block now tells how many of its scores reach each bin of the group. */
    u32x4 own = running[TKG_GROUP_QUADS * group + lane % TKG_GROUP_QUADS];
    const u32 own_better = simt_sum(passed ? own_group : 0);
    TKG_UNROLL
    for (u32 at = 0; at < 4; at++)
        own.at[at] += own_better;
    const u32 *bins = team_exchange(block, own);
    const u32 bin = simt_popcount(simt_ballot(sum_rows(bins) < need));
    const u32 better = word_of_each(block, bins, (bin + (TKG_GROUP_BINS - 1)) % TKG_GROUP_BINS) -
                       (bin == 0 ? in_group : 0);
    const u32 members = word_of_each(block, bins, bin) - better;

    const bool earlier = lane < block->rank;
    const tkg_found found = {TKG_GROUP_BINS * group + bin,
                             need - simt_sum(better),
                             simt_sum(members),
                             {simt_ballot(members != 0)},
                             simt_sum(earlier ? better : 0),
                             simt_sum(earlier ? members : 0)};
    if (lane != 0) return;
    shared()->found = found;
    shared()->edge_count = 0;
    shared()->late_before = 0;
}

TKG_DEVICE tkg_found search_team(tkg_block *block, u32 need) {
    u32x4 *running = (u32x4 *)stage(block); /* sums that restart with each group */
    simt_sync_block();
    if (block->threads == TKG_SEARCHERS || block->warp < TKG_SEARCHERS / SIMT_LANES) {
        u32x4 sums = take_bins();
        const u32 better = simt_scan(sums.at[3], TKG_GROUP_QUADS) - sums.at[3];
        TKG_UNROLL
        for (u32 bin = 0; bin < 4; bin++)
            sums.at[bin] += better;
        running[simt_thread()] = sums;
        clear_unused_rows(block);
        if (simt_thread() % TKG_GROUP_QUADS == TKG_GROUP_QUADS - 1)
            ((u32 *)shared()->bin_groups)[simt_thread() / TKG_GROUP_QUADS] = sums.at[3];
    }
    simt_sync_block();
    if (block->warp == 0) negotiate_bin(block, running, need);
    simt_sync_block();
    return shared()->found;
}

#endif

TKG_DEVICE tkg_found search_bins(tkg_block *block, u32 need) {
#if TKG_CLUSTERS
    if (is_team(block)) return search_team(block, need);
#endif
    return search_solo(block, need, false);
}

#endif
