/* A block's sort of distinct words in shared memory, the largest first.
 *
 * A sample cuts their range into segments, and each segment is spread evenly over some bins. A word
 * then only meets the others of its bin. The sample is clock-seeded, so no input crowds a bin. */
#ifndef TKG_BLOCKS_SORT_H
#define TKG_BLOCKS_SORT_H

#include "blocks/bounds.h"
#include "blocks/scan.h"

enum {
    TKG_SORT_BINS = 2048,
    TKG_SORT_BIN_OWNERS = 256,
    TKG_MOST_SEGMENTS = 128,
    TKG_MOST_COUNTED = 128, /* words that are simply compared with all others */
};

/* The words are followed by room for two u16 each. */
typedef struct tkg_sort {
    tkg_bounder bounder;
    u32 words;
    u32 bins;      /* the offset of TKG_SORT_BINS words of scratch */
    u32 splitters; /* of 2 * TKG_MOST_SEGMENTS u64 */
    u32 sums;      /* of a word for each warp */
    /* Bits that tell no two words apart: the lowest of the high half, and the highest of the low.
     */
    u32 high_gap, low_gap;
} tkg_sort;

static_assert(SIMT_LANES == 32, "a warp ranks four words, in the four bytes of one sum");

/* Among at most TKG_MOST_COUNTED words. Eight lanes share each `member`, which may be past them. */
TKG_DEVICE u32 count_larger(const u64 *words, u32 count, u32 member) {
    const u64 word = words[min_u32(member, count - 1)];
    u32 larger = 0;
    TKG_UNROLL_BY(2)
    for (u32 other = lane_id() % 8; other < count; other += 8)
        larger += words[other] > word;
    return simt_sum(larger << 8 * (lane_id() / 8)) >> 8 * (lane_id() / 8) & 0xFF;
}

/* Segment n lies between splitters n and n + 1. It ends with a barrier. */
TKG_DEVICE void choose_splitters(tkg_sort sort, u32 count, u32 segment_bits) {
    const tkg_warps warps = sort.bounder.warps;
    const u64 *words = (const u64 *)shared_at(sort.words);
    u64 *splitters = (u64 *)shared_at(sort.splitters), *sample = splitters + TKG_MOST_SEGMENTS + 1;
    const u32 sampled = (1U << segment_bits) - 1, stratum = count >> segment_bits;
    const u32 jitter = (simt_clock() + simt_thread() * simt_thread()) * 0x9E3779B9U;
    if (simt_thread() < sampled)
        sample[simt_thread()] =
            words[simt_thread() * stratum + simt_multiply_high(jitter, stratum)];
    tkg_bounds halves = {UINT32_MAX, 0};
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += warps.threads) {
        halves.low = min_u32(halves.low, (u32)(words[n] >> 32));
        halves.high = max_u32(halves.high, (u32)(words[n] >> 32));
    }
    halves = block_bounds(sort.bounder, halves);
    if (simt_thread() == warps.threads - 1) {
        splitters[0] = (u64)halves.high << 32 | UINT32_MAX;
        splitters[sampled + 1] = (u64)halves.low << 32;
    }
    TKG_UNROLL_BY(1)
    for (u32 first = warps.own * 4; first < sampled; first += warps.threads / 8) {
        const u32 member = first + lane_id() / 8, larger = count_larger(sample, sampled, member);
        if (lane_id() % 8 == 0 && member < sampled) splitters[1 + larger] = sample[member];
    }
    simt_sync_block();
}

/* With the gaps closed, words that tie in their high halves spread over the bins too. */
TKG_DEVICE u64 without_gaps(tkg_sort sort, u64 word) {
    return (u64)((u32)(word >> 32) >> sort.high_gap) << 32 | (u32)word << sort.low_gap;
}

/* A larger word never has a later bin. */
TKG_DEVICE u32 bin_of_word(tkg_sort sort, u64 word, u32 segment_bits) {
    const u64 *splitters = (const u64 *)shared_at(sort.splitters);
    u32 segment = 0;
    TKG_UNROLL_BY(1)
    for (u32 step = 1U << segment_bits >> 1; step != 0; step /= 2)
        if (word <= splitters[segment + step]) segment += step;
    const u64 top = without_gaps(sort, splitters[segment]);
    const float span = (float)(top - without_gaps(sort, splitters[segment + 1])) + 1;
    const u32 bins = TKG_SORT_BINS >> segment_bits;
    const float depth = simt_divide((float)(top - without_gaps(sort, word)), span);
    return segment * bins + min_u32((u32)(depth * (float)bins), bins - 1);
}

/* Turns the bins' counts into their first places. It starts and ends with a barrier. */
TKG_DEVICE void place_bins(tkg_sort sort) {
    const tkg_warps warps = sort.bounder.warps;
    const bool owns = warps.own < TKG_SORT_BIN_OWNERS / SIMT_LANES;
    u32x4 *own = (u32x4 *)shared_at(sort.bins) + (size_t)2 * simt_thread();
    u32x4 places[2] = {{{0}}};
    u32 before = 0;
    simt_sync_block();
    if (owns) {
        const u32x4 counts[2] = {own[0], own[1]};
        TKG_UNROLL
        for (u32 bin = 0; bin < 8; bin++) {
            places[bin / 4].at[bin % 4] = before;
            before += counts[bin / 4].at[bin % 4];
        }
        publish_sum(warps, (u32 *)shared_at(sort.sums), before);
        before = sum_before_lane(before);
    }
    simt_sync_block();
    if (owns) {
        before += sum_before_warp(warps.own, (const u32 *)shared_at(sort.sums));
        TKG_UNROLL
        for (u32 bin = 0; bin < 8; bin++)
            places[bin / 4].at[bin % 4] += before;
        own[0] = places[0];
        own[1] = places[1];
    }
    simt_sync_block();
}

/* Moves the words into the order of their bins, and notes each one's bin at its new place. The
 * bins then hold their ends. It ends with a barrier. */
TKG_DEVICE void move_into_bins(tkg_sort sort, u32 count, const u16 *old_bins, u16 *new_bins) {
    const u32 threads = sort.bounder.warps.threads, first = sort.bounder.warps.own * SIMT_LANES;
    u64 *words = (u64 *)shared_at(sort.words);
    u64 held[TKG_MAX_SORT_ITEMS];
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (item % 4 == 0 && item * threads + first >= count) break;
        if (item * threads + simt_thread() < count)
            held[item] = words[item * threads + simt_thread()];
    }
    place_bins(sort);
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (item * threads + simt_thread() >= count) break;
        const u16 bin = old_bins[item * threads + simt_thread()];
        const u32 place = simt_shared_ticket((u32 *)shared_at(sort.bins) + bin);
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the same items were read */
        words[place] = held[item];
        new_bins[place] = bin;
    }
    simt_sync_block();
}

TKG_DEVICE void sort_by_bins(tkg_sort sort, u32 count, u16 *order) {
    const u32 threads = sort.bounder.warps.threads;
    const u32 segment_bits = min_u32(max_u32(simt_top_bit(count), 9) - 6, 7);
    const u64 *words = (const u64 *)shared_at(sort.words);
    u32 *bins = (u32 *)shared_at(sort.bins);
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 done = 0; done < TKG_SORT_BINS / 4; done += threads)
        if (done + simt_thread() < TKG_SORT_BINS / 4) ((u32x4 *)bins)[done + simt_thread()] = zeros;
    choose_splitters(sort, count, segment_bits);
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += threads) {
        const u32 bin = bin_of_word(sort, words[n], segment_bits);
        simt_shared_add(bins + bin, 1);
        order[n] = (u16)bin;
    }
    move_into_bins(sort, count, order, order + count);
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += threads) {
        const u32 bin = order[count + n], first = bin == 0 ? 0 : bins[bin - 1], end = bins[bin];
        const u64 word = words[n];
        u32 rank = first;
        TKG_UNROLL_BY(1)
        for (u32 other = first; other < end; other += 2)
            rank += (words[other] > word) + ((other + 1 < end ? words[other + 1] : 0) > word);
        order[rank] = (u16)n;
    }
}

/* Returns where each word now lies, from the largest down. It takes at most TKG_MAX_SORT_ITEMS a
 * thread. A barrier comes before it, and it ends with one. */
TKG_DEVICE const u16 *sort_words(tkg_sort sort, u32 count) {
    const tkg_warps warps = sort.bounder.warps;
    const u64 *words = (const u64 *)shared_at(sort.words);
    u16 *order = (u16 *)shared_at(sort.words + 8 * count);
    if (count > TKG_MOST_COUNTED) {
        sort_by_bins(sort, count, order);
    } else {
        TKG_UNROLL_BY(1)
        for (u32 first = warps.own * 4; first < count; first += warps.threads / 8) {
            const u32 member = first + lane_id() / 8, larger = count_larger(words, count, member);
            if (lane_id() % 8 == 0 && member < count) order[larger] = (u16)member;
        }
    }
    simt_sync_block();
    return order;
}

#endif
