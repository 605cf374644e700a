#include "autotune/grid.h"

#include <math.h>
#include <stdlib.h>

enum {
    ANY_K_TIMED_AS = 511, /* the general kernels' most common job */
    NARROWEST = 1 << 11,
    WIDEST = 1 << 22,
    MOST_SCORES_AN_SM = 1 << 19, /* twice as many in the fine grid */
};

/* Keeps the edges ascending and distinct. Values past `most` become `most`. */
static void add_edge(tkg_edges *edges, int32_t value, int32_t most) {
    if (value > most) value = most;
    int at = 0;
    while (at < edges->count && edges->at[at] < value)
        at++;
    if (value < 1 || (at < edges->count && edges->at[at] == value)) return;
    for (int i = edges->count++; i > at; i--)
        edges->at[i] = edges->at[i - 1];
    edges->at[at] = value;
}

static int32_t clusters_at_once(const tkg_limits *limits, int size) {
    return limits->clusters[size] > 0 ? limits->clusters[size] : limits->sm_count / size;
}

tkg_edges tkg_row_edges(const tkg_limits *limits, tkg_detail detail, int32_t most_rows) {
    const int32_t sms = limits->sm_count;
    const struct {
        tkg_detail from;
        int32_t rows;
    } known[] = {
        {TKG_COARSE, 1},
        {TKG_FINE, 2},
        {TKG_FINE, 4},
        {TKG_COARSE, 8},
        {TKG_FINE, 16},
        {TKG_COARSE, 32},
        /* Engines' batches; a few rows more can take clusters of another size. */
        {TKG_FINE, 64},
        {TKG_FINE, 128},
        {TKG_FINE, 256},
        {TKG_FINE, clusters_at_once(limits, 16)},
        {TKG_FINE, clusters_at_once(limits, 4)},
        {TKG_COARSE, clusters_at_once(limits, 2)},
        {TKG_COARSE, sms},
        {TKG_COARSE, sms * 2},
        {TKG_FINE, sms * 4},
        {TKG_COARSE, sms * 8},
        {TKG_FINE, sms * 16},
    };
    _Static_assert(sizeof known / sizeof *known <= TKG_MAX_EDGES, "each may be an edge");
    tkg_edges edges = {0};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (detail >= known[i].from) add_edge(&edges, known[i].rows, most_rows);
    return edges;
}

tkg_edges tkg_width_edges(const tkg_limits *limits, tkg_detail detail, int32_t rows,
                          int32_t most_width) {
    const int64_t most_scores = (int64_t)limits->sm_count * MOST_SCORES_AN_SM
                                << (detail == TKG_FINE);
    tkg_edges edges = {0};
    for (int32_t width = NARROWEST << (detail == TKG_COARSE);
         width <= WIDEST && (int64_t)rows * width <= most_scores;
         width *= detail == TKG_COARSE || width >= 1 << 20 ? 4 : 2) {
        add_edge(&edges, width, most_width);
        /* Only a few rows are ever split further as they grow. */
        if (width >= 1 << 20 && rows * 8 > limits->sm_count) break;
    }
    return edges;
}

tkg_cell tkg_scattered_cell(const tkg_limits *limits, int index, int32_t most_rows,
                            int32_t most_width) {
    /* Multiples of these, from the plastic number, are the most even points of a square. */
    const double across = fmod(0.5 + index * 0.7548776662466927, 1);
    const double along = fmod(0.5 + index * 0.5698402909980532, 1);
    const double sms = limits->sm_count;
    const int32_t rows = (int32_t)pow(fmin(16 * sms, most_rows + 1.0), across);
    const double widest = fmin(fmin(WIDEST, most_width), sms * MOST_SCORES_AN_SM / rows);
    const double narrowest = fmin(NARROWEST, widest);
    return (tkg_cell){.rows = rows, .width = (int32_t)(narrowest * pow(widest / narrowest, along))};
}

bool tkg_stands_for_wider(int32_t rows, int32_t width, int32_t sms) {
    return width >= 1 << 20 || (int64_t)rows * width * 4 > (int64_t)sms * MOST_SCORES_AN_SM;
}

bool tkg_stands_for_more_rows(int32_t rows, int32_t sms) {
    return rows / 8 >= sms;
}

tkg_shape tkg_cell_shape(const tkg_cell *cell) {
    return (tkg_shape){.rows = cell->rows,
                       .width = cell->width,
                       .k = cell->calls.k == TKG_ANY_K ? ANY_K_TIMED_AS : cell->calls.k,
                       .dtype = cell->calls.bits == 32 ? TOPKGEN_F32 : TOPKGEN_BF16,
                       .planned = cell->calls.planned,
                       .workspace_bytes = SIZE_MAX};
}

/* Log-uniform below a longest row. One draw from each equal slice of that range keeps a batch of
 * few rows typical. */
void tkg_draw_lengths(tkg_batch batch, int32_t rows, int32_t width, int32_t *lengths) {
    unsigned short state[3] = {(unsigned short)(rows * 7919), (unsigned short)(width / 67),
                               (unsigned short)batch};
    const double reach[] = {[TKG_BATCH_FULL] = 1,
                            [TKG_BATCH_UNEQUAL] = 1,
                            [TKG_BATCH_MEDIUM] = 0.5,
                            [TKG_BATCH_SHORT] = 1.0 / 16};
    const double longest = width * reach[batch] * (0.5 + 0.5 * erand48(state));
    const double spread = (batch == TKG_BATCH_SHORT ? 8 : 32) * pow(3, erand48(state));
    for (int32_t row = 0; row < rows; row++) {
        const double depth = (row + 0.25 + 0.5 * erand48(state)) / rows;
        lengths[row] = batch == TKG_BATCH_FULL ? width : (int32_t)(longest / pow(spread, depth));
        const int32_t other = (int32_t)(nrand48(state) % (row + 1));
        const int32_t drawn = lengths[row];
        lengths[row] = lengths[other];
        lengths[other] = drawn;
    }
}
