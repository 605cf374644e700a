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

static const size option_shapes[] = {{8, 8 * K}, {8, 128 * K}, {128, 64 * K}, {1024, 128 * K}};

static void list_options(tkg_bench_cases *cases) {
    const size *shapes = option_shapes;
    for (size_t i = 0; i < COUNT(option_shapes); i++) {
        add_normal(cases, shapes[i]);
        add_variation(cases, shapes[i], TKG_VARY_TIES_HIGH);
        add_variation(cases, shapes[i], TKG_VARY_ZEROS_ORDERED);
        add_variation(cases, shapes[i], TKG_VARY_POOLS)->max_k = 512;
        add_variation(cases, shapes[i], TKG_VARY_UNALIGNED);
    }
    add_variation(cases, shapes[COUNT(option_shapes) - 1], TKG_VARY_PLAIN)->dtype = TOPKGEN_BF16;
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

/* A bare call, and then the same one sorted. */
static void add_sorted_pair(tkg_bench_cases *cases, size shape, int32_t k) {
    tkg_bench_case *base = add_normal(cases, shape);
    base->variation = TKG_VARY_BARE;
    base->k = k;
    add_variation(cases, shape, TKG_VARY_SORTED)->k = k;
}

static void list_sorted(tkg_bench_cases *cases) {
    const struct {
        size shape;
        int32_t k;
    } calls[] = {
        /* Sampling and logprobs, over a vocabulary. */
        {{1, 151936}, 1},
        {{1, 151936}, 20},
        {{32, 128256}, 5},
        {{256, 151936}, 50},
        {{64, 256 * K}, 1024},
        /* Beam search, over the vocabularies of 4 and 16 beams. */
        {{8, 4 * 32000}, 8},
        {{4, 16 * 128256}, 32},
        /* Retrieval. */
        {{1, 16 * M}, 100},
        {{1024, 16 * K}, 256},
        {{16, M}, 4096},
        {{8, M}, 16384},
    };
    for (size_t i = 0; i < COUNT(calls); i++)
        add_sorted_pair(cases, calls[i].shape, calls[i].k);
}

static tkg_bench_case *add_short(tkg_bench_cases *cases, size shape, int32_t k) {
    tkg_bench_case *added = add_normal(cases, shape);
    added->variation = TKG_VARY_BARE;
    added->k = k;
    return added;
}

static void list_short(tkg_bench_cases *cases) {
    const int32_t widths[] = {64, 128, 200, 256, 512, 1024};
    const int32_t ks[] = {2, 8, 16, 32};
    for (size_t w = 0; w < COUNT(widths); w++)
        for (size_t k = 0; k < COUNT(ks); k++)
            add_short(cases, (size){64 * K, widths[w]}, ks[k]);
    const size large[] = {{256 * K, 200}, {256 * K, 1024}, {M, 64}, {M, 128}};
    for (size_t i = 0; i < COUNT(large); i++) {
        add_short(cases, large[i], ks[i % 2]);
        add_short(cases, large[i], ks[3 - i % 2]);
    }
    for (int32_t width = 256; width <= 1024; width *= 4) {
        const size shape = {64 * K, width};
        add_short(cases, shape, 8)->variation = TKG_VARY_SORTED;
        add_short(cases, shape, 32)->variation = TKG_VARY_SORTED;
        add_short(cases, shape, 8)->dtype = TOPKGEN_BF16;
        tkg_bench_case *ragged = add_short(cases, shape, 16);
        ragged->lengths = TKG_LENGTHS_RAGGED;
        ragged->variation = TKG_VARY_BARE_KEPT_ENDS;
    }
}

static void list_large_k(tkg_bench_cases *cases) {
    const size shapes[] = {{4, 128 * K}, {64, 128 * K}, {1024, 32 * K}, {8, M}};
    const int32_t ks[] = {4096, 4097, 8192, 16383, 16384, 65536};
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (size_t k = 0; k < COUNT(ks) && ks[k] < shapes[i].width; k++)
            add_sorted_pair(cases, shapes[i], ks[k]);
}

/* The plain call, and then the same one with drop_masked. */
static void add_masked_pair(tkg_bench_cases *cases, tkg_bench_case base) {
    cases->at[cases->count++] = base;
    base.variation = TKG_VARY_DROP_MASKED;
    base.comparison = TKG_COMPARE_BASE;
    cases->at[cases->count++] = base;
}

static void list_features(tkg_bench_cases *cases) {
    const tkg_variation variations[] = {
        TKG_VARY_NAN_HIGH, TKG_VARY_SMALLEST,    TKG_VARY_KEPT_ENDS,  TKG_VARY_INT64,
        TKG_VARY_COUNTS,   TKG_VARY_PAGE_STRIDE, TKG_VARY_SCORE_ORDER};
    for (const size *shape = option_shapes; shape < option_shapes + COUNT(option_shapes); shape++) {
        add_normal(cases, *shape);
        for (size_t i = 0; i < COUNT(variations); i++)
            add_variation(cases, *shape, variations[i]);
        add_masked_pair(cases, (tkg_bench_case){.rows = shape->rows,
                                                .width = shape->width,
                                                .scores = TKG_SCORES_MASKED});
    }
    /* Most of these rows have fewer than k scores that are not masked. */
    for (int32_t rows = 4; rows <= 4 * K; rows *= 32)
        add_masked_pair(cases, (tkg_bench_case){.rows = rows,
                                                .width = 16 * K,
                                                .dtype = TOPKGEN_BF16,
                                                .scores = TKG_SCORES_MOSTLY_MASKED,
                                                .k = 512});
}

/* Each power of two, and then the least k that rounds up to it, and one between. */
static void list_any_k(tkg_bench_cases *cases) {
    const size shapes[] = {{8, 32 * K},   {8, 256 * K},   {16, M},
                           {128, 64 * K}, {1024, 32 * K}, {64, 256 * K}};
    const int32_t powers[] = {16, 128, 512, 1024, 2048, 4096, 8192, 16384};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const bool is_serving = i == COUNT(shapes) - 1;
        for (const int32_t *power = powers; power < powers + COUNT(powers); power++) {
            const int32_t ks[] = {*power, *power / 2 + 1, *power * 3000 / 4096, *power - 1};
            for (size_t k = 0; k < COUNT(ks); k++) {
                tkg_bench_case *added =
                    add(cases, shapes[i], is_serving ? TKG_LENGTHS_SERVING : TKG_LENGTHS_FULL,
                        TKG_SCORES_NORMAL);
                added->comparison = k == 0 ? TKG_COMPARE_NOTHING : TKG_COMPARE_BASE;
                added->k = ks[k];
            }
        }
    }
}

static void list_plateaus(tkg_bench_cases *cases) {
    const size shapes[] = {{8, 32 * K}, {16, M}, {1, 16 * M}, {128, 64 * K}, {1024, 32 * K}};
    const tkg_distribution kinds[] = {
        TKG_SCORES_NORMAL,        TKG_SCORES_RELU,   TKG_SCORES_TIES,
        TKG_SCORES_EQUAL,         TKG_SCORES_SPARSE, TKG_SCORES_MASKED,
        TKG_SCORES_MOSTLY_MASKED, TKG_SCORES_RAMP,   TKG_SCORES_DESCENDING};
    for (size_t i = 0; i < COUNT(shapes); i++)
        for (size_t dtype = 0; dtype < COUNT(tkg_bench_dtype_names); dtype++)
            for (size_t kind = 0; kind < COUNT(kinds); kind++)
                add_full(cases, shapes[i], kinds[kind],
                         kind ? TKG_COMPARE_BASE : TKG_COMPARE_NOTHING)
                    ->dtype = (int32_t)dtype;
}

static void list_model(tkg_bench_cases *cases) {
    const size shapes[] = {{64, 8 * K},   {8, 32 * K},    {8, 128 * K},
                           {8, M},        {128, 32 * K},  {64, 128 * K},
                           {32, 256 * K}, {1024, 32 * K}, {64, 256 * K}};
    const tkg_distribution kinds[] = {TKG_SCORES_NORMAL, TKG_SCORES_RECENT, TKG_SCORES_ZEROS,
                                      TKG_SCORES_RECENT_RUNS, TKG_SCORES_ZEROS_RUNS};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const bool is_serving = i == COUNT(shapes) - 1;
        for (size_t kind = 0; kind < COUNT(kinds); kind++)
            add(cases, shapes[i], is_serving ? TKG_LENGTHS_SERVING : TKG_LENGTHS_FULL, kinds[kind])
                ->comparison = kind ? TKG_COMPARE_BASE : TKG_COMPARE_NOTHING;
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
    {"sorted", list_sorted, .floor = true},
    {"short", list_short, .floor = true},
    {"large-k", list_large_k, .floor = true},
    {"features", list_features, .floor = false},
    {"any-k", list_any_k, .floor = false},
    {"plateaus", list_plateaus, .ks = {20, 512, 2048, 3000, 4096, 16384}},
    {"model", list_model, .floor = false},
};

/* What each variation sets. */
static const tkg_workload options_of[TKG_VARIATION_COUNT] = {
    [TKG_VARY_TIES_HIGH] = {.ties = TOPKGEN_TIES_HIGH},
    [TKG_VARY_ZEROS_ORDERED] = {.zeros = TOPKGEN_ZEROS_ORDERED},
    [TKG_VARY_POOLS] = {.pool_size = 4},
    [TKG_VARY_UNALIGNED] = {.unaligned = true},
    [TKG_VARY_SAMPLED_WIN] = {.decoy = TKG_DECOY_SAMPLED},
    [TKG_VARY_SAMPLED_LOSE] = {.decoy = TKG_DECOY_UNSAMPLED},
    [TKG_VARY_NAN_HIGH] = {.nan = TOPKGEN_NAN_HIGH},
    [TKG_VARY_SMALLEST] = {.smallest = 1},
    [TKG_VARY_DROP_MASKED] = {.drop_masked = 1},
    [TKG_VARY_KEPT_ENDS] = {.keep_first = 1, .keep_last = 2},
    [TKG_VARY_INT64] = {.int64 = true},
    [TKG_VARY_COUNTS] = {.counts = true},
    [TKG_VARY_PAGE_STRIDE] = {.page_stride = 80},
    [TKG_VARY_SCORE_ORDER] = {.order = TOPKGEN_ORDER_SCORE},
    [TKG_VARY_BARE] = {.bare = true},
    [TKG_VARY_BARE_KEPT_ENDS] = {.bare = true, .keep_first = 1, .keep_last = 2},
    [TKG_VARY_UNSORTED] = {.bare = true, .int64 = true, .values = true},
    [TKG_VARY_SORTED] = {.bare = true, .int64 = true, .values = true, .order = TOPKGEN_ORDER_SCORE},
};

tkg_workload tkg_bench_workload(const tkg_bench_case *bench_case, int32_t k) {
    tkg_workload workload = options_of[bench_case->variation];
    workload.rows = bench_case->rows;
    workload.width = bench_case->width;
    workload.k = k;
    workload.dtype = bench_case->dtype;
    workload.lengths = bench_case->lengths;
    workload.scores = bench_case->scores;
    if (workload.keep_first + workload.keep_last > k) workload.keep_last = k - workload.keep_first;
    return workload;
}
