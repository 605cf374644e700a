/* Some blocks of a launch, from their rows' windows to their scores. */
#ifndef TKG_INDEXER_CPU_ROWS_H
#define TKG_INDEXER_CPU_ROWS_H

#include <stdbool.h>

#include "ops/indexer/cpu/blocks.h"
#include "ops/indexer/cpu/score.h"
#include "ops/indexer/window.h"

typedef struct scorer {
    key_strip strips[PAGE_STRIPS];
    decoded_query query;
    tkg_index_params params;
    uint32_t decoded_row;
} scorer;

/* Neighbouring rows with keys in common, so that each page is decoded once for all of them. */
typedef struct row_run {
    uint32_t first_row, rows; /* of the launch */
    tkg_window all, windows[TKG_CPU_GROUP_ROWS];
} row_run;

static inline uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static inline uint32_t most(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static inline bool overlaps(tkg_window window, uint32_t start, uint32_t end) {
    return most(window.start, start) < least(window.end, end);
}

static inline void find_run(const tkg_index_params *params, uint32_t first_row, uint32_t end_row,
                            row_run *run) {
    run->first_row = first_row;
    run->all = run->windows[0] = tkg_window_of(params, params->first_row + first_row);
    for (run->rows = 1; first_row + run->rows < end_row; run->rows++) {
        const tkg_window next = tkg_window_of(params, params->first_row + first_row + run->rows);
        if (!tkg_join_window(&run->all, next)) break;
        run->windows[run->rows] = next;
    }
}

/* Decodes the strips of a page that have keys in the window. False if the page is missing. */
static inline bool decode_page(scorer *self, tkg_window window, uint32_t column) {
    const tkg_index_params *params = &self->params;
    const uint32_t page = tkg_page_of(params, window.request, column);
    if (page >= params->pages) return false;
    for (size_t key = 0; key < TKG_PAGE_KEYS; key += STRIP_KEYS) {
        const uint32_t start = column * TKG_PAGE_KEYS + (uint32_t)key;
        if (!overlaps(window, start, start + STRIP_KEYS)) continue;
        decode_strip(params->keys + page * params->keys_pitch + key * TKG_HEAD_DIM,
                     params->scales + page * params->scales_pitch + key * sizeof(float),
                     least(window.end - start, STRIP_KEYS), &self->strips[key / STRIP_KEYS]);
    }
    return true;
}

static inline void score_page(scorer *self, uint32_t row, tkg_window window, uint32_t column,
                              bool is_present) {
    const tkg_index_params *params = &self->params;
    for (uint32_t strip = 0; strip < PAGE_STRIPS; strip++) {
        const uint32_t start = column * TKG_PAGE_KEYS + strip * STRIP_KEYS;
        if (!overlaps(window, start, start + STRIP_KEYS)) continue;
        words scores[TILE_VECTORS];
        if (is_present) {
            if (self->decoded_row != row)
                decode_query(params, params->first_row + row, &self->query);
            self->decoded_row = row;
            score_strip(&self->query, params->heads, &self->strips[strip], scores);
        } else {
            for (int vector = 0; vector < TILE_VECTORS; vector++)
                scores[vector] = (words){0} + NAN_SCORE;
        }
        const uint32_t first = most(window.start, start);
        memcpy(params->scores + row * params->scores_pitch + first,
               (const char *)scores + (first - start) * sizeof(float),
               (least(window.end, start + STRIP_KEYS) - first) * sizeof(float));
    }
}

static inline void score_run(scorer *self, const row_run *run, uint32_t first_part,
                             uint32_t end_part, uint32_t parts) {
    const uint32_t first = run->all.start / TKG_PAGE_KEYS;
    const uint64_t columns = (run->all.end + TKG_PAGE_KEYS - 1) / TKG_PAGE_KEYS - first;
    const uint32_t end = first + (uint32_t)(columns * end_part / parts);
    for (uint32_t column = first + (uint32_t)(columns * first_part / parts); column < end;
         column++) {
        const bool is_present = decode_page(self, run->all, column);
        for (uint32_t step = 0; step < run->rows; step++) {
            /* Back and forth, so that each page starts with the query that is decoded. */
            const uint32_t at = column % 2 ? run->rows - 1 - step : step;
            score_page(self, run->first_row + at, run->windows[at], column, is_present);
        }
    }
}

/* Not inlined, so that no arithmetic moves to where the caller's float mode holds. */
__attribute__((noinline)) static void score_blocks(const void *params, uint32_t first,
                                                   uint32_t end) {
    scorer self;
    memcpy(&self.params, params, sizeof self.params);
    self.decoded_row = self.params.rows;
    pad_query(self.params.heads, &self.query);
    const uint32_t parts = tkg_cpu_parts(self.params.rows);
    for (uint32_t group = first / parts; group * parts < end; group++) {
        const uint32_t first_part = most(first, group * parts) - group * parts;
        const uint32_t end_part = least(end - group * parts, parts);
        const uint32_t end_row = least((group + 1) * TKG_CPU_GROUP_ROWS, self.params.rows);
        row_run run;
        for (uint32_t row = group * TKG_CPU_GROUP_ROWS; row < end_row; row += run.rows) {
            find_run(&self.params, row, end_row, &run);
            score_run(&self, &run, first_part, end_part, parts);
        }
    }
}

#endif
