/* Score order in a team. Few entries go to its first block. Many go to every block, which then
 * keeps one stretch of the order. */
#ifndef TKG_DEVICE_GATHER_H
#define TKG_DEVICE_GATHER_H

#include "ops/topk/entries.h"

#if TKG_CLUSTERS

TKG_DEVICE void await_entries(tkg_block *block, u32 count) {
    if (simt_thread() == 0) simt_mailbox_expect(&shared()->entries_ready, count * 8);
    simt_sync_warp();
    simt_await_sends(&shared()->entries_ready, block->gatherings++ % 2);
}

/* The first block then works alone. It must have joined an exchange since it last used the
 * entries' room for anything else. */
TKG_DEVICE void gather_in_first(const tkg_params *params, tkg_block *block, tkg_tally *list) {
    if (block->team.rank == 0) {
        await_entries(block, list->total - list->own);
        list->own = list->total;
    } else {
        TKG_UNROLL_BY(1)
        for (u32 n = simt_thread(); n < list->own; n += block->threads)
            simt_send_u64(0, entries(params) + list->before + n, entries(params)[n],
                          &shared()->entries_ready);
    }
    block->team.size = 1;
}

TKG_DEVICE void gather_in_all(const tkg_params *params, tkg_block *block, const tkg_tally *list) {
    tkg_hand hand = {{0}};
    take_hand(warps_of(block), entries(params), list->own, &hand);
    simt_sync_block();
    tally_team(block, 0); /* now no block has anything to lose */
    TKG_UNROLL_BY(1)
    for (u32 turn = 0, peer = block->team.rank; turn < block->team.size; turn++) {
        peer = peer + 1 == block->team.size ? 0 : peer + 1;
        TKG_UNROLL
        for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
            const u32 n = place_of_item(warps_of(block), item);
            if (n >= list->own) break;
            simt_send_u64(peer, entries(params) + list->before + n, hand.words[item],
                          &shared()->entries_ready);
        }
    }
    await_entries(block, list->total);
}

/* Every block takes the same sample of the same entries, and so they agree. */
TKG_DEVICE void keep_own_stretch(const tkg_params *params, const tkg_block *block,
                                 const tkg_row *row, tkg_tally *list) {
    const tkg_warps warps = warps_of(block);
    const tkg_span everything = {UINT64_MAX, 0};
    const u32 bits = block->team.size > 4 ? 7 : 6, passed = 1U << 16;
    const u64 *splitters =
        split_by_sample(sort_of(params, block, row), list->total, everything, bits, 0);
    const tkg_span own = {splitters[(block->team.rank << bits) / block->team.size],
                          splitters[((block->team.rank + 1) << bits) / block->team.size]};
    tkg_hand hand = {{0}};
    take_hand(warps, entries(params), list->total, &hand);
    u32 counts = 0;
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (hand_ends_at(warps, item, list->total)) break;
        counts += hand.words[item] > own.high ? passed : hand.words[item] > own.low;
    }
    publish_sum(warps, shared()->members, counts);
    u32 place = sum_before_lane(counts);
    simt_sync_block();
    place = (place + sum_before_warp(block->warp, shared()->members)) % passed;
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (hand_ends_at(warps, item, list->total)) break;
        if (hand.words[item] <= own.high && hand.words[item] > own.low)
            entries(params)[place++] = hand.words[item];
    }
    counts = simt_sum(sum_of_each_warp(warps, shared()->members));
    list->own = counts % passed;
    list->before = counts / passed;
    simt_sync_block();
}

#endif

/* Leaves each block the entries that it is to sort. False for one that is done. */
TKG_DEVICE bool gather_entries(const tkg_params *params, tkg_block *block, const tkg_row *row,
                               tkg_tally *list) {
#if TKG_CLUSTERS
    if (!TKG_SHARES_SORT(list->total, block->team.size)) {
        gather_in_first(params, block, list);
        return block->team.rank == 0;
    }
    gather_in_all(params, block, list);
    keep_own_stretch(params, block, row, list);
#else
    (void)params, (void)block, (void)row, (void)list;
#endif
    return true;
}

#endif
