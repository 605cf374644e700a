/* Short rows: a group of lanes holds each, and a warp never waits for another. */
#ifndef TKG_DEVICE_WARP_H
#define TKG_DEVICE_WARP_H

#include "blocks/planes.h"
#include "ops/topk/warp_output.h"
#include "ops/topk/warp_read.h"
#include "ops/topk/warp_sort.h"

TKG_DEVICE u32 masked_marks(tkg_group group, const tkg_dealt *dealt) {
    u32 marks = 0;
    TKG_UNROLL
    for (u32 at = 0; at < 8 * group.octets; at++)
        if (dealt->quads[at / 4].at[at % 4] == TKG_MINUS_INFINITY_BITS) marks |= 1U << at;
    return marks;
}

/* Before any scores are compared: the kept ends have won, and the dropped scores are out. */
TKG_DEVICE tkg_contest start_contest(const tkg_params *params, tkg_group group,
                                     const tkg_dealt *dealt, u32 length) {
    const u32 skew = dealt->skew;
    const u32 live = dealt_below(group, skew + length) & UINT32_MAX
                                                             << (lane_in_group(group) ? 0 : skew);
    tkg_contest contest = {0, live, params->k};
    if (params->keep_first | params->keep_last) {
        contest.open = dealt_below(group, skew + minus_or_zero(length, params->keep_last)) &
                       ~dealt_below(group, skew + min_u32(length, params->keep_first));
        contest.won = live ^ contest.open;
    }
    if (params->ranking.dropped_key) contest.open &= ~masked_marks(group, dealt);
    if (length <= params->value_columns) {
        contest.won |= contest.open;
        contest.need = 0;
    }
    return contest;
}

/* As gathered marks. */
TKG_DEVICE u32 find_winners(const tkg_params *params, tkg_group group, const tkg_dealt *dealt,
                            u32 length) {
    tkg_contest contest = start_contest(params, group, dealt, length);
    select_by_planes(group, dealt->quads, params->ranking.sign < 0, last_byte_of(params->dtype),
                     &contest);
    const u32 won = gather_marks(group, contest.won);
    if (!any_contest_is_open(&contest)) return won;
    return won | tie_winners(group, gather_marks(group, contest.open), contest.need,
                             params->tie_flip != 0);
}

/* Lists their indices in ascending order, and returns how many the group has. */
TKG_DEVICE u32 list_winners(tkg_group group, u32 marks, u32 skew, u16 *list) {
    const tkg_group_count count = count_in_group(group, marks);
    const u32 first = gathered_place(group) - skew;
    u16 *end = list + count.before + simt_popcount(marks);
    TKG_UNROLL_BY(1)
    while (marks) {
        const u32 bit = simt_top_bit(marks);
        *--end = (u16)(first + bit);
        marks ^= 1U << bit;
    }
    return count.total;
}

TKG_DEVICE void warp_level(const tkg_params *params, u32 threads, u32 octets) {
    const tkg_group group = {params->group_shift, octets};
    tkg_sheet sheet = sheet_of(params, threads);
    await_call(params);
    if (sheet.rows == 0) return;

    /* A group without a row takes an empty window of the last. */
    const u32 own = group_in_warp(group);
    const tkg_row row = load_row(params, sheet.first_row + min_u32(own, sheet.rows - 1));
    const u32 length = own < sheet.rows ? row.live_length : 0;
    const bool all_win = length <= params->value_columns && !params->ranking.dropped_key;
    tkg_dealt dealt;
    request_dealt(params, group, row, all_win ? 0 : length, &dealt);

    tkg_record *record = &sheet.records[own];
    const bool leads = lane_in_group(group) == 0;
    if (leads) record->start = row.start;
    if (params->out_form == TKG_OUT_TOKENS && leads) {
        record->to = destination_of(params, &row);
        record->length = length;
        record->misses = 0;
    }

    finish_dealt(params, group, &dealt);
    const u32 winners = list_winners(group, find_winners(params, group, &dealt, length), dealt.skew,
                                     sheet.winners + own * sheet.pitch);
    if (leads) record->winners = winners;
    simt_sync_warp();

    if (params->sorts) sort_sheet(params, &sheet);
    write_sheet(params, &sheet);
}

#endif
