#include <string.h>

#include "autotune/fit.h"
#include "autotune/ladder.h"
#include "core/route_text.h"
#include "support/table_text.h"
#include "tools/common/random.h"

static tkg_timings read_timings(const char *path) {
    tkg_timings timings;
    cr_assert_eq(tkg_timings_read(path, &timings), TOPKGEN_OK, "%s", topkgen_last_error());
    return timings;
}

Test(fit, synthetic_timings_give_the_rules_that_they_call_for) {
    tkg_timings timings = read_timings(FIXTURES "/synthetic-timings.csv");
    tkg_table table;
    cr_assert_eq(tkg_fit(&timings, &table), TOPKGEN_OK);
    const tkg_gain gain = tkg_section_gain(&timings, table.parts, (tkg_class){512, 32, false});
    cr_expect_eq(gain.cells, 7);
    cr_expect_float_eq(gain.over_previous, pow(2, 1.0 / 7), 0.002);
    cr_expect(gain.from_best > 1 && gain.from_best < 1.002);

    char *text = take_table_text(&table);
    cr_expect_str_eq(strstr(text, "[k="), "[k=512 bits=32 planned=no]\n"
                                          "rows<=1    width<=8K   resident threads=512\n"
                                          "rows<=1    width<=64K  sieve blocks=16\n"
                                          "rows<=1    width<=max  sieve blocks=4 pieces=8\n"
                                          "rows<=1    width<=max  sieve blocks=16\n"
                                          "rows<=132  width<=64K  sieve blocks=1\n"
                                          "rows<=528  width<=max  sieve blocks=1\n"
                                          "rows<=max  width<=max  sieve blocks=1 occupancy=2\n"
                                          "\n[k=512 bits=32 planned=yes]\n"
                                          "rows<=32   width<=256K pool blocks=4\n"
                                          "\nend\n");
    free(text);
    tkg_timings_free(&timings);
}

static tkg_route route_for(const tkg_table *table, int32_t rows, int32_t width) {
    const tkg_rule *rule = NULL;
    cr_assert_gt(
        tkg_rules_for(table->parts, &(tkg_shape){.rows = rows, .width = width, .k = 512}, &rule),
        0);
    return rule->route;
}

Test(fit, timings_recorded_on_an_h200_give_few_rules_near_the_best) {
    tkg_timings timings = read_timings(FIXTURES "/h200-timings.csv");
    tkg_table table;
    cr_assert_eq(tkg_fit(&timings, &table), TOPKGEN_OK);
    const tkg_gain gain = tkg_section_gain(&timings, table.parts, (tkg_class){512, 32, false});
    cr_expect_eq(gain.cells, timings.count);
    cr_expect_lt(gain.from_best, 1.002);
    cr_expect_lt(count_rules(&table), gain.cells * 2 / 3);
    cr_expect_eq(route_for(&table, 8, 4096).level, &tkg_topk_resident);
    cr_expect_eq(route_for(&table, 8, 32768).level, &tkg_topk_cluster);
    cr_expect_gt(route_for(&table, 8, 1 << 20).blocks, 1);
    cr_expect_eq(route_for(&table, 132, 1 << 17).level, &tkg_topk_sieve);
    cr_expect_eq(route_for(&table, 132, 1 << 17).blocks, 1);
    tkg_table_free(&table);
    tkg_timings_free(&timings);
}

enum { CELLS = 6, ROUTES = 3 };

static void add_time(tkg_timings *timings, int32_t rows, int at, int route, double us) {
    tkg_cell *cell = NULL;
    tkg_entry *entry = NULL;
    const tkg_route added = {.level = &tkg_topk_sieve, .blocks = route};
    cr_assert_eq(tkg_add_cell(timings, (tkg_class){512, 32, false}, rows, 2048 << at, &cell),
                 TOPKGEN_OK);
    cr_assert_eq(tkg_add_entry(cell, &added, &entry), TOPKGEN_OK);
    entry->us[TKG_HEAT_FULL_WARM] = us;
}

static double summed_loss(double us[CELLS][ROUTES], const int routes[CELLS]) {
    double sum = 0;
    for (int at = 0; at < CELLS; at++)
        sum += log(us[at][routes[at]]) + (at > 0 && routes[at] != routes[at - 1] ? TKG_NOISE : 0);
    return sum;
}

Test(fit, no_other_choice_has_less_loss) {
    tkg_random random = {7};
    for (int round = 0; round < 100; round++) {
        tkg_timings timings = {.origin.sms = 132};
        double us[CELLS][ROUTES];
        for (int at = CELLS - 1; at >= 0; at--)
            for (int route = 0; route < ROUTES; route++) {
                us[at][route] = 5 + 0.25 * tkg_random_unit(&random);
                add_time(&timings, 1, at, route, us[at][route]);
            }
        tkg_table table;
        cr_assert_eq(tkg_fit(&timings, &table), TOPKGEN_OK);
        int routes[CELLS];
        for (int at = 0; at < CELLS; at++) {
            const tkg_shape shape = {.rows = 1, .width = 2048 << at, .k = 512};
            const tkg_rule *rule = NULL;
            cr_assert_eq(tkg_rules_for(table.parts, &shape, &rule), 1);
            routes[at] = rule->route.blocks;
        }
        const double fitted = summed_loss(us, routes);
        double least = INFINITY;
        for (int choice = 0; choice < (int)pow(ROUTES, CELLS); choice++) {
            for (int at = 0, rest = choice; at < CELLS; at++, rest /= ROUTES)
                routes[at] = rest % ROUTES;
            least = fmin(least, summed_loss(us, routes));
        }
        cr_assert_float_eq(fitted, least, 1e-9, "round %d", round);
        tkg_table_free(&table);
        tkg_timings_free(&timings);
    }
}

Test(fit, noise_alone_makes_one_rule) {
    tkg_random random = {3};
    tkg_timings timings = {.origin.sms = 132};
    for (int32_t rows = 1; rows <= 32; rows *= 2)
        for (int at = 0; at < CELLS; at++)
            for (int route = 0; route < ROUTES; route++)
                add_time(&timings, rows, at, route, 5 + 0.02 * tkg_random_unit(&random));
    tkg_table table;
    cr_assert_eq(tkg_fit(&timings, &table), TOPKGEN_OK);
    cr_assert_eq(count_rules(&table), 1);
    const tkg_box box = table.parts->sections->rules->box;
    cr_expect(box.rows == 32 && box.width == 2048 << (CELLS - 1));
    tkg_table_free(&table);
    tkg_timings_free(&timings);
}

Test(fit, a_round_row_bound_gives_way_to_a_close_one_of_the_gpu) {
    const tkg_limits limits = {.sm_count = 132, .clusters = {[2] = 66}};
    const tkg_ladder ladder = tkg_ladder_of(&tkg_topk.gates[0], TKG_MAX_ROWS, &limits);
    cr_expect_eq(tkg_rung_from(&ladder, 48), 48);
    cr_expect_eq(tkg_rung_from(&ladder, 49), 66);
    cr_expect_eq(tkg_rung_from(&ladder, 67), 99);
}
