/* What a table may and may not change about the indexer on Hopper. */
#include "ops/indexer/operator.h"
#include "support/table_text.h"

#define HEAD "topkgen-table 2\ngpu = Any\narch = sm_90a\nsms = 132\n[indexer]\nepoch = 1\n"

static tkg_route route_with(const char *text, int32_t next_n) {
    topkgen_handle *handle = NULL;
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    tkg_table table = parse_table(text);
    const tkg_shape shape = {
        .rows = 840, .width = 8192, .own = {[TKG_PADDED_HEADS] = 64, [TKG_SHARING_ROWS] = next_n}};
    tkg_route route;
    cr_assert(tkg_choose_route(&tkg_indexer, &table, TOPKGEN_PDL_TUNED, &shape,
                               tkg_handle_limits(handle), &route));
    tkg_table_free(&table);
    topkgen_destroy(handle);
    return route;
}

Test(index_routes, no_table_changes_a_scores_bits) {
    const char *const tables[] = {
        HEAD "scorer_1 max_rows=max level=mma threads=256 vectors=2 blocks=1\nend\n", HEAD
        "[k=any bits=32 planned=no]\nrows<=1K width<=8K mma threads=256 vectors=2 blocks=1\nend\n"};
    for (size_t at = 0; at < sizeof tables / sizeof *tables; at++)
        cr_expect_eq(route_with(tables[at], 1).level, &tkg_indexer_wgmma, "table %zu", at);
}

Test(index_routes, no_table_makes_a_request_read_its_keys_twice) {
    const char *const two_rows = HEAD "scorer_1 max_rows=max level=wgmma threads=384 vectors=2 "
                                      "blocks=1 stages=8 occupancy=1\nend\n";
    for (int32_t next_n = 1; next_n <= 8; next_n++) {
        const tkg_route route = route_with(two_rows, next_n);
        cr_expect_eq(route.stages == 8, next_n <= 2, "next_n %d", next_n);
        /* Each of two groups holds `vectors` halves of a row. */
        cr_expect_geq(route.vectors, next_n);
    }
}
