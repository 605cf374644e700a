/* The benchmark's table, CSV and summary. */
#ifndef TKG_REPORT_H
#define TKG_REPORT_H

#include <stdio.h>

#include "tools/bench/suites.h"

/* One case at one k and cache state. A figure that was not measured is 0. */
typedef struct tkg_result {
    const char *suite;
    tkg_bench_case of;
    int32_t k;
    bool cold;
    int64_t live_bytes;
    tkg_timing timing;
    double floor_us;
    double relative; /* the time over what the case is compared with */
    double peer_us, recorded_floor_us;
    tkg_route best_route; /* of all routes */
    double best_gain;     /* the timed route's time over that one's, measured alike */
} tkg_result;

enum { TKG_GPU_LABEL_SIZE = 128 };

/* "NVIDIA H100 80GB HBM3" gives "H100": no maker, and nothing after the model's number. */
void tkg_gpu_label(const char *device_name, char label[TKG_GPU_LABEL_SIZE]);

void tkg_print_table_header(FILE *stream);
void tkg_print_table_line(FILE *stream, const tkg_result *result);

void tkg_print_csv_header(FILE *stream);
/* `picked_by` says why this route ran: "table", "forced" or "sweep". */
void tkg_print_csv_line(FILE *stream, const char *gpu, const tkg_result *result,
                        const char *picked_by);

/* Geometric means and worst cases by suite. A suite's results are adjacent; wrong ones are left
 * out of every figure. */
void tkg_print_summary(FILE *stream, const tkg_result *results, size_t count);

#endif
