/* Sorting more winners than shared memory holds, with no memory but `out`. Their indices wait in
 * their own columns there, and a bitonic network orders them, a chunk to each of its wires. */
#ifndef TKG_DEVICE_DEEP_SORT_H
#define TKG_DEVICE_DEEP_SORT_H

#include "ops/topk/finish.h"

TKG_DEVICE u32 *parked_index(const tkg_params *params, u32 winner) {
    return shared()->destination.out + ((size_t)winner * params->pool_size << params->out_is_wide);
}

/* From the first entry on, or in `order` if there is one. */
TKG_DEVICE void park_entries(const tkg_params *params, const tkg_block *block, const u16 *order,
                             u32 first, u32 count) {
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += block->threads)
        *parked_index(params, first + n) =
            index_of_entry(params, entries(params)[order ? order[n] : n]);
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

TKG_DEVICE u32 most_sorted(const tkg_params *params, const tkg_block *block) {
    return min_u32(TKG_MOST_SORTED(params->entries_capacity * 8),
                   TKG_MAX_SORT_ITEMS * block->threads);
}

/* Two chunks fill a block's sort. Only the last one may be short. */
typedef struct tkg_chunks {
    u32 size, total;
} tkg_chunks;

TKG_DEVICE u32 chunk_count(tkg_chunks chunks, u32 chunk) {
    return min_u32(minus_or_zero(chunks.total, chunk * chunks.size), chunks.size);
}

/* Sorts the winners of two chunks together: the better ones go to the first. On the network's last
 * stage they are neighbours, and are written out. Returns the thread's part of out_counts. */
TKG_DEVICE u32 order_chunks(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            tkg_chunks chunks, u32 first, u32 second, bool is_last) {
    const u32 first_count = chunk_count(chunks, first), second_count = chunk_count(chunks, second);
    if (first_count == 0 || (second_count == 0 && !is_last)) return 0;
    fetch_parked(params, block, row, entries(params), first * chunks.size, first_count);
    fetch_parked(params, block, row, entries(params) + first_count, second * chunks.size,
                 second_count);
    simt_sync_block();
    const u16 *order = sort_words(sort_of(params, block, row), first_count + second_count);
    u32 valid = 0;
    if (is_last) {
        valid = write_entries(params, block, row, shared()->destination, order, first * chunks.size,
                              first_count + second_count);
    } else {
        park_entries(params, block, order, first * chunks.size, first_count);
        park_entries(params, block, order + first_count, second * chunks.size, second_count);
    }
    simt_sync_block();
    return valid;
}

/* Sorts the team's parked winners and writes them. Returns the thread's part of out_counts. */
TKG_DEVICE u32 write_parked(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                            u32 total) {
    const tkg_chunks chunks = {most_sorted(params, block) / 2, total};
    u32 valid = 0;
    for (u32 span = 2;; span *= 2) {
        const bool spans_all = span * chunks.size >= total;
        for (u32 gap = span / 2; gap > 0; gap /= 2) {
            sync_team(block);
            for (u32 pair = block->team.rank; pair * chunks.size < total;
                 pair += block->team.size) {
                const u32 first = 2 * pair - pair % gap;
                const u32 second = gap == span / 2 ? first ^ (span - 1) : first + gap;
                valid +=
                    order_chunks(params, block, row, chunks, first, second, spans_all && gap == 1);
            }
        }
        if (spans_all) return valid;
    }
}

#endif
