#include "tools/bench/decoy.h"

#include "ops/topk/launch.h"
#include "templates/ops/topk/layout.h"
#include "templates/ops/topk/sample_layout.h"

/* Clear of ordinary scores, and small enough to keep their differences. */
enum { SHIFT = 32 };

static void move(tkg_decoy decoy, float *scores, uint32_t count) {
    const float shift = decoy == TKG_DECOY_SAMPLED ? SHIFT : -SHIFT;
    for (uint32_t i = 0; i < count; i++)
        if (scores[i] / shift < 0.5F) scores[i] += shift;
}

static void plant_in_piece(tkg_decoy decoy, const tkg_launch *launch, float *scores,
                           uint32_t length) {
    const tkg_params params = tkg_params_of(launch);
    if (length < 2 * TKG_SAMPLE_RUN) return;
    const bool is_team = launch->grid_y > 1 && length > params.solo_max;
    const float rate = is_team ? params.team_sample_rate : params.solo_sample_rate;
    if (rate <= 0 || length <= params.resident_max) {
        for (uint32_t lane = 0; lane < 32; lane++)
            move(decoy, scores + 4 * (size_t)tkg_probe_quad(lane, length / 4), 4);
        return;
    }
    const uint32_t picks = tkg_sample_picks(length, rate, launch->threads);
    for (uint32_t pick = 0; pick < picks; pick++) {
        const size_t run = tkg_sample_run(pick, launch->threads, length / TKG_SAMPLE_RUN, 0);
        move(decoy, scores + run * TKG_SAMPLE_RUN, TKG_SAMPLE_RUN);
    }
}

void tkg_plant_decoy(tkg_decoy decoy, const tkg_launch *launch, float *scores, uint32_t length) {
    if (decoy == TKG_DECOY_NONE) return;
    const tkg_params params = tkg_params_of(launch);
    uint32_t piece = length;
    if (params.pass == TKG_PASS_PIECES) {
        piece = (length / params.pieces / TKG_TILE + 1) * TKG_TILE;
        if (piece < params.least_piece) piece = params.least_piece;
    }
    for (uint32_t first = 0; first < length; first += piece)
        plant_in_piece(decoy, launch, scores + first,
                       length - first < piece ? length - first : piece);
}
