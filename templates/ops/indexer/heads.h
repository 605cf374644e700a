/* From the products of a key with a query's heads to its score. Every back end adds in this order,
 * so that all give the same bytes wherever the products are exact. */
#ifndef TKG_INDEXER_HEADS_H
#define TKG_INDEXER_HEADS_H

#include "simt/matrix.h"

/* Twice the ReLU, in one addition. Unlike a maximum, it keeps a NaN. */
TKG_DEVICE float doubled_relu(float product) {
    return simt_add(product, simt_abs(product));
}

/* Lane l's quarter of the scores of its two keys. sums[4 * n + 2 * i + j] is the product of key i
 * with head 8 * n + 2 * (l % 4) + j, and half_weights[2 * n + j] is half that head's weight. */
TKG_DEVICE void weigh_heads(const float *sums, const float *half_weights, u32 padded_heads,
                            const float scales[2], float partial[2]) {
    TKG_UNROLL
    for (u32 i = 0; i < 2; i++) {
        float chains[2];
        TKG_UNROLL
        for (u32 j = 0; j < 2; j++) {
            const u32 own = (2 * i) + j;
            chains[j] = simt_multiply(doubled_relu(sums[4 + own]), half_weights[2 + j]);
            TKG_UNROLL
            for (u32 n = 0; n < padded_heads / 8; n++)
                if (n != 1)
                    chains[j] = simt_fma(doubled_relu(sums[(4 * n) + own]),
                                         half_weights[(2 * n) + j], chains[j]);
        }
        partial[i] = simt_multiply(simt_add(chains[0], chains[1]), scales[i]);
    }
}

/* The whole warp calls it. Even lanes get their pair's sum for the first key, and odd lanes that
 * for the second. */
TKG_DEVICE float add_neighbours(const float partial[2]) {
    const bool odd = simt_thread() % 2;
    const float given = simt_float(simt_shuffle_xor(simt_bits(odd ? partial[0] : partial[1]), 1));
    return simt_add(odd ? partial[1] : partial[0], given);
}

/* The same for all four quarters. */
TKG_DEVICE float add_quarters(const float partial[2]) {
    const float pair = add_neighbours(partial);
    return simt_add(pair, simt_float(simt_shuffle_xor(simt_bits(pair), 2)));
}

#endif
