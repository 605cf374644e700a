/* Times the routes of one cell against each other, in rounds that drop the slow ones. */
#ifndef TKG_RACE_H
#define TKG_RACE_H

#include "autotune/timings.h"
#include "tools/bench/timing.h"

/* What all races of a run share. */
typedef struct tkg_track {
    topkgen_handle *handle;
    tkg_timer *timer;
    const tkg_table *previous; /* the table to beat, or NULL for the untuned routes */
    bool judging; /* only the winner is wanted, and it may be a route that no threshold gives */
    const tkg_cell *unplanned; /* NULL, or the cell in the race as it was timed without a plan */
    FILE *notices;
    int64_t timed, wrong; /* measurements, and those whose output was wrong */
} tkg_track;

bool tkg_batch_counts(tkg_batch batch, tkg_class calls);

/* Loads a batch for the cell. Scores are kept from the last load if only k differs. */
topkgen_status tkg_race_load(tkg_track *track, const tkg_cell *cell, tkg_batch batch);

/* Runs the heats of the loaded batch. The main one comes first, and tries every candidate briefly;
 * the others are run among the leaders so far. */
topkgen_status tkg_race(tkg_track *track, tkg_cell *cell, tkg_batch batch);

/* Times one entry, anew if need be, in the heats of the loaded batch. */
topkgen_status tkg_race_entry(tkg_track *track, const tkg_cell *cell, tkg_entry *entry,
                              tkg_batch batch);

#endif
