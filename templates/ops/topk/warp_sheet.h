/* A sheet is the rows of one warp, as their winners lie in shared memory. */
#ifndef TKG_DEVICE_WARP_SHEET_H
#define TKG_DEVICE_WARP_SHEET_H

#include "ops/topk/columns.h"
#include "ops/topk/warp_layout.h"

typedef struct tkg_record {
    tkg_destination to;
    u32 start, length; /* of the window */
    u32 winners;
    u32 misses; /* tokens that were translated to -1 */
} tkg_record;

static_assert(sizeof(tkg_record) == TKG_WARP_RECORD_BYTES, "the host sizes shared memory");

typedef struct tkg_sheet {
    u32 first_row, rows;
    u32 pitch; /* of the lists */
    tkg_record *records;
    u32 *keys;
    u16 *winners, *sorted; /* their indices */
} tkg_sheet;

/* It has no rows in a warp past the last. */
TKG_DEVICE tkg_sheet sheet_of(const tkg_params *params, u32 threads) {
    /* After a shuffle, the compiler knows that branches on the warp do not diverge. */
    const u32 warp = simt_shuffle(warp_id(), 0), room = SIMT_LANES >> params->group_shift;
    tkg_sheet sheet;
    sheet.first_row = (simt_block_x() * (threads / SIMT_LANES) + warp) * room;
    sheet.rows = min_u32(minus_or_zero(params->rows, sheet.first_row), room);
    sheet.pitch = TKG_WARP_PITCH(params->most_winners);
    sheet.records =
        (tkg_record *)shared_at(warp * TKG_WARP_BYTES(room, params->most_winners, params->sorts));
    const u32 list = room * sheet.pitch, sorting_list = params->sorts ? list : 0;
    sheet.keys = (u32 *)(sheet.records + room);
    sheet.sorted = (u16 *)(sheet.keys + sorting_list);
    sheet.winners = sheet.sorted + sorting_list;
    return sheet;
}

/* As much of a row as finds its scores in memory. */
TKG_DEVICE tkg_row row_in_sheet(const tkg_sheet *sheet, u32 row) {
    const u32 id = sheet->first_row + row;
    const tkg_row found = {id, id, 0, sheet->records[row].start, 0, 0, 0, 0};
    return found;
}

/* The lanes go through a sheet's columns side by side, row after row, so that none is idle and
 * their stores coalesce. */
typedef struct tkg_cell {
    u32 row, column;
    u32 columns, row_step, column_step;
} tkg_cell;

/* For a dividend of at most SIMT_LANES, whose quotient is too coarse for rounding to matter. */
TKG_DEVICE u32 small_quotient(u32 dividend, u32 divisor) {
    return (u32)simt_divide((float)dividend + 0.5F, (float)divisor);
}

TKG_DEVICE tkg_cell first_cell(u32 columns) {
    const u32 row = small_quotient(lane_id(), columns);
    const u32 row_step = small_quotient(SIMT_LANES, columns);
    const tkg_cell cell = {row, lane_id() - row * columns, columns, row_step,
                           SIMT_LANES - row_step * columns};
    return cell;
}

TKG_DEVICE void next_cell(tkg_cell *cell) {
    cell->row += cell->row_step;
    cell->column += cell->column_step;
    if (cell->column < cell->columns) return;
    cell->row++;
    cell->column -= cell->columns;
}

/* The index of a row's n-th winner, or TKG_NO_INDEX past the last. */
TKG_DEVICE u32 winner_in_sheet(const tkg_sheet *sheet, u32 row, u32 n) {
    return n < sheet->records[row].winners ? sheet->winners[row * sheet->pitch + n] : TKG_NO_INDEX;
}

#endif
