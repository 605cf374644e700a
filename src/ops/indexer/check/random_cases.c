/* Seeded cases over every shape, layout and option. */
#include "ops/indexer/check/cases.h"

enum { MOST_WIDTH = 1 << 13, MOST_ROWS = 200, MOST_CASE_SCORES = 1 << 15, MOST_NEXT_N = 9 };

static int32_t at_times(tkg_random *random, int32_t most) {
    return tkg_random_one_in(random, 3) ? tkg_random_scale(random, 1, most) : 0;
}

static void choose_requests(tkg_random *random, tkg_index_case *item) {
    tkg_topk_case *select = &item->select;
    const bool by_tokens = select->form == TKG_FORM_SEQ_LENS;
    if (by_tokens || (item->paged && tkg_random_one_in(random, 2))) {
        select->next_n = tkg_random_between(random, 1, MOST_NEXT_N);
        select->rows = (select->rows + select->next_n - 1) / select->next_n * select->next_n;
    } else {
        item->requests = tkg_random_scale(random, 1, select->rows);
    }
    if (item->paged) select->row_to_batch = tkg_random_one_in(random, 2);
    if (by_tokens || select->form == TKG_FORM_NONE || tkg_random_one_in(random, 2)) return;
    item->windows = TKG_WINDOWS_CAUSAL;
    select->starts = !item->paged;
}

static tkg_index_case random_case(tkg_random *random, int64_t most_scores) {
    static const int32_t usual_heads[] = {32, 64};
    tkg_index_case item = {.select.base.few_routes = true};
    tkg_topk_case *select = &item.select;
    select->rows = tkg_random_scale(random, 2, MOST_ROWS);
    select->width = tkg_random_scale(random, 16, MOST_WIDTH);
    select->k = tkg_random_scale(
        random, 1, tkg_random_one_in(random, 8) ? 2 * select->width : select->width / 2);
    select->ties = tkg_random_between(random, 0, 1);
    select->zeros = tkg_random_between(random, 0, 1);
    tkg_choose_topk_options(random, select);
    item.heads = tkg_random_one_in(random, 2) ? TKG_RANDOM_ITEM(random, usual_heads)
                                              : tkg_random_between(random, 1, TOPKGEN_MAX_HEADS);
    item.operands = tkg_random_between(random, 0, TKG_OPERANDS_COUNT - 1);
    item.nans = tkg_random_one_in(random, select->nan || select->drop_masked ? 2 : 6);
    item.paged = !tkg_random_one_in(random, 3);
    choose_requests(random, &item);
    item.planned = tkg_random_one_in(random, 8);
    item.q_gap = INT64_C(16) * at_times(random, 9);
    item.weights_gap = at_times(random, 9);
    item.key_table_gap = at_times(random, 9);
    item.page_gap = INT64_C(16) * at_times(random, 99);
    tkg_trim_index_case(&select->base,
                        most_scores < MOST_CASE_SCORES ? most_scores : MOST_CASE_SCORES);
    item.workspace_rows = at_times(random, select->rows);
    return item;
}

void tkg_add_random_index_cases(tkg_case_list *list, uint64_t seed, int64_t rows,
                                int64_t most_scores) {
    tkg_random random = tkg_random_for(seed, TKG_INDEX_KIND_RANDOM);
    while (rows > 0 && !list->out_of_memory) {
        const tkg_index_case item = random_case(&random, most_scores);
        tkg_add_index_case(list, TKG_INDEX_KIND_RANDOM, item);
        rows -= item.select.rows;
    }
}
