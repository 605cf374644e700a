#include "tools/common/problem.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 256, OUTPUT_GUARD = 256, SPARSE_GAP = 1 << 20, ELEMENT_TEXT_SIZE = 24 };

void tkg_problem_declare(tkg_problem *problem, int id, tkg_array array) {
    const size_t guard = array.is_output ? OUTPUT_GUARD : 0;
    const size_t around = (2 * guard) + ((size_t)array.shift * array.element_bytes);
    const size_t row_bytes = (size_t)array.columns * array.element_bytes;
    array.lead = around - guard;
    array.pitch_bytes = (size_t)array.pitch * array.element_bytes;
    array.bytes = around;
    if (array.rows > 0) array.bytes += ((size_t)(array.rows - 1) * array.pitch_bytes) + row_bytes;
    if (array.bytes == 0) array.bytes = array.element_bytes;
    const bool sparse = array.pitch_bytes > row_bytes + SPARSE_GAP;
    array.spans = sparse ? (size_t)array.rows : 1;
    array.span_bytes = sparse ? around + row_bytes : array.bytes;
    problem->arrays[id] = array;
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

bool tkg_problem_allocate(tkg_problem *problem, int64_t rows) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &problem->arrays[id];
        if (array->bytes == 0) continue;
        problem->host.at[id] = allocate(array);
        problem->actual.at[id] = array->is_output ? allocate(array) : problem->host.at[id];
        if (!problem->host.at[id] || !problem->actual.at[id]) return false;
        poison(array, problem->host.at[id]);
    }
    problem->live_lengths = calloc((size_t)rows + 1, sizeof *problem->live_lengths);
    return problem->live_lengths != NULL;
}

void tkg_problem_release(tkg_problem *problem) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &problem->arrays[id];
        release(array, problem->host.at[id]);
        if (array->is_output) release(array, problem->actual.at[id]);
    }
    free(problem->live_lengths);
    *problem = (tkg_problem){0};
}

void tkg_problem_point_at(const tkg_problem *problem, const tkg_memory *memory, void *args) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++) {
        const tkg_array *array = &problem->arrays[id];
        if (array->bytes == 0) continue;
        const uint8_t *first = memory->at[id] + array->lead;
        memcpy((char *)args + array->member, (const void *)&first, sizeof first);
    }
}

bool tkg_problem_is_sparse(const tkg_problem *problem) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        if (problem->arrays[id].spans > 1) return true;
    return false;
}

void tkg_problem_poison_actual(tkg_problem *problem) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        if (problem->arrays[id].is_output) poison(&problem->arrays[id], problem->actual.at[id]);
}

static void describe_element(const tkg_array *array, const uint8_t *at,
                             char text[ELEMENT_TEXT_SIZE]) {
    uint64_t bits = 0;
    memcpy(&bits, at, array->element_bytes);
    if (at[0] == TKG_POISON && memcmp(at, at + 1, array->element_bytes - 1) == 0)
        (void)snprintf(text, ELEMENT_TEXT_SIZE, "unwritten");
    else if (array->as_bits)
        (void)snprintf(text, ELEMENT_TEXT_SIZE, "%#" PRIx64, bits);
    else
        (void)snprintf(text, ELEMENT_TEXT_SIZE, "%" PRId64,
                       array->element_bytes == sizeof(int64_t) ? (int64_t)bits : (int32_t)bits);
}

static void describe_difference(const tkg_problem *problem, int id, size_t at, char *difference) {
    const tkg_array *array = &problem->arrays[id];
    while (problem->host.at[id][at] == problem->actual.at[id][at])
        at++;
    at -= at % array->element_bytes;
    const size_t offset = at < array->lead ? 0 : at - array->lead;
    const size_t row = offset / array->pitch_bytes;
    if (at < array->lead || row >= (size_t)array->rows) {
        (void)snprintf(difference, TKG_DIFFERENCE_SIZE, "memory %s %s was written",
                       at < array->lead ? "before" : "after", array->name);
        return;
    }
    char actual[ELEMENT_TEXT_SIZE];
    char right[ELEMENT_TEXT_SIZE];
    describe_element(array, problem->actual.at[id] + at, actual);
    describe_element(array, problem->host.at[id] + at, right);
    (void)snprintf(difference, TKG_DIFFERENCE_SIZE,
                   "%s, row %zu (live length %d), column %zu is %s and should be %s", array->name,
                   row, problem->live_lengths[row],
                   offset % array->pitch_bytes / array->element_bytes, actual, right);
}

bool tkg_problem_array_is_right(const tkg_problem *problem, int id,
                                char difference[TKG_DIFFERENCE_SIZE]) {
    const tkg_array *array = &problem->arrays[id];
    for (size_t span = 0; array->is_output && span < array->spans; span++) {
        const size_t at = span * array->pitch_bytes;
        if (memcmp(problem->host.at[id] + at, problem->actual.at[id] + at, array->span_bytes) == 0)
            continue;
        describe_difference(problem, id, at, difference);
        return false;
    }
    return true;
}

bool tkg_problem_is_solved(const tkg_problem *problem, char difference[TKG_DIFFERENCE_SIZE]) {
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        if (!tkg_problem_array_is_right(problem, id, difference)) return false;
    return true;
}
