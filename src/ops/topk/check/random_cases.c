/* Seeded cases over every shape, option and pattern. */
#include "ops/topk/check/cases.h"

enum { MOST_WIDTH = 1 << 18, MOST_ROWS = 128, MOST_CASE_SCORES = 1 << 20 };

static int32_t random_k(tkg_random *random) {
    static const int32_t special[] = {TKG_TOPK_KS};
    if (tkg_random_one_in(random, 2)) return tkg_random_scale(random, 1, TOPKGEN_MAX_K);
    return TKG_RANDOM_ITEM(random, special);
}

static tkg_pattern random_pattern(tkg_random *random, int32_t k) {
    if (tkg_random_one_in(random, 2))
        return (tkg_pattern){.distribution =
                                 tkg_random_between(random, 0, TKG_DISTRIBUTION_COUNT - 1)};
    tkg_pattern pattern = {.shape = tkg_random_between(random, 1, TKG_PATTERN_LAST_WINS)};
    pattern.count = tkg_random_scale(random, 1 + (k / 4), 16 * k);
    pattern.bit = tkg_random_between(random, 0, 20);
    return pattern;
}

static void choose_window(tkg_random *random, tkg_topk_case *item) {
    item->random_lengths = !tkg_random_one_in(random, 4);
    item->starts = tkg_random_one_in(random, 3);
    item->wild = tkg_random_one_in(random, 8);
    if (tkg_random_one_in(random, 2)) item->form = tkg_random_between(random, 0, TKG_FORM_NONE);
    if (item->form != TKG_FORM_SEQ_LENS) return;
    item->next_n = tkg_random_between(random, 1, 4);
    item->compress_ratio = tkg_random_scale(random, 1, 128);
    item->rows += (item->next_n - (item->rows % item->next_n)) % item->next_n;
}

static void choose_outputs(tkg_random *random, tkg_topk_case *item) {
    item->translation = tkg_random_between(random, 0, TKG_TRANSLATE_PAGES);
    if (item->translation == TKG_TRANSLATE_PAGES) {
        item->page_size = 1 << tkg_random_between(random, 0, 8);
        item->row_to_batch = tkg_random_one_in(random, 3);
        item->table_starts = tkg_random_one_in(random, 3);
    }
    if (tkg_random_one_in(random, 6)) {
        item->pool_size = tkg_random_between(random, 2, 5);
        item->token_lens = !tkg_random_one_in(random, 3);
        item->tail = item->token_lens && tkg_random_one_in(random, 2);
    }
    item->out_indices = tkg_random_one_in(random, 6);
    item->out_values = tkg_random_one_in(random, 6);
}

static void choose_layout(tkg_random *random, tkg_topk_case *item) {
    const int32_t pool = item->pool_size ? item->pool_size : 1;
    if (tkg_random_one_in(random, 2)) {
        item->scores_shift = tkg_random_between(random, 0, 7);
        item->scores_pitch = item->width + tkg_random_between(random, 0, 9);
    } else {
        item->scores_pitch = (item->width + 7) / 8 * 8;
    }
    if (tkg_random_one_in(random, 3)) {
        item->out_shift = tkg_random_between(random, 0, 3);
        item->out_pitch = ((item->k + 1) * pool) + tkg_random_between(random, 0, 4);
    }
}

void tkg_choose_topk_options(tkg_random *random, tkg_topk_case *item) {
    choose_window(random, item);
    choose_outputs(random, item);
    choose_layout(random, item);
}

static tkg_topk_case random_case(tkg_random *random, int64_t most_scores) {
    const int32_t budget = most_scores < MOST_CASE_SCORES ? (int32_t)most_scores : MOST_CASE_SCORES;
    const int32_t widest = budget < MOST_WIDTH ? budget : MOST_WIDTH;
    tkg_topk_case item = {.base.few_routes = true, .k = random_k(random)};
    item.width = tkg_random_one_in(random, 12) || item.k > widest
                     ? tkg_random_between(random, 1, item.k)
                     : tkg_random_scale(random, item.k, widest);
    const int32_t most_rows = budget / item.width < MOST_ROWS ? budget / item.width : MOST_ROWS;
    item.rows = tkg_random_between(random, 1, most_rows > 1 ? most_rows : 1);
    item.dtype = tkg_random_one_in(random, 2) ? TOPKGEN_F32 : tkg_random_between(random, 1, 2);
    item.ties = tkg_random_between(random, 0, 1);
    item.zeros = tkg_random_between(random, 0, 1);
    item.pattern = random_pattern(random, item.k);
    tkg_choose_topk_options(random, &item);
    tkg_trim_topk_case(&item.base, most_scores);
    return item;
}

void tkg_add_random_cases(tkg_case_list *list, uint64_t seed, int64_t rows, int64_t most_scores) {
    tkg_random random = tkg_random_for(seed, TKG_KIND_RANDOM);
    while (rows > 0 && !list->out_of_memory) {
        const tkg_topk_case item = random_case(&random, most_scores);
        tkg_add_topk_case(list, TKG_KIND_RANDOM, item);
        rows -= item.rows;
    }
}
