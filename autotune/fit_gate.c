#include "autotune/fit_gate.h"

#include <stdlib.h>
#include <string.h>

#include "autotune/ladder.h"
#include "autotune/no_memory.h"

/* A sample that no earlier gate takes. */
typedef struct stake {
    const tkg_sample *sample;
    int32_t otherwise; /* its cost if this gate does not take it either */
    int32_t taken;     /* its cost if it does, which no bound changes */
    int32_t version;   /* of the own thresholds that `taken` is for */
} stake;

typedef struct setting {
    int32_t at[TKG_MAX_THRESHOLDS];
    int64_t cost;
} setting;

typedef struct contest {
    const tkg_gate *gate;
    const int32_t *inherited;
    stake *stakes;
    int32_t count;
    int32_t version;
    setting versioned;
    tkg_ladder ladders[TKG_MAX_THRESHOLDS];
} contest;

static int64_t cost_of_text(const contest *field, const int32_t *at) {
    int64_t cost = 0;
    for (int index = 0; index < tkg_threshold_count(field->gate); index++)
        if (at[index] != field->inherited[index]) cost += TKG_COST_OF_THRESHOLD;
    /* Of two bounds that the timings cannot tell apart, take none. */
    return cost - (at[TKG_MAX_ROWS] == TKG_NO_BOUND);
}

/* Relative to a closed gate. */
static void weigh(contest *field, setting *tried) {
    if (memcmp(&tried->at[TKG_FIRST_OWN_THRESHOLD], &field->versioned.at[TKG_FIRST_OWN_THRESHOLD],
               (size_t)field->gate->policy->own_count * sizeof *tried->at) != 0) {
        field->versioned = *tried;
        field->version++;
    }
    tried->cost = cost_of_text(field, tried->at);
    for (stake *next = field->stakes; next < field->stakes + field->count; next++) {
        if (!tkg_gate_admits(field->gate, tried->at, &next->sample->call.shape)) continue;
        if (next->version != field->version)
            next->taken = tkg_gate_cost(next->sample, field->gate, tried->at);
        next->version = field->version;
        if (next->taken != TKG_DECLINED) tried->cost += next->taken - next->otherwise;
    }
}

static bool climb_ladder(contest *field, int index, setting *best) {
    const tkg_ladder *ladder = &field->ladders[index];
    const int64_t before = best->cost;
    for (int rung = 0; rung < ladder->count; rung++) {
        setting tried = *best;
        tried.at[index] = ladder->at[rung];
        weigh(field, &tried);
        if (tried.cost < best->cost) *best = tried;
    }
    return best->cost < before;
}

/* One threshold at a time until none moves: the gate's own first, then its bounds. */
static void descend(contest *field, setting *best) {
    const int count = tkg_threshold_count(field->gate);
    weigh(field, best);
    for (int step = TKG_FIRST_OWN_THRESHOLD, settled = 0; settled < count; step++)
        settled = climb_ladder(field, step % count, best) ? 1 : settled + 1;
}

/* With a chance in proportion to its cost. NULL if none has any. */
static const tkg_shape *draw_badly_served(const contest *field, unsigned short seed[3]) {
    int64_t total = 0;
    for (int32_t i = 0; i < field->count; i++)
        total += field->stakes[i].otherwise;
    int64_t left = total > 0 ? nrand48(seed) % total : 0;
    for (int32_t i = 0; i < field->count; i++) {
        left -= field->stakes[i].otherwise;
        if (left < 0) return &field->stakes[i].sample->call.shape;
    }
    return NULL;
}

/* The gate, open only near one shape, with launch shapes drawn by lot. */
static setting start_around(const contest *field, const tkg_shape *shape, unsigned short seed[3]) {
    setting start = {0};
    for (int index = 0; index < tkg_threshold_count(field->gate); index++) {
        const tkg_threshold *threshold = tkg_gate_threshold(field->gate, index);
        const int choices = threshold->unit == TKG_UNIT_CHOICE ? field->ladders[index].count : 0;
        start.at[index] = choices > 0 ? (int32_t)(nrand48(seed) % choices) : threshold->usual;
    }
    start.at[TKG_MIN_ROWS] = tkg_rung_from(&field->ladders[TKG_MIN_ROWS], shape->rows * 2 / 3);
    start.at[TKG_MAX_ROWS] = tkg_rung_from(&field->ladders[TKG_MAX_ROWS], shape->rows * 5 / 4);
    start.at[TKG_MIN_WIDTH] = tkg_rung_from(&field->ladders[TKG_MIN_WIDTH], shape->width / 3);
    start.at[TKG_MAX_WIDTH] =
        tkg_rung_from(&field->ladders[TKG_MAX_WIDTH], 2 * (int64_t)shape->width);
    return start;
}

static int64_t improve(contest *field, tkg_search *search, int32_t *at) {
    setting best = {0};
    memcpy(best.at, at, sizeof best.at);
    weigh(field, &best);
    const int64_t before = best.cost;
    descend(field, &best);

    setting unchanged = {0};
    memcpy(unchanged.at, field->inherited, sizeof unchanged.at);
    weigh(field, &unchanged);
    if (unchanged.cost < best.cost) best = unchanged;

    for (int i = 0; i < search->restarts; i++) {
        const tkg_shape *shape = draw_badly_served(field, search->seed);
        if (!shape) break;
        setting fresh = start_around(field, shape, search->seed);
        descend(field, &fresh);
        if (fresh.cost < best.cost) best = fresh;
    }
    memcpy(at, best.at, sizeof best.at);
    return before - best.cost;
}

topkgen_status tkg_fit_gate(tkg_search *search, int gate, tkg_thresholds *thresholds,
                            int64_t *saved) {
    const tkg_samples samples = search->samples;
    contest field = {.gate = &tkg_topk.gates[gate],
                     .inherited = search->inherited->at[gate],
                     .stakes = calloc((size_t)samples.count + 1, sizeof *field.stakes),
                     .version = 1};
    if (!field.stakes) return tkg_no_memory_to_fit();
    for (const tkg_sample *sample = samples.at; sample < samples.at + samples.count; sample++)
        if ((sample->call.shape.planned || !field.gate->policy->needs_plan) &&
            tkg_gates_cost(sample, thresholds, 0, gate) == TKG_DECLINED)
            field.stakes[field.count++] =
                (stake){sample, .otherwise = tkg_call_cost(sample, thresholds, gate + 1)};
    for (int index = 0; samples.count > 0 && index < tkg_threshold_count(field.gate); index++)
        field.ladders[index] = tkg_ladder_of(field.gate, index, samples.at->call.limits);
    *saved = improve(&field, search, thresholds->at[gate]);
    free(field.stakes);
    return TOPKGEN_OK;
}
