/* A block's merge sort of words in shared memory, the largest first. The words all differ, and
 * none is 0. Its time does not depend on them. */
#ifndef TKG_BLOCKS_SORT_H
#define TKG_BLOCKS_SORT_H

#include "blocks/basics.h"

enum { TKG_LEAST_RUN = 12, TKG_MOST_COUNTED = 48 };

/* The words that a thread merges. An odd number keeps the lanes' stores in different banks. */
TKG_DEVICE u32 sort_items(tkg_warps warps, u32 count) {
    return (count + warps.threads - 1) / warps.threads | 1;
}

/* Sorts each run of `run` words, by counting the larger ones. */
TKG_DEVICE void sort_short_runs(tkg_warps warps, u64 *words, u32 count, u32 run) {
    const u32 batch = warps.threads / run * run, in_run = simt_thread() % run;
    TKG_UNROLL_BY(1)
    for (u32 done = 0; done < count; done += batch) {
        const u32 own = done + simt_thread(), first = own - in_run;
        const bool has_word = simt_thread() < batch && own < count;
        const u64 word = has_word ? words[own] : 0;
        const u32 end = has_word ? min_u32(first + run, count) : first;
        u32 place = first;
        TKG_UNROLL_BY(4)
        for (u32 other = first; other < end; other++)
            place += words[other] > word;
        simt_sync_block();
        if (has_word) words[place] = word;
    }
    simt_sync_block();
}

/* How many of the best `taken` words of two neighbouring runs come from the first. */
TKG_DEVICE u32 taken_from_first(const u64 *first, u32 first_count, u32 second_count, u32 taken) {
    u32 low = minus_or_zero(taken, second_count), high = min_u32(taken, first_count);
    TKG_UNROLL_BY(1)
    while (low < high) {
        const u32 middle = (low + high) / 2;
        if (first[middle] > first[first_count + taken - 1 - middle])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Merges sorted runs of `items * run_threads` words in pairs. `run_threads` is a power of two. */
TKG_DEVICE void merge_runs(u64 *words, u32 count, u32 items, u32 run_threads) {
    const u32 own = min_u32(simt_thread() * items, count), owned = min_u32(count - own, items);
    const u32 begin = min_u32((simt_thread() & (0 - 2 * run_threads)) * items, count);
    const u32 middle = min_u32(begin + run_threads * items, count);
    const u32 end = min_u32(middle + run_threads * items, count);
    u32 left = begin + taken_from_first(words + begin, middle - begin, end - middle, own - begin);
    u32 right = middle + own - left;
    u64 left_word = left < middle ? words[left] : 0, right_word = right < end ? words[right] : 0;
    u64 merged[TKG_MAX_SORT_ITEMS];
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        const bool takes_left = left_word > right_word;
        merged[item] = takes_left ? left_word : right_word;
        if (item % 2 == 0 && item + 1 == items) break;
        left += takes_left;
        right += !takes_left;
        const u32 next = takes_left ? left : right;
        const u64 word = next < (takes_left ? middle : end) ? words[next] : 0;
        left_word = takes_left ? word : left_word;
        right_word = takes_left ? right_word : word;
    }
    simt_sync_block();
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the same items were merged */
        if (item < owned) words[own + item] = merged[item];
        if (item % 2 == 0 && item + 1 == items) break;
    }
    simt_sync_block();
}

/* At most TKG_MAX_SORT_ITEMS words a thread. A barrier comes before it, and it ends with one. */
TKG_DEVICE void sort_words(tkg_warps warps, u64 *words, u32 count) {
    const u32 items = sort_items(warps, count);
    u32 run_threads = count <= TKG_MOST_COUNTED ? 64 : 1;
    while (run_threads * items < TKG_LEAST_RUN)
        run_threads *= 2;
    sort_short_runs(warps, words, count, run_threads * items);
    TKG_UNROLL_BY(1)
    for (; run_threads * items < count; run_threads *= 2)
        merge_runs(words, count, items, run_threads);
}

#endif
