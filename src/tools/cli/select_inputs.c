#include "tools/cli/select_inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/options.h"
#include "tools/common/csv_integers.h"
#include "topkgen.h"

static bool choose_dtype(tkg_select_inputs *inputs, bool bf16) {
    const tkg_npy *npy = &inputs->scores;
    const tkg_npy_header *header = &npy->header;
    char type[TKG_NPY_TEXT];
    tkg_npy_type_name(header, type);
    bool may_be_bf16 = header->size == 2 && strchr("uiV", header->kind);
    if (bf16) {
        inputs->dtype = TOPKGEN_BF16;
        return may_be_bf16 ||
               tkg_npy_refuse(npy, "it holds %s, but --bf16 reads bits saved as uint16 or int16",
                              type);
    }
    if (may_be_bf16)
        return tkg_npy_refuse(
            npy, "it holds %s, not floats; if those are bfloat16 bits, add --bf16", type);
    if (header->kind != 'f' || (header->size != 2 && header->size != 4 && header->size != 8))
        return tkg_npy_refuse(npy, "it holds %s, but scores must be float16, float32 or float64",
                              type);
    inputs->dtype = header->size == 2 ? TOPKGEN_F16 : TOPKGEN_F32;
    if (header->size == 8)
        tkg_cli_notice("%s: narrowing float64 to float32; scores that round alike will tie",
                       npy->name);
    return true;
}

static bool check_scores_shape(const tkg_npy *npy, int64_t next_n) {
    if (npy->header.dims == 0)
        return tkg_npy_refuse(npy, "it holds one number, not a row of scores");
    if (npy->width > TOPKGEN_MAX_WIDTH)
        return tkg_npy_refuse(npy, "its rows have %" PRId64 " scores; the limit is %d", npy->width,
                              TOPKGEN_MAX_WIDTH);
    if (npy->rows > INT32_MAX)
        return tkg_npy_refuse(npy, "it has %" PRId64 " rows; the limit is %d", npy->rows,
                              INT32_MAX);
    if (next_n && npy->rows % next_n != 0)
        return tkg_npy_refuse(npy, "its %" PRId64 " rows are not a multiple of --next-n %" PRId64,
                              npy->rows, next_n);
    return true;
}

static int without_ones(const int64_t *shape, int dims, int64_t *kept) {
    int count = 0;
    for (int dim = 0; dim < dims; dim++)
        if (shape[dim] != 1) kept[count++] = shape[dim];
    return count;
}

/* Given equal counts: a flat list pairs with any layout, but (2, 3) with (3, 2) is a mistake. */
static bool layouts_agree(const int64_t *shape, int dims, const tkg_npy_header *scores) {
    int64_t own[TKG_NPY_MAX_DIMS], rows[TKG_NPY_MAX_DIMS];
    int own_dims = without_ones(shape, dims, own);
    int row_dims = without_ones(scores->shape, scores->dims - 1, rows);
    if (own_dims <= 1 || row_dims <= 1) return true;
    return own_dims == row_dims && memcmp(own, rows, (size_t)own_dims * sizeof *own) == 0;
}

static bool check_array_shape(const tkg_select_request *request, int array, const tkg_npy *npy,
                              const tkg_npy *scores, size_t header_line) {
    const tkg_npy_header *header = &npy->header;
    bool is_table = tkg_fields[array].kind == TKG_PAGE_TABLE;
    bool per_request = tkg_fields[array].kind == TKG_PER_REQUEST && request->args.next_n > 1;
    if (is_table && request->paths[TKG_FIELD_row_to_batch]) return true;
    int64_t wanted = per_request ? scores->rows / request->args.next_n : scores->rows;
    if ((is_table ? npy->rows : header->count) == wanted &&
        (per_request || layouts_agree(header->shape, header->dims - is_table, &scores->header)))
        return true;

    char shape[TKG_NPY_TEXT], scores_shape[TKG_NPY_TEXT], note[TKG_NPY_TEXT] = "";
    if (header_line)
        snprintf(note, sizeof note, "; line %zu has no number, and was taken for a header",
                 header_line);
    return tkg_npy_refuse(
        npy,
        "its shape %s does not match the scores' %s: %s needs one %s for each of %" PRId64
        " %s%s%s",
        tkg_npy_shape_name(header->shape, header->dims, shape),
        tkg_npy_shape_name(scores->header.shape, scores->header.dims, scores_shape),
        tkg_fields[array].flag, is_table ? "row" : "entry", wanted,
        per_request ? "requests" : "rows", is_table ? ", or --row-to-batch" : "", note);
}

static bool starts_as_npy(FILE *file) {
    return ungetc(getc(file), file) == (unsigned char)TKG_NPY_MAGIC[0];
}

/* Describes the integers in `npy`, as if NumPy had saved them. */
static bool read_text(tkg_npy *npy, const tkg_field *field, int64_t rows, tkg_integers *text) {
    const bool is_table = field->kind == TKG_PAGE_TABLE;
    const char *name = field->flag + strlen("--");
    if ((is_table ? tkg_read_integer_table(npy->file, text)
                  : tkg_read_integer_list(npy->file, name, text)) != TOPKGEN_OK)
        return tkg_npy_refuse(npy, "%s", topkgen_last_error());
    /* pandas heads a column that has no name with 0. */
    if (field->kind == TKG_PER_ROW && text->columns == 1 && text->count == rows + 1 &&
        text->values[0] == 0)
        return tkg_npy_refuse(npy,
                              "it holds %" PRId64 " integers for %" PRId64
                              " rows; if its first 0 is a header, remove it",
                              text->count, rows);
    npy->header = (tkg_npy_header){.kind = 'i',
                                   .size = sizeof *text->values,
                                   .dims = 1,
                                   .shape = {text->count},
                                   .count = text->count};
    npy->width = text->columns;
    npy->rows = text->columns ? text->count / text->columns : 0;
    if (is_table || (npy->rows > 1 && npy->width > 1)) {
        npy->header.dims = 2;
        npy->header.shape[0] = npy->rows;
        npy->header.shape[1] = npy->width;
    }
    return true;
}

static int32_t *read_array(const tkg_select_request *request, int array, tkg_npy *npy,
                           const tkg_npy *scores) {
    /* Where the call clamps to the row, any value beyond int32 acts as the nearest within. */
    const bool saturate = tkg_fields[array].clamped;
    if (!tkg_npy_open_file(npy, request->paths[array])) return NULL;
    const bool is_npy = starts_as_npy(npy->file);
    tkg_integers text = {0};
    int32_t *values = NULL;
    if ((is_npy ? tkg_npy_adopt(npy, npy->file, npy->name)
                : read_text(npy, &tkg_fields[array], scores->rows, &text)) &&
        check_array_shape(request, array, npy, scores, text.header_line))
        values =
            is_npy ? tkg_npy_read_int32(npy, saturate) : tkg_npy_narrow(npy, text.values, saturate);
    free(text.values);
    return values;
}

static bool load_array(const tkg_select_request *request, int array, tkg_select_inputs *inputs) {
    tkg_npy npy;
    inputs->arrays[array] = read_array(request, array, &npy, &inputs->scores);
    inputs->counts[array] = npy.header.count;
    if (tkg_fields[array].kind == TKG_PAGE_TABLE) {
        inputs->table_rows = npy.rows;
        inputs->table_width = npy.width;
    }
    tkg_npy_close(&npy);
    return inputs->arrays[array] != NULL;
}

bool tkg_open_inputs(const tkg_select_request *request, tkg_select_inputs *inputs) {
    *inputs = (tkg_select_inputs){0};
    if (!tkg_npy_open(&inputs->scores, request->scores) ||
        !check_scores_shape(&inputs->scores, request->args.next_n) ||
        !choose_dtype(inputs, request->bf16))
        return false;
    inputs->scores.threads = (int)request->threads;
    for (int array = 0; array < TKG_FIELD_COUNT; array++)
        if (TKG_IS_INPUT(tkg_fields[array].kind) && request->paths[array] &&
            !load_array(request, array, inputs))
            return false;
    return true;
}

void tkg_close_inputs(tkg_select_inputs *inputs) {
    tkg_npy_close(&inputs->scores);
    for (int array = 0; array < TKG_FIELD_COUNT; array++)
        free(inputs->arrays[array]);
}

bool tkg_read_scores(tkg_select_inputs *inputs, int64_t rows, void *scores) {
    if (!tkg_npy_read_rows(&inputs->scores, rows, scores)) return false;
    if (inputs->scores.header.size != sizeof(double)) return true;
    for (int64_t i = 0; i < rows * inputs->scores.width; i++) {
        double wide;
        memcpy(&wide, (char *)scores + i * sizeof wide, sizeof wide);
        float narrow = (float)wide;
        memcpy((char *)scores + i * sizeof narrow, &narrow, sizeof narrow);
    }
    return true;
}
