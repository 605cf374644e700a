#include "tools/bench/index_report.h"

#include <inttypes.h>
#include <string.h>

#include "tools/bench/figures.h"

/* A result's figure, or 0 if it has none. */
typedef double figure_of(const tkg_index_result *result);

static double speedup(const tkg_index_result *result) {
    return tkg_ratio(result->pair_us, result->timing.us);
}

static double speedup_of_one_decode(const tkg_index_result *result) {
    return result->of.phase == TKG_PHASE_DECODE && result->of.requests == 1 ? speedup(result) : 0;
}

static double scores_speedup(const tkg_index_result *result) {
    return tkg_ratio(result->deepgemm_us, result->scores_us);
}

static double over_floor(const tkg_index_result *result) {
    return tkg_ratio(result->timing.us, result->floor_us);
}

static double small_over_default(const tkg_index_result *result) {
    return tkg_ratio(result->small_us, result->timing.us);
}

static double tflops(const tkg_index_result *result) {
    return tkg_ratio(result->work.flops / 1e6, result->timing.us);
}

static double prefill_tflops(const tkg_index_result *result) {
    return result->of.phase == TKG_PHASE_DECODE ? 0 : tflops(result);
}

static double scores_tflops(const tkg_index_result *result) {
    return tkg_ratio(result->work.flops / 1e6, result->scores_us);
}

static double over_best_route(const tkg_index_result *result) {
    return result->best_gain;
}

void tkg_print_index_header(FILE *stream) {
    fprintf(stream, "%-13s %5s %4s %5s %7s %-7s %4s %-5s %9s %7s %7s %8s %9s %7s %7s  %s\n",
            "phase", "heads", "reqs", "rows", "keys", "lengths", "k", "cache", "us", "speedup",
            "x floor", "64 MiB x", "scores us", "speedup", "TFLOPS", "route");
}

static void print_route(FILE *stream, const tkg_timing *timing) {
    char route[TKG_ROUTE_TEXT_SIZE];
    fprintf(stream, "  %s%s\n",
            timing->right ? "" : "WRONG OUTPUT: ", tkg_route_text(&timing->route, route));
}

void tkg_print_index_line(FILE *stream, const tkg_index_result *result) {
    const tkg_index_case *of = &result->of;
    fprintf(stream,
            "%-13s %5" PRId32 " %4" PRId32 " %5" PRId32 " %7" PRId32 " %-7s %4" PRId32 " %-5s",
            tkg_phase_names[of->phase], of->heads, of->requests, of->rows, of->keys,
            tkg_length_pattern_names[of->lengths], result->k, tkg_cache_name(result->cold));
    tkg_print_figure(stream, 9, result->timing.us);
    tkg_print_figure(stream, 7, speedup(result));
    tkg_print_figure(stream, 7, over_floor(result));
    tkg_print_figure(stream, 8, small_over_default(result));
    tkg_print_figure(stream, 9, result->scores_us);
    tkg_print_figure(stream, 7, scores_speedup(result));
    tkg_print_figure(stream, 7, scores_tflops(result));
    print_route(stream, &result->timing);
}

void tkg_print_index_route(FILE *stream, const tkg_timing *timing, double best_us) {
    fprintf(stream, "%57s %9.2f %7.3f x the best", "", timing->us, tkg_ratio(timing->us, best_us));
    print_route(stream, timing);
}

void tkg_print_index_csv_header(FILE *stream) {
    fputs("gpu,suite,phase,heads,requests,rows,keys,lengths,k,cache,topkgen_us,small_workspace_us,"
          "scores_us,floor_us,tflops,scores_tflops,pair_us,deepgemm_us,right,picked_by,route\n",
          stream);
}

void tkg_print_index_csv_line(FILE *stream, const char *gpu, const tkg_index_result *result,
                              const char *picked_by) {
    const tkg_index_case *of = &result->of;
    fprintf(stream, "%s,%s,%s,%" PRId32 ",%" PRId32 ",%" PRId32 ",%" PRId32 ",%s,%" PRId32 ",%s,",
            gpu, result->suite, tkg_phase_names[of->phase], of->heads, of->requests, of->rows,
            of->keys, tkg_length_pattern_names[of->lengths], result->k,
            tkg_cache_name(result->cold));
    const double figures[] = {result->timing.us, result->small_us,   result->scores_us,
                              result->floor_us,  tflops(result),     scores_tflops(result),
                              result->pair_us,   result->deepgemm_us};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        tkg_print_cell(stream, figures[i]);
    char route[TKG_ROUTE_TEXT_SIZE];
    fprintf(stream, "%d,%s,%s\n", result->timing.right, picked_by,
            tkg_route_text(&result->timing.route, route));
}

static const struct {
    const char *label;
    figure_of *figure;
    bool more_is_better;
} summarised[] = {
    {"speed-up over the pair", speedup, true},
    {"the same, decode of one request", speedup_of_one_decode, true},
    {"speed-up of the scores alone", scores_speedup, true},
    {"prefill's TFLOPS, with selection", prefill_tflops, true},
    {"time / floor", over_floor, false},
    {"time with 64 MiB / time", small_over_default, false},
    {"time / best route", over_best_route, false},
};

static void print_suite(FILE *stream, const tkg_index_result *first, const tkg_index_result *end) {
    for (size_t i = 0; i < sizeof summarised / sizeof *summarised; i++) {
        tkg_mean mean = {.more_is_better = summarised[i].more_is_better};
        const tkg_index_result *worst = NULL;
        for (const tkg_index_result *result = first; result < end; result++)
            if (result->timing.right && tkg_mean_add(&mean, summarised[i].figure(result)))
                worst = result;
        if (!worst) continue;
        fprintf(stream,
                "%-13s %-34s %5d %8.3f %8.3f  %s %" PRId32 " x %" PRId32 " heads=%" PRId32
                " requests=%" PRId32 "\n",
                first->suite, summarised[i].label, mean.count, tkg_mean_value(&mean), mean.worst,
                tkg_phase_names[worst->of.phase], worst->of.rows, worst->of.keys, worst->of.heads,
                worst->of.requests);
    }
}

void tkg_print_index_summary(FILE *stream, const tkg_index_result *results, size_t count) {
    fprintf(stream, "%-13s %-34s %5s %8s %8s  %s\n", "suite", "figure", "cases", "geomean", "worst",
            "worst case");
    const tkg_index_result *first = results;
    for (const tkg_index_result *end = results + 1; end <= results + count; end++) {
        if (end < results + count && strcmp(end->suite, first->suite) == 0) continue;
        print_suite(stream, first, end);
        first = end;
    }
}
