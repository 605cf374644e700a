/* The levels whose rows always fit: trivial, resident and cluster. */
#ifndef TKG_DEVICE_RESIDENT_H
#define TKG_DEVICE_RESIDENT_H

#include "ops/topk/full_output.h"

/* The width is at most k, so no score is ranked. */
TKG_DEVICE void trivial_level(const tkg_params *params, u32 threads) {
    tkg_block block = {.threads = threads,
                       .vectors = 0,
                       .warp = warp_id(),
                       .team = team_of_one(threads),
                       .edge_exchanges = 0,
                       .page_copies = 0,
                       .gatherings = 0,
                       .ring_phases = 0,
                       .is_pooled = false};
    await_call(params);
    const tkg_row row = load_row(params, simt_block_x());
    write_output_to(params, &block, &row, destination_of(params, &row), whole_row(&row), 1);
}

/* A full kernel needs the scores of a short row too, and its first block even of an empty one. */
TKG_DEVICE void finish_resident_in_full(const tkg_params *params, tkg_block *block,
                                        const tkg_row *row, tkg_held *held, tkg_range range,
                                        bool cluster) {
    const u32 capacity = block_capacity(block);
    if (cluster) block->team.size = max_u32((row->length + capacity - 1) / capacity, 1);
    if (block->team.rank >= block->team.size) {
        await_pages(block, params->table != NULL);
        return;
    }
    tkg_winners winners = whole_row(row);
    winners.origin = block->team.rank * capacity;
    held->count = min_u32(row->length - winners.origin, capacity);
    prepare_quads(params, held->quads, block->vectors);
    if (row->length > k_of(params)) select_held(params, block, held, range, &winners);
    write_held(params, block, row, held, winners);
}

/* With more rows than run at once, asks L2 for the row that will take this block's place. */
TKG_DEVICE void prefetch_next_row(const tkg_params *params) {
    const u32 id = simt_block_x() + params->rows_at_once;
    if (id >= params->rows) return;
    const tkg_row row = row_at(params, id);
    const u8 *start = score_address(params, row.offset);
    const u32 head = (0 - (u32)(uintptr_t)start) % 16;
    const u32 bytes = minus_or_zero(row.room << params->score_shift, head) / 16 * 16;
    if (lane_id() == 0 && bytes != 0) simt_prefetch_bytes(start + head, bytes);
}

/* The width fits the registers of the grid column's blocks. Each owns a fixed slice, so it can
 * request its scores without waiting for the length; those past the live length then leave. */
TKG_DEVICE void run_resident(const tkg_params *params, tkg_block block, bool cluster) {
    const u32 capacity = block_capacity(&block), origin = block.team.rank * capacity;
    const bool probes = block.warp == TKG_PROBING_WARP;
    if (!cluster) simt_sync_block(); /* the pages' mailbox is used before the next one */

    /* Only row starts keep the addresses from being ready before the inputs are. */
    if (params->row_starts) await_call(params);
    tkg_row row = row_at(params, simt_block_x());
    const u32 room = min_u32(minus_or_zero(row.room, origin), capacity);
    const tkg_reader reader = reader_of(params, &block, &row, origin, room);
    await_team(&block.team);
    tkg_probe probe = {NULL, UINT32_MAX, {{0, 0, 0, 0}}};
    int32_t count = 0;
    if (probes) {
        const int32_t *count_at = count_address(params, row.id);
        probe = probe_of(params, &row, row.room);
        await_call(params);
        count = load_count(count_at);
        request_probe(params->dtype, &probe);
    }
    await_call(params);
    tkg_held held;
    request_held(&block, reader, &held, params->dtype);

    if (probes) {
        set_length(params, &row, count);
        if (__builtin_expect(row.length < row.room - row.room / 4, 0)) {
            probe = probe_of(params, &row, row.length);
            request_probe(params->dtype, &probe);
        }
        if (lane_id() == 0) shared()->length = row.live_length;
        share_probed_range(params, probe, row.length);
    } else if (block.warp == TKG_ADDRESSING_WARP) {
        request_pages(params, share_destination(params, &row), origin, origin + room);
    } else if (block.warp == TKG_SPARE_WARP && !cluster) {
        prefetch_next_row(params);
    }
    simt_sync_block();

    set_live_length(params, &row, shared()->length);
    const tkg_range range = shared()->range;
    if (TKG_FULL) {
        finish_resident_in_full(params, &block, &row, &held, range, cluster);
        return;
    }
    tkg_winners winners = whole_row(&row);
    const bool ranks = row.length > max_u32(k_of(params), origin);
    if (ranks) {
        if (cluster) block.team.size = (row.length + capacity - 1) / capacity;
        widen_quads(params->dtype, held.quads, block.vectors);
        held.count = min_u32(row.length - origin, capacity);
        winners.origin = origin;
        select_held(params, &block, &held, range, &winners);
    }
    if (ranks || block.team.rank == 0)
        write_output(params, &block, &row, winners,
                     cluster ? min_u32(columns_per_thread(&block), 2) : columns_per_thread(&block));
    /* A block must outlive its copy. */
    if (!ranks) await_pages(&block, params->table != NULL);
}

TKG_DEVICE void resident_level(const tkg_params *params, u32 threads, u32 vectors, bool cluster) {
    const tkg_block block = block_start(threads, vectors, cluster);
    warm_params(params, &block);
    if (is_usual(params)) {
        const tkg_params usual = as_usual(params);
        run_resident(&usual, block, cluster);
    } else {
        run_resident(params, block, cluster);
    }
}

#endif
