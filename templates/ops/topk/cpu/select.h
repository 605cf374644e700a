/* Selection in one row: guess a cut from a sample, sieve, and choose exactly among the survivors.
 * A wrong guess costs two more passes and never changes the result. */
#ifndef TKG_CPU_SELECT_H
#define TKG_CPU_SELECT_H

#include "ops/topk/cpu/sample.h"
#include "ops/topk/cpu/short.h"
#include "ops/topk/cpu/sieve.h"

_Static_assert((int)TKG_CPU_MOST_RUNS + TKG_CPU_BLOCK <= TKG_CPU_STACK_SLOTS,
               "the sample must fit");

TKG_CPU_INLINE int32_t best_key_of_run(score_format format, const char *run) {
    int32_t best = INT32_MIN;
#pragma GCC unroll 1 /* GCC vectorises this well only if it does not unroll it first */
    for (int32_t i = 0; i < TKG_CPU_LONG_RUN; i++) {
        int32_t key = key_of(format, bits_at(format, run, i));
        best = key > best ? key : best;
    }
    return best;
}

/* Sets state->least to a key that, nearly always, somewhat more than k scores reach. */
TKG_CPU_INLINE void sample_row(score_format format, sieve *state) {
    const tkg_cpu_row *row = state->row;
    int32_t *keys = state->scratch->keys;
    const tkg_cpu_sample sample = tkg_cpu_sample_of(row->length, row->k);
    const char *scores = row->scores;
    if (sample.rank >= sample.runs) return;
    if (sample.run_length == 1) {
        for (int32_t run = 0; run < sample.runs; run++)
            keys[run] = bits_at(format, scores, tkg_cpu_run_start(sample, run));
        for (int32_t run = 0; run < sample.runs; run++)
            keys[run] = key_of(format, keys[run]);
    } else {
        for (int32_t run = 0; run < sample.runs; run++) {
            int32_t start = tkg_cpu_run_start(sample, run);
            keys[run] = best_key_of_run(format, score_at(format, scores, start));
        }
    }
    state->least = at_least_floor(format, find_cut(keys, sample.runs, sample.rank).key);
    /* On a plateau, the first k candidates already show that the rest of it cannot win. */
    if (count_above(keys, sample.runs, state->least - 1) > 2 * sample.rank) state->room = row->k;
}

TKG_CPU_INLINE int32_t worst_key_of(score_format format, const char *scores, int32_t count) {
    int32_t worst = INT32_MAX;
    for (int32_t i = 0; i < count; i++) {
        int32_t key = key_of(format, bits_at(format, scores, i));
        worst = key < worst ? key : worst;
    }
    return worst;
}

/* Raises `least` to the worst of the k scores from `start` on, if that is higher. Where scores rise
 * or fall along the row, the winners crowd between two sampled runs, and an end tells more. */
TKG_CPU_INLINE int32_t raised_by_stretch(score_format format, const tkg_cpu_row *row, int32_t start,
                                         int32_t least) {
    const char *stretch = score_at(format, row->scores, start);
    int32_t glance = row->k < TKG_CPU_LONG_RUN ? row->k : TKG_CPU_LONG_RUN;
    if (worst_key_of(format, stretch, glance) <= least) return least;
    int32_t worst = worst_key_of(format, stretch, row->k);
    return worst > least ? worst : least;
}

/* A key that every winner is certain to reach, at the cost of a pass. Deals the row into more than
 * 2 k interleaved piles and takes the k-th best of the piles' best scores. Fewer than k piles hold
 * anything better, so under half of the row does; of a ramp, hardly more than k. */
TKG_CPU_INLINE int32_t certain_least(score_format format, const tkg_cpu_row *row,
                                     int32_t *restrict keys) {
    const int32_t length = row->length;
    int32_t piles = (2 * row->k / TKG_CPU_BLOCK + 1) * TKG_CPU_BLOCK;
    if (piles > length) piles = length;
    for (int32_t pile = 0; pile < piles; pile++)
        keys[pile] = INT32_MIN;
    for (int32_t start = 0; start < length; start += piles) {
        const char *scores = score_at(format, row->scores, start);
        int32_t dealt = length - start < piles ? length - start : piles;
        for (int32_t pile = 0; pile < dealt; pile++) {
            int32_t key = key_of(format, bits_at(format, scores, pile));
            keys[pile] = key > keys[pile] ? key : keys[pile];
        }
    }
    return at_least_floor(format, find_cut(keys, piles, row->k).key);
}

TKG_CPU_INLINE tkg_cpu_outcome select_as(score_format format, const tkg_cpu_row *row,
                                         tkg_cpu_scratch *scratch) {
    sieve state = {row, scratch, .least = floor_key(format), .room = TKG_CPU_ROOM(row->k)};
    sample_row(format, &state);
    state.least = raised_by_stretch(format, row, 0, state.least);
    state.least = raised_by_stretch(format, row, row->length - row->k, state.least);

    int32_t passes = 1;
    /* This many candidates cost about as much as starting again. */
    int32_t patience = row->length / 16;
    while (!sieve_row(format, &state, patience)) {
        state.least = certain_least(format, row, scratch->keys);
        state.count = 0;
        state.room = TKG_CPU_ROOM(row->k);
        patience = INT32_MAX;
        passes += 2;
    }
    const int32_t winners = state.count < row->k ? state.count : row->k;
    finish(*scratch, state.count, winners, row->ties_high);
    return (tkg_cpu_outcome){winners, passes, state.taken};
}

/* The usual order gets code of its own, in which the other rules are constants. */
TKG_CPU_INLINE tkg_cpu_outcome select_sized(size_t size, const tkg_cpu_row *row,
                                            tkg_cpu_scratch *scratch) {
    const score_format format = format_of(row, size);
    if (format.smallest || format.nan_high || format.drops) return select_as(format, row, scratch);
    return select_as((score_format){size, format.infinity, .ordered = format.ordered}, row,
                     scratch);
}

TKG_CPU_INLINE tkg_cpu_outcome select_row(const tkg_cpu_row *row, tkg_cpu_scratch *scratch) {
    if (is_short(row)) return select_short(row, *scratch);
    return row->dtype == TOPKGEN_F32 ? select_sized(4, row, scratch)
                                     : select_sized(2, row, scratch);
}

#endif
