/* Selection in a row so short that all its keys fit in scratch, and a sample would say little. */
#ifndef TKG_CPU_SHORT_H
#define TKG_CPU_SHORT_H

#include "ops/topk/cpu/cut.h"
#include "ops/topk/cpu/keys.h"
#include "ops/topk/cpu/places.h"
#include "ops/topk/cpu/sample.h"

enum {
    FEW_KEYS = 32 + LANES, /* up to here, comparing all pairs beats bisection */
    NEVER_SAMPLED = 256,
    LONGEST_SHORT_ROW = TKG_CPU_STACK_SLOTS - TKG_CPU_SPARE_SLOTS,
};

/* The sieve is faster if its sample rules out two scores in five. */
TKG_CPU_INLINE bool is_short(const tkg_cpu_row *row) {
    if (row->length <= NEVER_SAMPLED) return true;
    if (row->length > LONGEST_SHORT_ROW) return false;
    const tkg_cpu_sample sample = tkg_cpu_sample_of(row->length, row->k);
    return sample.rank >= sample.runs || 5 * sample.rank > 3 * sample.runs * sample.run_length;
}

/* Puts every key in scratch, and pads them to a whole vector with DROPPED_KEY. Returns how many
 * win. */
TKG_CPU_INLINE int32_t load_row(score_format format, const tkg_cpu_row *row,
                                tkg_cpu_scratch scratch) {
    const char *scores = row->scores;
    const int32_t length = row->length;
    int32_t at = 0;
    for (; at + LANES <= length; at += LANES) {
        const int32_lanes bits = load_scores(format.size, score_at(format, scores, at), LANES);
        store_lanes(scratch.keys + at, keys_of(format, bits));
    }
    if (at < length) {
        const int32_lanes bits =
            load_scores(format.size, score_at(format, scores, at), length - at);
        const int32_lanes live = lane_numbers() < length - at;
        store_lanes(scratch.keys + at, pick(live, keys_of(format, bits), all_lanes(DROPPED_KEY)));
    }
    int32_t live = length;
    if (format.drops)
        for (int32_t i = 0; i < length; i++)
            live -= scratch.keys[i] == DROPPED_KEY;
    return live < row->k ? live : row->k;
}

/* Deals the row's keys into interleaved piles. Those below the k-th best of the piles' best keys
 * cannot win. The others become candidates; returns how many. */
TKG_CPU_INLINE int32_t thin_out(tkg_cpu_scratch scratch, int32_t count, int32_t k, int32_t piles) {
    int32_t *tops = scratch.indices;
    for (int32_t first = 0; first < piles; first += LANES) {
        int32_lanes best = load_lanes(scratch.keys + first);
        for (int32_t at = first + piles; at < count; at += piles)
            best = larger(best, load_lanes(scratch.keys + at));
        store_lanes(tops + first, best);
    }
    const int32_t least =
        piles <= FEW_KEYS ? kth_by_counting(tops, piles, k) : find_cut(tops, piles, k).key;
    const int32_lanes bars = all_lanes(least > DROPPED_KEY ? least - 1 : DROPPED_KEY);
    int32_t kept = 0;
    for (int32_t at = 0; at < count; at += LANES) {
        const int32_lanes keys = load_lanes(scratch.keys + at);
        store_above(scratch.keys + kept, keys, keys, bars);
        kept += store_above(scratch.indices + kept, lane_numbers() + at, keys, bars);
    }
    store_lanes(scratch.keys + kept, all_lanes(DROPPED_KEY));
    return kept;
}

static tkg_cpu_outcome select_short(const tkg_cpu_row *row, tkg_cpu_scratch scratch) {
    const int32_t k = row->dtype == TOPKGEN_F32 ? load_row(format_of(row, 4), row, scratch)
                                                : load_row(format_of(row, 2), row, scratch);
    if (k == 0) return (tkg_cpu_outcome){.passes = 1};
    const int32_t piles = (2 * k + LANES - 1) / LANES * LANES;
    int32_t count = row->length;
    if (8 * k <= count && 2 * piles <= count) {
        count = thin_out(scratch, count, k, piles);
    } else {
        for (int32_t at = 0; at < count; at += LANES)
            store_lanes(scratch.indices + at, lane_numbers() + at);
    }
    if (count <= FEW_KEYS) {
        keep_by_counting(scratch, count, k, row->ties_high);
    } else {
        if (row->ties_high) reverse_candidates(scratch, count);
        finish(scratch, count, k, row->ties_high);
    }
    return (tkg_cpu_outcome){k, .passes = 1, .candidates = count};
}

#endif
