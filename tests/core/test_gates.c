/* What the thresholds of the frozen format-2 table mean, on an H100. */
#include "core/handle.h"
#include "core/route_text.h"
#include "ops/topk/operator.h"
#include "support/table_text.h"

static tkg_table table;
static topkgen_handle *handle;
static tkg_limits h100;

static void open_both(void) {
    table = read_table(FIXTURES "/format-2.txt");
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    static const int32_t clusters[] = {0, 132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7};
    h100 = *tkg_handle_limits(handle);
    h100.l2_bytes = 50 << 20;
    memcpy(h100.clusters, clusters, sizeof clusters);
}

static void close_both(void) {
    tkg_table_free(&table);
    topkgen_destroy(handle);
}

TestSuite(gates, .init = open_both, .fini = close_both);

typedef struct lookup {
    tkg_shape shape;
    const char *level;
    int32_t threads, blocks, occupancy;
} lookup;

static tkg_route route_for(tkg_shape shape) {
    tkg_route route;
    if (shape.k == 0) shape.k = 1024;
    cr_assert(tkg_choose_route(&tkg_topk, &table, TOPKGEN_PDL_TUNED, &shape, &h100, &route));
    return route;
}

static void expect_routes(const lookup *lookups, size_t count) {
    for (const lookup *next = lookups; next < lookups + count; next++) {
        const tkg_route route = route_for(next->shape);
        char text[TKG_ROUTE_TEXT_SIZE];
        cr_expect(strcmp(route.level->name, next->level) == 0 && route.threads == next->threads &&
                      route.blocks == next->blocks && route.occupancy == next->occupancy,
                  "%lld x %d takes %s", (long long)next->shape.rows, next->shape.width,
                  tkg_route_text(&route, text));
    }
}

#define SHAPE(row_count, columns, ...) {.rows = (row_count), .width = (columns), __VA_ARGS__}

Test(gates, a_call_takes_the_first_gate_that_lets_it_in) {
    static const lookup lookups[] = {
        {SHAPE(INT32_MAX, 4096, ), "resident", 256, 1, 0},
        {SHAPE(1536, 8192, ), "resident", 512, 1, 0},
        {SHAPE(1537, 8192, ), "sieve", 256, 1, 3},
        {SHAPE(45, 16384, ), "resident", 1024, 1, 0},
        {SHAPE(44, 16384, ), "cluster", 256, 4, 0},
        {SHAPE(1, 22528, ), "cluster", 256, 11, 0},
        {SHAPE(1, 22529, ), "cluster", 256, 6, 0},
        {SHAPE(7, 65536, ), "cluster", 256, 16, 0},
        {SHAPE(8, 65536, ), "cluster", 512, 8, 0},
        {SHAPE(4, 1 << 18, ), "cluster", 1024, 16, 0},
        {SHAPE(5, 1 << 20, ), "sieve", 384, 16, 1},
        {SHAPE(5, 1 << 18, ), "sieve", 384, 10, 1},
        {SHAPE(66, 1 << 17, ), "sieve", 256, 4, 2},
        {SHAPE(66, 1 << 19, ), "sieve", 384, 2, 1},
        {SHAPE(132, 1 << 17, ), "sieve", 384, 1, 1},
        {SHAPE(1000, 28 << 10, ), "sieve", 256, 1, 3},
        {SHAPE(1000, 29 << 10, ), "sieve", 256, 1, 2},
        {SHAPE(32, 1 << 18, .planned = true), "pool", 256, 8, 2},
        {SHAPE(99, 1 << 18, .planned = true), "pool", 256, 4, 2},
        {SHAPE(528, 1 << 18, .planned = true), "pool", 512, 2, 1},
    };
    expect_routes(lookups, sizeof lookups / sizeof *lookups);
}

Test(gates, later_headings_and_rules_change_only_their_own_calls) {
    static const lookup lookups[] = {
        {SHAPE(600, 8192, ), "resident", 512, 1, 0},
        {SHAPE(600, 8192, .planned = true), "sieve", 256, 1, 3},
        {SHAPE(1, 16384, ), "cluster", 256, 8, 0},
        {SHAPE(1, 16384, .k = 512), "cluster", 256, 4, 0},
        {SHAPE(1, 16384, .k = 512, .planned = true), "cluster", 256, 8, 0},
        {SHAPE(5, 1 << 17, .k = 512), "sieve", 512, 4, 1},
        {SHAPE(4, 1 << 17, .k = 512), "cluster", 512, 16, 0},
        {SHAPE(5, 96 << 10, .k = 512), "cluster", 512, 12, 0},
        {SHAPE(1024, 4096, .dtype = TOPKGEN_F16, .planned = true), "resident", 256, 1, 0},
        {SHAPE(1025, 4096, .dtype = TOPKGEN_F16, .planned = true), "sieve", 256, 1, 3},
    };
    expect_routes(lookups, sizeof lookups / sizeof *lookups);
}

Test(gates, pieces_need_a_workspace_and_flags_follow_their_thresholds) {
    cr_expect_gt(route_for((tkg_shape)SHAPE(1, 4 << 20, .workspace_bytes = SIZE_MAX)).pieces, 1);
    cr_expect_eq(route_for((tkg_shape)SHAPE(1, 4 << 20, )).pieces, 0);
    cr_expect_eq(route_for((tkg_shape)SHAPE(132, 1 << 18, )).pdl, 1);
    cr_expect_eq(route_for((tkg_shape)SHAPE(132, (1 << 18) + 1, )).pdl, 0);
    cr_expect_eq(route_for((tkg_shape)SHAPE(200, 1 << 18, )).evict_first, 0);
    cr_expect_eq(route_for((tkg_shape)SHAPE(200, 1 << 19, )).evict_first, 1);
}
