/* The indexer's oracle: one score, written as plainly as possible. It shares no code with a back
 * end. Queries and keys are e4m3 bytes, TKG_KEY_DIM to a head and to a key. */
#ifndef TKG_INDEXER_REFERENCE_H
#define TKG_INDEXER_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

enum { TKG_KEY_DIM = 128, TKG_E4M3_NAN = 0x7F, TKG_E4M3_LARGEST = 0x7E };
#define TKG_NAN_SCORE_BITS UINT32_C(0x7FFFFFFF)

/* A score is within epsilon * |scale| * sum over h of |w[h]| * sum over i of |q[h][i] * key[i]| of
 * the true one. Hopper's fp8 tensor cores keep about 13 bits below the largest of 32 products. */
#define TKG_ANY_EPSILON 0x1p-6
#define TKG_FP32_EPSILON 0x1p-15 /* where dot products are summed in fp32 */
/* Those are worst cases. On random inputs the root mean square error is below this share of the
 * scores' standard deviation. */
#define TKG_MOST_RMS_ERROR 1e-2

float tkg_e4m3_value(uint8_t bits);
/* To nearest, ties to even; it saturates at 448, and keeps NaN. */
uint8_t tkg_e4m3_bits(float value);

typedef struct tkg_true_score {
    double value;     /* NaN if any input is */
    double magnitude; /* what epsilon multiplies */
    float ordered;    /* from dot products rounded once, summed in the order of every back end */
} tkg_true_score;

/* The costly part of a score, which the key's scale does not change. */
typedef struct tkg_unscaled_score {
    double value, magnitude;
    float quarters[4];
} tkg_unscaled_score;

tkg_unscaled_score tkg_reference_sum(const uint8_t *q, const float *weights, int32_t heads,
                                     const uint8_t *key);
tkg_true_score tkg_reference_scale(const tkg_unscaled_score *sum, float scale);

static inline tkg_true_score tkg_reference_score(const uint8_t *q, const float *weights,
                                                 int32_t heads, const uint8_t *key, float scale) {
    const tkg_unscaled_score sum = tkg_reference_sum(q, weights, heads, key);
    return tkg_reference_scale(&sum, scale);
}

/* A NaN is right only where one is due, and with TKG_NAN_SCORE_BITS. */
bool tkg_score_is_within(float score, const tkg_true_score *truth, double epsilon);

#endif
