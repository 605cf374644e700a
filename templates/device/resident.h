/* The levels whose rows always fit: trivial, resident and cluster. */
#ifndef TKG_DEVICE_RESIDENT_H
#define TKG_DEVICE_RESIDENT_H

#include "device/output.h"

/* The width is at most k, so no score is ranked. */
TKG_DEVICE void trivial_level(const tkg_params *params, u32 threads) {
    const tkg_block block = {threads, 0, 0, 1, 0, 0, 0};
    await_inputs();
    const tkg_translation translation = load_translation(params, simt_block_x());
    const tkg_row row = load_row(params, simt_block_x());
    const tkg_winners winners = whole_row(&row);
    write_output(params, &block, &row, translation, &winners, columns_per_thread(&block));
}

/* The width fits the registers of the grid column's blocks. Each owns a fixed slice, so it can
 * request its scores without waiting for the length; those past the live length then leave. */
TKG_DEVICE void resident_level(const tkg_params *params, u32 threads, u32 vectors, bool cluster) {
    tkg_block block = block_start(threads, vectors, cluster);
    const u32 capacity = block_capacity(&block), origin = block.rank * capacity;
    await_inputs();

    const int32_t count = load_count(params, simt_block_x());
    tkg_row row = row_at(params, simt_block_x());
    tkg_probe probe = request_probe(params, &row, 0, row.room);
    tkg_held held;
    request_held(params, &block, &row, origin, min_u32(minus_or_zero(row.room, origin), capacity),
                 &held);
    const tkg_translation translation = load_translation(params, row.id);
    prefetch_pages(params, &block, translation, origin, min_u32(row.room, origin + capacity));
    block_ready(&block);

    set_length(params, &row, count);
    if (row.length <= k_of(params)) {
        const tkg_winners winners = whole_row(&row);
        if (block.rank == 0) write_output(params, &block, &row, translation, &winners, 4);
        return;
    }
    if (origin >= row.length) return;
    if (cluster) block.team_size = (row.length + capacity - 1) / capacity;
    if (row.length < row.room - row.room / 4) probe = request_probe(params, &row, 0, row.length);
    const tkg_range range = guess_range(params, probe, row.length, row.length);
    widen_quads(params, held.quads, vectors);
    held.count = min_u32(row.length - origin, capacity);

    tkg_winners winners = {{0, 0}, true, false, origin};
    select_held(params, &block, &held, range, &winners.share);
    write_output(params, &block, &row, translation, &winners,
                 cluster ? min_u32(columns_per_thread(&block), 2) : columns_per_thread(&block));
}

#endif
