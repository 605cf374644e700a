/* Rows so narrow that one cannot keep a vector busy. They go a batch at a time, a row in each lane,
 * and every score of a row is compared with every other. No branch depends on a score. */
#ifndef TKG_CPU_NARROW_H
#define TKG_CPU_NARROW_H

#include "ops/topk/cpu/output.h"
#include "ops/topk/cpu/window.h"

enum {
    NARROW_WIDTH = 40,
    MOST_SEARCHED =
        2 + LANES / 2, /* for more winners than this, one pass a lane is faster than one a winner */
    KEPT_KEY = INT32_MAX - 1, /* above every score, with room for a tie's nudge */
};

/* Arrays have an entry for each column of the scores, but `winners` for each of the output. */
typedef struct batch {
    int32_lanes starts, lengths, counts;
    int32_lanes bits[NARROW_WIDTH], keys[NARROW_WIDTH];
    int32_lanes places[NARROW_WIDTH]; /* in the output; a loser's is at least its row's count */
    int32_lanes winners[NARROW_WIDTH + 1]; /* the last may take losers */
} batch;

TKG_CPU_INLINE void load_batch(score_format format, const topkgen_args *args, int64_t first,
                               batch *rows) {
    const int32_t width = (int32_t)args->width;
    rows->starts = all_lanes(0);
    rows->lengths = all_lanes(width);
    if (args->row_starts || args->lengths || args->row_ends || args->seq_lens) {
        for (int32_t lane = 0; lane < LANES; lane++) {
            rows->starts[lane] = (int32_t)tkg_cpu_start(args, first + lane);
            rows->lengths[lane] = tkg_cpu_window(args, first + lane).length;
        }
    }
    const int64_t step = tkg_row_step(args->scores_pitch) * (int64_t)format.size;
    const char *scores = (const char *)args->scores + first * step;
    for (int32_t column = 0; column < width; column++)
#pragma GCC unroll LANES
        for (int32_t lane = 0; lane < LANES; lane++)
            ((int32_t *)&rows->bits[column])[lane] = bits_at(format, scores + lane * step, column);
}

/* Sets the keys by which the winners are chosen, and counts them. */
TKG_CPU_INLINE void set_keys(score_format format, const topkgen_args *args, batch *rows) {
    const int32_t width = (int32_t)args->width, keep_first = args->keep_first;
    const bool keeps = keep_first || args->keep_last;
    const int32_lanes lengths = rows->lengths, last_unkept = lengths - 1 - args->keep_last;
    int32_lanes index = -rows->starts, live = {0};
    for (int32_t column = 0; column < width; column++, index += 1) {
        int32_lanes keys = keys_of(format, rows->bits[column]);
        if (keeps)
            keys = pick((index < keep_first) | (index > last_unkept), all_lanes(KEPT_KEY), keys);
        keys = pick((index < lengths) & ~(index >> 31), keys, all_lanes(DROPPED_KEY));
        live = tally_above(live, keys, all_lanes(DROPPED_KEY));
        rows->keys[column] = keys;
    }
    rows->counts = pick(live < args->k, live, all_lanes(args->k));
}

/* A score's place is the number that beat it. One that wins the tie has only to exceed one less. */
static void place_by_key(batch *rows, int32_t width, int32_t ties_high) {
    for (int32_t column = 0; column < width; column++) {
        const int32_lanes for_earlier = rows->keys[column] - !ties_high;
        const int32_lanes for_later = rows->keys[column] - ties_high;
        int32_lanes earlier = {0}, later = {0};
#pragma GCC unroll 4
        for (int32_t other = 0; other < column; other++)
            earlier = tally_above(earlier, rows->keys[other], for_earlier);
#pragma GCC unroll 4
        for (int32_t other = column + 1; other < width; other++)
            later = tally_above(later, rows->keys[other], for_later);
        rows->places[column] = earlier + later;
    }
}

TKG_CPU_INLINE void order_by_index(batch *rows, int32_t width) {
    const int32_lanes counts = rows->counts;
    int32_lanes next = {0};
    for (int32_t column = 0; column < width; column++) {
        const int32_lanes wins = rows->places[column] < counts;
        rows->places[column] = pick(wins, next, counts);
        next -= wins;
    }
}

/* Kept scores have won; now they take the places of their own values. */
TKG_CPU_INLINE void order_with_kept(score_format format, batch *rows, int32_t width,
                                    int32_t ties_high) {
    format.drops = false;
    for (int32_t column = 0; column < width; column++)
        rows->keys[column] = pick(rows->places[column] < rows->counts,
                                  keys_of(format, rows->bits[column]), all_lanes(DROPPED_KEY));
    place_by_key(rows, width, ties_high);
}

TKG_CPU_INLINE int32_lanes columns_in_place(const batch *rows, int32_t width, int32_t place) {
    int32_lanes found = {0}, columns = {0};
#pragma GCC unroll 4
    for (int32_t column = 0; column < width; column++, columns += 1)
        found |= (rows->places[column] == place) & columns;
    return found;
}

/* Sets the first `places` winners: indices in the window, then -1. */
TKG_CPU_INLINE void list_winners(batch *rows, int32_t width, int32_t places) {
    for (int32_t place = 0; place < places; place++)
        rows->winners[place] =
            places <= MOST_SEARCHED ? columns_in_place(rows, width, place) : all_lanes(0);
    if (places > MOST_SEARCHED)
        for (int32_t column = 0; column < width; column++)
#pragma GCC unroll LANES
            for (int32_t lane = 0; lane < LANES; lane++)
                ((int32_t *)&rows->winners[rows->places[column][lane]])[lane] = column;
    for (int32_t place = 0; place < places; place++)
        rows->winners[place] = (rows->winners[place] - rows->starts) | (rows->counts <= place);
}

/* Whether the winners are all that there is to write, as they are. */
static inline bool is_bare(const topkgen_args *args) {
    return args->k <= args->width && args->pool_size == 1 && !args->page_table && !args->offsets &&
           !args->out_indices;
}

TKG_CPU_INLINE void write_bare_entries(const topkgen_args *args, bool wide, int64_t first,
                                       const batch *rows) {
    const int64_t pitch = args->out_pitch;
    for (int32_t place = 0, k = args->k; place < k; place++)
#pragma GCC unroll LANES
        for (int32_t lane = 0; lane < LANES; lane++)
            store_entry(args, wide, (first + lane) * pitch + place, rows->winners[place][lane]);
}

TKG_CPU_INLINE void write_bare_values(size_t size, const topkgen_args *args, int64_t first,
                                      const batch *rows) {
    const uint32_t padding = minus_infinity_bits(args->dtype);
    for (int32_t lane = 0; lane < LANES; lane++) {
        const int64_t at = (first + lane) * args->out_values_pitch;
        const int32_t count = rows->counts[lane], start = rows->starts[lane], k = args->k;
        for (int32_t place = 0; place < k; place++)
            store_value(args->out_values, size, at + place,
                        place < count
                            ? (uint32_t)rows->bits[start + rows->winners[place][lane]][lane]
                            : padding);
    }
}

TKG_CPU_INLINE void write_batch(size_t size, const topkgen_args *args, int64_t first,
                                const batch *rows) {
    if (is_bare(args)) {
        if (args->out_int64)
            write_bare_entries(args, true, first, rows);
        else
            write_bare_entries(args, false, first, rows);
        if (args->out_values) write_bare_values(size, args, first, rows);
        if (args->out_counts) store_lanes(args->out_counts + first, rows->counts);
        return;
    }
    for (int32_t lane = 0; lane < LANES; lane++) {
        int32_t winners[NARROW_WIDTH];
        for (int32_t place = 0; place < rows->counts[lane]; place++)
            winners[place] = rows->winners[place][lane];
        const tkg_cpu_row window = tkg_cpu_window(args, first + lane);
        write_row(args, first + lane, &window, winners, rows->counts[lane]);
    }
}

TKG_CPU_INLINE void run_batch(score_format format, const topkgen_args *args, int64_t first,
                              batch *rows) {
    const int32_t width = (int32_t)args->width, ties_high = args->ties == TOPKGEN_TIES_HIGH;
    load_batch(format, args, first, rows);
    set_keys(format, args, rows);
    place_by_key(rows, width, ties_high);
    if (args->order != TOPKGEN_ORDER_SCORE)
        order_by_index(rows, width);
    else if (args->keep_first || args->keep_last)
        order_with_kept(format, rows, width, ties_high);
    list_winners(rows, width, args->k < width ? args->k : width);
    write_batch(format.size, args, first, rows);
}

/* Does the whole batches from row `first` on, and returns the row after them. */
static uint32_t run_narrow_rows(const topkgen_args *args, uint32_t first, uint32_t end,
                                batch *rows) {
    const tkg_cpu_row rules = tkg_cpu_window(args, first);
    for (; end - first >= LANES; first += LANES) {
        if (args->dtype == TOPKGEN_F32)
            run_batch(format_of(&rules, 4), args, first, rows);
        else
            run_batch(format_of(&rules, 2), args, first, rows);
    }
    return first;
}

#endif
