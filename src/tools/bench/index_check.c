/* Checks a few rows of a timed call. A score does not depend on the batch, so each row is scored
 * alone, once; a sample of that is held against the reference, and the CPU selects from it. */
#include <string.h>

#include "core/error.h"
#include "ops/indexer/check/reference.h"
#include "ops/topk/check/cpu_select.h"
#include "tools/bench/index_timer.h"
#include "tools/common/random.h"

enum { POISON = 0xA5, SAMPLES = 32 };

typedef struct checked_row {
    size_t row, request, start, length;
    float *scores; /* of the window */
    int32_t *winners;
} checked_row;

/* The first row, the last, and rows between. Its arrays are valid once they are reserved. */
static checked_row row_at(const tkg_index_timer *timer, size_t index) {
    const tkg_buffer *lengths = &timer->base->host.lengths;
    const size_t row = (size_t)(timer->of.rows - 1) * index / (TKG_CHECKED_ROWS - 1);
    const size_t start = (size_t)tkg_row_array(timer, lengths, TKG_ROW_STARTS)[row];
    return (checked_row){
        .row = row,
        .request = (size_t)tkg_row_array(timer, lengths, TKG_ROW_REQUESTS)[row],
        .start = start,
        .length = (size_t)tkg_row_array(timer, lengths, TKG_ROW_ENDS)[row] - start,
        .scores = (float *)timer->base->host.scores.data + index * (size_t)timer->args.width,
        .winners = (int32_t *)timer->base->host.expected.data + index * (size_t)timer->select.k};
}

static topkgen_status download(const tkg_timer *base, void *to, const void *from, size_t bytes) {
    if (bytes > 0) TKG_TRY(base->runtime->copy(to, from, bytes, TKG_TO_HOST, base->stream));
    return base->runtime->await_stream(base->stream);
}

static topkgen_status score_alone(tkg_index_timer *timer, const checked_row *row) {
    tkg_timer *base = timer->base;
    const tkg_buffer *lengths = &base->device.lengths;
    topkgen_index_args args = timer->args;
    const size_t first_head = row->row * (size_t)args.heads;
    args.rows = args.next_n = 1;
    args.q = (const char *)args.q + tkg_input_bytes(TKG_INPUT_QUERIES, first_head);
    args.weights += first_head;
    args.seq_lens = NULL;
    args.row_starts = tkg_row_array(timer, lengths, TKG_ROW_STARTS) + row->row;
    args.row_ends = tkg_row_array(timer, lengths, TKG_ROW_ENDS) + row->row;
    if (args.key_table)
        args.row_to_batch = tkg_row_array(timer, lengths, TKG_ROW_REQUESTS) + row->row;
    const size_t bytes = (size_t)args.width * sizeof(float);
    TKG_TRY(tkg_reserve_device(base->runtime, &base->device.row, bytes));
    args.scores = base->device.row.data;
    TKG_TRY(base->runtime->fill(args.scores, POISON, 1, bytes, base->stream));
    TKG_TRY(topkgen_index_scores(base->handle, &args, base->stream));
    return download(base, row->scores, args.scores + row->start, row->length * sizeof(float));
}

static tkg_true_score true_score(const tkg_index_timer *timer, const checked_row *row,
                                 size_t column) {
    const tkg_index_inputs *inputs = &timer->inputs;
    const size_t heads = (size_t)timer->of.heads;
    uint8_t q[TOPKGEN_MAX_HEADS * TKG_HEAD_DIM];
    float weights[TOPKGEN_MAX_HEADS];
    for (size_t head = 0; head < heads; head++) {
        const size_t item = row->row * heads + head;
        memcpy(q + head * TKG_HEAD_DIM, tkg_input_item(inputs, TKG_INPUT_QUERIES, item),
               TKG_HEAD_DIM);
        memcpy(&weights[head], tkg_input_item(inputs, TKG_INPUT_WEIGHTS, item), sizeof(float));
    }
    const uint8_t *key = NULL;
    float scale = 0;
    if (timer->args.key_table) {
        const int32_t *table = timer->base->host.page_table.data;
        const size_t entry =
            row->request * (size_t)timer->args.key_table_width + column / TKG_PAGE_KEYS;
        const uint8_t *page = tkg_input_item(inputs, TKG_INPUT_PAGES, (size_t)table[entry]);
        const size_t place = column % TKG_PAGE_KEYS;
        key = page + place * TKG_HEAD_DIM;
        memcpy(&scale, page + TKG_PAGE_KEY_BYTES + place * sizeof scale, sizeof scale);
    } else {
        key = tkg_input_item(inputs, TKG_INPUT_KEYS, column);
        memcpy(&scale, tkg_input_item(inputs, TKG_INPUT_SCALES, column), sizeof scale);
    }
    return tkg_reference_score(q, weights, timer->of.heads, key, scale);
}

/* The bound on one score is too loose to tell a wrong key from the right one, so the sample's
 * error counts as a whole too. */
static bool agrees_with_reference(const tkg_index_timer *timer) {
    double squared_error = 0;
    double squared_value = 0;
    for (size_t index = 0; index < TKG_CHECKED_ROWS; index++) {
        const checked_row row = row_at(timer, index);
        for (size_t sample = 0; sample < SAMPLES && row.length > 0; sample++) {
            const size_t at = (row.length - 1) * sample / (SAMPLES - 1);
            const tkg_true_score truth = true_score(timer, &row, row.start + at);
            if (!tkg_score_is_within(row.scores[at], &truth, TKG_ANY_EPSILON)) return false;
            squared_error += pow(row.scores[at] - truth.value, 2);
            squared_value += pow(truth.value, 2);
        }
    }
    return sqrt(squared_error) <= TKG_MOST_RMS_ERROR * sqrt(squared_value);
}

static topkgen_status make_expected(tkg_index_timer *timer) {
    for (size_t index = 0; index < TKG_CHECKED_ROWS; index++) {
        const checked_row row = row_at(timer, index);
        TKG_TRY(score_alone(timer, &row));
        const topkgen_args select = {.size = sizeof select,
                                     .scores = row.scores,
                                     .rows = 1,
                                     .width = (int64_t)row.length,
                                     .k = timer->select.k,
                                     .out = row.winners};
        TKG_TRY(tkg_cpu_select(&select, NULL, 1));
    }
    timer->expected_is_right = agrees_with_reference(timer);
    timer->has_expected = true;
    return TOPKGEN_OK;
}

typedef struct output {
    void *written; /* on the device */
    const void *expected;
    size_t bytes;
} output;

static output output_of(const tkg_index_timer *timer, const topkgen_index_args *args,
                        size_t index) {
    const checked_row row = row_at(timer, index);
    if (args->scores)
        return (output){args->scores + row.row * (size_t)args->scores_pitch + row.start, row.scores,
                        row.length * sizeof(float)};
    const size_t k = (size_t)timer->select.k;
    return (output){timer->select.out + row.row * k, row.winners, k * sizeof(int32_t)};
}

topkgen_status tkg_index_poison(tkg_index_timer *timer, const topkgen_index_args *args) {
    tkg_timer *base = timer->base;
    const size_t score_bytes = (size_t)timer->args.width * sizeof(float);
    const size_t winner_bytes = (size_t)timer->select.k * sizeof(int32_t);
    TKG_TRY(tkg_reserve_host(&base->host.scores, TKG_CHECKED_ROWS * score_bytes));
    TKG_TRY(tkg_reserve_host(&base->host.expected, TKG_CHECKED_ROWS * winner_bytes));
    TKG_TRY(tkg_reserve_host(&base->host.out, score_bytes + winner_bytes));
    /* Or the scores of the call before would stand in for any that this one leaves out. */
    if (args->workspace)
        TKG_TRY(
            base->runtime->fill(args->workspace, POISON, 1, args->workspace_bytes, base->stream));
    for (size_t index = 0; index < TKG_CHECKED_ROWS; index++) {
        const output part = output_of(timer, args, index);
        if (part.bytes > 0)
            TKG_TRY(base->runtime->fill(part.written, POISON, 1, part.bytes, base->stream));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_index_check(tkg_index_timer *timer, const topkgen_index_args *args,
                               bool *right) {
    /* Not when the case is loaded, so that a profiler sees the timed launches first. */
    if (!timer->has_expected) TKG_TRY(make_expected(timer));
    *right = timer->expected_is_right;
    void *downloaded = timer->base->host.out.data;
    for (size_t index = 0; index < TKG_CHECKED_ROWS; index++) {
        const output part = output_of(timer, args, index);
        TKG_TRY(download(timer->base, downloaded, part.written, part.bytes));
        *right = *right && memcmp(downloaded, part.expected, part.bytes) == 0;
    }
    return TOPKGEN_OK;
}
