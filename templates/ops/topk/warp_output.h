/* Writing a sheet's winners. */
#ifndef TKG_DEVICE_WARP_OUTPUT_H
#define TKG_DEVICE_WARP_OUTPUT_H

#include "ops/topk/warp_sheet.h"

/* A cell is `batch` columns: one, or as many as a vector holds. */
TKG_DEVICE void write_bare_indices(const tkg_params *params, const tkg_sheet *sheet, bool wide,
                                   u32 batch) {
    int32_t *out = params->out + sheet->first_row * params->out_pitch;
    TKG_UNROLL_BY(1)
    for (tkg_cell at = first_cell(params->columns / batch); at.row < sheet->rows; next_cell(&at)) {
        u32x4 words = {{0, 0, 0, 0}};
        TKG_UNROLL
        for (u32 n = 0; n < batch; n++) {
            const u32 index = winner_in_sheet(sheet, at.row, batch * at.column + n);
            words.at[n << wide] = index;
            if (wide) words.at[2 * n + 1] = (u32)((int32_t)index >> 31);
        }
        int32_t *line = out + at.row * params->out_pitch;
        if (batch > 1)
            ((u32x4 *)line)[at.column] = words;
        else if (wide)
            ((int64_t *)line)[at.column] = (int32_t)words.at[0];
        else
            line[at.column] = (int32_t)words.at[0];
    }
}

TKG_DEVICE u32 token_in_sheet(const tkg_params *params, const tkg_sheet *sheet, tkg_cell at) {
    const u32 size = params->pool_size;
    if (size == 1) return winner_in_sheet(sheet, at.row, at.column);
    const u32 pool = winner_in_sheet(sheet, at.row, at.column / size);
    if (pool != TKG_NO_INDEX) return pool * size + at.column % size;
    const tkg_record *record = &sheet->records[at.row];
    const u32 in_tail =
        at.column - (params->tail_is_fixed ? params->value_columns : record->winners) * size;
    return in_tail < tail_tokens(record->to, size) ? record->length * size + in_tail : TKG_NO_INDEX;
}

TKG_DEVICE void write_sheet_tokens(const tkg_params *params, const tkg_sheet *sheet) {
    TKG_UNROLL_BY(1)
    for (tkg_cell at = first_cell(params->columns); at.row < sheet->rows; next_cell(&at)) {
        const tkg_destination to = sheet->records[at.row].to;
        simt_assume_global(to.out);
        const u32 token = token_in_sheet(params, sheet, at);
        const u32 counts = store_token(params, to, sheet->first_row + at.row, at.column, token,
                                       translated(params, to, token));
        if (!counts && token != TKG_NO_INDEX) simt_shared_add(&sheet->records[at.row].misses, 1);
    }
    if (!params->out_counts) return;
    simt_sync_warp();
    if (lane_id() >= sheet->rows) return;
    const tkg_record *record = &sheet->records[lane_id()];
    params->out_counts[sheet->first_row + lane_id()] =
        (int32_t)(record->winners * params->pool_size + tail_tokens(record->to, params->pool_size) -
                  record->misses);
}

TKG_DEVICE void write_sheet_values(const tkg_params *params, const tkg_sheet *sheet) {
    TKG_UNROLL_BY(1)
    for (tkg_cell at = first_cell(params->value_columns); at.row < sheet->rows; next_cell(&at)) {
        const u32 index = winner_in_sheet(sheet, at.row, at.column);
        const tkg_row row = row_in_sheet(sheet, at.row);
        store_value(params, row.id, at.column,
                    index == TKG_NO_INDEX ? padding_bits(params->dtype)
                                          : given_bits(params, &row, index));
    }
}

TKG_DEVICE void write_sheet(const tkg_params *params, const tkg_sheet *sheet) {
    if (params->out_form == TKG_AS_TOKENS)
        write_sheet_tokens(params, sheet);
    else if (params->out_form == TKG_AS_INDICES)
        write_bare_indices(params, sheet, params->out_is_wide, 1);
    else if (params->out_is_wide)
        write_bare_indices(params, sheet, true, 2);
    else
        write_bare_indices(params, sheet, false, 4);
    if (params->out_values) write_sheet_values(params, sheet);
}

#endif
