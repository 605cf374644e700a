#include "ops/topk/check/cases.h"

#include <stdio.h>

/* What a row costs however short it is, in scores. */
enum { ROW_COST = 16384 };

bool tkg_trim_topk_case(tkg_case *base, int64_t most_scores) {
    tkg_topk_case *item = (tkg_topk_case *)base;
    if (item->width > 8 * most_scores) return false;
    const int64_t most_rows = most_scores / (item->width > ROW_COST ? item->width : ROW_COST);
    if (item->spare && most_rows < item->rows) return false;
    /* Listed lengths are the point of their case, and a request's rows stay together. */
    const int64_t group = item->next_n ? item->next_n : 1;
    int64_t rows = most_rows > item->length_count ? most_rows : item->length_count;
    if (rows < item->least_rows) rows = item->least_rows;
    rows = rows > group ? rows / group * group : group;
    if (rows < item->rows) item->rows = (int32_t)rows;
    return true;
}

void tkg_describe_topk_case(const tkg_case *base, char text[TKG_CASE_TEXT_SIZE]) {
    const tkg_topk_case *item = (const tkg_topk_case *)base;
    static const char *const dtypes[] = {"fp32", "bf16", "fp16"};
    (void)snprintf(text, TKG_CASE_TEXT_SIZE, "%d x %d %s %s,", item->rows, item->width,
                   tkg_pattern_name(&item->pattern), dtypes[item->dtype]);
    tkg_describe_topk_options(item, text);
}

static void add_pitch(char *text, const char *name, int64_t pitch, const char *if_same_row) {
    if (pitch == TOPKGEN_SAME_ROW)
        tkg_add_word(text, true, if_same_row);
    else
        tkg_add_number(text, name, pitch);
}

void tkg_describe_topk_options(const tkg_topk_case *item, char text[TKG_CASE_TEXT_SIZE]) {
    static const char *const forms[] = {"lengths", "row_ends", "seq_lens", "no-lengths"};
    tkg_add_number(text, "k", item->k);
    tkg_add_word(text, true, forms[item->form]);
    tkg_add_number(text, "next_n", item->next_n);
    tkg_add_number(text, "compress_ratio", item->compress_ratio);
    tkg_add_word(text, item->starts, "row_starts");
    tkg_add_word(text, item->ties == TOPKGEN_TIES_HIGH, "ties=high");
    tkg_add_word(text, item->zeros == TOPKGEN_ZEROS_ORDERED, "zeros=ordered");
    tkg_add_word(text, item->order == TOPKGEN_ORDER_SCORE, "order=score");
    tkg_add_word(text, item->smallest, "smallest");
    tkg_add_word(text, item->nan == TOPKGEN_NAN_HIGH, "nan=high");
    tkg_add_word(text, item->drop_masked, "drop_masked");
    tkg_add_number(text, "keep_first", item->keep_first);
    tkg_add_number(text, "keep_last", item->keep_last);
    tkg_add_word(text, item->wild, "wild");
    tkg_add_word(text, item->far, "far");
    tkg_add_word(text, item->translation == TKG_TRANSLATE_OFFSETS, "offsets");
    tkg_add_word(text, item->translation == TKG_TRANSLATE_PAGES, "paged");
    tkg_add_number(text, "page_size", item->page_size);
    tkg_add_number(text, "page_stride", item->page_stride);
    tkg_add_word(text, item->row_to_batch, "row_to_batch");
    tkg_add_word(text, item->table_starts, "table_starts");
    tkg_add_number(text, "pool_size", item->pool_size);
    tkg_add_word(text, item->token_lens, "token_lens");
    tkg_add_word(text, item->tail == TOPKGEN_TAIL_FIXED, "tail=fixed");
    tkg_add_word(text, item->out_indices, "out_indices");
    tkg_add_word(text, item->out_values, "out_values");
    tkg_add_word(text, item->out_int64, "out_int64");
    tkg_add_word(text, item->out_counts, "out_counts");
    add_pitch(text, "scores_pitch", item->scores_pitch, "scores_pitch=same-row");
    tkg_add_number(text, "out_pitch", item->out_pitch);
    add_pitch(text, "table_pitch", item->table_pitch, "table_pitch=same-row");
    tkg_add_number(text, "scores_shift", item->scores_shift);
    tkg_add_number(text, "out_shift", item->out_shift);
}
