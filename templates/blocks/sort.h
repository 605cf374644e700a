/* A block's sort of distinct full keys in shared memory, the largest first. They are spread over
 * bins, so that a word only meets the others of its bin. */
#ifndef TKG_BLOCKS_SORT_H
#define TKG_BLOCKS_SORT_H

#include "blocks/histogram.h"
#include "blocks/keys.h"
#include "blocks/sort_bins.h"

/* A thread's words: those at every `threads`-th place from its own number, and 0 past the last. */
typedef struct tkg_hand {
    u64 words[TKG_MAX_SORT_ITEMS];
} tkg_hand;

/* Loops over a hand end here. They go in fours, whose loads overlap. */
TKG_DEVICE bool hand_ends_at(tkg_warps warps, u32 item, u32 count) {
    return item % 4 == 0 && item != 0 && item * warps.threads >= count;
}
TKG_DEVICE u32 place_of_item(tkg_warps warps, u32 item) {
    return item * warps.threads + simt_thread();
}

TKG_DEVICE void take_hand(tkg_warps warps, const u64 *words, u32 count, tkg_hand *hand) {
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (hand_ends_at(warps, item, count)) break;
        hand->words[item] =
            place_of_item(warps, item) < count ? words[place_of_item(warps, item)] : 0;
    }
}

/* Of all words, from their high halves. It has a barrier. */
TKG_DEVICE tkg_span span_of_hands(tkg_sort sort, const tkg_hand *hand, u32 count) {
    tkg_bounds halves = {UINT32_MAX, 0};
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (hand_ends_at(sort.bounder.warps, item, count)) break;
        halves.low = min_u32(halves.low, (u32)(hand->words[item] >> 32) - 1);
        halves.high = max_u32(halves.high, (u32)(hand->words[item] >> 32));
    }
    halves = block_bounds(sort.bounder, halves);
    const tkg_span span = {(u64)halves.high << 32 | UINT32_MAX, (u64)(halves.low + 1) << 32};
    return span;
}

/* The number whose key is the word's high half, with its low half filling that key's gap. */
TKG_DEVICE float number_of_word(tkg_sort sort, u64 word) {
    return number_of_key(simt_funnel_left((u32)word << sort.low_gap,
                                          (u32)(word >> 32) >> sort.high_gap, sort.high_gap));
}

/* By value. Infinities and masks leave one bin, which then counts as crowded. */
TKG_DEVICE void bin_hand_evenly(tkg_sort sort, const tkg_hand *hand, u32 count, tkg_span span,
                                u16 *notes) {
    const float low = number_of_word(sort, span.low), high = number_of_word(sort, span.high);
    const bool is_ordinary = magnitude(low) < TKG_ORDINARY && magnitude(high) < TKG_ORDINARY;
    const tkg_range flat = {0, 0, 0, 0}, range = is_ordinary ? range_from(low, high - low) : flat;
    TKG_UNROLL
    for (u32 item = 0; item < TKG_MAX_SORT_ITEMS; item++) {
        if (hand_ends_at(sort.bounder.warps, item, count)) break;
        const float number = number_of_word(sort, hand->words[item]);
        const float height = simt_saturate(simt_fma(number, range.scale, range.bias));
        const u32 bin = TKG_SORT_BINS - 1 - rounded_product(height, TKG_SORT_BINS - 1);
        const u32 place = place_of_item(sort.bounder.warps, item);
        if (place < count) {
            simt_shared_add(sort_bins(sort) + bin, 1);
            notes[place] = (u16)bin;
        }
    }
}

/* Puts the words in the order of their bins, and notes each one's bin at its new place. The bins
 * then hold their ends. It ends with a barrier. */
TKG_DEVICE void deal_into_bins(tkg_sort sort, const tkg_hand *hand, u32 count, const u16 *old_notes,
                               u16 *new_notes) {
    const tkg_warps warps = sort.bounder.warps;
    TKG_UNROLL
    for (u32 first = 0; first < TKG_MAX_SORT_ITEMS; first += 4) {
        if (hand_ends_at(warps, first, count)) break;
        u32 bins[4] = {0, 0, 0, 0}, places[4] = {0, 0, 0, 0};
        TKG_UNROLL
        for (u32 at = 0; at < 4; at++)
            if (place_of_item(warps, first + at) < count)
                bins[at] = old_notes[place_of_item(warps, first + at)];
        TKG_UNROLL
        for (u32 at = 0; at < 4; at++)
            if (place_of_item(warps, first + at) < count)
                places[at] = simt_shared_ticket(sort_bins(sort) + bins[at]);
        TKG_UNROLL
        for (u32 at = 0; at < 4; at++) {
            if (place_of_item(warps, first + at) >= count) continue;
            sorted_words(sort)[places[at]] = hand->words[first + at];
            new_notes[places[at]] = (u16)bins[at];
        }
    }
    simt_sync_block();
}

/* Words outside a bin compare as their places say, so whole fours are read. */
TKG_DEVICE void rank_in_bins(tkg_sort sort, u32 count, const u16 *notes, u16 *order) {
    const u64 *words = sorted_words(sort);
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += sort.bounder.warps.threads) {
        const u32 bin = notes[n], end = sort_bins(sort)[bin];
        const u64 word = words[n];
        u32 other = bin == 0 ? 0 : sort_bins(sort)[bin - 1] / 2 * 2, rank = other;
        TKG_UNROLL_BY(1)
        do {
            TKG_UNROLL
            for (u32 step = 0; step < TKG_SORT_PADDING; step += 2) {
                const u32x4 two = *(const u32x4 *)(words + other + step);
                rank += ((u64)two.at[1] << 32 | two.at[0]) > word;
                rank += ((u64)two.at[3] << 32 | two.at[2]) > word;
            }
            other += TKG_SORT_PADDING;
        } while (other < end);
        order[rank] = (u16)n;
    }
}

/* Even bins suit most distributions. Where they crowd, a sample gives others. */
TKG_DEVICE void sort_by_bins(tkg_sort sort, u32 count, u16 *order) {
    tkg_hand hand = {{0}};
    clear_sort_bins(sort);
    if (simt_thread() < TKG_SORT_PADDING) sorted_words(sort)[count + simt_thread()] = 0;
    take_hand(sort.bounder.warps, sorted_words(sort), count, &hand);
    const tkg_span span = span_of_hands(sort, &hand, count);
    bin_hand_evenly(sort, &hand, count, span, order);
    for (u32 most = TKG_LEAST_CROWD + count / 128; !place_bins(sort, most); most = count)
        bin_by_sample(sort, count, span, order);
    deal_into_bins(sort, &hand, count, order, order + count);
    rank_in_bins(sort, count, order + count, order);
}

/* Returns where each word now lies, from the largest down. It takes at most TKG_MAX_SORT_ITEMS a
 * thread. A barrier comes before it, and it ends with one. */
TKG_DEVICE const u16 *sort_words(tkg_sort sort, u32 count) {
    const tkg_warps warps = sort.bounder.warps;
    u16 *order = (u16 *)(sorted_words(sort) + count + TKG_SORT_PADDING);
    if (count > TKG_MOST_COUNTED) {
        sort_by_bins(sort, count, order);
    } else {
        TKG_UNROLL_BY(1)
        for (u32 first = warps.own * 4; first < count; first += warps.threads / 8) {
            const u32 member = first + lane_id() / 8;
            const u32 larger = count_larger(sorted_words(sort), count, member);
            if (lane_id() % 8 == 0 && member < count) order[larger] = (u16)member;
        }
    }
    simt_sync_block();
    return order;
}

#endif
