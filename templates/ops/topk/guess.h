/* Guessing a cut that a little more than k scores reach. The guess is never trusted: the filter
 * counts what it keeps. */
#ifndef TKG_DEVICE_GUESS_H
#define TKG_DEVICE_GUESS_H

#include "ops/topk/crowd.h"

/* For binning the survivors. It waits where the edge will be, as the sieve has no registers to
 * spare. */
TKG_DEVICE tkg_range *survivors_range(void) {
    return (tkg_range *)(aims() + SIMT_LANES);
}

/* A team keeps the range of its first sample, which all its blocks agree on. */
TKG_DEVICE bool shares_range(const tkg_block *block, const tkg_sample *sample) {
    return simt_thread() == 0 && (sample->is_first || !is_team(block));
}

/* Fills the ring too: one slot right behind the sample's loads, and the rest once those are back,
 * as they would otherwise queue behind it all. */
TKG_DEVICE u64 guess_cut(const tkg_params *params, const tkg_block *block, const tkg_row *row,
                         const tkg_slice *slice, tkg_sample sample) {
    const u32 length = sample.end - sample.begin;
    u32x4 quads[TKG_SAMPLE_BATCH] = {{{0}}};
    request_sample(block, slice, &sample, 0, quads, params->dtype);
    if (fetches(warps_of(block))) fill_ring(params, block, slice, 0, 1);
    if (block->warp == TKG_SPARE_WARP) {
        share_aims(params, block, length, sample.size, sample.is_first);
    } else if (block->warp == TKG_ADDRESSING_WARP && sample.is_first) {
        request_pages(params, sieve_destination(params, block, row), slice->begin - slice->skew,
                      slice->end - slice->skew);
    }
    prepare_quads(params, quads, TKG_SAMPLE_BATCH);
    if (block->warp == TKG_PROBING_WARP)
        share_range(k_of(params), quads[0], true, length / 4, 2.5F, false);
    else
        publish_likeness(block, quads[0]);
    simt_sync_block();
    if (fetches(warps_of(block))) fill_ring(params, block, slice, 1, params->ring_slots);

    tkg_range range = shared()->range;
    const u32 requested = first_batch(block, sample.size);
    if (is_blind(range)) {
        tkg_team alone = team_of_one(block->threads);
        range = range_of_all(block, &alone, quads, requested);
    }
    if (__builtin_expect(!sample.is_first, 0)) {
        const float ceiling = survivors_range()->low + survivors_range()->span;
        if (magnitude(ceiling) < TKG_ORDINARY)
            range = range_from(range.low, simt_fmax(range.span, ceiling - range.low));
    }
    const tkg_aim aim = bin_sample(params, block, slice, &sample, range, requested, quads);
    const u32 need = aim.need, slack = aim.slack;
    const tkg_found found = search_solo(search_of(block), need, true);

    /* The fewer scores it rests on, the further the row's best may lie above the sample's. */
    const float low = score_of_bin(range, (float)found.bin + 0.5F);
    const float top = score_of_bin(range, (float)found.best_bin);
    const float span =
        simt_fma(top - low, need < 24 ? 6 : 1.5F, range.span * (4.0F / (float)TKG_BINS));
    if (shares_range(block, &sample)) *survivors_range() = range_from(low, span);
    if (__builtin_expect(found.population - found.need <= slack && found.bin < TKG_BINS - 1 &&
                             !sample.is_complete,
                         1))
        return (u64)key_of_score(low, order_of(params)) << 32;

    u64 cut = 0;
    if (sample.is_first && need - found.need + found.population == sample.size)
        cut = cut_in_floor(params, block, &sample, range, found, need, quads[0]);
    if (cut == 0) {
        stash_sample(params, block, &sample, requested, quads);
        cut = cut_in_crowd(params, block, slice, sample, range, found, slack);
    }
    /* The outer bins are open-ended, so the cut may lie far from them. */
    const float score = number_of_key((u32)(cut >> 32));
    if (magnitude(score) < TKG_ORDINARY && found.bin < TKG_BINS - 1 && shares_range(block, &sample))
        *survivors_range() =
            range_above(score, found.bin == 0 ? simt_fmax(score - low, range.span) : span, 1);
    return cut;
}

#endif
