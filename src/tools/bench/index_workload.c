/* Lays a case of the indexer out in device memory. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "tools/bench/index_timer.h"
#include "tools/common/random.h"

enum { ALIGNMENT = 512, LINE_SCORES = 32, HUGE_US = 100000 };

/* Rates of a fast GPU, which only size the graphs. */
enum { LEAST_US = 5, BYTES_PER_US = 2500000, FLOPS_PER_US = 1000000000 };

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

topkgen_status tkg_index_timer_create(topkgen_handle *handle, tkg_index_timer **timer) {
    *timer = NULL;
    tkg_timer *base = NULL;
    TKG_TRY(tkg_timer_create(handle, &base));
    *timer = calloc(1, sizeof **timer);
    if (!*timer) {
        tkg_timer_destroy(base);
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate a timer");
    }
    (*timer)->base = base;
    return TOPKGEN_OK;
}

void tkg_index_timer_destroy(tkg_index_timer *timer) {
    if (!timer) return;
    tkg_timer_destroy(timer->base);
    tkg_index_inputs_free(&timer->inputs);
    free(timer);
}

static topkgen_status load_windows(tkg_index_timer *timer) {
    const tkg_index_case *of = &timer->of;
    tkg_timer *base = timer->base;
    const size_t rows = (size_t)of->rows;
    const size_t bytes = TKG_ROW_ARRAYS * rows * sizeof(int32_t);
    TKG_TRY(tkg_reserve_host(&base->host.lengths, bytes));
    int32_t *arrays = memset(base->host.lengths.data, 0, bytes);
    int32_t start = 0;
    size_t row = 0;
    for (int32_t request = 0; request < of->requests; request++) {
        const int32_t keys = tkg_request_keys(of, request);
        arrays[TKG_SEQ_LENS * rows + (size_t)request] = keys;
        for (int32_t later = of->rows / of->requests - 1; later >= 0; later--, row++) {
            const int32_t length = keys > later ? keys - later : 0;
            arrays[TKG_ROW_STARTS * rows + row] = start;
            arrays[TKG_ROW_ENDS * rows + row] = start + length;
            arrays[TKG_ROW_REQUESTS * rows + row] = request;
            timer->work.flops += 2.0 * TKG_HEAD_DIM * of->heads * length;
        }
        if (of->phase == TKG_PHASE_PREFILL) start += keys;
    }
    TKG_TRY(tkg_upload(base->runtime, &base->device.lengths, arrays, bytes, base->stream));

    const tkg_buffer *uploaded = &base->device.lengths;
    topkgen_index_args *args = &timer->args;
    if (of->phase == TKG_PHASE_DECODE) {
        args->seq_lens = tkg_row_array(timer, uploaded, TKG_SEQ_LENS);
    } else {
        args->row_ends = tkg_row_array(timer, uploaded, TKG_ROW_ENDS);
    }
    if (of->phase == TKG_PHASE_PREFILL)
        args->row_starts = tkg_row_array(timer, uploaded, TKG_ROW_STARTS);
    if (of->phase == TKG_PHASE_PAGED_PREFILL)
        args->row_to_batch = tkg_row_array(timer, uploaded, TKG_ROW_REQUESTS);
    return TOPKGEN_OK;
}

static int64_t pages_of(const tkg_index_case *of, int32_t request) {
    return divide_up(tkg_request_keys(of, request), TKG_PAGE_KEYS);
}

/* Deals the cache's pages to the requests at random. Entries that no window reaches are 0. */
static topkgen_status load_table(tkg_index_timer *timer) {
    tkg_timer *base = timer->base;
    topkgen_index_args *args = &timer->args;
    args->key_table_rows = timer->of.requests;
    args->key_table_width = divide_up(args->width, TKG_PAGE_KEYS);
    const size_t entries = (size_t)(args->key_table_rows * args->key_table_width);
    TKG_TRY(tkg_reserve_host(&base->host.page_table,
                             (entries + (size_t)args->key_pages) * sizeof(int32_t)));
    int32_t *table = memset(base->host.page_table.data, 0, entries * sizeof *table);
    int32_t *undealt = table + entries;
    int32_t left = (int32_t)args->key_pages;
    for (int32_t page = 0; page < left; page++)
        undealt[page] = page;
    tkg_random random = {0};
    for (int32_t request = 0; request < timer->of.requests; request++) {
        const int64_t pages = pages_of(&timer->of, request);
        for (int64_t column = 0; column < pages; column++) {
            const int32_t drawn = tkg_random_between(&random, 0, --left);
            table[request * args->key_table_width + column] = undealt[drawn];
            undealt[drawn] = undealt[left];
        }
    }
    TKG_TRY(tkg_upload(base->runtime, &base->device.page_table, table, entries * sizeof *table,
                       base->stream));
    args->key_table = base->device.page_table.data;
    return TOPKGEN_OK;
}

static topkgen_status load_inputs(tkg_index_timer *timer) {
    tkg_timer *base = timer->base;
    topkgen_index_args *args = &timer->args;
    const bool dense = timer->of.phase == TKG_PHASE_PREFILL;
    for (int32_t request = 0; request < timer->of.requests && !dense; request++)
        args->key_pages += pages_of(&timer->of, request);
    const size_t dense_keys = dense ? (size_t)args->width : 0;
    const size_t heads = (size_t)(args->rows * args->heads);
    const size_t counts[TKG_INPUT_COUNT] = {[TKG_INPUT_PAGES] = (size_t)args->key_pages,
                                            [TKG_INPUT_KEYS] = dense_keys,
                                            [TKG_INPUT_SCALES] = dense_keys,
                                            [TKG_INPUT_QUERIES] = heads,
                                            [TKG_INPUT_WEIGHTS] = heads};
    size_t places[TKG_INPUT_COUNT];
    base->copies_made = 0;
    base->copy_bytes = 0;
    for (tkg_input input = 0; input < TKG_INPUT_COUNT; input++) {
        const int64_t bytes = (int64_t)tkg_input_bytes(input, counts[input]);
        if (input < TKG_INPUT_QUERIES) timer->work.key_bytes += bytes;
        places[input] = base->copy_bytes;
        base->copy_bytes += (size_t)(divide_up(bytes, ALIGNMENT) * ALIGNMENT);
    }
    base->live_bytes = (int64_t)base->copy_bytes;
    const size_t device_bytes = tkg_handle_device(base->handle)->memory_bytes;
    if (base->copy_bytes > device_bytes)
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY,
                        "the keys and queries take %zu MiB, and the GPU has %zu MiB",
                        base->copy_bytes >> 20, device_bytes >> 20);

    TKG_TRY(tkg_reserve_device(base->runtime, &base->device.scores, base->copy_bytes));
    char *first = base->device.scores.data;
    for (tkg_input input = 0; input < TKG_INPUT_COUNT; input++)
        if (counts[input] > 0)
            TKG_TRY(tkg_input_write(&timer->inputs, input, counts[input], first + places[input],
                                    base->runtime, base->stream));
    args->keys = first;
    if (dense) args->key_scales = (const void *)(first + places[TKG_INPUT_SCALES]);
    args->q = first + places[TKG_INPUT_QUERIES];
    args->weights = (const void *)(first + places[TKG_INPUT_WEIGHTS]);
    return TOPKGEN_OK;
}

topkgen_status tkg_index_timer_load(tkg_index_timer *timer, const tkg_index_case *of, int32_t k,
                                    tkg_index_work *work) {
    const int64_t width = tkg_index_width(of);
    if (width > TOPKGEN_MAX_WIDTH)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT,
                        "the requests have %" PRId64 " dense keys, and a call takes at most %d",
                        width, TOPKGEN_MAX_WIDTH);
    tkg_timer *base = timer->base;
    timer->of = *of;
    timer->work = (tkg_index_work){0};
    timer->has_expected = false;
    timer->args =
        (topkgen_index_args){.size = sizeof timer->args,
                             .rows = of->rows,
                             .heads = of->heads,
                             .width = width,
                             .next_n = of->phase == TKG_PHASE_DECODE ? of->rows / of->requests : 1,
                             .scores_pitch = divide_up(width, LINE_SCORES) * LINE_SCORES};
    TKG_TRY(load_inputs(timer));
    TKG_TRY(load_windows(timer));
    if (of->phase != TKG_PHASE_PREFILL) TKG_TRY(load_table(timer));
    TKG_TRY(tkg_reserve_device(base->runtime, &base->device.out,
                               (size_t)of->rows * (size_t)k * sizeof(int32_t)));
    timer->select =
        (topkgen_args){.size = sizeof timer->select, .k = k, .out = base->device.out.data};

    timer->rough_us = LEAST_US + fmax((double)timer->work.key_bytes / BYTES_PER_US,
                                      timer->work.flops / FLOPS_PER_US);
    timer->work.is_huge = timer->rough_us > HUGE_US;
    timer->work.shape = tkg_index_shape(&timer->args);
    timer->work.scores_fit = (size_t)(of->rows * timer->args.scores_pitch) * sizeof(float) <=
                             tkg_handle_device(base->handle)->memory_bytes / 4;
    *work = timer->work;
    return TOPKGEN_OK;
}
