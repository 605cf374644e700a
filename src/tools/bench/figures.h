/* What every report does with its figures. One that was not measured is 0. */
#ifndef TKG_FIGURES_H
#define TKG_FIGURES_H

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static inline double tkg_ratio(double a, double b) {
    return b > 0 ? a / b : 0;
}

static inline const char *tkg_cache_name(bool cold) {
    return cold ? "cold" : "warm";
}

static inline void tkg_print_figure(FILE *stream, int width, double figure) {
    if (figure > 0) {
        fprintf(stream, " %*.2f", width, figure);
    } else {
        fprintf(stream, " %*s", width, "-");
    }
}

/* Of a CSV file, with its comma. */
static inline void tkg_print_cell(FILE *stream, double figure) {
    if (figure > 0) fprintf(stream, "%.3f", figure);
    fputc(',', stream);
}

/* A geometric mean and a worst case. */
typedef struct tkg_mean {
    bool more_is_better;
    int count;
    double log_sum, worst;
} tkg_mean;

/* Returns whether the figure is the worst so far. */
static inline bool tkg_mean_add(tkg_mean *mean, double figure) {
    if (figure <= 0) return false;
    mean->log_sum += log(figure);
    const bool is_worse = mean->more_is_better ? figure < mean->worst : figure > mean->worst;
    if (mean->count++ > 0 && !is_worse) return false;
    mean->worst = figure;
    return true;
}

static inline double tkg_mean_value(const tkg_mean *mean) {
    return exp(mean->log_sum / mean->count);
}

#endif
