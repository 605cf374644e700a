#include "tools/bench/report.h"

#include <inttypes.h>
#include <string.h>

#include "core/route_text.h"
#include "tools/bench/figures.h"

enum { LARGE_INPUT_BYTES = 256 << 20, NAME_SIZE = 48, LABEL_SIZE = 96 };

void tkg_gpu_label(const char *device_name, char label[TKG_GPU_LABEL_SIZE]) {
    const char maker[] = "NVIDIA ";
    if (strncmp(device_name, maker, strlen(maker)) == 0) device_name += strlen(maker);
    size_t length = strcspn(device_name, "0123456789,");
    length += strcspn(device_name + length, " -,");
    snprintf(label, TKG_GPU_LABEL_SIZE, "%.*s", (int)length, device_name);
}

static double gb_per_s(const tkg_result *result) {
    return tkg_ratio((double)result->live_bytes / 1e3, result->timing.us);
}

typedef struct name {
    char text[NAME_SIZE];
} name;

/* What sets a case apart from others of its shape. */
static name input_name(const tkg_bench_case *of) {
    const bool varies = of->variation != TKG_VARY_PLAIN;
    const bool is_narrow = of->dtype != TOPKGEN_F32;
    const bool names_scores = of->scores != TKG_SCORES_NORMAL || (!varies && !is_narrow);
    name input;
    snprintf(input.text, sizeof input.text, "%s%s%s%s%s",
             varies ? tkg_variation_names[of->variation] : "",
             varies && (is_narrow || names_scores) ? " " : "",
             is_narrow ? tkg_bench_dtype_names[of->dtype] : "",
             is_narrow && names_scores ? " " : "",
             names_scores ? tkg_distribution_names[of->scores] : "");
    return input;
}

void tkg_print_table_header(FILE *stream) {
    fprintf(stream, "%7s %8s %-7s %-20s %5s %-5s %8s %5s %7s %6s %7s  %s\n", "rows", "width",
            "lengths", "input", "k", "cache", "us", "GB/s", "x floor", "x base", "speedup",
            "route");
}

void tkg_print_table_line(FILE *stream, const tkg_result *result) {
    const tkg_bench_case *of = &result->of;
    char route[TKG_ROUTE_TEXT_SIZE];
    fprintf(stream, "%7" PRId64 " %8" PRId32 " %-7s %-20s %5" PRId32 " %-5s %8.2f %5.0f", of->rows,
            of->width, tkg_length_pattern_names[of->lengths], input_name(of).text, result->k,
            tkg_cache_name(result->cold), result->timing.us, gb_per_s(result));
    tkg_print_figure(stream, 7, tkg_ratio(result->timing.us, result->floor_us));
    tkg_print_figure(stream, 6, result->relative);
    tkg_print_figure(stream, 7, tkg_ratio(result->peer_us, result->timing.us));
    fprintf(stream, "  %s%s\n", result->timing.right ? "" : "WRONG OUTPUT: ",
            tkg_route_text(&result->timing.route, route));
    if (result->best_gain > 1)
        fprintf(stream, "%77s %.2fx as fast:  %s\n", "", result->best_gain,
                tkg_route_text(&result->best_route, route));
}

void tkg_print_csv_header(FILE *stream) {
    fputs("gpu,suite,rows,width,lengths,scores,k,cache,dtype,variation,plan,topkgen_us,gb_per_s,"
          "floor_us,relative,best_peer_us,right,picked_by,route\n",
          stream);
}

void tkg_print_csv_line(FILE *stream, const char *gpu, const tkg_result *result,
                        const char *picked_by) {
    const tkg_bench_case *of = &result->of;
    fprintf(stream, "%s,%s,%" PRId64 ",%" PRId32 ",%s,%s,%" PRId32 ",%s,%s,%s,%d,", gpu,
            result->suite, of->rows, of->width, tkg_length_pattern_names[of->lengths],
            tkg_distribution_names[of->scores], result->k, tkg_cache_name(result->cold),
            tkg_bench_dtype_names[of->dtype], tkg_variation_names[of->variation], of->planned);
    tkg_print_cell(stream, result->timing.us);
    tkg_print_cell(stream, gb_per_s(result));
    tkg_print_cell(stream, result->floor_us);
    tkg_print_cell(stream, result->relative);
    tkg_print_cell(stream, result->peer_us);
    char route[TKG_ROUTE_TEXT_SIZE];
    fprintf(stream, "%d,%s,%s\n", result->timing.right, picked_by,
            tkg_route_text(&result->timing.route, route));
}

/* A result's figure for one line of the summary, or 0 if it has none. */
typedef double figure_of(const tkg_result *result, const char *input);

static double speedup(const tkg_result *result, const char *input) {
    (void)input;
    return tkg_ratio(result->peer_us, result->timing.us);
}

static double over_floor(const tkg_result *result, const char *input) {
    (void)input;
    return tkg_ratio(result->timing.us,
                     result->floor_us > 0 ? result->floor_us : result->recorded_floor_us);
}

static double large_over_floor(const tkg_result *result, const char *input) {
    return result->cold && result->live_bytes >= LARGE_INPUT_BYTES ? over_floor(result, input) : 0;
}

/* Suites with a k of their own measure other calls, so they stay out of the overall figure. */
static double overall_over_floor(const tkg_result *result, const char *input) {
    return result->of.k ? 0 : large_over_floor(result, input);
}

static double floor_over_recorded(const tkg_result *result, const char *input) {
    (void)input;
    return tkg_ratio(result->floor_us, result->recorded_floor_us);
}

static double over_best_route(const tkg_result *result, const char *input) {
    (void)input;
    return result->best_gain;
}

static double growth(const tkg_result *result, const char *input) {
    (void)input;
    return result->of.comparison == TKG_COMPARE_GROWTH ? result->relative : 0;
}

static double over_base(const tkg_result *result, const char *input) {
    const bool counts = result->of.comparison == TKG_COMPARE_BASE &&
                        strcmp(input_name(&result->of).text, input) == 0;
    return counts ? result->relative : 0;
}

typedef struct span {
    const char *name;
    const tkg_result *first, *end;
} span;

static void print_mean(FILE *stream, span results, const char *label, figure_of *figure,
                       const char *input) {
    tkg_mean mean = {.more_is_better = figure == speedup};
    const tkg_result *worst = NULL;
    for (const tkg_result *result = results.first; result < results.end; result++)
        if (result->timing.right && tkg_mean_add(&mean, figure(result, input))) worst = result;
    if (!worst) return;
    fprintf(stream, "%-11s %-34s %5d %7.3f %7.3f  %" PRId64 " x %" PRId32 " %s k=%" PRId32 " %s\n",
            results.name, label, mean.count, tkg_mean_value(&mean), mean.worst, worst->of.rows,
            worst->of.width, input_name(&worst->of).text, worst->k, tkg_cache_name(worst->cold));
}

static void print_suite(FILE *stream, span suite) {
    print_mean(stream, suite, "speed-up over the best peer", speedup, NULL);
    print_mean(stream, suite, "time / floor", over_floor, NULL);
    print_mean(stream, suite, "time / floor, cold, from 256 MiB", large_over_floor, NULL);
    print_mean(stream, suite, "time / best route", over_best_route, NULL);
    print_mean(stream, suite, "time's growth / data's growth", growth, NULL);
    for (const tkg_result *result = suite.first; result < suite.end; result++) {
        const name own = input_name(&result->of);
        const char *input = own.text;
        const tkg_result *first = suite.first;
        while (first < result && over_base(first, input) == 0)
            first++;
        if (first < result || over_base(result, input) == 0) continue;
        char label[LABEL_SIZE];
        snprintf(label, sizeof label, "%s / base", input);
        print_mean(stream, suite, label, over_base, input);
    }
}

void tkg_print_summary(FILE *stream, const tkg_result *results, size_t count) {
    const span all = {"all", results, results + count};
    fprintf(stream, "%-11s %-34s %5s %7s %7s  %s\n", "suite", "figure", "cases", "geomean", "worst",
            "worst case");
    int suite_count = 0;
    for (span suite = {.end = results}; suite.end < all.end; suite_count++) {
        suite = (span){suite.end->suite, suite.end, suite.end};
        while (suite.end < all.end && strcmp(suite.end->suite, suite.name) == 0)
            suite.end++;
        print_suite(stream, suite);
    }
    if (suite_count > 1)
        print_mean(stream, all, "time / floor, cold, from 256 MiB", overall_over_floor, NULL);
    print_mean(stream, all, "floor / recorded floor", floor_over_recorded, NULL);
}
