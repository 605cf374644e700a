/* The tuner at full size, against a stand-in for the timer whose times follow a known model. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "autotune/clock.h"
#include "autotune/fit.h"
#include "autotune/grid.h"
#include "autotune/sweep.h"
#include "core/handle.h"
#include "support/table_text.h"
#include "tools/common/random.h"

static tkg_track track;
static tkg_workload loaded;
static int64_t live_scores;
static tkg_random noise = {1};
static int32_t broken_threads;
static double merge_us = 1;

/* Each measurement takes a second. */
double tkg_seconds_now(void) {
    return (double)track.timed;
}

topkgen_status tkg_timer_load(tkg_timer *timer, const tkg_workload *workload) {
    (void)timer;
    loaded = *workload;
    live_scores = 0;
    for (int64_t row = 0; row < workload->rows; row++) {
        cr_assert(workload->row_lengths[row] >= 0 && workload->row_lengths[row] <= workload->width);
        live_scores += workload->row_lengths[row];
    }
    return TOPKGEN_OK;
}

int64_t tkg_timer_live_bytes(const tkg_timer *timer) {
    (void)timer;
    return live_scores * 4;
}

/* Unlike the untuned routes, this model wants PDL off for many rows, and likes large blocks. */
topkgen_status tkg_timer_measure(tkg_timer *timer, const tkg_trial *trial, tkg_timing *timing) {
    (void)timer;
    const tkg_route *route = trial->route;
    const tkg_shape shape = {loaded.rows,  loaded.width,   loaded.k,
                             loaded.dtype, trial->planned, .workspace_bytes = SIZE_MAX};
    if (!tkg_route_fits(route, &shape, tkg_handle_limits(track.handle))) abort();
    const double blocks = fmin((double)loaded.rows * route->blocks * fmax(route->pieces, 1), 132);
    const double start = 6 + (route->pieces > 1) * merge_us - route->threads / 1024.0;
    const double pdl = route->pdl == (loaded.rows <= 66) ? 1 : 1.2;
    const double eviction = route->evict_first ? 0.9 : 1;
    const double us = (start + (double)live_scores / blocks / 2e4) * pdl * eviction;
    *timing = (tkg_timing){.us = us * (1 + 0.004 * tkg_random_unit(&noise)),
                           .right = route->threads != broken_threads};
    return TOPKGEN_OK;
}

static void open_track(void) {
    track.notices = tmpfile();
    cr_assert_eq(topkgen_create(NULL, &track.handle), TOPKGEN_OK, "%s", topkgen_last_error());
}

static void close_track(void) {
    topkgen_destroy(track.handle);
    (void)fclose(track.notices);
}

TestSuite(sweep, .init = open_track, .fini = close_track);

static const tkg_scope everything = {.ks = {512, 1024, 2048, TKG_ANY_K},
                                     .k_count = 4,
                                     .most_rows = INT32_MAX,
                                     .most_width = TOPKGEN_MAX_WIDTH,
                                     .seconds = 1.7e5};

static tkg_table tuned(const tkg_scope *scope) {
    tkg_timings timings = tkg_timings_of(track.handle);
    tkg_sweep_counts counts;
    tkg_table table;
    cr_assert_eq(tkg_sweep(&track, scope, &timings, &counts), TOPKGEN_OK);
    cr_expect(counts.timed >= counts.planned);
    cr_assert_eq(tkg_fit(&timings, &table), TOPKGEN_OK);
    tkg_timings_free(&timings);
    return table;
}

static tkg_route route_for(const tkg_table *table, tkg_shape shape) {
    tkg_route route;
    cr_assert(tkg_choose_route(&tkg_topk, table, TOPKGEN_PDL_TUNED, &shape,
                               tkg_handle_limits(track.handle), &route));
    return route;
}

Test(sweep, a_tuned_table_is_near_the_best_on_other_shapes) {
    tkg_verdict before, after;
    cr_assert_eq(tkg_check_held_out(&track, &everything, track.notices, &before), TOPKGEN_OK);
    tkg_table table = tuned(&everything);
    cr_expect_eq(table.parts->section_count, 16);
    track.previous = &table;
    cr_assert_eq(tkg_check_held_out(&track, &everything, track.notices, &after), TOPKGEN_OK);
    cr_expect_gt(before.geometric_mean, 1.05);
    cr_expect_lt(after.geometric_mean, 1.03, "%g", after.geometric_mean);
    cr_expect_gt(after.shapes, 100);

    const tkg_shape largest = {.rows = INT32_MAX, .width = TOPKGEN_MAX_WIDTH, .k = 7};
    const tkg_shape past_l2 = {.rows = 132, .width = 1 << 18, .k = 1024};
    cr_expect_eq(route_for(&table, largest).pdl, 0);
    cr_expect_eq(route_for(&table, past_l2).evict_first, 1);

    char *text = take_table_text(&table);
    int lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    cr_expect_leq(lines, 150);
    free(text);
}

Test(sweep, a_route_with_wrong_output_is_counted_and_never_chosen) {
    tkg_scope scope = everything;
    scope.quick = true;
    scope.most_rows = 8;
    broken_threads = 1024;
    tkg_table table = tuned(&scope);
    cr_expect_gt(track.wrong, 0);
    for (int32_t rows = 1; rows <= scope.most_rows; rows *= 8)
        for (int32_t width = 4096; width <= 1 << 20; width *= 4)
            cr_expect_neq(
                route_for(&table, (tkg_shape){.rows = rows, .width = width, .k = 512}).threads,
                broken_threads, "%d x %d", rows, width);
    for (int gate = 0; gate < tkg_topk.gate_count; gate++)
        cr_expect_leq(table.parts->common[false].at[gate][TKG_MAX_ROWS], scope.most_rows);
    tkg_table_free(&table);
}

Test(sweep, a_lone_row_longer_than_any_timed_is_split_though_none_of_those_is) {
    tkg_scope scope = everything;
    scope.quick = true;
    scope.most_rows = 8;
    merge_us = 30;
    tkg_table table = tuned(&scope);
    for (int32_t k = 256; k <= 2048; k *= 2) {
        tkg_shape lone = {.rows = 1, .width = 4 << 20, .k = k, .workspace_bytes = SIZE_MAX};
        cr_expect_leq(route_for(&table, lone).pieces, 1, "k = %d", k);
        lone.width = TOPKGEN_MAX_WIDTH;
        cr_expect_gt(route_for(&table, lone).pieces, 1, "k = %d", k);
    }
    tkg_table_free(&table);
}

Test(sweep, a_short_budget_is_kept_and_spent_on_every_kind_of_call_first) {
    tkg_scope scope = everything;
    scope.seconds /= 4;
    tkg_timings timings = tkg_timings_of(track.handle);
    tkg_sweep_counts counts;
    cr_assert_eq(tkg_sweep(&track, &scope, &timings, &counts), TOPKGEN_OK);
    const double us = timings.cells[0]->entries->scout_us;
    cr_expect(us > 0 && us == tkg_as_saved(us) && tkg_as_saved(12.3456) == 12.35);
    cr_expect(counts.timed < counts.planned && (double)track.timed < 1.05 * scope.seconds);
    for (int kind = 0; kind < 4; kind++)
        cr_expect(
            tkg_find_cell(&timings, (tkg_class){512, kind & 1 ? 16 : 32, kind & 2}, 132, 65536));
    tkg_timings_free(&timings);
}

Test(sweep, a_padded_batch_races_each_size_of_pool_and_with_a_plan_the_best_route_without) {
    tkg_scope scope = everything;
    scope.quick = true;
    scope.k_count = 1;
    tkg_timings timings = tkg_timings_of(track.handle);
    tkg_sweep_counts counts;
    cr_assert_eq(tkg_sweep(&track, &scope, &timings, &counts), TOPKGEN_OK);
    const tkg_cell *padded = tkg_find_cell(&timings, (tkg_class){512, 32, false}, 132, 1 << 18);
    uint32_t sizes = 0;
    for (const tkg_entry *entry = padded->entries; entry < padded->entries + padded->count; entry++)
        if (entry->route.level == &tkg_topk_pool && isfinite(tkg_loss(padded, entry)))
            sizes |= (uint32_t)entry->route.blocks;
    cr_expect_eq(sizes, 1 | 2 | 4 | 8);

    for (int32_t i = 0; i < timings.count; i++) {
        const tkg_cell *cell = timings.cells[i];
        if (cell->calls.planned) continue;
        const tkg_cell *planned = tkg_find_cell(&timings, (tkg_class){512, cell->calls.bits, true},
                                                cell->rows, cell->width);
        const tkg_entry *same = tkg_find_entry(planned, &tkg_best_entry(cell, true)->route);
        cr_expect(isfinite(tkg_loss(planned, same)), "%d x %d", cell->rows, cell->width);
    }
    tkg_timings_free(&timings);
}

Test(sweep, row_edges_follow_the_gpu) {
    tkg_limits limits = {.sm_count = 132, .clusters = {[2] = 66, [4] = 30, [16] = 7}};
    const int32_t wanted[] = {1, 7, 8, 16, 30, 32, 64, 66, 128, 132, 256, 264, 528};
    tkg_edges edges = tkg_row_edges(&limits, TKG_FINE, INT32_MAX);
    int found = 0;
    for (int i = 0; i < edges.count && found < TKG_COUNT_OF(wanted); i++)
        found += edges.at[i] == wanted[found];
    cr_expect_eq(found, TKG_COUNT_OF(wanted));

    limits = (tkg_limits){.sm_count = 1};
    edges = tkg_row_edges(&limits, TKG_FINE, 3);
    cr_expect(edges.count == 3 && edges.at[0] == 1 && edges.at[2] == 3);
}
