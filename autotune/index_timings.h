/* What the tuner measured of the indexer: the time of index_topk on each route of each shape. */
#ifndef TKG_INDEX_TIMINGS_H
#define TKG_INDEX_TIMINGS_H

#include "autotune/timings.h"
#include "ops/indexer/operator.h"

typedef struct tkg_index_entry {
    tkg_shape shape;
    tkg_route route;
    bool untuned; /* the route that the shape takes where no gate does */
    double us;
} tkg_index_entry;

/* Zeroed timings are empty and valid. A shape's entries are adjacent, and only the first of them
 * is its untuned route. */
typedef struct tkg_index_timings {
    tkg_timings head; /* without cells */
    tkg_index_entry *entries;
    int32_t count;
} tkg_index_timings;

void tkg_index_timings_free(tkg_index_timings *timings);

bool tkg_index_shape_equal(const tkg_shape *a, const tkg_shape *b);

/* Rounds the time as a file does, so that a refit gives the same table. */
topkgen_status tkg_add_index_entry(tkg_index_timings *timings, const tkg_index_entry *entry);

/* As tkg_timings_write() and tkg_timings_read(). */
void tkg_index_timings_write(const tkg_index_timings *timings, FILE *file);
topkgen_status tkg_index_timings_read(const char *path, tkg_index_timings *timings);

#endif
