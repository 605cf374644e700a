/* Keeps what a run did not time from the table that it replaces. */
#ifndef TKG_MERGE_H
#define TKG_MERGE_H

#include "core/table.h"

/* The order of a table's sections, as for qsort(). */
int tkg_class_order(tkg_class a, tkg_class b);

void tkg_sort_sections(tkg_part *part);

typedef struct tkg_kept {
    int32_t sections;
    bool stale; /* some are of another epoch, which their part therefore has too */
} tkg_kept;

/* Adds the parts and sections of `from` that `table` lacks. Calls that they cover keep their
 * routes, and the parts end up in the order of the operators. */
topkgen_status tkg_keep_the_rest(const tkg_table *from, tkg_table *table, tkg_kept *kept);

#endif
