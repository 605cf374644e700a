#include "tools/check/variations.h"

enum { TRIES_A_FIELD = 8, SPLIT_ODDS = 4, FAR_THRESHOLD_ODDS = 3 };

static bool is_free(const tkg_level *level, int field) {
    return level->free_fields >> field & 1;
}

static bool is_pieces(const tkg_route_field *field) {
    return field->offset == offsetof(tkg_route, pieces);
}

bool tkg_level_splits_rows(const tkg_level *level) {
    for (int i = 0; i < level->op->field_count; i++)
        if (is_free(level, i) && is_pieces(&level->op->fields[i])) return true;
    return false;
}

/* Just below, at or just above a live length. */
static int32_t near_a_length(const tkg_variation *variation, tkg_random *random) {
    const int32_t row = tkg_random_between(random, 0, (int32_t)variation->shape.rows - 1);
    return variation->live_lengths[row] + tkg_random_between(random, -1, 1);
}

static int32_t random_value(const tkg_variation *variation, const tkg_route_field *field,
                            tkg_random *random) {
    if (is_pieces(field))
        return tkg_random_one_in(random, SPLIT_ODDS)
                   ? tkg_random_scale(random, 2, variation->most_pieces)
                   : 0;
    if (field->counts_scores && !tkg_random_one_in(random, FAR_THRESHOLD_ODDS))
        return near_a_length(variation, random);
    return field->least - 1 + tkg_random_scale(random, 1, field->most - field->least + 1);
}

/* One field at a time, as few routes would fit if all were drawn at once. */
bool tkg_vary_route(const tkg_variation *variation, tkg_random *random, tkg_route *route) {
    if (!tkg_route_fits(route, &variation->shape, variation->limits)) return false;
    const tkg_operator *op = route->level->op;
    for (int i = 0; i < op->field_count; i++) {
        for (int tries = 0; is_free(route->level, i) && tries < TRIES_A_FIELD; tries++) {
            tkg_route varied = *route;
            *tkg_route_place(&varied, &op->fields[i]) =
                random_value(variation, &op->fields[i], random);
            if (!tkg_route_fits(&varied, &variation->shape, variation->limits)) continue;
            *route = varied;
            break;
        }
    }
    return true;
}
