#include "ops/topk/check/problem.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/error.h"
#include "ops/topk/args.h"
#include "ops/topk/check/inputs.h"
#include "ops/topk/check/reference.h"

enum { ALIGNMENT = 256, OUTPUT_GUARD = 256, SPARSE_GAP = 1 << 20 };

#define MEMBER(name) {#name, offsetof(topkgen_args, name)},
static const struct {
    const char *name;
    size_t offset;
} members[] = {TKG_PROBLEM_ARRAYS(MEMBER)};
#undef MEMBER

static void declare(tkg_problem *problem, int id, int64_t rows, int64_t columns, int64_t pitch,
                    size_t element_bytes, int32_t shift) {
    const size_t guard = id < TKG_OUTPUT_COUNT ? OUTPUT_GUARD : 0;
    const size_t around = (2 * guard) + ((size_t)shift * element_bytes);
    const size_t row_bytes = (size_t)columns * element_bytes;
    tkg_array array = {.lead = around - guard,
                       .element_bytes = element_bytes,
                       .pitch_bytes = (size_t)pitch * element_bytes};
    array.bytes = around + (rows > 0 ? ((size_t)(rows - 1) * array.pitch_bytes) + row_bytes : 0);
    if (array.bytes == 0) array.bytes = element_bytes;
    const bool sparse = array.pitch_bytes > row_bytes + SPARSE_GAP;
    array.spans = sparse ? (size_t)rows : 1;
    array.span_bytes = sparse ? around + row_bytes : array.bytes;
    problem->arrays[id] = array;
}

static void declare_list(tkg_problem *problem, int id, bool wanted, int64_t count) {
    if (wanted) declare(problem, id, 1, count, count, sizeof(int32_t), 0);
}

static void describe_table(tkg_problem *problem) {
    const tkg_case *of = &problem->of;
    topkgen_args *args = &problem->args;
    const int64_t tokens = ((int64_t)of->width + of->token_lens) * args->pool_size;
    args->page_size = of->page_size ? of->page_size : 64;
    args->table_rows = of->row_to_batch ? 1 + (of->rows / 3) : of->rows;
    args->table_width = (tokens + args->page_size - 1) / args->page_size;
    if (of->table_starts) args->table_width += TKG_MOST_TABLE_START;
    if (of->wild) {
        args->table_width -= args->table_width / 3;
        if (of->row_to_batch) args->table_rows -= args->table_rows / 3;
    }
    args->table_pitch = of->table_pitch ? of->table_pitch : args->table_width + of->out_shift;
    declare(problem, TKG_ARRAY_page_table, args->table_rows, args->table_width, args->table_pitch,
            sizeof(int32_t), 0);
}

static void describe_call(tkg_problem *problem) {
    const tkg_case *of = &problem->of;
    const size_t score_bytes = tkg_score_bytes(of->dtype);
    const int32_t pool = of->pool_size ? of->pool_size : 1;
    const int64_t columns = ((int64_t)of->k * pool) + (of->token_lens ? pool - 1 : 0);
    topkgen_args *args = &problem->args;
    *args = (topkgen_args){.size = sizeof *args,
                           .rows = of->rows,
                           .width = of->width,
                           .scores_pitch = of->scores_pitch ? of->scores_pitch : of->width,
                           .dtype = of->dtype,
                           .k = of->k,
                           .ties = of->ties,
                           .zeros = of->zeros,
                           .next_n = of->next_n ? of->next_n : 1,
                           .compress_ratio = of->compress_ratio ? of->compress_ratio : 1,
                           .out_pitch = of->out_pitch ? of->out_pitch : columns,
                           .pool_size = pool,
                           .tail = of->tail};
    declare(problem, TKG_ARRAY_scores, of->rows, of->width, args->scores_pitch, score_bytes,
            of->scores_shift);
    declare(problem, TKG_ARRAY_out, of->rows, columns, args->out_pitch, sizeof(int32_t),
            of->out_shift);
    if (of->out_indices) {
        args->out_indices_pitch = columns + of->scores_shift;
        declare(problem, TKG_ARRAY_out_indices, of->rows, columns, args->out_indices_pitch,
                sizeof(int32_t), of->scores_shift);
    }
    if (of->out_values) {
        args->out_values_pitch = of->k + of->out_shift;
        declare(problem, TKG_ARRAY_out_values, of->rows, of->k, args->out_values_pitch, score_bytes,
                of->out_shift);
    }
    declare_list(problem, TKG_ARRAY_row_starts, of->starts, of->rows);
    declare_list(problem, TKG_ARRAY_lengths, of->form == TKG_FORM_LENGTHS, of->rows);
    declare_list(problem, TKG_ARRAY_row_ends, of->form == TKG_FORM_ENDS, of->rows);
    declare_list(problem, TKG_ARRAY_seq_lens, of->form == TKG_FORM_SEQ_LENS,
                 of->rows / args->next_n);
    declare_list(problem, TKG_ARRAY_offsets, of->translation == TKG_TRANSLATE_OFFSETS, of->rows);
    declare_list(problem, TKG_ARRAY_row_to_batch, of->row_to_batch, of->rows);
    declare_list(problem, TKG_ARRAY_table_starts, of->table_starts, of->rows);
    declare_list(problem, TKG_ARRAY_token_lens, of->token_lens, of->rows);
    if (of->translation == TKG_TRANSLATE_PAGES) describe_table(problem);
}

/* Sparse arrays span many gigabytes, of which only the rows are ever touched. */
static uint8_t *allocate(const tkg_array *array) {
    void *memory = NULL;
    if (array->spans == 1) return posix_memalign(&memory, ALIGNMENT, array->bytes) ? NULL : memory;
    memory = mmap(NULL, array->bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    madvise(memory, array->bytes, MADV_NOHUGEPAGE);
    return memory;
}

static void release(const tkg_array *array, uint8_t *memory) {
    if (array->spans == 1)
        free(memory);
    else if (memory)
        munmap(memory, array->bytes);
}

static void poison(const tkg_array *array, uint8_t *memory) {
    for (size_t span = 0; span < array->spans; span++)
        memset(memory + (span * array->pitch_bytes), TKG_POISON, array->span_bytes);
}

void tkg_problem_poison_actual(tkg_problem *problem) {
    for (int id = 0; id < TKG_OUTPUT_COUNT; id++)
        poison(&problem->arrays[id], problem->actual.at[id]);
}

topkgen_args tkg_problem_args(const tkg_problem *problem, const tkg_memory *memory) {
    topkgen_args args = problem->args;
    for (int id = 0; id < TKG_ARRAY_COUNT; id++) {
        const uint8_t *first = memory->at[id] ? memory->at[id] + problem->arrays[id].lead : NULL;
        memcpy((char *)&args + members[id].offset, (const void *)&first, sizeof first);
    }
    return args;
}

static bool allocate_arrays(tkg_problem *problem) {
    for (int id = 0; id < TKG_ARRAY_COUNT; id++) {
        const tkg_array *array = &problem->arrays[id];
        if (array->bytes == 0) continue;
        problem->host.at[id] = allocate(array);
        problem->actual.at[id] = id < TKG_OUTPUT_COUNT ? allocate(array) : problem->host.at[id];
        if (!problem->host.at[id] || !problem->actual.at[id]) return false;
        poison(array, problem->host.at[id]);
    }
    problem->live_lengths = calloc((size_t)problem->of.rows + 1, sizeof *problem->live_lengths);
    return problem->live_lengths != NULL;
}

topkgen_status tkg_problem_create(const tkg_case *of, uint64_t seed, tkg_problem *problem) {
    *problem = (tkg_problem){.of = *of, .seed = seed};
    describe_call(problem);
    if (allocate_arrays(problem) && tkg_fill_inputs(problem)) {
        const topkgen_args args = tkg_problem_args(problem, &problem->host);
        const topkgen_status status = tkg_check_args(&args, &problem->args);
        if (status != TOPKGEN_OK || tkg_reference(&problem->args)) return status;
    }
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
}

void tkg_problem_destroy(tkg_problem *problem) {
    for (int id = 0; id < TKG_ARRAY_COUNT; id++) {
        release(&problem->arrays[id], problem->host.at[id]);
        if (id < TKG_OUTPUT_COUNT) release(&problem->arrays[id], problem->actual.at[id]);
    }
    free(problem->live_lengths);
    *problem = (tkg_problem){0};
}

static void describe_element(const tkg_array *array, const uint8_t *at, bool as_bits,
                             char text[16]) {
    uint32_t bits = 0;
    memcpy(&bits, at, array->element_bytes);
    if (at[0] == TKG_POISON && memcmp(at, at + 1, array->element_bytes - 1) == 0)
        (void)snprintf(text, 16, "unwritten");
    else if (as_bits)
        (void)snprintf(text, 16, "%#x", bits);
    else
        (void)snprintf(text, 16, "%d", (int32_t)bits);
}

static void describe_difference(const tkg_problem *problem, int id, size_t at, char *difference) {
    const tkg_array *array = &problem->arrays[id];
    while (problem->host.at[id][at] == problem->actual.at[id][at])
        at++;
    at -= at % array->element_bytes;
    const size_t offset = at < array->lead ? 0 : at - array->lead;
    const size_t row = offset / array->pitch_bytes;
    if (at < array->lead || row >= (size_t)problem->of.rows) {
        (void)snprintf(difference, TKG_DIFFERENCE_SIZE, "memory %s %s was written",
                       at < array->lead ? "before" : "after", members[id].name);
        return;
    }
    char actual[16];
    char right[16];
    describe_element(array, problem->actual.at[id] + at, id == TKG_ARRAY_out_values, actual);
    describe_element(array, problem->host.at[id] + at, id == TKG_ARRAY_out_values, right);
    (void)snprintf(difference, TKG_DIFFERENCE_SIZE,
                   "%s, row %zu (live length %d), column %zu is %s and should be %s",
                   members[id].name, row, problem->live_lengths[row],
                   offset % array->pitch_bytes / array->element_bytes, actual, right);
}

bool tkg_problem_is_solved(const tkg_problem *problem, char difference[TKG_DIFFERENCE_SIZE]) {
    for (int id = 0; id < TKG_OUTPUT_COUNT; id++) {
        const tkg_array *array = &problem->arrays[id];
        for (size_t span = 0; span < array->spans; span++) {
            const size_t at = span * array->pitch_bytes;
            if (memcmp(problem->host.at[id] + at, problem->actual.at[id] + at, array->span_bytes) ==
                0)
                continue;
            describe_difference(problem, id, at, difference);
            return false;
        }
    }
    return true;
}
