#include "ops/indexer/check/cases.h"

#include <stdio.h>

enum { NARROW = 256, FEW_ROWS = 4, KEYS_TO_A_ROW = 16, MOST_CPU_SCORES = 1 << 18 };

bool tkg_trim_index_case(tkg_case *base, int64_t most_scores) {
    tkg_topk_case *item = (tkg_topk_case *)base;
    const int32_t group = item->next_n ? item->next_n : 1;
    while ((int64_t)item->rows * item->width > most_scores) {
        const bool has_spare_rows = item->rows > FEW_ROWS && item->rows >= 2 * group;
        const bool is_flat = item->width / KEYS_TO_A_ROW > item->rows;
        if (item->width > NARROW && (is_flat || !has_spare_rows)) {
            item->width -= item->width / 2;
            item->k -= item->k / 2;
            item->keep_first /= 2;
            item->keep_last /= 2;
        } else if (has_spare_rows) {
            item->rows = item->rows / group / 2 * group;
        } else {
            break;
        }
    }
    if ((int64_t)item->rows * item->width <= MOST_CPU_SCORES) base->gpu_only = false;
    return true;
}

void tkg_describe_index_case(const tkg_case *base, char text[TKG_CASE_TEXT_SIZE]) {
    const tkg_index_case *item = (const tkg_index_case *)base;
    static const char *const operands[TKG_OPERANDS_COUNT] = {"exact", "tied", "ordered", "normal"};
    (void)snprintf(text, TKG_CASE_TEXT_SIZE, "%d x %d %s %s keys, heads=%d", item->select.rows,
                   item->select.width, operands[item->operands], item->paged ? "paged" : "dense",
                   item->heads);
    tkg_add_word(text, item->nans, "nan");
    tkg_add_word(text, item->windows == TKG_WINDOWS_CAUSAL, "causal");
    tkg_add_word(text, item->windows == TKG_WINDOWS_AT_END, "at-end");
    tkg_add_number(text, "requests", item->requests);
    tkg_add_number(text, "workspace_rows", item->workspace_rows);
    tkg_add_word(text, item->planned, "plan");
    tkg_add_number(text, "q_gap", item->q_gap);
    tkg_add_number(text, "weights_gap", item->weights_gap);
    tkg_add_number(text, "key_table_gap", item->key_table_gap);
    tkg_add_number(text, "page_gap", item->page_gap);
    tkg_describe_topk_options(&item->select, text);
}
