#include "core/gate.h"

#include "core/operator.h"

static const tkg_threshold bounds[TKG_FIRST_OWN_THRESHOLD] = {
    [TKG_MIN_ROWS] = {"min_rows", TKG_UNIT_ROWS, .usual = 0},
    [TKG_MAX_ROWS] = {"max_rows", TKG_UNIT_ROWS, .usual = 0},
    [TKG_MIN_WIDTH] = {"min_width", TKG_UNIT_WIDTH, .usual = 0},
    [TKG_MAX_WIDTH] = {"max_width", TKG_UNIT_WIDTH, .usual = TKG_NO_BOUND},
    [TKG_MIN_SCORES] = {"min_scores", TKG_UNIT_SCORES, .usual = 0},
    [TKG_MAX_SCORES] = {"max_scores", TKG_UNIT_SCORES, .usual = TKG_NO_BOUND},
};

const tkg_threshold *tkg_gate_threshold(const tkg_gate *gate, int index) {
    return index < TKG_FIRST_OWN_THRESHOLD ? &bounds[index]
                                           : &gate->policy->own[index - TKG_FIRST_OWN_THRESHOLD];
}

tkg_thresholds tkg_usual_thresholds(const tkg_operator *op) {
    tkg_thresholds usual = {0};
    for (int gate = 0; gate < op->gate_count; gate++)
        for (int index = 0; index < tkg_threshold_count(&op->gates[gate]); index++)
            usual.at[gate][index] = tkg_gate_threshold(&op->gates[gate], index)->usual;
    return usual;
}

static bool is_between(int64_t value, int32_t least, int32_t most) {
    return value >= least && tkg_within(value, most);
}

bool tkg_gate_admits(const tkg_gate *gate, const int32_t *at, const tkg_shape *shape) {
    return is_between(shape->rows, at[TKG_MIN_ROWS], at[TKG_MAX_ROWS]) &&
           is_between(shape->width, at[TKG_MIN_WIDTH], at[TKG_MAX_WIDTH]) &&
           is_between(shape->rows * shape->width, at[TKG_MIN_SCORES], at[TKG_MAX_SCORES]) &&
           (shape->planned || !gate->policy->needs_plan);
}

bool tkg_gate_route(const tkg_gate *gate, const int32_t *at, const tkg_question *call,
                    tkg_route *route) {
    return tkg_gate_admits(gate, at, &call->shape) &&
           gate->policy->route(gate->variant, at, call, route);
}
