#include "ops/indexer/check/problem.h"

#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "ops/indexer/check/inputs.h"
#include "ops/indexer/operator.h"
#include "ops/topk/args.h"
#include "ops/topk/check/reference.h"

_Static_assert((int)TKG_INDEX_ARRAY_COUNT <= TKG_MOST_ARRAYS, "raise TKG_MOST_ARRAYS");

enum { MOST_PAGES = 2048, SPARE_PAGES = 2 };

#define DECLARE(id, call, field, type, ...)                                                        \
    tkg_problem_declare(&problem->selection.base, id,                                              \
                        (tkg_array){.name = #field,                                                \
                                    .member = offsetof(tkg_index_calls, call.field),               \
                                    .element_bytes = sizeof(type),                                 \
                                    __VA_ARGS__})
#define SIZED(its_rows, its_columns, its_pitch)                                                    \
    .rows = (its_rows), .columns = (its_columns), .pitch = (its_pitch)
#define FLAT(count) SIZED(1, count, count)

static void declare_selection(tkg_index_problem *problem) {
    tkg_problem *base = &problem->selection.base;
    const tkg_topk_case *of = &problem->of.select;
    tkg_topk_problem_declare(&problem->selection);
    tkg_array scores = base->arrays[TKG_SCORES_ARRAY];
    scores.is_output = scores.as_bits = true;
    tkg_problem_declare(base, TKG_SCORES_ARRAY, scores);
    for (int id = 0; id < TKG_FIELD_COUNT && of->k == 0; id++)
        if (base->arrays[id].is_output) base->arrays[id] = (tkg_array){0};
    /* So that a chunk may start past the page table's last row. */
    tkg_array table = base->arrays[TKG_FIELD_page_table];
    if (table.bytes > 0 && of->wild) {
        problem->selection.args.table_rows -= problem->selection.args.table_rows / 3;
        table.rows -= table.rows / 3;
        tkg_problem_declare(base, TKG_FIELD_page_table, table);
    }
    if (problem->of.planned)
        DECLARE(TKG_FIELD_plan, select, plan, int32_t, FLAT(2 * ((int64_t)of->rows + 1)));
}

static void declare_pages(tkg_index_problem *problem) {
    const tkg_index_case *of = &problem->of;
    topkgen_index_args *args = &problem->args;
    args->key_table_rows = tkg_request_count(of);
    if (of->select.wild) args->key_table_rows -= args->key_table_rows / 3;
    args->key_table_width = (args->width + TKG_KEYS_A_PAGE - 1) / TKG_KEYS_A_PAGE;
    args->key_table_pitch = args->key_table_width + of->key_table_gap;
    const int64_t most_pages = of->most_pages ? of->most_pages : MOST_PAGES;
    args->key_pages = (args->key_table_rows * args->key_table_width) + SPARE_PAGES;
    if (args->key_pages > most_pages) args->key_pages = most_pages;
    args->key_page_pitch = TKG_BYTES_A_PAGE + of->page_gap;
    DECLARE(TKG_KEYS_ARRAY, scores, keys, uint8_t,
            SIZED(args->key_pages, TKG_BYTES_A_PAGE, args->key_page_pitch));
    DECLARE(TKG_KEY_TABLE_ARRAY, scores, key_table, int32_t,
            SIZED(args->key_table_rows, args->key_table_width, args->key_table_pitch));
}

static void declare_operands(tkg_index_problem *problem) {
    const tkg_index_case *of = &problem->of;
    const int64_t q_bytes = (int64_t)of->heads * TKG_KEY_DIM;
    topkgen_index_args *args = &problem->args;
    *args = (topkgen_index_args){.size = sizeof *args,
                                 .rows = of->select.rows,
                                 .q_pitch = q_bytes + of->q_gap,
                                 .heads = of->heads,
                                 .weights_pitch = of->heads + of->weights_gap,
                                 .width = of->select.width,
                                 .next_n = problem->selection.args.next_n,
                                 .compress_ratio = of->select.compress_ratio,
                                 .scores_pitch = problem->selection.args.scores_pitch};
    DECLARE(TKG_Q_ARRAY, scores, q, uint8_t, SIZED(args->rows, q_bytes, args->q_pitch));
    DECLARE(TKG_WEIGHTS_ARRAY, scores, weights, float,
            SIZED(args->rows, of->heads, args->weights_pitch), .shift = of->weights_gap % 4);
    if (of->paged) {
        declare_pages(problem);
        return;
    }
    DECLARE(TKG_KEYS_ARRAY, scores, keys, uint8_t, FLAT(args->width * TKG_KEY_DIM));
    DECLARE(TKG_KEY_SCALES_ARRAY, scores, key_scales, float, FLAT(args->width));
}

static void declare_plain_call(tkg_index_problem *problem) {
    DECLARE(TKG_PLAIN_Q_ARRAY, plain, q, uint8_t, FLAT(sizeof problem->palette.q));
    DECLARE(TKG_PLAIN_WEIGHTS_ARRAY, plain, weights, uint8_t,
            FLAT(sizeof problem->palette.weights));
    DECLARE(TKG_PLAIN_KEYS_ARRAY, plain, keys, uint8_t, FLAT(sizeof problem->palette.keys));
    DECLARE(TKG_PLAIN_KEY_SCALES_ARRAY, plain, key_scales, uint8_t,
            FLAT(sizeof problem->palette.scales));
    DECLARE(TKG_PLAIN_SCORES_ARRAY, plain, scores, float, .is_output = true, .as_bits = true,
            FLAT((int64_t)TKG_PALETTE_QUERIES * TKG_PALETTE_KEYS));
}

static bool rounds(const tkg_index_problem *problem) {
    return problem->of.operands == TKG_OPERANDS_NORMAL;
}

/* Top-k's arrays point into a whole selection, of which the indexer's calls want only a part. */
static void split_selection(tkg_index_calls *calls) {
    topkgen_args *select = &calls->select;
#define MOVE(member) (calls->scores.member = select->member, select->member = NULL)
    MOVE(row_starts);
    MOVE(lengths);
    MOVE(row_ends);
    MOVE(seq_lens);
    MOVE(row_to_batch);
#undef MOVE
    calls->topk = calls->scores;
    calls->scores.scores = (float *)select->scores;
    if (!calls->scores.key_table) calls->scores.row_to_batch = NULL;
    select->scores = NULL;
    select->rows = select->width = select->scores_pitch = 0;
    select->next_n = select->compress_ratio = 0;
}

tkg_index_calls tkg_index_problem_calls(const tkg_problem *base, const tkg_memory *memory) {
    const tkg_index_problem *problem = (const tkg_index_problem *)base;
    tkg_index_calls calls = {.select = problem->selection.args,
                             .scores = problem->args,
                             .plain = {.size = sizeof calls.plain,
                                       .rows = rounds(problem) ? TKG_PALETTE_QUERIES : 0,
                                       .q_pitch = sizeof *problem->palette.q,
                                       .heads = problem->of.heads,
                                       .weights_pitch = TOPKGEN_MAX_HEADS,
                                       .width = TKG_PALETTE_KEYS}};
    tkg_problem_point_at(base, memory, &calls);
    split_selection(&calls);
    return calls;
}

/* Writes the host's outputs, given the score of each query and key of the palette. */
static topkgen_status answer(const tkg_index_problem *problem, const float *palette_scores) {
    const tkg_problem *base = &problem->selection.base;
    tkg_spread_scores(problem, palette_scores);
    if (problem->of.select.k == 0) return TOPKGEN_OK;
    tkg_index_calls whole = {.select = problem->selection.args};
    tkg_problem_point_at(base, &base->host, &whole);
    if (!whole.select.page_table) whole.select.row_to_batch = NULL;
    if (!whole.select.seq_lens) whole.select.next_n = 1;
    topkgen_args checked;
    TKG_TRY(tkg_check_args(&whole.select, &checked));
    return tkg_reference(&checked) ? TOPKGEN_OK
                                   : tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
}

static topkgen_status answer_exactly(const tkg_index_problem *problem) {
    float scores[TKG_PALETTE_QUERIES * TKG_PALETTE_KEYS];
    for (int i = 0; i < TKG_COUNT_OF(scores); i++)
        scores[i] = problem->palette.truths[i / TKG_PALETTE_KEYS][i % TKG_PALETTE_KEYS].ordered;
    return answer(problem, scores);
}

topkgen_status tkg_index_problem_create(const tkg_index_case *of, uint64_t seed,
                                        tkg_index_problem *problem) {
    tkg_problem *base = &problem->selection.base;
    problem->of = *of;
    problem->selection = (tkg_topk_problem){.base = {.of = &problem->of.select.base, .seed = seed},
                                            .of = of->select};
    declare_selection(problem);
    declare_operands(problem);
    if (rounds(problem)) declare_plain_call(problem);
    if (!tkg_problem_allocate(base, of->select.rows) || !tkg_fill_index_inputs(problem))
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
    const tkg_index_calls calls = tkg_index_problem_calls(base, &base->host);
    base->shape = tkg_index_shape(&calls.scores);
    return rounds(problem) ? TOPKGEN_OK : answer_exactly(problem);
}

/* Only this level multiplies fp8 itself; the others widen it, and sum in fp32. */
static double epsilon_of(const tkg_level *gpu_level) {
    return gpu_level && strcmp(gpu_level->name, "wgmma") == 0 ? TKG_ANY_EPSILON : TKG_FP32_EPSILON;
}

/* Makes the back end's own plain scores the reference, if they are good enough. */
static bool adopt_plain_scores(const tkg_index_problem *problem,
                               char difference[TKG_DIFFERENCE_SIZE]) {
    const tkg_problem *base = &problem->selection.base;
    const tkg_array *array = &base->arrays[TKG_PLAIN_SCORES_ARRAY];
    const uint8_t *given = base->actual.at[TKG_PLAIN_SCORES_ARRAY] + array->lead;
    uint8_t *adopted = base->host.at[TKG_PLAIN_SCORES_ARRAY] + array->lead;
    const float *scores = (const float *)given;
    if (!tkg_palette_accepts(&problem->palette, scores, epsilon_of(base->gpu_level), difference))
        return false;
    if (memcmp(adopted, given, array->pitch_bytes) == 0) return true;
    memcpy(adopted, given, array->pitch_bytes);
    if (answer(problem, scores) == TOPKGEN_OK) return true;
    (void)snprintf(difference, TKG_DIFFERENCE_SIZE, "%s", topkgen_last_error());
    return false;
}

bool tkg_index_problem_is_solved(const tkg_problem *base, char difference[TKG_DIFFERENCE_SIZE]) {
    const tkg_index_problem *problem = (const tkg_index_problem *)base;
    if (rounds(problem) && !adopt_plain_scores(problem, difference)) return false;
    /* A wrong score explains a wrong selection, so it is named first. */
    return tkg_problem_array_is_right(base, TKG_SCORES_ARRAY, difference) &&
           tkg_problem_is_solved(base, difference);
}
