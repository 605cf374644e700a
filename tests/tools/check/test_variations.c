/* That random routes reach the values that a level's free fields may take, and no other fields. */
#include <criterion/criterion.h>

#include "core/handle.h"
#include "ops/topk/operator.h"
#include "tools/check/variations.h"

enum { DRAWS = 1000, LIVE_LENGTH = 23456, MOST_PIECES = 16 };
enum { MOST_OCCUPANCY = 4 }; /* with more, a block's share of shared memory holds no ring */

typedef struct seen {
    int32_t least, most;
    int near_the_length;
} seen;

static seen draw(const tkg_variation *variation, tkg_route start, const tkg_route_field *field) {
    seen values = {.least = INT32_MAX};
    tkg_random random = {1};
    for (int i = 0; i < DRAWS; i++) {
        tkg_route route = start;
        cr_assert(tkg_vary_route(variation, &random, &route));
        cr_assert(tkg_route_fits(&route, &variation->shape, variation->limits));
        const int32_t value = tkg_route_value(&route, field);
        if (value < values.least) values.least = value;
        if (value > values.most) values.most = value;
        values.near_the_length += value >= LIVE_LENGTH - 1 && value <= LIVE_LENGTH + 1;
    }
    return values;
}

static void check_level(const tkg_variation *variation, const tkg_level *level) {
    const tkg_route start = tkg_route_for_kernel(tkg_level_kernel(level, variation->limits), 2);
    for (int i = 0; i < tkg_topk.field_count; i++) {
        const tkg_route_field *field = &tkg_topk.fields[i];
        const seen values = draw(variation, start, field);
        const int32_t usual = tkg_route_value(&start, field);
        int32_t most = field->most;
        if (i == TKG_ROUTE_FIELD_pieces) most = MOST_PIECES;
        if (i == TKG_ROUTE_FIELD_occupancy) most = MOST_OCCUPANCY;
        if (level->free_fields >> i & 1) {
            cr_expect(values.least <= 1 && 2 * values.most > most, "%s %s: %d to %d", level->name,
                      field->name, values.least, values.most);
            if (i == TKG_ROUTE_FIELD_occupancy) cr_expect_eq(values.most, MOST_OCCUPANCY);
            cr_expect_eq(values.near_the_length > DRAWS / 2, field->counts_scores, "%s %s",
                         level->name, field->name);
        } else {
            cr_expect(values.least == usual && values.most == usual, "%s %s", level->name,
                      field->name);
        }
    }
}

Test(variations, free_fields_span_their_range_and_the_others_stay) {
    topkgen_handle *handle = NULL;
    cr_assert_eq(topkgen_create(NULL, &handle), TOPKGEN_OK, "%s", topkgen_last_error());
    const tkg_variation variation = {.shape = {.rows = 1,
                                               .width = 50000,
                                               .k = 512,
                                               .planned = true,
                                               .workspace_bytes = SIZE_MAX},
                                     .limits = tkg_handle_limits(handle),
                                     .live_lengths = (const int32_t[]){LIVE_LENGTH},
                                     .most_pieces = MOST_PIECES};
    check_level(&variation, &tkg_topk_sieve);
    check_level(&variation, &tkg_topk_pool);
    cr_expect(tkg_level_splits_rows(&tkg_topk_sieve) && !tkg_level_splits_rows(&tkg_topk_pool));
    topkgen_destroy(handle);
}
