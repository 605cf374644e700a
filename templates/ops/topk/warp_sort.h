/* Puts a sheet's winners in score order: each counts those of its row that come before it. */
#ifndef TKG_DEVICE_WARP_SORT_H
#define TKG_DEVICE_WARP_SORT_H

#include "ops/topk/warp_sheet.h"

/* Keys are listed so that the earlier wins a tie. This gives the winner that a place is for. */
TKG_DEVICE u32 winner_of_key(const tkg_params *params, u32 place) {
    return params->tie_flip ? place : params->most_winners - 1 - place;
}

/* A place without a winner gets 0, which is below every key. */
TKG_DEVICE void list_keys(const tkg_params *params, const tkg_sheet *sheet) {
    TKG_UNROLL_BY(1)
    for (tkg_cell at = first_cell(params->most_winners); at.row < sheet->rows; next_cell(&at)) {
        const u32 index = winner_in_sheet(sheet, at.row, winner_of_key(params, at.column));
        const tkg_row row = row_in_sheet(sheet, at.row);
        const u32 key = index != TKG_NO_INDEX ? given_key(params, &row, index) : 0;
        sheet->keys[at.row * sheet->pitch + at.column] = key;
    }
}

TKG_DEVICE u32 keys_before(const u32 *keys, u32 count, u32 place) {
    const u32x4 *quads = (const u32x4 *)keys;
    const u32 key = keys[place], own_quad = place / 4;
    u32 before = 0;
    TKG_UNROLL_BY(2)
    for (u32 quad = 0; quad < count / 4; quad++) {
        const u32x4 others = quads[quad];
        /* A key that comes before this one carries when added to it, and carries add up cheaply. */
        const u32 lack = quad < own_quad ? 0 - key : ~key;
        TKG_UNROLL
        for (u32 at = 0; at < 4; at++)
            before += (u32)(((u64)others.at[at] + lack) >> 32);
    }
    const u32x4 neighbours = quads[own_quad];
    TKG_UNROLL
    for (u32 at = 0; at < 3; at++)
        before += (at < place % 4) & (neighbours.at[at] == key);
    return before;
}

TKG_DEVICE void sort_sheet(const tkg_params *params, tkg_sheet *sheet) {
    list_keys(params, sheet);
    simt_sync_warp();
    TKG_UNROLL_BY(1)
    for (tkg_cell at = first_cell(params->most_winners); at.row < sheet->rows; next_cell(&at)) {
        const u32 line = at.row * sheet->pitch;
        if (sheet->keys[line + at.column] == 0) continue;
        sheet->sorted[line + keys_before(sheet->keys + line, params->most_winners, at.column)] =
            sheet->winners[line + winner_of_key(params, at.column)];
    }
    simt_sync_warp();
    sheet->winners = sheet->sorted;
}

#endif
