/* The shapes and lengths that the tuner times. Pure. */
#ifndef TKG_GRID_H
#define TKG_GRID_H

#include "autotune/timings.h"

typedef enum tkg_detail { TKG_COARSE, TKG_FINE } tkg_detail;

enum { TKG_MAX_EDGES = 20 };

/* The upper bounds of cells, ascending. */
typedef struct tkg_edges {
    int32_t at[TKG_MAX_EDGES];
    int count;
} tkg_edges;

/* Where clusters or blocks stop fitting on the GPU at once, and the common small batches. */
tkg_edges tkg_row_edges(const tkg_limits *limits, tkg_detail detail, int32_t most_rows);

/* Where rows stop fitting in registers, up to a size that is bound by memory alone. */
tkg_edges tkg_width_edges(const tkg_limits *limits, tkg_detail detail, int32_t rows,
                          int32_t most_width);

/* The rows and width of a sequence of shapes that fills the gaps between the edges evenly, wherever
 * it is cut off. */
tkg_cell tkg_scattered_cell(const tkg_limits *limits, int index, int32_t most_rows,
                            int32_t most_width);

/* Whether the last cell that was timed speaks for all beyond it. */
bool tkg_stands_for_wider(int32_t rows, int32_t width, int32_t sms);
bool tkg_stands_for_more_rows(int32_t rows, int32_t sms);

/* The call that is timed for a cell, with any workspace that it may want. */
tkg_shape tkg_cell_shape(const tkg_cell *cell);

/* The live lengths of a batch. Each shape has a draw of its own, the same on every run. */
void tkg_draw_lengths(tkg_batch batch, int32_t rows, int32_t width, int32_t *lengths);

#endif
