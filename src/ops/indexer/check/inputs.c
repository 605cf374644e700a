#include "ops/indexer/check/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "ops/topk/check/inputs.h"

enum { MISSING = -1, STALE_NAN = 0xFF };

static void *host_row(const tkg_index_problem *problem, int id, int64_t row) {
    const tkg_problem *base = &problem->selection.base;
    const tkg_array *array = &base->arrays[id];
    return array->bytes ? base->host.at[id] + array->lead + (row * array->pitch_bytes) : NULL;
}

static int32_t *list_of(const tkg_index_problem *problem, int id) {
    return host_row(problem, id, 0);
}

static int32_t least(int32_t a, int32_t b) {
    return a < b ? a : b;
}

int32_t tkg_request_count(const tkg_index_case *of) {
    if (of->select.next_n) return of->select.rows / of->select.next_n;
    if (of->paged && !of->select.row_to_batch) return of->select.rows;
    return of->requests ? least(of->requests, of->select.rows) : 1;
}

static void set_window(tkg_index_problem *problem, int32_t row, int32_t start, int32_t length) {
    int32_t *starts = list_of(problem, TKG_FIELD_row_starts);
    int32_t *lengths = list_of(problem, TKG_FIELD_lengths);
    if (starts) starts[row] = start;
    if (lengths)
        lengths[row] = length;
    else
        list_of(problem, TKG_FIELD_row_ends)[row] = start + length;
    problem->selection.base.live_lengths[row] = length;
}

/* The rows of the next request, where `requests` still share `rows`. */
static int32_t draw_request_rows(const tkg_index_case *of, tkg_random *random, int32_t rows,
                                 int32_t requests) {
    if (of->select.next_n) return of->select.next_n;
    if (requests == 1) return rows;
    return tkg_random_between(random, 1, least(2 * rows / requests, rows - requests + 1));
}

static void make_causal(tkg_index_problem *problem, tkg_random *random, int32_t request,
                        int32_t first, int32_t end) {
    const tkg_index_case *of = &problem->of;
    const int32_t requests = tkg_request_count(of);
    const int32_t room = of->paged ? of->select.width : of->select.width / requests;
    const int32_t keys = request == 0 ? room : tkg_random_between(random, room / 8, room);
    for (int32_t row = first; row < end; row++) {
        const int32_t length = keys - (end - 1 - row);
        set_window(problem, row, of->paged ? 0 : request * room, length > 0 ? length : 0);
    }
}

/* Without next_n or causal windows, neighbouring rows seldom share a request. */
static void fill_requests(tkg_index_problem *problem, tkg_random *random) {
    const tkg_index_case *of = &problem->of;
    const int32_t requests = tkg_request_count(of);
    const bool causal = of->windows == TKG_WINDOWS_CAUSAL;
    int32_t *row_to_batch = list_of(problem, TKG_FIELD_row_to_batch);
    for (int32_t request = 0, row = 0; row < of->select.rows; request++) {
        const int32_t end =
            row + draw_request_rows(of, random, of->select.rows - row, requests - request);
        if (causal) make_causal(problem, random, request, row, end);
        for (; row_to_batch && row < end; row++) {
            const int32_t batch = causal || of->select.next_n
                                      ? requests - 1 - request
                                      : tkg_random_between(random, 0, requests - 1);
            row_to_batch[row] = tkg_maybe_wild(&of->select, random, batch);
        }
        row = end;
    }
}

static void move_windows_to_end(tkg_index_problem *problem, tkg_random *random) {
    for (int32_t row = 0; row < problem->of.select.rows; row++) {
        const int32_t length = problem->selection.base.live_lengths[row];
        const int32_t room = problem->of.select.width - length;
        const int32_t gap = tkg_random_between(random, 0, least(room, row * TKG_KEYS_A_PAGE));
        set_window(problem, row, room - gap, length);
    }
}

/* Pages are scattered, and shared only once all are in use. */
static void fill_key_table(const tkg_index_problem *problem, tkg_random *random) {
    enum { PRIME = 1000003 };
    const topkgen_index_args *args = &problem->args;
    const tkg_topk_case *of = &problem->of.select;
    int64_t page = args->key_pages - 1;
    for (int64_t row = 0; row < args->key_table_rows; row++) {
        int32_t *entries = host_row(problem, TKG_KEY_TABLE_ARRAY, row);
        for (int64_t column = 0; column < args->key_table_width; column++) {
            const bool just_past = of->wild && tkg_random_one_in(random, 16);
            entries[column] =
                tkg_maybe_wild(of, random, (int32_t)(just_past ? args->key_pages : page));
            page = (page + PRIME) % args->key_pages;
        }
    }
}

static int32_t start_of(const tkg_index_problem *problem, int32_t row) {
    const int32_t *starts = list_of(problem, TKG_FIELD_row_starts);
    return starts && starts[row] > 0 ? least(starts[row], problem->of.select.width) : 0;
}

/* Where a row's key is stored, counting keys, or MISSING. */
static int64_t slot_of(const tkg_index_problem *problem, int32_t row, int32_t column) {
    const topkgen_index_args *args = &problem->args;
    if (!problem->of.paged) return column;
    const int32_t *row_to_batch = list_of(problem, TKG_FIELD_row_to_batch);
    const int32_t request = row_to_batch ? row_to_batch[row] : row / args->next_n;
    if (request < 0 || request >= args->key_table_rows) return MISSING;
    const int32_t *entries = host_row(problem, TKG_KEY_TABLE_ARRAY, request);
    const int64_t page = entries[column / TKG_KEYS_A_PAGE];
    if (page < 0 || page >= args->key_pages) return MISSING;
    return (page * TKG_KEYS_A_PAGE) + (column % TKG_KEYS_A_PAGE);
}

static int32_t key_in(const tkg_index_problem *problem, int64_t slot) {
    tkg_random random = {problem->selection.base.seed + (uint64_t)slot};
    return tkg_random_between(&random, 0, TKG_PALETTE_KEYS - 1);
}

/* Neighbours differ, and no period would hide a mistake of some fixed number of rows. */
static int32_t query_in(const tkg_index_problem *problem, int32_t row) {
    tkg_random random = tkg_random_for(problem->selection.base.seed, row / TKG_PALETTE_QUERIES);
    return (row + tkg_random_between(&random, 0, TKG_PALETTE_QUERIES - 2)) % TKG_PALETTE_QUERIES;
}

static void store_key(const tkg_index_problem *problem, int64_t slot) {
    const bool paged = problem->of.paged;
    const int64_t place = paged ? slot % TKG_KEYS_A_PAGE : slot;
    uint8_t *keys = host_row(problem, TKG_KEYS_ARRAY, paged ? slot / TKG_KEYS_A_PAGE : 0);
    float *scales = paged ? (float *)(keys + ((ptrdiff_t)TKG_KEYS_A_PAGE * TKG_KEY_DIM))
                          : host_row(problem, TKG_KEY_SCALES_ARRAY, 0);
    const int32_t key = key_in(problem, slot);
    memcpy(keys + (place * TKG_KEY_DIM), problem->palette.keys[key], TKG_KEY_DIM);
    scales[place] = problem->palette.scales[key];
}

/* Either byte makes a NaN or a huge value, in e4m3 and in fp32. */
static void fill_with_stale_bytes(const tkg_index_problem *problem, tkg_random *random) {
    const int stale = tkg_random_one_in(random, 2) ? STALE_NAN : TKG_E4M3_LARGEST;
    const tkg_problem *base = &problem->selection.base;
    for (int id = TKG_Q_ARRAY; id <= TKG_KEY_SCALES_ARRAY; id++) {
        const tkg_array *array = &base->arrays[id];
        for (size_t span = 0; span < array->spans; span++)
            memset(base->host.at[id] + (span * array->pitch_bytes), stale, array->span_bytes);
    }
}

static bool fill_operands(const tkg_index_problem *problem) {
    const topkgen_index_args *args = &problem->args;
    const int64_t slots = problem->of.paged ? args->key_pages * TKG_KEYS_A_PAGE : args->width;
    bool *stored = calloc((size_t)slots + 1, sizeof *stored);
    if (!stored) return false;
    for (int32_t row = 0; row < args->rows; row++) {
        const int32_t query = query_in(problem, row);
        memcpy(host_row(problem, TKG_Q_ARRAY, row), problem->palette.q[query],
               (size_t)args->heads * TKG_KEY_DIM);
        memcpy(host_row(problem, TKG_WEIGHTS_ARRAY, row), problem->palette.weights[query],
               (size_t)args->heads * sizeof(float));
        const int32_t start = start_of(problem, row);
        for (int32_t i = 0; i < problem->selection.base.live_lengths[row]; i++) {
            const int64_t slot = slot_of(problem, row, start + i);
            if (slot == MISSING || stored[slot]) continue;
            store_key(problem, slot);
            stored[slot] = true;
        }
    }
    free(stored);
    return true;
}

static void fill_plain_call(const tkg_index_problem *problem) {
    const tkg_palette *palette = &problem->palette;
    uint8_t *const *host = problem->selection.base.host.at;
    if (!host[TKG_PLAIN_Q_ARRAY]) return;
    memcpy(host[TKG_PLAIN_Q_ARRAY], palette->q, sizeof palette->q);
    memcpy(host[TKG_PLAIN_WEIGHTS_ARRAY], palette->weights, sizeof palette->weights);
    memcpy(host[TKG_PLAIN_KEYS_ARRAY], palette->keys, sizeof palette->keys);
    memcpy(host[TKG_PLAIN_KEY_SCALES_ARRAY], palette->scales, sizeof palette->scales);
}

bool tkg_fill_index_inputs(tkg_index_problem *problem) {
    const tkg_index_case *of = &problem->of;
    tkg_random random = tkg_random_for(problem->selection.base.seed, 0);
    tkg_draw_palette(of->operands, of->heads, of->nans, &random, &problem->palette);
    tkg_fill_options(&problem->selection, &random);
    fill_requests(problem, &random);
    if (of->windows == TKG_WINDOWS_AT_END) move_windows_to_end(problem, &random);
    if (of->paged) fill_key_table(problem, &random);
    for (int32_t i = 0; of->planned && i < 2 * (of->select.rows + 1); i++)
        list_of(problem, TKG_FIELD_plan)[i] = tkg_random_between(&random, -1, of->select.rows);
    fill_plain_call(problem);
    fill_with_stale_bytes(problem, &random);
    return fill_operands(problem);
}

void tkg_spread_scores(const tkg_index_problem *problem, const float *palette_scores) {
    static const uint32_t nan = TKG_NAN_SCORE_BITS;
    for (int32_t row = 0; row < problem->of.select.rows; row++) {
        const float *of_key =
            palette_scores + ((ptrdiff_t)query_in(problem, row) * TKG_PALETTE_KEYS);
        float *scores = host_row(problem, TKG_SCORES_ARRAY, row);
        const int32_t start = start_of(problem, row);
        for (int32_t i = 0; i < problem->selection.base.live_lengths[row]; i++) {
            const int64_t slot = slot_of(problem, row, start + i);
            memcpy(&scores[start + i],
                   slot == MISSING ? (const void *)&nan : &of_key[key_in(problem, slot)],
                   sizeof nan);
        }
    }
}
