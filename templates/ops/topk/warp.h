/* Short rows: a group of lanes holds each, and a warp never waits for another. */
#ifndef TKG_DEVICE_WARP_H
#define TKG_DEVICE_WARP_H

#include "blocks/planes.h"
#include "ops/topk/warp_output.h"
#include "ops/topk/warp_read.h"
#include "ops/topk/warp_sort.h"

TKG_DEVICE tkg_marks masked_marks(const tkg_params *params, tkg_group group,
                                  const tkg_dealt *dealt) {
    const u32 masked = holds_wide(group) ? TKG_MINUS_INFINITY_BITS : padding_bits(params->dtype);
    u32 words[2] = {0, 0};
    TKG_UNROLL
    for (u32 place = 0; place < lane_places(group); place++)
        if (dealt_bits(group, dealt, place) == masked) words[place / 32] |= 1U << place % 32;
    return marks_of(words[0], words[1]);
}

/* Before any scores are compared: the kept ends have won, and the dropped scores are out. */
TKG_DEVICE tkg_contest start_contest(const tkg_params *params, tkg_group group,
                                     const tkg_dealt *dealt, u32 length) {
    const u32 skew = dealt->skew;
    const tkg_marks live = dealt_below(group, skew + length) &
                           marks_of(UINT32_MAX << (lane_in_group(group) ? 0 : skew), UINT32_MAX);
    tkg_contest contest = {0, live, params->k, params->ranking.sign < 0 ? UINT64_MAX : 0};
    if (params->keep_first | params->keep_last) {
        contest.open = dealt_below(group, skew + minus_or_zero(length, params->keep_last)) &
                       ~dealt_below(group, skew + min_u32(length, params->keep_first));
        contest.won = live ^ contest.open;
    }
    if (params->ranking.dropped_key) contest.open &= ~masked_marks(params, group, dealt);
    if (length <= params->value_columns) {
        contest.won |= contest.open;
        contest.need = 0;
    }
    return contest;
}

/* As gathered marks. */
TKG_DEVICE tkg_marks find_winners(const tkg_params *params, tkg_group group, const tkg_dealt *dealt,
                                  u32 length) {
    tkg_contest contest = start_contest(params, group, dealt, length);
    if (holds_wide(group))
        select_floats(group, dealt->vectors, &contest);
    else
        select_halves(group, dealt->vectors, &contest);
    const tkg_marks won = gather_marks(group, contest.won);
    if (!any_contest_is_open(&contest)) return won;
    return won | tie_winners(group, gather_marks(group, contest.open), contest.need,
                             params->tie_flip != 0);
}

/* Lists their indices in ascending order, and returns how many the group has. */
TKG_DEVICE u32 list_winners(tkg_group group, tkg_marks marks, u32 skew, u16 *list) {
    const tkg_group_count count = count_in_group(group, marks);
    u16 *end = list + count.before + count_in_lane(group, marks);
    TKG_UNROLL
    for (u32 done = 1; done <= mark_words(group); done++) {
        const u32 word = mark_words(group) - done, first = gathered_place(group) + 32 * word - skew;
        u32 left = mark_word(group, marks, word);
        TKG_UNROLL_BY(1)
        while (left) {
            const u32 bit = simt_top_bit(left);
            *--end = (u16)(first + bit);
            left ^= 1U << bit;
        }
    }
    return count.total;
}

TKG_DEVICE void fill_sheet(const tkg_params *params, tkg_group group, const tkg_sheet *sheet) {
    /* A group without a row takes an empty window of the last. */
    const u32 own = group_in_warp(group);
    const tkg_row row = load_row(params, sheet->first_row + min_u32(own, sheet->rows - 1));
    const u32 length = own < sheet->rows ? row.live_length : 0;
    const bool all_win = length <= params->value_columns && !params->ranking.dropped_key;
    tkg_dealt dealt;
    request_dealt(params, group, row, all_win ? 0 : length, &dealt);

    tkg_record *record = &sheet->records[own];
    const bool leads = lane_in_group(group) == 0;
    if (leads) record->start = row.start;
    if (params->out_form == TKG_AS_TOKENS && leads) {
        record->to = destination_of(params, &row);
        record->length = length;
        record->misses = 0;
    }

    finish_dealt(params, group, &dealt);
    const u32 winners = list_winners(group, find_winners(params, group, &dealt, length), dealt.skew,
                                     sheet->winners + own * sheet->pitch);
    if (leads) record->winners = winners;
}

TKG_DEVICE void warp_level(const tkg_params *params, u32 threads, u32 runs) {
    tkg_sheet sheet = sheet_of(params, threads);
    await_call(params);
    if (sheet.rows == 0) return;

    if (scores_are_wide(params->dtype))
        fill_sheet(params, group_of(params, runs, true), &sheet);
    else
        fill_sheet(params, group_of(params, runs, false), &sheet);
    simt_sync_warp();

    if (params->sorts) sort_sheet(params, &sheet);
    write_sheet(params, &sheet);
}

#endif
