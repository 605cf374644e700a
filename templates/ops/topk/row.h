/* A row's window: where it starts and how long it is, whatever the device arrays hold. */
#ifndef TKG_DEVICE_ROW_H
#define TKG_DEVICE_ROW_H

#include "ops/topk/block.h"

typedef struct tkg_row {
    u32 id;
    u32 out_row;     /* differs from id only for a piece */
    int64_t offset;  /* of the scores to select among, in elements from the tensor's first */
    u32 start;       /* of the caller's window in its row */
    u32 room;        /* scores from the offset to the row's end */
    u32 length;      /* scores to select among: the window without its kept ends, or a piece */
    u32 live_length; /* of the caller's window */
    u32 first_index; /* of a piece, among the scores of all pieces */
} tkg_row;

TKG_DEVICE u32 clamp_to(int32_t value, u32 most) {
    return value < 0 ? 0 : min_u32((u32)value, most);
}

/* All but the length, so that scores can be requested before it arrives. */
TKG_DEVICE tkg_row row_at(const tkg_params *params, u32 id) {
    const u32 start = params->row_starts ? clamp_to(params->row_starts[id], params->width) : 0;
    const u32 first = TKG_FULL ? min_u32(start + params->keep_first, params->width) : start;
    const tkg_row row = {id, id, id * params->scores_pitch + first, start, params->width - first, 0,
                         0,  0};
    return row;
}

/* NULL for full rows. */
TKG_DEVICE const int32_t *count_address(const tkg_params *params, u32 id) {
    if (__builtin_expect(params->counts_form == TKG_COUNTS_SEQUENCES, 0)) id /= params->next_n;
    return params->counts ? params->counts + id : NULL;
}
TKG_DEVICE int32_t load_count(const int32_t *address) {
    return address ? *address : INT32_MAX;
}

TKG_DEVICE void set_live_length(const tkg_params *params, tkg_row *row, u32 live_length) {
    row->length = row->live_length = live_length;
    if (TKG_FULL)
        row->length =
            params->k ? minus_or_zero(live_length, params->keep_first + params->keep_last) : 0;
}

TKG_DEVICE void set_length(const tkg_params *params, tkg_row *row, int32_t count) {
    u32 length = count < 0 ? 0 : (u32)count;
    if (__builtin_expect(params->counts_form != TKG_COUNTS_LENGTHS, 0)) {
        if (params->counts_form == TKG_COUNTS_ENDS) {
            length = minus_or_zero(length, row->start);
        } else {
            const u32 later_drafts = params->next_n - 1 - row->id % params->next_n;
            length = minus_or_zero(length, later_drafts) / params->compress_ratio;
        }
    }
    set_live_length(params, row,
                    min_u32(length, TKG_FULL ? params->width - row->start : row->room));
}

TKG_DEVICE tkg_row load_row(const tkg_params *params, u32 id) {
    const int32_t count = load_count(count_address(params, id));
    tkg_row row = row_at(params, id);
    set_length(params, &row, count);
    return row;
}

/* The row that grid column `unit` works on. */
TKG_DEVICE u32 row_of_unit(const tkg_params *params, u32 unit) {
    return __builtin_expect(params->pass == TKG_PASS_PIECES, 0) ? unit / params->pieces : unit;
}

/* In a split call, narrows a row to one piece, or swaps it for the winners of its pieces. Pieces
 * hold at least k scores, so only the last one's winners can be fewer. */
TKG_DEVICE void split_row(const tkg_params *params, tkg_row *row) {
    const u32 tiles = (row->length / params->pieces + TKG_TILE) / TKG_TILE;
    const u32 piece = max_u32(tiles * TKG_TILE, params->least_piece);
    if (params->pass == TKG_PASS_MERGE) {
        const u32 k = k_of(params);
        row->offset = row->id * params->scores_pitch;
        row->length = row->length / piece * k + min_u32(row->length % piece, k);
    } else {
        row->first_index = min_u32((row->out_row - row->id * params->pieces) * piece, row->length);
        row->offset += row->first_index;
        row->length = min_u32(row->length - row->first_index, piece);
    }
}

#endif
