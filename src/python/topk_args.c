#include "python/topk_args.h"

#include <inttypes.h>

TKG_FIELD_INLINE bool read_field(const tkg_field *field, const TVMFFIAny *value,
                                 const tkg_matrix *lead, topkgen_args *args) {
    int32_t number = 0;
    bool on = false;
    const int32_t *array = NULL;
    switch (field->kind) {
    case TKG_NUMBER:
    case TKG_CHOICE:
        if (!(field->kind == TKG_CHOICE
                  ? tkg_read_choice(field->name, value, field->words, &number)
                  : tkg_read_int(field->name, value, field->least, field->most, &number))) {
            return false;
        }
        tkg_set_field_number(args, field, number);
        break;
    case TKG_SWITCH:
        if (!tkg_read_bool(field->opposite ? field->opposite : field->name, value, &on)) {
            return false;
        }
        tkg_set_field_number(args, field, field->opposite ? !on : on);
        break;
    case TKG_PER_ROW:
        if (!tkg_read_ints(field->name, value, lead, &args->rows, &array)) {
            return false;
        }
        tkg_set_field_array(args, field, array);
        break;
    case TKG_PER_REQUEST:
    case TKG_PAGE_TABLE:
    case TKG_SCHEDULE:
    case TKG_OUT_INDICES:
    case TKG_OUT_VALUES:
    case TKG_OUT_COUNTS:
        break; /* their shapes depend on other options */
    }
    return true;
}

/* Reads the options of these groups that depend on no other. */
TKG_FIELD_INLINE bool read_fields(tkg_passed options, int groups, const tkg_matrix *lead,
                                  topkgen_args *args) {
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        const TVMFFIAny *value = &options.values[id];
        if (!(field->group & groups) || field->own_check ||
            (tkg_is_none(value) && (options.none_is_default || tkg_field_may_be_none(field)))) {
            continue;
        }
        if (!read_field(field, value, lead, args)) {
            return false;
        }
    }
    return true;
}

static bool read_seq_lens(const TVMFFIAny *value, const tkg_matrix *lead, topkgen_args *args) {
    if (tkg_is_none(value)) {
        return true;
    }
    if (args->rows > 0 && args->rows % args->next_n != 0) {
        return tkg_raise("ValueError", "next_n is %d, which does not divide the %" PRId64 " rows",
                         args->next_n, args->rows);
    }
    int64_t requests = args->rows < 0 ? -1 : args->rows / args->next_n;
    if (!tkg_read_ints("seq_lens", value, lead, &requests, &args->seq_lens)) {
        return false;
    }
    args->rows = requests * args->next_n;
    return true;
}

bool tkg_read_window(tkg_passed options, const tkg_matrix *lead, topkgen_args *args) {
    return read_fields(options, TKG_WINDOW_GROUPS, lead, args) &&
           read_seq_lens(&options.values[TKG_FIELD_seq_lens], lead, args);
}

static bool read_pool_size(const TVMFFIAny *value, topkgen_args *args) {
    const int32_t most = args->k < TOPKGEN_MAX_WIDTH ? TOPKGEN_MAX_WIDTH / (args->k + 1) : 1;
    return tkg_is_none(value) || tkg_read_int("pool_size", value, 1, most, &args->pool_size);
}

static bool read_table(const TVMFFIAny *values, const tkg_matrix *scores, topkgen_args *args) {
    if (tkg_is_none(&values[TKG_FIELD_page_table])) {
        return tkg_is_none(&values[TKG_FIELD_page_size]) ||
               tkg_raise("ValueError", "page_size needs page_table");
    }
    if (tkg_is_none(&values[TKG_FIELD_page_size])) {
        return tkg_raise("ValueError", "page_table needs page_size");
    }
    tkg_matrix table;
    int32_t page_size = 0;
    if (!tkg_read_any_rows("page_table", &values[TKG_FIELD_page_table], &table) ||
        !tkg_check_like(&table, scores, TKG_INT32) ||
        !tkg_read_int("page_size", &values[TKG_FIELD_page_size], 1,
                      tkg_fields[TKG_FIELD_page_size].most, &page_size)) {
        return false;
    }
    if (table.rows < args->rows && tkg_is_none(&values[TKG_FIELD_row_to_batch])) {
        return tkg_raise("ValueError",
                         "page_table has %" PRId64 " rows for the %" PRId64
                         " of scores: pass row_to_batch to share them",
                         table.rows, args->rows);
    }
    args->page_table = table.data;
    args->table_rows = table.rows;
    args->table_width = table.columns;
    args->table_pitch = table.pitch;
    args->page_size = page_size;
    return true;
}

TKG_FIELD_INLINE bool read_output(int id, const TVMFFIAny *value, const tkg_matrix *scores,
                                  int64_t columns, topkgen_args *args) {
    const tkg_field *field = &tkg_fields[id];
    tkg_matrix output;
    if (field->kind == TKG_OUT_COUNTS) {
        if (!tkg_read_entries(field->name, value, scores, scores->rows, &output)) {
            return false;
        }
        tkg_set_field_array(args, field, output.data);
        return true;
    }
    const bool holds_scores = field->kind == TKG_OUT_VALUES;
    const bool wide = id == TKG_FIELD_out && tkg_is_int64(value);
    const DLDataType index_type = wide ? TKG_INT64 : TKG_INT32;
    if (!tkg_read_output(field->name, value, scores, holds_scores ? scores->dtype : index_type,
                         holds_scores ? args->k : columns, &output)) {
        return false;
    }
    if (wide) {
        args->out_int64 = output.data;
    } else {
        tkg_set_field_array(args, field, output.data);
    }
    *tkg_field_pitch(args, field) = output.pitch;
    return true;
}

static bool read_outputs(const TVMFFIAny *values, const tkg_matrix *scores, topkgen_args *args) {
    const int64_t columns = topkgen_columns(args);
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        if (TKG_IS_OUTPUT(tkg_fields[id].kind) && !tkg_is_none(&values[id]) &&
            !read_output(id, &values[id], scores, columns, args)) {
            return false;
        }
    }
    return true;
}

int tkg_option_to_copy(const TVMFFIAny *values) {
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (TKG_IS_INPUT(field->kind) && field->kind != TKG_SCHEDULE && !tkg_is_none(&values[id]) &&
            tkg_ints_need_copy(&values[id],
                               field->kind == TKG_PAGE_TABLE ? TKG_ANY_ROWS : TKG_PACKED)) {
            return id;
        }
    }
    return TKG_NO_FIELD;
}

bool tkg_read_plan(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                   topkgen_args *args) {
    int64_t entries = (args->rows + 1) * 2;
    return tkg_read_ints(name, value, lead, &entries, &args->plan);
}

bool tkg_read_score_array(const TVMFFIAny *value, tkg_matrix *scores, topkgen_args *args) {
    if (!tkg_read_any_rows("scores", value, scores)) {
        return false;
    }
    if (scores->columns > TOPKGEN_MAX_WIDTH) {
        return tkg_raise("ValueError", "scores has %" PRId64 " columns, past the limit of %d",
                         scores->columns, TOPKGEN_MAX_WIDTH);
    }
    args->scores = scores->data;
    args->rows = scores->rows;
    args->width = scores->columns;
    args->scores_pitch = scores->pitch;
    return tkg_read_score_type(scores, &args->dtype);
}

bool tkg_read_options(tkg_passed options, const tkg_matrix *scores, topkgen_args *args) {
    const TVMFFIAny *values = options.values;
    return tkg_read_window(options, scores, args) &&
           read_pool_size(&values[TKG_FIELD_pool_size], args) &&
           read_fields(options, TKG_ALL_GROUPS & ~TKG_WINDOW_GROUPS, scores, args) &&
           read_table(values, scores, args) &&
           tkg_read_plan("plan", &values[TKG_FIELD_plan], scores, args) &&
           read_outputs(values, scores, args);
}
