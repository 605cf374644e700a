/* The comment lines above the rows of saved timings: all that a fit needs to know of the GPU. */
#ifndef TKG_TIMINGS_HEAD_H
#define TKG_TIMINGS_HEAD_H

#include "autotune/timings.h"
#include "tools/common/csv.h"

void tkg_timings_head_write(const tkg_timings *timings, int32_t row_count, FILE *file);

/* `timings->epoch` starts as TKG_NO_EPOCH. A comment with no "=" in it says nothing. */
topkgen_status tkg_timings_head_read(const char *comment, tkg_timings *timings);

/* Fails if a line is missing. */
topkgen_status tkg_timings_head_check(const tkg_timings *timings);

/* Fails unless the file had some rows, and as many as its head says. */
topkgen_status tkg_timings_check_rows(const char *path, const tkg_timings *head, int32_t row_count);

/* Of any operator's timings. */
static inline tkg_csv_format
tkg_timings_format(const char *const *columns, int column_count,
                   topkgen_status (*read_head)(const char *comment, void *timings),
                   topkgen_status (*read_entry)(tkg_csv_row *row, void *timings)) {
    return (tkg_csv_format){
        .columns = columns,
        .column_count = column_count,
        .required_count = column_count,
        .line_label = ": line ",
        .read_comment = read_head,
        .read_row = read_entry,
    };
}

#endif
