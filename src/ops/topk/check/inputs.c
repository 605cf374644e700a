#include "ops/topk/check/inputs.h"

#include <stdlib.h>
#include <string.h>

#include "templates/ops/topk/layout.h"

static int32_t *list_of(const tkg_topk_problem *problem, int id) {
    return (int32_t *)problem->base.host.at[id];
}

static int32_t clamped(int64_t value, int32_t least, int32_t most) {
    if (value < least) return least;
    return value > most ? most : (int32_t)value;
}

int32_t tkg_maybe_wild(const tkg_topk_case *of, tkg_random *random, int32_t value) {
    if (!of->wild || !tkg_random_one_in(random, 3)) return value;
    const int32_t nonsense[] = {
        INT32_MIN, INT32_MIN + 1, INT32_MAX, INT32_MAX - 1, -1,
        -7,        of->width + 1, of->rows,  1 << 30,       (int32_t)tkg_random_bits(random)};
    return TKG_RANDOM_ITEM(random, nonsense);
}

/* An offset or a page. */
static int32_t far_value(const tkg_topk_case *of, tkg_random *random) {
    /* Small negative ones make some entries -1, which a count must leave out. */
    const int32_t far[] = {INT32_MAX,
                           INT32_MAX,
                           INT32_MIN,
                           -1,
                           tkg_random_between(random, -of->width - 1, -1),
                           (int32_t)tkg_random_bits(random)};
    return TKG_RANDOM_ITEM(random, far);
}

static int32_t choose_length(const tkg_topk_case *of, tkg_random *random, int32_t row,
                             int32_t room) {
    if (of->length_count > 0)
        return of->lengths[row < of->length_count ? row : of->length_count - 1];
    if (of->growing_lengths) return row + 1;
    if (!of->random_lengths) return room;
    const int32_t step = tkg_random_between(random, -1, 1);
    const int32_t any = tkg_random_between(random, 0, room);
    switch (tkg_random_between(random, 0, 9)) {
    case 0:
        return tkg_random_between(random, -2, 9);
    case 1:
        return of->k + step;
    case 2:
        return (any / TKG_TILE * TKG_TILE) + step;
    case 3:
    case 4:
        return tkg_random_scale(random, 1, room + 1);
    case 5:
    case 6:
        return room + step;
    default:
        return any;
    }
}

/* Writes the row's window in the case's form, and returns its start. */
static int32_t fill_window(tkg_topk_problem *problem, tkg_random *random, int32_t row) {
    const tkg_topk_case *of = &problem->of;
    int32_t start = 0;
    if (of->starts) {
        const int32_t given =
            tkg_maybe_wild(of, random, tkg_random_between(random, 0, of->width / 3));
        list_of(problem, TKG_FIELD_row_starts)[row] = given;
        start = clamped(given, 0, of->width);
    }
    int64_t length = choose_length(of, random, row, of->width - start);
    if (of->form == TKG_FORM_LENGTHS) {
        length = list_of(problem, TKG_FIELD_lengths)[row] =
            tkg_maybe_wild(of, random, (int32_t)length);
    } else if (of->form == TKG_FORM_ENDS) {
        const int32_t end =
            tkg_maybe_wild(of, random, clamped(start + length, INT32_MIN, INT32_MAX));
        list_of(problem, TKG_FIELD_row_ends)[row] = end;
        length = (int64_t)end - start;
    } else if (of->form == TKG_FORM_SEQ_LENS) {
        const int32_t next_n = problem->args.next_n;
        const int32_t ratio = problem->args.compress_ratio;
        int32_t *tokens = &list_of(problem, TKG_FIELD_seq_lens)[row / next_n];
        if (row % next_n == 0) {
            const int64_t wanted = (length * ratio) + tkg_random_between(random, 0, ratio);
            *tokens = tkg_maybe_wild(of, random, clamped(wanted, INT32_MIN, INT32_MAX));
        }
        length = ((int64_t)*tokens - next_n + (row % next_n) + 1) / ratio;
    } else {
        length = of->width;
    }
    problem->base.live_lengths[row] = clamped(length, 0, of->width - start);
    return start;
}

static void fill_translation(tkg_topk_problem *problem, tkg_random *random, int32_t row) {
    const tkg_topk_case *of = &problem->of;
    const topkgen_args *args = &problem->args;
    const struct {
        int id;
        int32_t least, most;
    } lists[] = {
        {TKG_FIELD_offsets, -1000, 1 << 28},
        {TKG_FIELD_row_to_batch, 0, args->table_rows > 0 ? (int32_t)args->table_rows - 1 : 0},
        {TKG_FIELD_table_starts, 0, TKG_MOST_TABLE_START},
    };
    for (int32_t i = 0; i < TKG_COUNT_OF(lists); i++) {
        int32_t *list = list_of(problem, lists[i].id);
        if (list)
            list[row] = tkg_maybe_wild(of, random,
                                       tkg_random_between(random, lists[i].least, lists[i].most));
    }
    int32_t *offsets = list_of(problem, TKG_FIELD_offsets);
    if (offsets && of->far) offsets[row] = row == 0 ? INT32_MAX : far_value(of, random);
    if (of->token_lens)
        list_of(problem, TKG_FIELD_token_lens)[row] = tkg_maybe_wild(
            of, random,
            (problem->base.live_lengths[row] * args->pool_size) + (row % args->pool_size));
}

static void fill_table(tkg_topk_problem *problem, tkg_random *random) {
    const tkg_topk_case *of = &problem->of;
    const tkg_array *array = &problem->base.arrays[TKG_FIELD_page_table];
    int32_t *table = list_of(problem, TKG_FIELD_page_table);
    for (int64_t row = 0; row < array->rows; row++)
        for (int64_t column = 0; column < array->columns; column++) {
            const int32_t page =
                of->far ? far_value(of, random) : tkg_random_between(random, 0, 1 << 22);
            table[(row * array->pitch) + column] = tkg_maybe_wild(of, random, page);
        }
}

void tkg_fill_options(tkg_topk_problem *problem, tkg_random *random) {
    for (int32_t row = 0; row < problem->of.rows; row++) {
        fill_window(problem, random, row);
        fill_translation(problem, random, row);
    }
    fill_table(problem, random);
}

static float best_score(const tkg_topk_case *of) {
    if (!of->smallest) return of->nan == TOPKGEN_NAN_HIGH ? NAN : INFINITY;
    if (!of->drop_masked) return -INFINITY;
    return of->dtype == TOPKGEN_F16 ? -65504.0F : -3e38F;
}

/* The best score would win if it were read; NaN would spoil a range or a comparison. */
static void fill_outside(const tkg_topk_problem *problem, tkg_random *random) {
    const tkg_array *array = &problem->base.arrays[TKG_SCORES_ARRAY];
    const float outside = tkg_random_one_in(random, 5) ? NAN : best_score(&problem->of);
    for (size_t span = 0; span < array->spans; span++) {
        uint8_t *at = problem->base.host.at[TKG_SCORES_ARRAY] + (span * array->pitch_bytes);
        tkg_store_scores(at, problem->of.dtype, &outside, 1);
        for (size_t done = array->element_bytes; done < array->span_bytes; done *= 2)
            memcpy(at + done, at,
                   done < array->span_bytes - done ? done : array->span_bytes - done);
    }
}

static void fill_scores(const tkg_topk_problem *problem, tkg_random *random, int32_t row,
                        int32_t start, int32_t length, float *scratch) {
    const tkg_topk_case *of = &problem->of;
    const tkg_array *scores = &problem->base.arrays[TKG_SCORES_ARRAY];
    const size_t at = scores->lead + ((size_t)row * scores->pitch_bytes) +
                      ((size_t)start * scores->element_bytes);
    /* Same rows are the same in every case, whatever its batch. */
    tkg_random own = tkg_random_for(of->same_rows ? 0 : tkg_random_bits(random), 1);
    tkg_pattern pattern = of->pattern;
    pattern.negated = of->smallest;
    pattern.turn += row;
    tkg_fill_pattern(&pattern, &own, of->k, of->dtype, (uint32_t)(at % 32 / scores->element_bytes),
                     scratch, problem->base.host.at[TKG_SCORES_ARRAY] + at, length);
}

bool tkg_fill_inputs(tkg_topk_problem *problem) {
    const tkg_topk_case *of = &problem->of;
    float *scratch = malloc(((size_t)of->width + 1) * sizeof *scratch);
    if (!scratch) return false;
    tkg_random random = tkg_random_for(problem->base.seed, 0);
    fill_outside(problem, &random);
    for (int32_t row = 0; row < of->rows; row++) {
        const int32_t start = fill_window(problem, &random, row);
        if (of->scores_pitch != TOPKGEN_SAME_ROW)
            fill_scores(problem, &random, row, start, problem->base.live_lengths[row], scratch);
        else if (row == 0)
            fill_scores(problem, &random, 0, 0, of->width, scratch);
        fill_translation(problem, &random, row);
    }
    fill_table(problem, &random);
    free(scratch);
    return true;
}
