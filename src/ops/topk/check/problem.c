#include "ops/topk/check/problem.h"

#include "core/error.h"
#include "ops/topk/args.h"
#include "ops/topk/check/inputs.h"
#include "ops/topk/check/reference.h"

_Static_assert((int)TKG_SCORES_ARRAY < TKG_MOST_ARRAYS, "raise TKG_MOST_ARRAYS");

static void declare(tkg_topk_problem *problem, int id, int64_t rows, int64_t columns, int64_t pitch,
                    size_t element_bytes, int32_t shift) {
    static const tkg_field scores = {.name = "scores", .offset = offsetof(topkgen_args, scores)};
    static const tkg_field out_int64 = {
        .name = "out_int64", .offset = offsetof(topkgen_args, out_int64), .kind = TKG_OUT_INDICES};
    const tkg_field *field = id == TKG_SCORES_ARRAY ? &scores : &tkg_fields[id];
    if (id == TKG_FIELD_out && problem->of.out_int64) field = &out_int64;
    if (pitch == TOPKGEN_SAME_ROW) {
        rows = rows > 0;
        pitch = columns;
    }
    tkg_problem_declare(&problem->base, id,
                        (tkg_array){.name = field->name,
                                    .member = field->offset,
                                    .is_output = TKG_IS_OUTPUT(field->kind),
                                    .as_bits = field->kind == TKG_OUT_VALUES,
                                    .rows = rows,
                                    .columns = columns,
                                    .pitch = pitch,
                                    .element_bytes = element_bytes,
                                    .shift = shift});
}

static void declare_list(tkg_topk_problem *problem, int id, bool wanted, int64_t count) {
    if (wanted) declare(problem, id, 1, count, count, sizeof(int32_t), 0);
}

static void describe_table(tkg_topk_problem *problem) {
    const tkg_topk_case *of = &problem->of;
    topkgen_args *args = &problem->args;
    const int64_t tokens = ((int64_t)of->width + of->token_lens) * args->pool_size;
    args->page_size = of->page_size ? of->page_size : 64;
    args->page_stride = of->page_stride;
    args->table_rows = of->row_to_batch ? 1 + (of->rows / 3) : of->rows;
    args->table_width = (tokens + args->page_size - 1) / args->page_size;
    if (of->table_starts) args->table_width += TKG_MOST_TABLE_START;
    if (of->wild) {
        args->table_width -= args->table_width / 3;
        if (of->row_to_batch) args->table_rows -= args->table_rows / 3;
    }
    args->table_pitch = of->table_pitch ? of->table_pitch : args->table_width + of->out_shift;
    declare(problem, TKG_FIELD_page_table, args->table_rows, args->table_width, args->table_pitch,
            sizeof(int32_t), 0);
}

void tkg_topk_problem_declare(tkg_topk_problem *problem) {
    const tkg_topk_case *of = &problem->of;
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
                           .order = of->order,
                           .smallest = of->smallest,
                           .nan = of->nan,
                           .drop_masked = of->drop_masked,
                           .keep_first = of->keep_first,
                           .keep_last = of->keep_last,
                           .next_n = of->next_n ? of->next_n : 1,
                           .compress_ratio = of->compress_ratio ? of->compress_ratio : 1,
                           .out_pitch = of->out_pitch ? of->out_pitch : columns,
                           .pool_size = pool,
                           .tail = of->tail};
    declare(problem, TKG_SCORES_ARRAY, of->rows, of->width, args->scores_pitch, score_bytes,
            of->scores_shift);
    declare(problem, TKG_FIELD_out, of->rows, columns, args->out_pitch,
            of->out_int64 ? sizeof(int64_t) : sizeof(int32_t), of->out_shift);
    if (of->out_indices) {
        args->out_indices_pitch = columns + of->scores_shift;
        declare(problem, TKG_FIELD_out_indices, of->rows, columns, args->out_indices_pitch,
                sizeof(int32_t), of->scores_shift);
    }
    if (of->out_values) {
        args->out_values_pitch = of->k + of->out_shift;
        declare(problem, TKG_FIELD_out_values, of->rows, of->k, args->out_values_pitch, score_bytes,
                of->out_shift);
    }
    if (of->out_counts)
        declare(problem, TKG_FIELD_out_counts, of->rows, 1, 1, sizeof(int32_t), of->out_shift);
    declare_list(problem, TKG_FIELD_row_starts, of->starts, of->rows);
    declare_list(problem, TKG_FIELD_lengths, of->form == TKG_FORM_LENGTHS, of->rows);
    declare_list(problem, TKG_FIELD_row_ends, of->form == TKG_FORM_ENDS, of->rows);
    declare_list(problem, TKG_FIELD_seq_lens, of->form == TKG_FORM_SEQ_LENS,
                 of->rows / args->next_n);
    declare_list(problem, TKG_FIELD_offsets, of->translation == TKG_TRANSLATE_OFFSETS, of->rows);
    declare_list(problem, TKG_FIELD_row_to_batch, of->row_to_batch, of->rows);
    declare_list(problem, TKG_FIELD_table_starts, of->table_starts, of->rows);
    declare_list(problem, TKG_FIELD_token_lens, of->token_lens, of->rows);
    if (of->translation == TKG_TRANSLATE_PAGES) describe_table(problem);
}

bool tkg_topk_case_is_full(const tkg_topk_case *of) {
    static int64_t somewhere;
    tkg_topk_problem problem = {.of = *of};
    tkg_topk_problem_declare(&problem);
    topkgen_args *args = &problem.args;
    if (of->out_int64) args->out_int64 = &somewhere;
    if (of->out_counts) args->out_counts = (int32_t *)&somewhere;
    if (of->page_stride) args->page_table = (int32_t *)&somewhere;
    return tkg_shape_of(args).full;
}

topkgen_args tkg_topk_problem_args(const tkg_problem *problem, const tkg_memory *memory) {
    topkgen_args args = ((const tkg_topk_problem *)problem)->args;
    tkg_problem_point_at(problem, memory, &args);
    return args;
}

topkgen_status tkg_topk_problem_create(const tkg_topk_case *of, uint64_t seed,
                                       tkg_topk_problem *problem) {
    *problem = (tkg_topk_problem){.base = {.of = &problem->of.base, .seed = seed}, .of = *of};
    tkg_topk_problem_declare(problem);
    if (tkg_problem_allocate(&problem->base, of->rows) && tkg_fill_inputs(problem)) {
        const topkgen_args args = tkg_topk_problem_args(&problem->base, &problem->base.host);
        TKG_TRY(tkg_check_args(&args, &problem->args));
        problem->base.shape = tkg_shape_of(&problem->args);
        if (tkg_reference(&problem->args)) return TOPKGEN_OK;
    }
    return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
}
