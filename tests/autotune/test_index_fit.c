/* The indexer's fit, on timings that a formula makes up. */
#include "autotune/index_fit.h"
#include "autotune/merge.h"
#include "ops/indexer/gates.h"
#include "support/table_text.h"
#include "tools/common/random.h"

enum { K = 1 << 10, UNTUNED = 10, SMALL = 4, WIDE = 16, NOT_OFFERED = 6 };

/* Routes differ in their stages alone. A time of 0 means that the route is no candidate. */
typedef double model(const tkg_shape *shape, int32_t stages);

static tkg_shape shape_of(int32_t heads, int32_t sharing, int32_t rows, int32_t width) {
    return (tkg_shape){.rows = rows,
                       .width = width,
                       .own = {[TKG_PADDED_HEADS] = heads, [TKG_SHARING_ROWS] = sharing}};
}

static void add_shape(tkg_index_timings *timings, tkg_shape shape, model *time, tkg_random *noise) {
    static const int32_t stages[] = {UNTUNED, SMALL, WIDE, NOT_OFFERED};
    for (int i = 0; i < TKG_COUNT_OF(stages); i++) {
        tkg_index_entry entry = {.shape = shape, .untuned = i == 0};
        entry.us = time(&shape, stages[i]) * (1 + 0.01 * tkg_random_unit(noise));
        cr_assert_eq(tkg_route_parse("wgmma blocks=1 pdl=1", &tkg_indexer, &entry.route),
                     TOPKGEN_OK);
        entry.route.stages = stages[i];
        if (entry.us > 0) cr_assert_eq(tkg_add_index_entry(timings, &entry), TOPKGEN_OK);
    }
}

/* The table as it is read back from its text. */
static tkg_table fitted(model *time, int32_t most_rows, tkg_gain *gain) {
    tkg_index_timings timings = {.head = {.origin = {"A GPU", "sm_90a", .sms = 132}, .epoch = 1}};
    tkg_random noise = {0};
    for (int32_t heads = 32; heads <= 64; heads += 32)
        for (int32_t width = 8 * K; width <= 128 * K; width *= 4) {
            for (int32_t next_n = 1; next_n <= 2; next_n++)
                for (int32_t requests = 1; requests <= 16; requests *= 16)
                    add_shape(&timings, shape_of(heads, next_n, requests * next_n, width), time,
                              &noise);
            add_shape(&timings, shape_of(heads, most_rows, most_rows, width), time, &noise);
        }
    tkg_table table = {.origin = timings.head.origin};
    cr_assert_eq(tkg_index_fit(&timings, &table, gain), TOPKGEN_OK, "%s", topkgen_last_error());
    tkg_index_timings_free(&timings);
    char *text = take_table_text(&table);
    cr_assert_eq(tkg_table_parse("fitted", text, strlen(text), &table), TOPKGEN_OK, "%s", text);
    cr_expect_null(strstr(text, "[planned]"));
    free(text);
    return table;
}

static int32_t stages_for(const tkg_table *table, tkg_shape shape) {
    const tkg_thresholds *thresholds = tkg_thresholds_for(table->parts, &shape);
    tkg_route route;
    for (int gate = 0; gate < TKG_INDEX_GATE_COUNT; gate++)
        if (tkg_gate_route(&tkg_index_gates[gate], thresholds->at[gate],
                           &(tkg_question){.shape = shape}, &route))
            return route.stages;
    return UNTUNED;
}

static double all_alike(const tkg_shape *shape, int32_t stages) {
    (void)stages;
    return (double)shape->width;
}

static double with_three_regimes(const tkg_shape *shape, int32_t stages) {
    const bool is_prefill = shape->own[TKG_SHARING_ROWS] > 2;
    if (stages == SMALL)
        return !is_prefill && shape->rows * shape->width <= INT64_C(64) * K ? 8 : 12;
    if (stages == WIDE) return is_prefill && shape->own[TKG_PADDED_HEADS] == 64 ? 9 : 13;
    if (stages == NOT_OFFERED)
        return is_prefill && shape->own[TKG_PADDED_HEADS] == 32 && shape->width == 8 * K ? 5 : 0;
    return 10;
}

Test(index_fit, noise_opens_no_gate) {
    tkg_gain gain;
    tkg_table table = fitted(all_alike, 4 * K, &gain);
    cr_expect_not(table.parts->has_gates);
    cr_expect(gain.cells == 30 && gain.over_previous == 1);
    tkg_table_free(&table);
}

Test(index_fit, gates_find_each_regime_and_extend_it_to_untimed_shapes) {
    tkg_gain gain;
    tkg_table table = fitted(with_three_regimes, 4 * K, &gain);
    cr_expect(gain.over_previous > 1.05 && gain.from_best < 1.005);
    cr_expect_eq(stages_for(&table, shape_of(64, 1, 3, 5000)), SMALL);
    cr_expect_eq(stages_for(&table, shape_of(32, 2, 2, 100)), SMALL);
    cr_expect_eq(stages_for(&table, shape_of(64, 1, 100, 50000)), UNTUNED);
    cr_expect_eq(stages_for(&table, shape_of(64, 20000, 20000, 1 << 20)), WIDE);
    cr_expect_eq(stages_for(&table, shape_of(32, 4 * K, 4 * K, 8 * K)), NOT_OFFERED);
    cr_expect_eq(stages_for(&table, shape_of(32, 4 * K, 4 * K, 32 * K)), UNTUNED);
    cr_expect_eq(table.parts->common[false].at[3][TKG_MAX_ROWS], 0, "three gates are enough");
    tkg_table_free(&table);
}

Test(index_fit, a_gate_stays_out_of_sizes_where_only_other_calls_were_timed) {
    tkg_gain gain;
    tkg_table table = fitted(with_three_regimes, 4 * K, &gain);
    cr_expect_eq(stages_for(&table, shape_of(64, 100, 100, 8 * K)), UNTUNED);
    tkg_table_free(&table);
}

Test(index_fit, a_narrowed_run_leaves_more_rows_untuned) {
    tkg_gain gain;
    tkg_table table = fitted(with_three_regimes, 512, &gain);
    cr_expect_eq(stages_for(&table, shape_of(64, 512, 512, 32 * K)), WIDE);
    cr_expect_eq(stages_for(&table, shape_of(64, 513, 513, 32 * K)), UNTUNED);
    tkg_table_free(&table);
}

Test(index_fit, a_new_part_replaces_the_old_one_whole) {
    tkg_gain gain;
    tkg_kept kept;
    tkg_table old = fitted(with_three_regimes, 4 * K, &gain);
    tkg_table table = fitted(all_alike, 4 * K, &gain);
    cr_assert_eq(tkg_keep_the_rest(&old, &table, &kept), TOPKGEN_OK);
    cr_expect_eq(stages_for(&table, shape_of(64, 1, 1, 8 * K)), UNTUNED);
    tkg_table_free(&old);
    tkg_table_free(&table);
}
