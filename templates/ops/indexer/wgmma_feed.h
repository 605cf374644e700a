/* The warps that bring keys and queries into shared memory, ahead of those that score them. */
#ifndef TKG_INDEXER_WGMMA_FEED_H
#define TKG_INDEXER_WGMMA_FEED_H

#include "ops/indexer/wgmma_share.h"

/* Each lane gives the page of one of the task's columns, from `first` on. */
TKG_DEVICE u32 look_up_pages(const tkg_index_params *call, tkg_task task, u32 request, u32 first) {
    const u32 own = first + lane_id();
    return own < task.pages ? tkg_page_of(call, request, task.first_page + own) : 0;
}

/* The maps put zeros for the keys of a missing page, and NaN for its scales. */
TKG_DEVICE void fetch_page(const tkg_wgmma_params *params, u32 stage, u32 place, u32 page) {
    const tkg_wgmma_launch *launch = &params->launch;
    simt_mailbox *box = &state()->of_stages[stage].filled;
    const u32 key = launch->call.table ? 0 : page * TKG_PAGE_KEYS;
    const u32 outer = launch->call.table ? min_u32(page, launch->call.pages) : 0;
    simt_fetch_tile(stage_keys(stage, place), &params->keys, 0, key, outer, box,
                    launch->evict_first);
    simt_fetch_tile(stage_scales(stage, place), &params->scales, key, 0, outer, box,
                    launch->evict_first);
}

static_assert(TKG_STAGE_PAGES == 2 && SIMT_LANES % 2 == 0,
              "a stage's pages are looked up together");

/* One warp calls it. */
TKG_DEVICE void feed_keys(const tkg_wgmma_params *params, tkg_task task, u32 request,
                          tkg_turn *turn) {
    const tkg_wgmma_launch *launch = &params->launch;
    u32 pages = 0, later_pages = look_up_pages(&launch->call, task, request, 0);
    TKG_UNROLL_BY(1)
    for (u32 done = 0; done < task.pages; done += TKG_STAGE_PAGES) {
        if (done % SIMT_LANES == 0) {
            pages = later_pages;
            later_pages = look_up_pages(&launch->call, task, request, done + SIMT_LANES);
        }
        const u32 first = simt_shuffle(pages, done), second = simt_shuffle(pages, done + 1);
        const bool is_full = done + 1 < task.pages;
        await_emptied(state()->of_stages, *turn);
        if (simt_elect()) {
            simt_mailbox_expect(&state()->of_stages[turn->at].filled,
                                (TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES) << is_full);
            fetch_page(params, turn->at, 0, first);
            if (is_full) fetch_page(params, turn->at, 1, second);
        }
        next_turn(turn, launch->stages);
    }
}

enum { QUAD = 16, VECTOR_QUADS = TKG_HEAD_DIM / QUAD, DEALT_COLUMNS = 8 };

/* The tensor cores deal each eight columns to four lanes, so a score is the sum of four parts. Here
 * the parts are put in such an order that a lane gets neighbouring ones: with four queries or more
 * it has whole scores, and needs no shuffle. A thread has one quad of every eighth column. */
TKG_DEVICE void copy_queries(const tkg_wgmma_launch *launch, u32 slot, tkg_task task, tkg_hand hand,
                             u32 thread) {
    enum {
        STEP = DEALT_COLUMNS * VECTOR_QUADS * QUAD,
        FEW_STEPS = (int)TKG_FEW_HEADS / DEALT_COLUMNS
    };
    const tkg_index_params *call = &launch->call;
    const u32 column = thread / VECTOR_QUADS, quad = thread % VECTOR_QUADS;
    const u32 first_row = call->first_row + task.first_row + hand.first_row;
    u8 *to = slot_queries(launch, slot) + (hand.first_column + column) * TKG_HEAD_DIM +
             (quad ^ column) * QUAD;
    TKG_UNROLL_BY(1)
    for (u32 own = 0; own < hand.queries; own++) {
        const u32 part = column / 2 * hand.queries + own, head = part % 4 * 2 + column % 2;
        const u32 heads = part / 4 < hand.rows ? call->heads : 0;
        const u8 *from =
            call->q + (first_row + part / 4) * call->q_pitch + head * TKG_HEAD_DIM + quad * QUAD;
        TKG_UNROLL
        for (u32 step = 0; step < 2 * FEW_STEPS; step++)
            if (step < FEW_STEPS || call->heads > TKG_FEW_HEADS)
                simt_copy_quad(to + step * STEP, from + step * STEP,
                               head + step * DEALT_COLUMNS < heads);
        to += padded_heads(launch) * TKG_HEAD_DIM;
    }
}

/* One warp calls it. `window` is that of the task's row `own`, if it has one. */
TKG_DEVICE void describe_task(const tkg_wgmma_launch *launch, tkg_query_slot *slot, tkg_task task,
                              u32 own, tkg_window window) {
    const tkg_index_params *call = &launch->call;
    const u32 lane = lane_id(), heads = padded_heads(launch);
    const float *from =
        call->weights + (call->first_row + task.first_row) * call->weights_pitch + lane;
    TKG_UNROLL_BY(1)
    for (u32 row = 0; row < task.rows; row++, from += call->weights_pitch) {
        float *to = slot->weights + row * heads + lane;
        simt_copy_word(to, from, lane < call->heads);
        if (heads > SIMT_LANES)
            simt_copy_word(to + SIMT_LANES, from + SIMT_LANES, lane + SIMT_LANES < call->heads);
    }
    const u32x2 start_and_length = {{window.start, window.end - window.start}};
    if (own < task.rows) slot->windows[own] = start_and_length;
    if (lane == 0) slot->task = task;
}

static_assert(TKG_QUERY_THREADS == SIMT_LANES + DEALT_COLUMNS * VECTOR_QUADS &&
                  TKG_FEW_HEADS == SIMT_LANES,
              "one warp copies a row's weights in two steps, and two copy the queries");

/* The last TKG_QUERY_THREADS call it. */
TKG_DEVICE void feed_queries(const tkg_wgmma_launch *launch, u32 warp, tkg_task task, u32 own,
                             tkg_window window, tkg_turn *turn) {
    await_emptied(state()->of_slots, *turn);
    if (warp == TKG_KEY_WARP + 1) {
        describe_task(launch, &state()->slots[turn->at], task, own, window);
    } else {
        for (u32 group = 0; group * launch->group_rows < task.rows; group++)
            copy_queries(launch, turn->at, task, hand_of(launch, task.rows, group),
                         simt_thread() % (2 * SIMT_LANES));
    }
    simt_await_copies();
    simt_fence_fetches();
    simt_mailbox_arrive(&state()->of_slots[turn->at].filled);
    next_turn(turn, TKG_QUERY_SLOTS);
}

/* Each warp of the feeding group walks the share by itself. */
TKG_DEVICE void feed_tasks(const tkg_wgmma_params *params, u32 warp) {
    const tkg_wgmma_launch *launch = &params->launch;
    tkg_walk walk = start_walk(launch);
    tkg_turn turn = {0, 0};
    tkg_task task;
    do {
        u32 lane = 0;
        task = next_task(launch, &walk, &lane);
        if (warp == TKG_KEY_WARP)
            feed_keys(params, task, simt_shuffle(walk.own.window.request, lane), &turn);
        else
            feed_queries(launch, warp, task, lane_id() - lane, walk.own.window, &turn);
    } while (task.pages > 0);
}

#endif
