/* The bins of a sort. Any choice is correct, as a larger word never gets a later bin. */
#ifndef TKG_BLOCKS_SORT_BINS_H
#define TKG_BLOCKS_SORT_BINS_H

#include "blocks/bounds.h"
#include "blocks/scan.h"

enum {
    TKG_SORT_BINS = 2048,
    TKG_SORT_BIN_OWNERS = TKG_SORT_BINS / 8,
    TKG_LEAST_CROWD = 32,  /* words in one bin */
    TKG_MOST_COUNTED = 96, /* words that are simply compared with all others */
    TKG_MOST_SAMPLED = 127,
    TKG_SORT_SCRATCH_WORDS = 2 * (TKG_MOST_SAMPLED + 1),
};

typedef struct tkg_sort {
    tkg_bounder bounder;
    u32 words;   /* the offset of TKG_SORT_BYTES(), which start with them; no high half is 0 */
    u32 bins;    /* of TKG_SORT_BINS counters */
    u32 scratch; /* of TKG_SORT_SCRATCH_WORDS u64 */
    u32 sums;    /* of a u32 for each warp */
    /* Bits that tell no two words apart: the lowest of the high half, and the highest of the low.
     */
    u32 high_gap, low_gap;
} tkg_sort;

TKG_DEVICE u64 *sorted_words(tkg_sort sort) {
    return (u64 *)shared_at(sort.words);
}
TKG_DEVICE u32 *sort_bins(tkg_sort sort) {
    return (u32 *)shared_at(sort.bins);
}

typedef struct tkg_span {
    u64 high, low;
} tkg_span;

/* To the nearest whole number: adding 2^23 leaves that in the low bits. */
TKG_DEVICE u32 rounded_product(float fraction, u32 whole) {
    return simt_bits(simt_fma(fraction, (float)whole, 0x1p23F)) - simt_bits(0x1p23F);
}

/* With the gaps closed, words that tie in their high halves spread over the bins too. */
TKG_DEVICE u64 without_gaps(tkg_sort sort, u64 word) {
    return (u64)((u32)(word >> 32) >> sort.high_gap) << 32 | (u32)word << sort.low_gap;
}

/* Of `bins` that divide a span evenly. */
TKG_DEVICE u32 bin_in_span(tkg_sort sort, tkg_span span, u32 bins, u64 word) {
    const u64 top = without_gaps(sort, span.high);
    const float width = (float)(top - without_gaps(sort, span.low)) + 1;
    return rounded_product(simt_divide((float)(top - without_gaps(sort, word)), width), bins - 1);
}

static_assert(SIMT_LANES == 32, "a warp ranks four words, in the four bytes of one sum");

/* Among at most 256 words. Eight lanes share each `member`, which may be past them. */
TKG_DEVICE u32 count_larger(const u64 *words, u32 count, u32 member) {
    const u64 word = words[min_u32(member, count - 1)];
    u32 larger = 0;
    TKG_UNROLL_BY(2)
    for (u32 other = lane_id() % 8; other < count; other += 8)
        larger += words[other] > word;
    return simt_sum(larger << 8 * (lane_id() / 8)) >> 8 * (lane_id() / 8) & 0xFF;
}

/* Cuts the words into 2^bits parts of about equal size, at most TKG_MOST_SAMPLED + 1. Part n lies
 * between words n and n + 1 of the result. It ends with a barrier. */
TKG_DEVICE const u64 *split_by_sample(tkg_sort sort, u32 count, tkg_span span, u32 bits, u32 seed) {
    const tkg_warps warps = sort.bounder.warps;
    u64 *sample = (u64 *)shared_at(sort.scratch), *splitters = sample + TKG_MOST_SAMPLED;
    const u32 sampled = (1U << bits) - 1, stratum = count >> bits;
    const u32 jitter = (seed + simt_thread() * simt_thread()) * 0x9E3779B9U;
    if (simt_thread() < sampled)
        sample[simt_thread()] =
            sorted_words(sort)[simt_thread() * stratum + simt_multiply_high(jitter, stratum)];
    if (simt_thread() == warps.threads - 1) {
        splitters[0] = span.high;
        splitters[sampled + 1] = span.low;
    }
    simt_sync_block();
    TKG_UNROLL_BY(1)
    for (u32 first = warps.own * 4; first < sampled; first += warps.threads / 8) {
        const u32 member = first + lane_id() / 8, larger = count_larger(sample, sampled, member);
        if (lane_id() % 8 == 0 && member < sampled) splitters[1 + larger] = sample[member];
    }
    simt_sync_block();
    return splitters;
}

/* A barrier must follow. */
TKG_DEVICE void clear_sort_bins(tkg_sort sort) {
    const u32x4 zeros = {{0, 0, 0, 0}};
    TKG_UNROLL
    for (u32 done = 0; done < TKG_SORT_BINS / 4; done += sort.bounder.warps.threads)
        if (done + simt_thread() < TKG_SORT_BINS / 4)
            ((u32x4 *)sort_bins(sort))[done + simt_thread()] = zeros;
}

/* Counts the words afresh, and notes each one's bin. Every part of a sample gets as many bins. The
 * sample is clock-seeded, so that no input can be built against it. */
TKG_DEVICE void bin_by_sample(tkg_sort sort, u32 count, tkg_span span, u16 *notes) {
    const u32 bits = min_u32(max_u32(simt_top_bit(count), 9) - 5, 7), bins = TKG_SORT_BINS >> bits;
    clear_sort_bins(sort);
    const u64 *splitters = split_by_sample(sort, count, span, bits, simt_clock());
    TKG_UNROLL_BY(1)
    for (u32 n = simt_thread(); n < count; n += sort.bounder.warps.threads) {
        const u64 word = sorted_words(sort)[n];
        u32 part = 0;
        /* Uneven halves keep the lanes' reads in different banks. */
        TKG_UNROLL_BY(1)
        for (u32 left = 1U << bits; left > 1;) {
            const u32 step = left / 2 - (left > 8);
            if (word <= splitters[part + step]) part += step;
            left -= step;
        }
        const tkg_span own = {splitters[part], splitters[part + 1]};
        const u32 bin = part * bins + bin_in_span(sort, own, bins, word);
        simt_shared_add(sort_bins(sort) + bin, 1);
        notes[n] = (u16)bin;
    }
}

/* Turns the bins' counts into their first places, unless one is above `most`. It starts and ends
 * with a barrier. */
TKG_DEVICE bool place_bins(tkg_sort sort, u32 most) {
    const tkg_warps warps = sort.bounder.warps;
    const u32 owners = TKG_SORT_BIN_OWNERS / SIMT_LANES, crowded = 1U << 16;
    u32 *sums = (u32 *)shared_at(sort.sums);
    u32x4 *own = (u32x4 *)sort_bins(sort) + (size_t)2 * simt_thread();
    u32x4 places[2] = {{{0}}};
    u32 before = 0;
    simt_sync_block();
    if (warps.own < owners) {
        const u32x4 counts[2] = {own[0], own[1]};
        u32 largest = 0;
        TKG_UNROLL
        for (u32 bin = 0; bin < 8; bin++) {
            places[bin / 4].at[bin % 4] = before;
            before += counts[bin / 4].at[bin % 4];
            largest = max_u32(largest, counts[bin / 4].at[bin % 4]);
        }
        publish_sum(warps, sums, largest > most ? crowded : before);
        before = sum_before_lane(before);
    }
    simt_sync_block();
    if (sum_before_warp(owners, sums) >= crowded) return false;
    if (warps.own < owners) {
        before += sum_before_warp(warps.own, sums);
        TKG_UNROLL
        for (u32 bin = 0; bin < 8; bin++)
            places[bin / 4].at[bin % 4] += before;
        own[0] = places[0];
        own[1] = places[1];
    }
    simt_sync_block();
    return true;
}

#endif
