#include "ops/indexer/gates.h"

#include <string.h>

static const char *const level_names[] = {"none", "mma", "wgmma", NULL};

#define FIELD(name, ...) {#name, TKG_UNIT_NUMBER, .usual = 0},
static const tkg_threshold own[] = {{"heads", TKG_UNIT_NUMBER, .usual = 0},
                                    {"min_sharing", TKG_UNIT_NUMBER, .usual = 0},
                                    {"max_sharing", TKG_UNIT_NUMBER, .usual = TKG_NO_BOUND},
                                    {"level", TKG_UNIT_CHOICE, .usual = 0, .choices = level_names},
                                    TKG_INDEX_ROUTE_FIELDS(FIELD)};
#undef FIELD

enum { OWN_COUNT = sizeof own / sizeof *own };
_Static_assert(TKG_FIRST_OWN_THRESHOLD + OWN_COUNT <= TKG_MAX_THRESHOLDS, "a gate holds them all");

static const tkg_level *level_named(const char *name) {
    const tkg_level *const *level = tkg_indexer.levels;
    while (*level && strcmp((*level)->name, name) != 0)
        level++;
    return *level;
}

static bool named_route(int32_t variant, const int32_t *at, const tkg_question *call,
                        tkg_route *route) {
    (void)variant;
    const int32_t sharing = call->shape.own[TKG_SHARING_ROWS];
    if ((at[TKG_GATE_HEADS] != 0 && at[TKG_GATE_HEADS] != call->shape.own[TKG_PADDED_HEADS]) ||
        sharing < at[TKG_GATE_MIN_SHARING] || sharing > at[TKG_GATE_MAX_SHARING])
        return false;
    *route = (tkg_route){.level = level_named(level_names[at[TKG_GATE_LEVEL]])};
    for (int field = 0; field < TKG_INDEX_FIELD_COUNT; field++)
        *tkg_route_place(route, &tkg_indexer.fields[field]) = at[TKG_GATE_FIRST_FIELD + field];
    return route->level != NULL;
}

static const tkg_policy policy = {.route = named_route, .own = own, .own_count = OWN_COUNT};

const tkg_gate tkg_index_gates[TKG_INDEX_GATE_COUNT] = {
    {"scorer_1", &policy, 0}, {"scorer_2", &policy, 0}, {"scorer_3", &policy, 0},
    {"scorer_4", &policy, 0}, {"scorer_5", &policy, 0}, {"scorer_6", &policy, 0},
    {"scorer_7", &policy, 0}, {"scorer_8", &policy, 0},
};

bool tkg_index_gate_name_route(const tkg_route *route, int32_t *at) {
    for (int field = 0; field < TKG_INDEX_FIELD_COUNT; field++)
        at[TKG_GATE_FIRST_FIELD + field] = tkg_route_value(route, &tkg_indexer.fields[field]);
    for (at[TKG_GATE_LEVEL] = 0; level_names[at[TKG_GATE_LEVEL]]; at[TKG_GATE_LEVEL]++)
        if (strcmp(level_names[at[TKG_GATE_LEVEL]], route->level->name) == 0) return true;
    return false;
}
