/* The scorer for any GPU from Ampere on. Each warp holds one row's query in registers, and the
 * block streams keys past them a step at a time: every warp widens one tile into shared memory, and
 * then multiplies its query with all of the tiles, or with its turn of them. */
#ifndef TKG_INDEXER_MMA_H
#define TKG_INDEXER_MMA_H

#include "blocks/pdl.h"
#include "ops/indexer/heads.h"
#include "ops/indexer/mma_operands.h"
#include "ops/indexer/mma_share.h"

typedef struct tkg_mma_shared {
    /* With two steps in turn, one barrier a step is enough. */
    tkg_wide_tile tiles[2][TKG_MMA_WARPS];
    tkg_ledger ledger;
} tkg_mma_shared;

static_assert(sizeof(tkg_mma_shared) == TKG_MMA_SHARED_BYTES, "the host's size");

/* A warp's tiles of the coming steps: one is on its way to registers, and the next to L2. */
typedef struct tkg_key_stream {
    tkg_window keys;
    u32 first_key; /* of the next tile to load */
    u32 pages[2];  /* of that one and the next, looked up early to hide the table's latency */
    tkg_loaded_tile loaded;
} tkg_key_stream;

TKG_DEVICE void advance_stream(const tkg_index_params *params, tkg_key_stream *stream) {
    stream->loaded = load_tile(params, stream->keys.end, stream->pages[0], stream->first_key);
    stream->first_key += TKG_MMA_STEP_KEYS;
    stream->pages[0] = stream->pages[1];
    prefetch_tile(params, stream->keys.end, stream->pages[0], stream->first_key);
    stream->pages[1] = page_of_tile(params, stream->keys, stream->first_key + TKG_MMA_STEP_KEYS);
}

TKG_DEVICE void start_stream(const tkg_index_params *params, tkg_window keys,
                             tkg_key_stream *stream) {
    stream->keys = keys;
    stream->first_key = keys.start + (warp_id() * TKG_MMA_TILE_KEYS);
    stream->pages[0] = page_of_tile(params, keys, stream->first_key);
    stream->pages[1] = page_of_tile(params, keys, stream->first_key + TKG_MMA_STEP_KEYS);
    advance_stream(params, stream);
}

/* Lanes 4 * g and 4 * g + 1 get the scores of keys g and g + 8. */
TKG_DEVICE float score_tile(const tkg_wide_tile *tile, const tkg_query *query, u32 padded_heads) {
    u32x4 rows[SIMT_PRODUCT_STEPS];
    float sums[MOST_HEADS / 2], partial[2];
    TKG_UNROLL
    for (u32 step = 0; step < SIMT_PRODUCT_STEPS; step++)
        rows[step] = tile->rows[step][lane_id()];
    simt_warp_multiply(sums, padded_heads, rows, query->columns);
    weigh_heads(sums, query->half_weights, padded_heads, tile->scales[lane_id() / 4], partial);
    return add_quarters(partial);
}

/* On a later GPU, arithmetic may give a NaN other bits than the contract names. */
TKG_DEVICE float as_written(float score) {
    return score == score ? score : simt_float(0x7FFFFFFFU);
}

/* Scores whole steps of the run, which make up `keys`. */
TKG_DEVICE void score_steps(const tkg_index_params *params, const tkg_run *run, tkg_window keys,
                            u32 padded_heads, u32 *turn) {
    tkg_mma_shared *shared = (tkg_mma_shared *)simt_shared();
    tkg_key_stream stream;
    start_stream(params, keys, &stream);

    /* A warp that is left over holds the last row again, and scores nothing. */
    const u32 warps = warps_of_row(run), place = warp_id() / warps;
    const u32 first_tile = place < run->rows ? warp_id() % warps : (u32)TKG_MMA_WARPS;
    const u32 row = run->first_row + min_u32(place, run->rows - 1);
    const tkg_window window = tkg_window_of(params, row);
    float *scores = params->scores + ((row - params->first_row) * params->scores_pitch);
    tkg_query query;
    load_query(params, row, padded_heads, &query);

    for (u32 step_key = keys.start; step_key < keys.end; step_key += TKG_MMA_STEP_KEYS) {
        *turn ^= 1;
        tkg_wide_tile *tiles = shared->tiles[*turn];
        widen_tile(&stream.loaded, &tiles[warp_id()]);
        advance_stream(params, &stream);
        simt_sync_block();
        TKG_UNROLL_BY(1)
        for (u32 tile = first_tile; tile < TKG_MMA_WARPS; tile += warps) {
            const u32 first_key = step_key + (tile * TKG_MMA_TILE_KEYS);
            if (first_key >= window.end || first_key + TKG_MMA_TILE_KEYS <= window.start) continue;
            const float score = score_tile(&tiles[tile], &query, padded_heads);
            const u32 key = first_key + (lane_id() % 2 * 8) + (lane_id() / 4);
            if (lane_id() % 4 < 2 && key >= window.start && key < window.end)
                scores[key] = as_written(score);
        }
    }
}

TKG_DEVICE void mma_level(const tkg_index_params *params, u32 padded_heads) {
    await_inputs(params->releases_early);
    tkg_share share = share_of_block(params, &((tkg_mma_shared *)simt_shared())->ledger);
    tkg_run run;
    tkg_window keys;
    u32 turn = 0;
    while (take_steps(params, &share, &run, &keys))
        score_steps(params, &run, keys, padded_heads, &turn);
}

#endif
