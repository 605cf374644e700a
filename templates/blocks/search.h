/* Finding the bin that holds the need-th best score. A search leaves the bins zero again. */
#ifndef TKG_BLOCKS_SEARCH_H
#define TKG_BLOCKS_SEARCH_H

#include "blocks/histogram.h"
#include "blocks/scan.h"
#include "blocks/team.h"

/* The bin that holds the cut. "Before" means in the team's earlier blocks. */
typedef struct __attribute__((aligned(16))) tkg_found {
    u32 bin;        /* 0 is the best; TKG_BINS if there were too few scores */
    u32 need;       /* its members that win */
    u32 population; /* its members */
    union {
        u32 best_bin;      /* of a solo search: the first that is not empty, to within four */
        simt_mask holders; /* of a team's: a bit for each block that holds members */
    };
    u32 better_before, members_before;
} tkg_found;

/* Counters for the caller's work on the found bin. A search zeroes them, which saves a barrier. */
typedef struct tkg_tallies {
    u32 members;        /* listed so far by this block */
    u32 winners_before; /* members that win in the team's earlier blocks */
} tkg_tallies;

/* The block has at least TKG_BIN_OWNERS threads. */
typedef struct tkg_search {
    tkg_warps warps;
    tkg_histogram histogram;
    u32 sums;    /* the offset of TKG_ROW_QUADS quads, for partial sums of the bins */
    u32 found;   /* the offset of a tkg_found */
    u32 tallies; /* the offset of a tkg_tallies */
    u32 running; /* the offset of TKG_BINS words of scratch, for a team's search only */
} tkg_search;

TKG_DEVICE u32x4 *partial_sums(tkg_search search) {
    return (u32x4 *)shared_at(search.sums);
}
TKG_DEVICE tkg_found *found_bin(tkg_search search) {
    return (tkg_found *)shared_at(search.found);
}
TKG_DEVICE tkg_tallies *tallies(tkg_search search) {
    return (tkg_tallies *)shared_at(search.tallies);
}
TKG_DEVICE bool owns_bins(tkg_warps warps) {
    return warps.threads == TKG_BIN_OWNERS || warps.own < TKG_BIN_OWNERS / SIMT_LANES;
}

/* By one thread, before a search's last barrier; its earlier ones ended all use of the tallies.
 * Returns the announcement, for a team to add to. */
TKG_DEVICE tkg_found *announce_bin(tkg_search search, u32 bin, u32 need, u32 population) {
    const tkg_tallies none = {0, 0};
    *tallies(search) = none;
    tkg_found *found = found_bin(search);
    found->bin = bin;
    found->need = need;
    found->population = population;
    return found;
}

/* Within this block, whose bins hold at least `need` scores. */
TKG_DEVICE tkg_found search_solo(tkg_search search, u32 need, bool wants_best_bin) {
    const bool searching = owns_bins(search.warps);
    u32 *warp_sums = (u32 *)partial_sums(search);
    u32x4 sums = {{0, 0, 0, 0}};
    u32 better = 0;
    simt_sync_block();
    if (searching) {
        sums = take_bins(search.histogram);
        publish_sum(search.warps, warp_sums, sums.at[3]);
        better = sum_before_lane(sums.at[3]);
    }
    simt_sync_block();
    if (searching) {
        better += sum_before_warp(search.warps.own, warp_sums);
        const u32 left = need - better;
        if (wants_best_bin && better == 0 && sums.at[3] != 0)
            found_bin(search)->best_bin = 4 * simt_thread();
        if (left - 1 < sums.at[3]) {
            u32 bin = 0, passed = 0, reached = sums.at[0];
            TKG_UNROLL
            for (u32 next = 1; next < 4; next++) {
                if (sums.at[next - 1] >= left) continue;
                bin = next;
                passed = sums.at[next - 1];
                reached = sums.at[next];
            }
            announce_bin(search, 4 * simt_thread() + bin, left - passed, reached - passed);
        }
    }
    simt_sync_block();
    const tkg_found *found = found_bin(search);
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
static_assert(TKG_BIN_OWNERS == TKG_INBOX_BYTES / 16, "the bins' owners clear the inboxes");

/* Sums the groups of bins over the team, then the bins of the group that holds the cut. */
TKG_DEVICE void negotiate_bin(tkg_search search, tkg_team *team, const u32x4 *running, u32 need) {
    const u32 lane = lane_id(), own_group = ((const u32 *)partial_sums(search))[lane];
    const u32 *groups = team_exchange(team, partial_sums(search)[lane % TKG_ROW_QUADS]);
    const bool passed = simt_scan(sum_rows(groups), SIMT_LANES) < need;
    const u32 group = simt_popcount(simt_ballot(passed));
    if (group == TKG_GROUPS) {
        if (lane == 0) announce_bin(search, TKG_BINS, 0, 0);
        return;
    }
    const u32 in_group = word_of_each(team, groups, group);

    /* Each block now tells how many of its scores reach each bin of the group. */
    u32x4 own = running[TKG_GROUP_QUADS * group + lane % TKG_GROUP_QUADS];
    const u32 own_better = simt_sum(passed ? own_group : 0);
    TKG_UNROLL
    for (u32 at = 0; at < 4; at++)
        own.at[at] += own_better;
    const u32 *bins = team_exchange(team, own);
    const u32 bin = simt_popcount(simt_ballot(sum_rows(bins) < need));
    const u32 better = word_of_each(team, bins, (bin + (TKG_GROUP_BINS - 1)) % TKG_GROUP_BINS) -
                       (bin == 0 ? in_group : 0);
    const u32 members = word_of_each(team, bins, bin) - better;

    const bool earlier = lane < team->rank;
    const tkg_found found = {TKG_GROUP_BINS * group + bin,
                             need - simt_sum(better),
                             simt_sum(members),
                             {simt_ballot(members != 0)},
                             simt_sum(earlier ? better : 0),
                             simt_sum(earlier ? members : 0)};
    if (lane != 0) return;
    tkg_found *announced = announce_bin(search, found.bin, found.need, found.population);
    announced->holders = found.holders;
    announced->better_before = found.better_before;
    announced->members_before = found.members_before;
}

TKG_DEVICE tkg_found search_team(tkg_search search, tkg_team *team, u32 need) {
    u32x4 *running = (u32x4 *)shared_at(search.running); /* sums that restart with each group */
    simt_sync_block();
    if (owns_bins(search.warps)) {
        u32x4 sums = take_bins(search.histogram);
        const u32 better = simt_scan(sums.at[3], TKG_GROUP_QUADS) - sums.at[3];
        TKG_UNROLL
        for (u32 bin = 0; bin < 4; bin++)
            sums.at[bin] += better;
        running[simt_thread()] = sums;
        clear_unused_rows(team);
        if (simt_thread() % TKG_GROUP_QUADS == TKG_GROUP_QUADS - 1)
            ((u32 *)partial_sums(search))[simt_thread() / TKG_GROUP_QUADS] = sums.at[3];
    }
    simt_sync_block();
    if (search.warps.own == 0) negotiate_bin(search, team, running, need);
    simt_sync_block();
    return *found_bin(search);
}

#endif

TKG_DEVICE tkg_found search_bins(tkg_search search, tkg_team *team, u32 need) {
#if TKG_CLUSTERS
    if (has_peers(team)) return search_team(search, team, need);
#else
    (void)team;
#endif
    return search_solo(search, need, false);
}

#endif
