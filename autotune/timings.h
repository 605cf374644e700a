/* What the tuner measured: for each shape, the times of the routes that it tried. */
#ifndef TKG_TIMINGS_H
#define TKG_TIMINGS_H

#include <stdio.h>

#include "core/table.h"
#include "ops/topk/operator.h"

/* A difference in loss that a repeated measurement may reverse. */
#define TKG_NOISE 0.01

/* The live lengths of a batch. */
typedef enum tkg_batch {
    TKG_BATCH_FULL,
    TKG_BATCH_UNEQUAL,
    TKG_BATCH_MEDIUM,
    TKG_BATCH_SHORT,
    TKG_BATCH_COUNT
} tkg_batch;

/* X(id, column, batch, cold, weight without a plan, weight with one) */
#define TKG_HEATS(X)                                                                               \
    X(FULL_WARM, "full_warm_us", TKG_BATCH_FULL, false, 1, 1)                                      \
    X(FULL_COLD, "full_cold_us", TKG_BATCH_FULL, true, 1, 1)                                       \
    X(UNEQUAL_WARM, "unequal_warm_us", TKG_BATCH_UNEQUAL, false, 0.1, 0.1)                         \
    X(UNEQUAL_COLD, "unequal_cold_us", TKG_BATCH_UNEQUAL, true, 0, 0.05)                           \
    X(MEDIUM_WARM, "medium_warm_us", TKG_BATCH_MEDIUM, false, 0.2, 0.2)                            \
    X(SHORT_WARM, "short_warm_us", TKG_BATCH_SHORT, false, 0.04, 0.04)

#define TKG_HEAT_ID(id, ...) TKG_HEAT_##id,
enum { TKG_HEATS(TKG_HEAT_ID) TKG_HEAT_COUNT };
#undef TKG_HEAT_ID

/* One condition under which routes are timed. */
typedef struct tkg_heat {
    const char *column;
    tkg_batch batch;
    bool cold;
    double weight[2]; /* in the loss, by tkg_class.planned; 0 means that it is not timed */
} tkg_heat;

extern const tkg_heat tkg_heats[TKG_HEAT_COUNT];

/* Times are microseconds a call, and 0 where not measured. */
typedef struct tkg_entry {
    tkg_route route;
    bool previous;   /* the route that this cell took before tuning */
    double scout_us; /* the rough first round, which only prunes */
    double us[TKG_HEAT_COUNT];
} tkg_entry;

/* The batch on which every candidate of a class is scouted. */
static inline tkg_batch tkg_main_batch(tkg_class calls) {
    return calls.planned ? TKG_BATCH_UNEQUAL : TKG_BATCH_FULL;
}

/* One shape of one class of calls. */
typedef struct tkg_cell {
    tkg_class calls;
    int32_t rows, width;
    tkg_entry *entries;
    int32_t count;
} tkg_cell;

/* Zeroed timings are empty and valid. */
typedef struct tkg_timings {
    tkg_origin origin;
    int32_t epoch;
    tkg_limits limits;  /* without kernels; all 0 in the timings of release 0.1.0 */
    int32_t saved_rows; /* by the head of the file that was read; 0 if it does not say */
    tkg_cell **cells;
    int32_t count;
} tkg_timings;

/* No timings yet, of a handle's GPU. */
tkg_timings tkg_timings_of(const topkgen_handle *handle);

void tkg_timings_free(tkg_timings *timings);

/* NULL if there is no such cell. */
tkg_cell *tkg_find_cell(const tkg_timings *timings, tkg_class calls, int32_t rows, int32_t width);
tkg_entry *tkg_find_entry(const tkg_cell *cell, const tkg_route *route);

/* Each finds, or else adds. Cells never move, but a cell's entries do when one is added. */
topkgen_status tkg_add_cell(tkg_timings *timings, tkg_class calls, int32_t rows, int32_t width,
                            tkg_cell **cell);
topkgen_status tkg_add_entry(tkg_cell *cell, const tkg_route *route, tkg_entry **entry);

/* So wide a decode batch is padded to the longest context, and its rows are seldom full. */
bool tkg_is_padded(const tkg_cell *cell);

/* A heat's weight in the cell's loss. */
double tkg_weight(const tkg_cell *cell, int heat);

/* The weighted mean of log(time), so that a difference of 0.01 is 1%. Infinite for NULL, and for an
 * entry that missed a heat which another of its cell ran. */
double tkg_loss(const tkg_cell *cell, const tkg_entry *entry);

static inline bool tkg_needs_workspace(const tkg_route *route) {
    return route->pieces > 1;
}

/* The entry of least finite loss, or NULL. */
const tkg_entry *tkg_best_entry(const tkg_cell *cell, bool allow_workspace);

/* A time to the digits that are saved, so that saved timings give the table that their run did. */
double tkg_as_saved(double us);

/* CSV, under comment lines that describe the GPU. A failed read leaves `timings` empty. */
void tkg_timings_write(const tkg_timings *timings, FILE *file);
topkgen_status tkg_timings_read(const char *path, tkg_timings *timings);

#endif
