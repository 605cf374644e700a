#include "ops/indexer/check/palette.h"

#include <stdio.h>
#include <string.h>

static void plant_nans(int32_t heads, tkg_random *random, tkg_palette *palette) {
    const uint8_t nan = tkg_e4m3_bits(tkg_random_one_in(random, 2) ? NAN : -NAN);
    palette->q[0][tkg_random_between(random, 0, (heads * TKG_KEY_DIM) - 1)] = nan;
    palette->weights[1][tkg_random_between(random, 0, heads - 1)] = -NAN;
    palette->keys[0][tkg_random_between(random, 0, TKG_KEY_DIM - 1)] = nan;
    palette->scales[1] = NAN;
}

void tkg_draw_palette(tkg_operands kind, int32_t heads, bool nans, tkg_random *random,
                      tkg_palette *palette) {
    for (int query = 0; query < TKG_PALETTE_QUERIES; query++)
        tkg_draw_query(kind, random, heads, palette->q[query], palette->weights[query]);
    for (int key = 0; key < TKG_PALETTE_VECTORS; key++)
        palette->scales[key] = tkg_draw_key(kind, random, palette->keys[key]);
    if (nans) plant_nans(heads, random, palette);
    for (int key = TKG_PALETTE_VECTORS; key < TKG_PALETTE_KEYS; key++) {
        memcpy(palette->keys[key], palette->keys[key % TKG_PALETTE_VECTORS], TKG_KEY_DIM);
        palette->scales[key] = tkg_draw_scale(kind, random);
    }
    for (int query = 0; query < TKG_PALETTE_QUERIES; query++) {
        for (int vector = 0; vector < TKG_PALETTE_VECTORS; vector++) {
            const tkg_unscaled_score sum = tkg_reference_sum(
                palette->q[query], palette->weights[query], heads, palette->keys[vector]);
            for (int key = vector; key < TKG_PALETTE_KEYS; key += TKG_PALETTE_VECTORS)
                palette->truths[query][key] = tkg_reference_scale(&sum, palette->scales[key]);
        }
    }
}

bool tkg_palette_accepts(const tkg_palette *palette, const float *scores, double epsilon,
                         char difference[TKG_DIFFERENCE_SIZE]) {
    double count = 0, sum = 0, squares = 0, squared_errors = 0;
    for (int query = 0; query < TKG_PALETTE_QUERIES; query++) {
        for (int key = 0; key < TKG_PALETTE_KEYS; key++) {
            const tkg_true_score *truth = &palette->truths[query][key];
            const float score = *scores++;
            if (!tkg_score_is_within(score, truth, epsilon)) {
                (void)snprintf(
                    difference, TKG_DIFFERENCE_SIZE,
                    "in the plain call, query %d and key %d score %.9g, not %.9g +- %.3g", query,
                    key, score, truth->value, epsilon * truth->magnitude);
                return false;
            }
            if (isnan(truth->value)) continue;
            count++;
            sum += truth->value;
            squares += truth->value * truth->value;
            squared_errors += (score - truth->value) * (score - truth->value);
        }
    }
    const double error = sqrt(squared_errors / (squares - (sum * sum / count)));
    (void)snprintf(difference, TKG_DIFFERENCE_SIZE,
                   "in the plain call, the RMS error is %.3g standard deviations; the limit is %g",
                   error, TKG_MOST_RMS_ERROR);
    return error <= TKG_MOST_RMS_ERROR;
}
