/* Sorting more winners than shared memory holds, with no memory but `out`. Their indices wait in
 * their own columns there, and a bitonic network orders them, a chunk to each of its wires. */
#ifndef TKG_DEVICE_DEEP_SORT_H
#define TKG_DEVICE_DEEP_SORT_H

#include "ops/topk/entries.h"

TKG_DEVICE u32 *parked_index(const tkg_params *params, u32 winner) {
    return shared()->destination.out + ((size_t)winner * params->pool_size << params->out_is_wide);
}

TKG_DEVICE void park_entries(const tkg_params *params, const tkg_block *block, const u64 *list,
                             u32 first, u32 count) {
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        *parked_index(params, first + n) = index_of_entry(params, list[n]);
}

TKG_DEVICE void fetch_parked(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             u64 *list, u32 first, u32 count) {
    TKG_UNROLL_BY(4)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        list[n] = read_entry(params, row, *parked_index(params, first + n));
}

TKG_DEVICE void sync_team(const tkg_block *block) {
#if TKG_CLUSTERS
    if (is_team(block)) {
        simt_cluster_sync();
        return;
    }
#else
    (void)block;
#endif
    simt_sync_block();
}

/* Two chunks fill a block's sort. Only the last one may be short. */
typedef struct tkg_chunks {
    u32 items, size;
    u32 total;
} tkg_chunks;

TKG_DEVICE u32 chunk_count(tkg_chunks chunks, u32 chunk) {
    return min_u32(minus_or_zero(chunks.total, chunk * chunks.size), chunks.size);
}

/* Leaves the better half of two chunks in the first, and both sorted. */
TKG_DEVICE void order_chunks(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                             tkg_chunks chunks, u32 first, u32 second, bool are_sorted) {
    const u32 first_count = chunk_count(chunks, first), second_count = chunk_count(chunks, second);
    u64 *list = entries(params);
    if (first_count == 0 || (are_sorted && second_count == 0)) return;
    fetch_parked(params, block, row, list, first * chunks.size, first_count);
    fetch_parked(params, block, row, list + first_count, second * chunks.size, second_count);
    simt_sync_block();
    if (are_sorted)
        merge_runs(list, first_count + second_count, chunks.items, block->threads / 2);
    else
        sort_words(warps_of(block), list, first_count + second_count);
    park_entries(params, block, list, first * chunks.size, first_count);
    park_entries(params, block, list + first_count, second * chunks.size, second_count);
    simt_sync_block();
}

/* Sorts the team's parked winners and writes them. Returns the thread's part of out_counts. */
TKG_DEVICE u32 write_parked(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            u32 total) {
    const u32 most_items = min_u32(params->entries_capacity / block->threads, TKG_MAX_SORT_ITEMS);
    const u32 items = (most_items - 1) | 1;
    const tkg_chunks chunks = {items, items * block->threads / 2, total};
    sync_team(block);
    for (u32 span = 2; span == 2 || span / 2 * chunks.size < total; span *= 2) {
        for (u32 gap = span / 2; gap > 0; gap /= 2) {
            for (u32 pair = block->team.rank; pair * chunks.size < total;
                 pair += block->team.size) {
                const u32 first = 2 * pair - pair % gap;
                order_chunks(params, block, row, chunks, first,
                             gap == span / 2 ? first ^ (span - 1) : first + gap, span != 2);
            }
            sync_team(block);
        }
    }
    u32 valid = 0;
    for (u32 chunk = block->team.rank; chunk * chunks.size < total; chunk += block->team.size) {
        const u32 first = chunk * chunks.size, count = chunk_count(chunks, chunk);
        fetch_parked(params, block, row, entries(params), first, count);
        simt_sync_block();
        valid += write_entries(params, block, row, shared()->destination, first, count);
        simt_sync_block();
    }
    return valid;
}

#endif
