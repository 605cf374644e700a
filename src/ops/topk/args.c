#include "ops/topk/args.h"

#include <inttypes.h>

#include "core/error.h"
#include "ops/topk/fields.h"

enum { MAX_COLUMNS = 1 << 24 };

#define ASSERT_TYPE(member, kind, ...)                                                             \
    _Static_assert(_Generic(((topkgen_args *)NULL)->member,                                        \
                       int32_t: TKG_IS_SCALAR(kind),                                               \
                       int64_t: (kind) == TKG_NUMBER || (kind) == TKG_SWITCH,                      \
                       const int32_t *: TKG_IS_INPUT(kind),                                        \
                       default: TKG_IS_OUTPUT(kind)),                                              \
                   #member " is listed as a kind that its type cannot hold");
TKG_TOPK_FIELDS(ASSERT_TYPE)

topkgen_status tkg_copy_args(const topkgen_args *given, topkgen_args *copy) {
    return tkg_copy_sized("args", given, TKG_END_OF(topkgen_args, out_pitch), copy, sizeof *copy);
}

static topkgen_status check_shape(const topkgen_args *args) {
    TKG_TRY(tkg_check_range("rows", args->rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("width", args->width, 0, TOPKGEN_MAX_WIDTH));
    TKG_TRY(tkg_check_range("k", args->k, 1, TOPKGEN_MAX_WIDTH));
    return tkg_check_range("dtype", args->dtype, TOPKGEN_F32, TOPKGEN_F16);
}

/* Checks each option of these groups by itself, and fills in its default. */
TKG_FIELD_INLINE topkgen_status check_fields(topkgen_args *args, int groups) {
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (!(field->group & groups) || field->own_check) {
            continue;
        }
        switch (field->kind) {
        case TKG_NUMBER:
        case TKG_SWITCH:
        case TKG_CHOICE:
            TKG_TRY(tkg_check_range(field->name, tkg_field_number(args, field), 0, field->most));
            if (field->fallback != 0 && tkg_field_number(args, field) == 0) {
                tkg_set_field_number(args, field, field->fallback);
            }
            break;
        case TKG_PER_ROW:
        case TKG_PER_REQUEST:
        case TKG_SCHEDULE:
            TKG_TRY(tkg_check_aligned(field->name, tkg_field_array(args, field), sizeof(int32_t)));
            break;
        case TKG_PAGE_TABLE:
        case TKG_OUT_INDICES:
        case TKG_OUT_VALUES:
        case TKG_OUT_COUNTS:
            break; /* matrices are checked once their shape is known */
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_check_window(topkgen_args *args) {
    TKG_REFUSE_IF(args->lengths && args->row_ends, "lengths and row_ends exclude each other");
    TKG_REFUSE_IF(args->seq_lens && (args->lengths || args->row_ends),
                  "%s and seq_lens exclude each other", args->lengths ? "lengths" : "row_ends");
    TKG_TRY(check_fields(args, TKG_WINDOW_GROUPS));
    /* An empty array may well be NULL. */
    if (args->rows > 0 && !args->seq_lens) {
        TKG_REFUSE_IF(args->next_n > 1, "next_n needs seq_lens");
        TKG_REFUSE_IF(args->compress_ratio > 1, "compress_ratio needs seq_lens");
    }
    TKG_REFUSE_IF(args->next_n > 1 && args->rows % args->next_n != 0,
                  "rows (%" PRId64 ") is not a multiple of next_n (%d)", args->rows, args->next_n);
    return TOPKGEN_OK;
}

static topkgen_status check_ranking(topkgen_args *args) {
    TKG_TRY(check_fields(args, TKG_GROUP_RANKING));
    TKG_REFUSE_IF(args->keep_first + args->keep_last > args->k,
                  "keep_first (%d) and keep_last (%d) add up to more than k (%d)", args->keep_first,
                  args->keep_last, args->k);
    return TOPKGEN_OK;
}

/* As tkg_check_matrix(), for an input whose rows may all be the first one. */
static inline topkgen_status check_input(const char *name, const char *pitch_name,
                                         const void *pointer, size_t element, int64_t rows,
                                         int64_t columns, int64_t *pitch, tkg_region *covered) {
    const bool repeats = *pitch == TOPKGEN_SAME_ROW;
    int64_t packed = 0;
    return tkg_check_matrix(name, pitch_name, pointer, element, repeats ? rows > 0 : rows, columns,
                            repeats ? &packed : pitch, covered);
}

static topkgen_status check_pools(topkgen_args *args) {
    TKG_TRY(tkg_check_range("pool_size", args->pool_size, 0, INT32_MAX));
    TKG_TRY(check_fields(args, TKG_GROUP_POOLS));
    TKG_REFUSE_IF(args->token_lens && args->pool_size == 0, "token_lens needs pool_size");
    args->pool_size += args->pool_size == 0;
    TKG_REFUSE_IF((args->width + 1) * args->pool_size > INT32_MAX,
                  "pool_size is %d: (width + 1) * pool_size exceeds the limit of %d tokens",
                  args->pool_size, INT32_MAX);
    TKG_REFUSE_IF(args->pool_size > 1 && (int64_t)(args->k + 1) * args->pool_size > MAX_COLUMNS,
                  "pool_size is %d: (k + 1) * pool_size exceeds the limit of %d columns",
                  args->pool_size, MAX_COLUMNS);
    return TOPKGEN_OK;
}

static topkgen_status check_translation(topkgen_args *args, tkg_region *table) {
    TKG_TRY(check_fields(args, TKG_GROUP_OFFSETS));
    *table = (tkg_region){0};
    if (!args->page_table) {
        if (args->rows > 0) {
            TKG_REFUSE_IF(args->row_to_batch, "row_to_batch needs page_table");
            TKG_REFUSE_IF(args->table_starts, "table_starts needs page_table");
            TKG_REFUSE_IF(args->page_stride, "page_stride needs page_table");
            TKG_REFUSE_IF(args->table_rows > 0 && args->table_width > 0,
                          "page_table is NULL, but table_rows and table_width are set");
        }
        return TOPKGEN_OK;
    }
    TKG_REFUSE_IF(args->offsets, "offsets and page_table exclude each other");
    const int32_t max_page_size = tkg_fields[TKG_FIELD_page_size].most;
    TKG_REFUSE_IF(args->page_size < 1 || args->page_size > max_page_size ||
                      (args->page_size & (args->page_size - 1)) != 0,
                  "page_size is %" PRId64 ", but must be a power of two from 1 to %d",
                  args->page_size, max_page_size);
    TKG_TRY(check_fields(args, TKG_GROUP_PAGES));
    if (args->page_stride == 0) args->page_stride = args->page_size;
    TKG_REFUSE_IF(args->page_stride < args->page_size,
                  "page_stride is %" PRId64 ", less than the page_size of %" PRId64,
                  args->page_stride, args->page_size);
    TKG_TRY(tkg_check_range("table_rows", args->table_rows, 0, INT32_MAX));
    TKG_TRY(tkg_check_range("table_width", args->table_width, 0, INT32_MAX));
    return check_input("page_table", "table_pitch", args->page_table, sizeof(int32_t),
                       args->table_rows, args->table_width, &args->table_pitch, table);
}

static int64_t columns_of(const topkgen_args *args) {
    const int64_t pool_size = args->pool_size > 0 ? args->pool_size : 1;
    return (args->k * pool_size) + (args->token_lens ? pool_size - 1 : 0);
}

static topkgen_status check_arrays(topkgen_args *args, tkg_region regions[TKG_REGIONS]) {
    const int64_t rows = args->rows;
    const int64_t columns = columns_of(args);
    const size_t score_bytes = tkg_score_bytes(args->dtype);
    TKG_REFUSE_IF(!args->out && !args->out_int64 && rows > 0, "out is NULL");
    TKG_REFUSE_IF(args->out && args->out_int64, "out and out_int64 exclude each other");
    TKG_TRY(check_fields(args, TKG_GROUP_HINTS | TKG_GROUP_OUTPUT));
    TKG_TRY(check_input("scores", "scores_pitch", args->scores, score_bytes, rows, args->width,
                        &args->scores_pitch, &regions[TKG_REGION_SCORES]));
    tkg_region *covered = regions;
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (id == TKG_FIELD_out && args->out_int64) {
            TKG_TRY(tkg_check_matrix("out_int64", "out_pitch", args->out_int64, sizeof(int64_t),
                                     rows, columns, &args->out_pitch, covered++));
        } else if (field->kind == TKG_OUT_COUNTS) {
            TKG_TRY(tkg_check_matrix(field->name, field->name, tkg_field_array(args, field),
                                     sizeof(int32_t), rows > 0, rows, &(int64_t){0}, covered++));
        } else if (TKG_IS_OUTPUT(field->kind)) {
            const bool values = field->kind == TKG_OUT_VALUES;
            TKG_TRY(tkg_check_matrix(field->name, field->pitch_name, tkg_field_array(args, field),
                                     values ? score_bytes : sizeof(int32_t), rows,
                                     values ? args->k : columns, tkg_field_pitch(args, field),
                                     covered++));
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_check_fields(topkgen_args *args, tkg_region regions[TKG_REGIONS]) {
    TKG_TRY(check_shape(args));
    TKG_TRY(check_ranking(args));
    TKG_TRY(tkg_check_window(args));
    TKG_TRY(check_pools(args));
    TKG_TRY(check_translation(args, &regions[TKG_REGION_PAGE_TABLE]));
    TKG_TRY(check_arrays(args, regions));
    return tkg_check_workspace(args->workspace, args->workspace_bytes,
                               &regions[TKG_REGION_WORKSPACE]);
}

static int64_t entries_of(const topkgen_args *args, tkg_field_kind kind) {
    if (kind == TKG_SCHEDULE) return args->rows > 0 ? (args->rows + 1) * 2 : 0;
    return kind == TKG_PER_REQUEST ? args->rows / args->next_n : args->rows;
}

topkgen_status tkg_check_row_arrays(const topkgen_args *args, const tkg_region *written,
                                    int count) {
    for (const tkg_region *output = written; output < written + count; output++) {
        if (output->rows == 0) continue;
#pragma GCC unroll TKG_FIELD_COUNT
        for (int id = 0; id < TKG_FIELD_COUNT; id++) {
            const tkg_field *field = &tkg_fields[id];
            if (!TKG_IS_INPUT(field->kind) || field->kind == TKG_PAGE_TABLE) continue;
            const int32_t *array = tkg_field_array(args, field);
            if (!array) continue;
            const tkg_region input =
                tkg_ints_region(field->name, array, entries_of(args, field->kind));
            TKG_REFUSE_IF(tkg_overlap(output, &input), "%s overlaps %s", output->name, input.name);
        }
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_check_args(const topkgen_args *given, topkgen_args *checked) {
    tkg_region regions[TKG_REGIONS];
    TKG_TRY(tkg_copy_args(given, checked));
    TKG_TRY(tkg_check_fields(checked, regions));
    TKG_REFUSE_IF(!checked->scores && checked->rows > 0 && checked->width > 0, "scores is NULL");
    TKG_TRY(tkg_check_overlaps(regions, TKG_WRITTEN_REGIONS, TKG_REGIONS));
    return tkg_check_row_arrays(checked, regions, TKG_WRITTEN_REGIONS);
}

/* Copies the shape and the options of these groups. The others take their defaults. */
TKG_FIELD_INLINE void copy_part(const topkgen_args *all, int groups, topkgen_args *part) {
    *part = (topkgen_args){.size = sizeof *all,
                           .rows = all->rows,
                           .width = all->width,
                           .scores_pitch = all->width,
                           .dtype = all->dtype,
                           .k = all->k,
                           .pool_size = 1};
#pragma GCC unroll TKG_FIELD_COUNT
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (field->group & groups) {
            memcpy((char *)part + field->offset, (const char *)all + field->offset, field->bytes);
        } else if (field->fallback != 0) {
            tkg_set_field_number(part, field, field->fallback);
        }
    }
}

topkgen_status tkg_check_shape_args(const topkgen_args *given, topkgen_args *checked) {
    topkgen_args all;
    TKG_TRY(tkg_copy_args(given, &all));
    copy_part(&all, 0, checked);
    return check_shape(checked);
}

topkgen_status tkg_check_plan_args(const topkgen_args *given, const int32_t *plan,
                                   topkgen_args *checked) {
    topkgen_args all;
    TKG_TRY(tkg_copy_args(given, &all));
    copy_part(&all, TKG_WINDOW_GROUPS, checked);
    TKG_TRY(check_shape(checked));
    TKG_TRY(tkg_check_window(checked));
    TKG_REFUSE_IF(!plan && all.rows > 0, "plan is NULL");
    TKG_TRY(tkg_check_aligned("plan", plan, sizeof(int32_t)));
    const tkg_region written = tkg_ints_region("plan", plan, entries_of(checked, TKG_SCHEDULE));
    TKG_TRY(tkg_check_row_arrays(checked, &written, 1));
    checked->plan = plan;
    return TOPKGEN_OK;
}

int64_t topkgen_columns(const topkgen_args *args) {
    topkgen_args copy;
    return tkg_copy_args(args, &copy) == TOPKGEN_OK && copy.k > 0 ? columns_of(&copy) : 0;
}
