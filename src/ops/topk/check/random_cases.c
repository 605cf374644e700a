/* Seeded cases over every shape, option and pattern. */
#include "ops/topk/check/cases.h"

enum { MOST_WIDTH = 1 << 18, MOST_ROWS = 128, MOST_CASE_SCORES = 1 << 20 };
enum { MOST_SHORT_WIDTH = 1024, MOST_SHORT_ROWS = 700, USUAL_LARGE_K = 20000 };

static int32_t random_k(tkg_random *random) {
    static const int32_t special[] = {TKG_TOPK_KS};
    if (tkg_random_one_in(random, 10))
        return tkg_random_scale(random, TOPKGEN_MAX_K,
                                tkg_random_one_in(random, 4) ? MOST_WIDTH / 2 : USUAL_LARGE_K);
    if (tkg_random_one_in(random, 2)) return tkg_random_scale(random, 1, TOPKGEN_MAX_K);
    return TKG_RANDOM_ITEM(random, special);
}

static tkg_pattern special_pattern(tkg_random *random, int32_t k) {
    static const tkg_pattern_shape shapes[] = {TKG_PATTERN_FLOOD, TKG_PATTERN_SPRINKLED,
                                               TKG_PATTERN_SPECIALS};
    tkg_pattern pattern = {.shape = TKG_RANDOM_ITEM(random, shapes)};
    pattern.count = tkg_random_between(random, 0, (pattern.shape == TKG_PATTERN_FLOOD ? 2 : 8) * k);
    pattern.turn = tkg_random_between(random, 0, 3);
    return pattern;
}

static tkg_pattern random_pattern(tkg_random *random, const tkg_topk_case *item) {
    const int32_t k = item->k;
    if ((item->smallest || item->nan || item->drop_masked) && tkg_random_one_in(random, 2))
        return special_pattern(random, k);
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
        if (tkg_random_one_in(random, 8)) item->table_pitch = TOPKGEN_SAME_ROW;
        item->row_to_batch = tkg_random_one_in(random, 3);
        item->table_starts = tkg_random_one_in(random, 3);
    }
    if (tkg_random_one_in(random, 6)) {
        item->pool_size = tkg_random_between(random, 2, 5);
        item->token_lens = !tkg_random_one_in(random, 3);
        item->tail = item->token_lens && tkg_random_one_in(random, 2);
    }
    item->far = item->translation != TKG_TRANSLATE_NONE && tkg_random_one_in(random, 5);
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

static void choose_kept_ends(tkg_random *random, tkg_topk_case *item) {
    const int32_t kept =
        tkg_random_one_in(random, 4) ? item->k : tkg_random_scale(random, 1, item->k);
    const int32_t firsts[] = {0, kept, kept / 2, tkg_random_between(random, 0, kept)};
    item->keep_first = TKG_RANDOM_ITEM(random, firsts);
    item->keep_last = kept - item->keep_first;
}

static void choose_full_options(tkg_random *random, tkg_topk_case *item) {
    item->order = tkg_random_between(random, 0, 1);
    item->nan = tkg_random_between(random, 0, 1);
    item->smallest = tkg_random_one_in(random, 3);
    item->drop_masked = tkg_random_one_in(random, 3);
    if (tkg_random_one_in(random, 3)) choose_kept_ends(random, item);
    item->out_int64 = tkg_random_one_in(random, 3);
    item->out_counts = tkg_random_one_in(random, 3);
    item->out_values |= tkg_random_one_in(random, 3);
    if (item->translation == TKG_TRANSLATE_PAGES && tkg_random_one_in(random, 2))
        item->page_stride = item->page_size + tkg_random_scale(random, 1, 1 << 30);
}

void tkg_choose_topk_options(tkg_random *random, tkg_topk_case *item) {
    choose_window(random, item);
    choose_outputs(random, item);
    choose_layout(random, item);
    if (tkg_random_one_in(random, 2)) choose_full_options(random, item);
}

static void choose_short_rows(tkg_random *random, tkg_topk_case *item) {
    item->k = tkg_random_scale(random, 1, tkg_random_one_in(random, 5) ? MOST_SHORT_WIDTH : 32);
    item->width = tkg_random_one_in(random, 3) ? 1 << tkg_random_between(random, 3, 10)
                                               : tkg_random_scale(random, 1, MOST_SHORT_WIDTH);
    item->rows = tkg_random_between(random, 1, MOST_SHORT_ROWS);
    item->least_rows = tkg_random_scale(random, 3, 20);
}

static void choose_any_shape(tkg_random *random, tkg_topk_case *item, int64_t most_scores) {
    const int32_t budget = most_scores < MOST_CASE_SCORES ? (int32_t)most_scores : MOST_CASE_SCORES;
    const int32_t widest = budget < MOST_WIDTH ? budget : MOST_WIDTH;
    item->k = random_k(random);
    item->width = tkg_random_one_in(random, 12) || item->k > widest
                      ? tkg_random_between(random, 1, item->k < widest ? item->k : widest)
                      : tkg_random_scale(random, item->k, widest);
    const int32_t most_rows = budget / item->width < MOST_ROWS ? budget / item->width : MOST_ROWS;
    item->rows = tkg_random_between(random, 1, most_rows > 1 ? most_rows : 1);
}

static tkg_topk_case random_case(tkg_random *random, int64_t most_scores) {
    tkg_topk_case item = {.base.few_routes = true};
    if (tkg_random_one_in(random, 4))
        choose_short_rows(random, &item);
    else
        choose_any_shape(random, &item, most_scores);
    item.dtype = tkg_random_one_in(random, 2) ? TOPKGEN_F32 : tkg_random_between(random, 1, 2);
    item.ties = tkg_random_between(random, 0, 1);
    item.zeros = tkg_random_between(random, 0, 1);
    tkg_choose_topk_options(random, &item);
    if (tkg_random_one_in(random, 16)) item.scores_pitch = TOPKGEN_SAME_ROW;
    item.pattern = random_pattern(random, &item);
    tkg_trim_topk_case(&item.base, most_scores);
    return item;
}

void tkg_add_random_cases(tkg_case_list *list, uint64_t seed, int64_t rows, int64_t most_scores) {
    tkg_random random = tkg_random_for(seed, TKG_KIND_RANDOM);
    while (rows > 0 && !list->out_of_memory) {
        const tkg_topk_case item = random_case(&random, most_scores);
        tkg_add_topk_case(list, TKG_KIND_RANDOM, item);
        /* Short rows are cheap, and must not crowd out the others. */
        rows -= item.rows > MOST_ROWS ? MOST_ROWS / 4 : item.rows;
    }
}
