/* A gate is one line of a tuning table: named thresholds, which say what calls it takes and how it
 * launches them. A call takes the route of its operator's first gate that lets it in. */
#ifndef TKG_GATE_H
#define TKG_GATE_H

#include "core/backend.h"
#include "core/route.h"

enum { TKG_NO_BOUND = INT32_MAX, TKG_MAX_GATES = 24, TKG_MAX_THRESHOLDS = 20 };

/* What a threshold counts, which tells the tuner what values to try. */
typedef enum tkg_unit {
    TKG_UNIT_ROWS,
    TKG_UNIT_WIDTH,  /* scores of a row, or of a part of one */
    TKG_UNIT_SCORES, /* of a whole call */
    TKG_UNIT_BLOCKS, /* of a cluster */
    TKG_UNIT_PERCENT,
    TKG_UNIT_CHOICE, /* an index into `choices` */
    TKG_UNIT_NUMBER, /* has no values to try: its operator's own fit sets it */
} tkg_unit;

/* Tables store these by name: never remove one, and let a new one's `usual` change no route. */
typedef struct tkg_threshold {
    const char *name;
    tkg_unit unit;
    int32_t usual;              /* where a table leaves it out */
    const char *const *choices; /* ends with NULL */
} tkg_threshold;

/* The thresholds that every gate starts with. max_rows is usually 0, so a gate that a table does
 * not name takes nothing. */
enum {
    TKG_MIN_ROWS,
    TKG_MAX_ROWS,
    TKG_MIN_WIDTH,
    TKG_MAX_WIDTH,
    TKG_MIN_SCORES,
    TKG_MAX_SCORES,
    TKG_FIRST_OWN_THRESHOLD
};

/* A call to route. The kernels of `limits` may be unknown, as when timings are fitted. */
typedef struct tkg_question {
    tkg_shape shape;
    const tkg_limits *limits;
    int32_t kernel_k; /* that the call's kernels are specialised for, or TKG_ANY_K */
} tkg_question;

/* How a level turns thresholds into routes. */
typedef struct tkg_policy {
    const tkg_level *level; /* NULL if a threshold names it */
    /* Makes the route of a call that is within the bounds, or declines it. It is pure, and takes
     * any values. The tuner knows the time of a route only if it is one of the level's candidates.
     */
    bool (*route)(int32_t variant, const int32_t *at, const tkg_question *call, tkg_route *route);
    const tkg_threshold *own; /* those from TKG_FIRST_OWN_THRESHOLD on */
    int own_count;
    bool needs_plan;
} tkg_policy;

/* Tables store these by name too. Never remove one, or change their order. */
typedef struct tkg_gate {
    const char *name;
    const tkg_policy *policy;
    int32_t variant; /* for the policy, where gates share one */
} tkg_gate;

/* A value for each threshold of each of an operator's gates. */
typedef struct tkg_thresholds {
    int32_t at[TKG_MAX_GATES][TKG_MAX_THRESHOLDS];
} tkg_thresholds;

static inline bool tkg_within(int64_t value, int32_t bound) {
    return value <= bound || bound == TKG_NO_BOUND;
}

static inline int tkg_threshold_count(const tkg_gate *gate) {
    return TKG_FIRST_OWN_THRESHOLD + gate->policy->own_count;
}

const tkg_threshold *tkg_gate_threshold(const tkg_gate *gate, int index);

tkg_thresholds tkg_usual_thresholds(const tkg_operator *op);

/* Whether the shape is within the gate's bounds. */
bool tkg_gate_admits(const tkg_gate *gate, const int32_t *at, const tkg_shape *shape);

/* The gate's route for the call, if it takes it. The route may still not fit. */
bool tkg_gate_route(const tkg_gate *gate, const int32_t *at, const tkg_question *call,
                    tkg_route *route);

#endif
