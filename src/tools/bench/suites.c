#include "tools/bench/suites.h"

#define NAME(id, name) name,
const char *const tkg_variation_names[] = {TKG_VARIATIONS(NAME)};
#undef NAME

const char *const tkg_bench_dtype_names[] = {"f32", "bf16", "f16"};

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { K = 1 << 10, M = 1 << 20, GRID_MAX_SCORES = 256 * M };

typedef struct size {
    int32_t rows, width;
} size;

static tkg_bench_case *add(tkg_bench_cases *cases, size shape, tkg_length_pattern lengths,
                           tkg_distribution scores) {
    tkg_bench_case *added = &cases->at[cases->count++];
    *added = (tkg_bench_case){.rows = shape.rows,
                              .width = shape.width,
                              .lengths = lengths,
                              .scores = scores,
                              .planned = tkg_wants_plan(lengths)};
    return added;
}

static tkg_bench_case *add_full(tkg_bench_cases *cases, size shape, tkg_distribution scores,
                                tkg_comparison comparison) {
    tkg_bench_case *added = add(cases, shape, TKG_LENGTHS_FULL, scores);
    added->comparison = comparison;
    return added;
}

static tkg_bench_case *add_normal(tkg_bench_cases *cases, size shape) {
    return add_full(cases, shape, TKG_SCORES_NORMAL, TKG_COMPARE_NOTHING);
}

static tkg_bench_case *add_variation(tkg_bench_cases *cases, size shape, tkg_variation variation) {
    tkg_bench_case *added = add_full(cases, shape, TKG_SCORES_NORMAL, TKG_COMPARE_BASE);
    added->variation = variation;
    return added;
}

static void list_grid(tkg_bench_cases *cases) {
    const int32_t rows[] = {1, 8, 32, 64, 128, 256, 1024};
    const int32_t widths[] = {4 * K, 8 * K, 16 * K, 32 * K, 64 * K, 128 * K, 256 * K, M};
    for (size_t r = 0; r < COUNT(rows); r++)
        for (size_t w = 0; w < COUNT(widths); w++)
            if ((int64_t)rows[r] * widths[w] <= GRID_MAX_SCORES)
                add_normal(cases, (size){rows[r], widths[w]});
}

static void list_reported(tkg_bench_cases *cases) {
    const size full[] = {{8, 33000}, {8, 96 * K}, {100, 64 * K}, {30, 128 * K}};
    for (size_t i = 0; i < COUNT(full); i++)
        add_normal(cases, full[i]);
    add(cases, (size){8, 128 * K}, TKG_LENGTHS_MIXED, TKG_SCORES_NORMAL);
    add(cases, (size){8, 256 * K}, TKG_LENGTHS_SHORT, TKG_SCORES_NORMAL);
    add(cases, (size){64, 256 * K}, TKG_LENGTHS_SHORT, TKG_SCORES_NORMAL);
}

static void list_serving(tkg_bench_cases *cases) {
    const int32_t rows[] = {1, 8, 32, 64, 128, 256};
    for (size_t i = 0; i < COUNT(rows); i++)
        add(cases, (size){rows[i], 256 * K}, TKG_LENGTHS_SERVING, TKG_SCORES_INDEXER);
}

static void list_unplanned(tkg_bench_cases *cases) {
    const int first = cases->count;
    list_serving(cases);
    for (int i = first; i < cases->count; i++)
        cases->at[i].planned = false;
}

static void list_prefill(tkg_bench_cases *cases) {
    for (int32_t width = 8 * K; width <= 128 * K; width *= 4)
        add(cases, (size){2048, width}, TKG_LENGTHS_CAUSAL, TKG_SCORES_INDEXER);
}

static void list_indexer(tkg_bench_cases *cases) {
    add(cases, (size){8, 128 * K}, TKG_LENGTHS_FULL, TKG_SCORES_INDEXER);
    add(cases, (size){128, 128 * K}, TKG_LENGTHS_FULL, TKG_SCORES_INDEXER);
}

static void list_hard(tkg_bench_cases *cases) {
    const size shapes[] = {{8, 32 * K}, {8, 128 * K}, {128, 64 * K}};
    const tkg_distribution kinds[] = {TKG_SCORES_UNIFORM, TKG_SCORES_ONE_BIN, TKG_SCORES_TIES,
                                      TKG_SCORES_EQUAL,   TKG_SCORES_RAMP,    TKG_SCORES_MASKED};
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (size_t kind = 0; kind < COUNT(kinds); kind++)
            add(cases, shapes[i], TKG_LENGTHS_FULL, kinds[kind]);
}

static void list_options(tkg_bench_cases *cases) {
    const size shapes[] = {{8, 8 * K}, {8, 128 * K}, {128, 64 * K}, {1024, 128 * K}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        add_normal(cases, shapes[i]);
        add_variation(cases, shapes[i], TKG_VARY_TIES_HIGH);
        add_variation(cases, shapes[i], TKG_VARY_ZEROS_ORDERED);
        add_variation(cases, shapes[i], TKG_VARY_POOLS)->max_k = 512;
        add_variation(cases, shapes[i], TKG_VARY_UNALIGNED);
    }
    add_variation(cases, shapes[COUNT(shapes) - 1], TKG_VARY_PLAIN)->dtype = TOPKGEN_BF16;
}

static void list_scaling(tkg_bench_cases *cases) {
    /* Each series starts at its first shape, and grows fourfold to its second. */
    const size series[][2] = {{{1, 256 * K}, {1, 16 * M}},
                              {{16, 256 * K}, {16, 16 * M}},
                              {{256, 4 * K}, {16 * K, 4 * K}},
                              {{256, 32 * K}, {16 * K, 32 * K}}};
    for (size_t i = 0; i < COUNT(series); i++) {
        size shape = series[i][0];
        add_normal(cases, shape);
        while (shape.rows < series[i][1].rows || shape.width < series[i][1].width) {
            *(shape.rows < series[i][1].rows ? &shape.rows : &shape.width) *= 4;
            add_full(cases, shape, TKG_SCORES_NORMAL, TKG_COMPARE_GROWTH);
        }
    }
}

static void list_adversarial(tkg_bench_cases *cases) {
    const size shapes[] = {{8, 8 * K},    {8, 128 * K},   {1, M},
                           {128, 64 * K}, {1024, 16 * K}, {128, 256 * K}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        add_normal(cases, shapes[i]);
        for (int kind = TKG_SCORES_NORMAL + 1; kind < TKG_DISTRIBUTION_COUNT; kind++)
            add_full(cases, shapes[i], (tkg_distribution)kind, TKG_COMPARE_BASE);
        add_variation(cases, shapes[i], TKG_VARY_SAMPLED_WIN);
        add_variation(cases, shapes[i], TKG_VARY_SAMPLED_LOSE);
    }
}

const tkg_suite tkg_suites[] = {
    {"grid", list_grid, .standard = true, .floor = true},
    {"reported", list_reported, .standard = true, .floor = true},
    {"serving", list_serving, .standard = true, .floor = true},
    {"prefill", list_prefill, .standard = true, .floor = true},
    {"indexer", list_indexer, .standard = true, .floor = true},
    {"hard", list_hard, .standard = true, .floor = true},
    {"unplanned", list_unplanned, .floor = true},
    {"options", list_options, .floor = false},
    {"scaling", list_scaling, .floor = true},
    {"adversarial", list_adversarial, .floor = false},
};

tkg_workload tkg_bench_workload(const tkg_bench_case *bench_case, int32_t k) {
    const tkg_variation variation = bench_case->variation;
    tkg_workload workload = {
        .rows = bench_case->rows,
        .width = bench_case->width,
        .k = k,
        .dtype = bench_case->dtype,
        .lengths = bench_case->lengths,
        .scores = bench_case->scores,
        .unaligned = variation == TKG_VARY_UNALIGNED,
    };
    if (variation == TKG_VARY_TIES_HIGH) workload.ties = TOPKGEN_TIES_HIGH;
    if (variation == TKG_VARY_ZEROS_ORDERED) workload.zeros = TOPKGEN_ZEROS_ORDERED;
    if (variation == TKG_VARY_POOLS) workload.pool_size = 4;
    if (variation == TKG_VARY_SAMPLED_WIN) workload.decoy = TKG_DECOY_SAMPLED;
    if (variation == TKG_VARY_SAMPLED_LOSE) workload.decoy = TKG_DECOY_UNSAMPLED;
    return workload;
}
