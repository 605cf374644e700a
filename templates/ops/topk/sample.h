/* Reading and binning a sample. Each block samples alone; those that take the same sample agree. */
#ifndef TKG_DEVICE_SAMPLE_H
#define TKG_DEVICE_SAMPLE_H

#include "ops/topk/filter.h"
#include "ops/topk/sample_size.h"

typedef struct tkg_sample {
    u32 begin, end; /* the positions that it stands for: at least two runs */
    u32 size;       /* scores in it */
    u32 seed;
    bool is_first;
    bool is_stashed;  /* where the survivors will go */
    bool is_complete; /* it is every score, so its cut is certain */
} tkg_sample;

TKG_DEVICE tkg_sample sample_of(const tkg_block *block, u32 begin, u32 end, float rate) {
    const u32 picks = tkg_sample_picks(end - begin, rate, block->threads);
    const tkg_sample sample = {.begin = begin,
                               .end = end,
                               .size = picks * TKG_SAMPLE_RUN,
                               .seed = 0,
                               .is_first = true,
                               .is_stashed = false,
                               .is_complete = false};
    return sample;
}

/* Where the thread's quad of one step starts. */
TKG_DEVICE u32 sampled_position(const tkg_block *block, const tkg_sample *sample, u32 step) {
    const u32 first_run = (sample->begin + TKG_SAMPLE_RUN - 1) / TKG_SAMPLE_RUN;
    const u32 runs = sample->end / TKG_SAMPLE_RUN - first_run;
    const u32 run = tkg_pair_run(simt_thread() / 2, step, block->threads, runs, sample->seed);
    return (first_run + run) * TKG_SAMPLE_RUN + simt_thread() % 2 * 4;
}

TKG_DEVICE void request_steps(const tkg_block *block, bool wide, const u8 *base,
                              const tkg_sample *sample, u32 step, u32x4 *quads) {
    TKG_UNROLL
    for (u32 at = 0; at < TKG_SAMPLE_BATCH; at++) {
        if (at != 0 && (step + at) * block->threads * 4 >= sample->size) break;
        load_quad(wide, base + (size_t)sampled_position(block, sample, step + at) * (wide ? 4 : 2),
                  &quads[at]);
    }
}

TKG_DEVICE void request_sample(const tkg_block *block, const tkg_slice *slice,
                               const tkg_sample *sample, u32 step, u32x4 *quads, u32 dtype) {
    if (__builtin_expect(scores_are_wide(dtype), 1))
        request_steps(block, true, slice->base, sample, step, quads);
    else
        request_steps(block, false, slice->base, sample, step, quads);
}

/* `quads` holds the first `requested` scores, prepared. They decide the sample's size and aim. */
TKG_DEVICE tkg_aim bin_sample(const tkg_params *params, const tkg_block *block,
                              const tkg_slice *slice, tkg_sample *sample, tkg_range range,
                              u32 requested, u32x4 *quads) {
    for (u32 step = 0;;) {
        TKG_UNROLL
        for (u32 at = 0; at < TKG_SAMPLE_BATCH; at++) {
            TKG_UNROLL
            for (u32 element = 0; element < 4; element++)
                count_in_bin(histogram(),
                             float_bin(range, binned(simt_float(quads[at].at[element]))));
            if (++step * block->threads * 4 >= requested) break;
        }
        const tkg_aim aim = aim_for_likeness(block);
        sample->size = aim.size;
        /* After a ballot or a shuffle, the compiler knows that the warp does not diverge. */
        if (__builtin_expect(simt_ballot(step * block->threads * 4 < aim.size) == 0, 1)) return aim;
        requested = sample->size = simt_shuffle(aim.size, 0);
        request_sample(block, slice, sample, step, quads, params->dtype);
        prepare_quads(params, quads, TKG_SAMPLE_BATCH);
    }
}

#endif
