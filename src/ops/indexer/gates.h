/* The indexer's gates. They are all alike: bounds on the call, and then a route in full. */
#ifndef TKG_INDEXER_GATES_H
#define TKG_INDEXER_GATES_H

#include "ops/indexer/operator.h"

enum { TKG_INDEX_GATE_COUNT = 8 };

enum {
    TKG_GATE_HEADS = TKG_FIRST_OWN_THRESHOLD, /* padded; 0 takes any */
    TKG_GATE_MIN_SHARING,
    TKG_GATE_MAX_SHARING,
    TKG_GATE_LEVEL,
    TKG_GATE_FIRST_FIELD /* the operator's route fields follow */
};

extern const tkg_gate tkg_index_gates[TKG_INDEX_GATE_COUNT];

/* Sets the thresholds that name a route. False if no gate can name its level. */
bool tkg_index_gate_name_route(const tkg_route *route, int32_t *at);

#endif
