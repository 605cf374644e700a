/* The warp groups that score. The tensor cores and the ReLU share the register file, so every
 * instruction in the loop over pages adds a cycle to it. */
#ifndef TKG_INDEXER_WGMMA_SCORE_H
#define TKG_INDEXER_WGMMA_SCORE_H

#include "ops/indexer/heads.h"
#include "ops/indexer/wgmma_state.h"

enum {
    TKG_GROUP_COLUMNS = TKG_MOST_COLUMNS / TKG_SCORING_GROUPS,
    TKG_GROUP_QUERIES = TKG_GROUP_COLUMNS / TKG_FEW_HEADS,
    TKG_SECOND_KEY = 8 /* from a lane's first in a page */
};

/* Where a lane's scores of one row go. */
typedef struct tkg_outlet {
    float *at;        /* for the stage's first page */
    u32 into, length; /* that key's place in the window, modulo 2^32; the window's length */
} tkg_outlet;

TKG_DEVICE u32 first_key_of_lane(void) {
    return warp_id() % 4 * 16 + lane_id() / 4;
}

/* With fewer than four queries a lane writes one key, and with one only half of the lanes write. */
TKG_DEVICE tkg_outlet outlet_of(const tkg_index_params *call, const tkg_query_slot *slot,
                                tkg_hand hand, u32 queries, u32 own) {
    const u32 lane = lane_id() % 4, query = lane * queries / 4 + own;
    const bool writes = query < hand.rows && (queries > 1 || lane < 2);
    const u32 row = hand.first_row + (writes ? query : 0);
    const u32 key = slot->task.first_page * TKG_PAGE_KEYS + first_key_of_lane() +
                    (queries < 4 ? lane % 2 * TKG_SECOND_KEY : 0);
    const u32x2 window = slot->windows[row];
    const tkg_outlet outlet = {call->scores + (slot->task.first_row + row) * call->scores_pitch +
                                   key,
                               key - window.at[0], writes ? window.at[1] : 0};
    return outlet;
}

/* This kernel runs only on Hopper, whose every NaN has the bits that the contract names. */
TKG_DEVICE void write_score(tkg_outlet outlet, u32 key, float score) {
    simt_store_if(outlet.into + key < outlet.length, outlet.at + key, score);
}

/* Sums each score's four parts in pairs. parts[n] has the lane's n-th for each of its two keys. */
TKG_DEVICE void write_page(float (*parts)[2], u32 queries, const tkg_outlet *outlets, u32 key) {
    if (queries >= 4) {
        TKG_UNROLL
        for (u32 at = 0; at < 2 * (queries / 4); at++) {
            float (*own)[2] = parts + at / 2 * 4;
            const u32 half = at % 2;
            write_score(outlets[at / 2], key + half * TKG_SECOND_KEY,
                        simt_add(simt_add(own[0][half], own[1][half]),
                                 simt_add(own[2][half], own[3][half])));
        }
        return;
    }
    if (queries == 2) {
        const float halves[2] = {simt_add(parts[0][0], parts[1][0]),
                                 simt_add(parts[0][1], parts[1][1])};
        write_score(outlets[0], key, add_neighbours(halves));
    } else {
        write_score(outlets[0], key, add_quarters(parts[0]));
    }
}

/* `heads` and `queries` are constants. */
TKG_DEVICE void score_task(const tkg_wgmma_launch *launch, u32 slot_at, tkg_hand hand, u32 pages,
                           u32 heads, u32 queries, tkg_turn *turn) {
    const tkg_query_slot *slot = &state()->slots[slot_at];
    const u8 *columns = slot_queries(launch, slot_at) + hand.first_column * TKG_HEAD_DIM;
    const u32 count = queries * heads, outlet_count = (queries + 3) / 4;
    float sums[TKG_GROUP_COLUMNS / 2] = {0}, half_weights[TKG_GROUP_COLUMNS / 4];
    tkg_outlet outlets[TKG_GROUP_QUERIES / 4];
    TKG_UNROLL
    for (u32 own = 0; own < queries; own++) {
        const u32 part = lane_id() % 4 * queries + own;
        const float *weights = slot->weights +
                               (hand.first_row + min_u32(part / 4, hand.rows - 1)) * heads +
                               part % 4 * 2;
        TKG_UNROLL
        for (u32 at = 0; at < heads / 4; at++)
            half_weights[own * heads / 4 + at] = simt_multiply(weights[at / 2 * 8 + at % 2], 0.5F);
    }
    TKG_UNROLL
    for (u32 own = 0; own < outlet_count; own++)
        outlets[own] = outlet_of(&launch->call, slot, hand, queries, own);

    TKG_UNROLL_BY(1)
    for (u32 done = 0; done < pages; done += TKG_STAGE_PAGES) {
        await_filled(state()->of_stages, *turn);
        TKG_UNROLL
        for (u32 page = 0; page < TKG_STAGE_PAGES; page++) {
            if (!(hand.pages >> page & 1) || done + page >= pages) continue;
            simt_group_multiply(sums, count, stage_keys(turn->at, page), columns);
            const float *all_scales = stage_scales(turn->at, page) + first_key_of_lane();
            const float scales[2] = {all_scales[0], all_scales[TKG_SECOND_KEY]};
            float parts[TKG_GROUP_QUERIES][2];
            simt_group_await(sums, count);
            TKG_UNROLL
            for (u32 part = 0; part < queries; part++)
                weigh_heads(sums + part * heads / 2, half_weights + part * heads / 4, heads, scales,
                            parts[part]);
            write_page(parts, queries, outlets, page * TKG_PAGE_KEYS);
        }
        release_stage(*turn);
        next_turn(turn, launch->stages);
        TKG_UNROLL
        for (u32 own = 0; own < outlet_count; own++) {
            outlets[own].at += TKG_STAGE_KEYS;
            outlets[own].into += TKG_STAGE_KEYS;
        }
    }
}

/* Each task runs the narrowest product that holds its rows, of at most `most_columns`. */
TKG_DEVICE void score_tasks(const tkg_wgmma_launch *launch, u32 group, u32 heads,
                            u32 most_columns) {
    tkg_turn stage = {0, 0};
    for (tkg_turn slot = {0, 0};; next_turn(&slot, TKG_QUERY_SLOTS)) {
        await_filled(state()->of_slots, slot);
        /* The shuffles tell nvcc that the whole warp takes the same branches. */
        const u32 pages = simt_shuffle(state()->slots[slot.at].task.pages, 0);
        const u32 rows = simt_shuffle(state()->slots[slot.at].task.rows, 0);
        if (pages == 0) return;
        const tkg_hand hand = hand_of(launch, rows, group);
        if (8 * heads <= most_columns && hand.queries == 8)
            score_task(launch, slot.at, hand, pages, heads, 8, &stage);
        else if (4 * heads <= most_columns && hand.queries == 4)
            score_task(launch, slot.at, hand, pages, heads, 4, &stage);
        else if (2 * heads <= most_columns && hand.queries == 2)
            score_task(launch, slot.at, hand, pages, heads, 2, &stage);
        else
            score_task(launch, slot.at, hand, pages, heads, 1, &stage);
        release_slot(slot);
    }
}

#endif
