/* The emulator's tile copies and products: a right kernel passes, and each fault is caught. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define TKG_WARP_GROUPS
#include "simt/matrix.h"
#include "support/child.h"

enum {
    DEPTH = 128,
    ROWS = 64,
    COLUMNS = 32,
    VECTORS = 100, /* so that the second tile of rows leaves the array */
    ROUNDS = 2,
    THREADS = SIMT_GROUP_THREADS + SIMT_LANES,
    SEEDS = 16,
    WRONG_RESULT = 3
};

typedef enum flaw_kind {
    NO_FLAW,
    NO_TILE_WAIT,
    EARLY_SUMS,
    EARLY_FETCH,
    BLANK_MAP,
    MISALIGNED_TILE,
    MISALIGNED_CORNER,
    MAP_PAST_END,
    NO_ARRIVALS,
    EXTRA_ARRIVAL,
    MISSING_ARRIVAL,
    EARLY_RELEASE,
    ONE_WARP_RELEASES,
    MISALIGNED_OPERAND,
    ODD_COLUMNS,
    LANES_DISAGREE,
    WARPS_DISAGREE,
    WARP_ABSENT,
    SHORT_GROUP,
    SUMS_WRITTEN,
    SUMS_REUSED,
    SHORT_AWAIT,
    NO_AWAIT
} flaw_kind;

typedef struct results {
    float products[ROUNDS * ROWS][2 * COLUMNS], floats[ROUNDS * ROWS];
    u8 swizzled[ROWS][DEPTH];
} results;

typedef struct product_params {
    simt_tile_map vectors, floats;
    flaw_kind flaw;
    results *out;
} product_params;

typedef struct product_shared {
    u8 rows[ROWS][DEPTH], columns[ROWS][DEPTH];
    float floats[ROWS];
    simt_mailbox full, empty;
} product_shared;

/* One thread, which exits long before the group. */
static void produce(const product_params *params, product_shared *shared) {
    const flaw_kind flaw = params->flaw;
    if (flaw != EARLY_FETCH) simt_await_producers();
    for (u32 round = 0; round < ROUNDS; round++) {
        if (round > 0) simt_mailbox_wait(&shared->empty, 0);
        simt_mailbox_expect(&shared->full, sizeof shared->rows + sizeof shared->floats +
                                               (round == 0 ? sizeof shared->columns : 0));
        if (flaw == EXTRA_ARRIVAL) simt_mailbox_arrive(&shared->full);
        simt_fetch_tile(shared->rows[flaw == MISALIGNED_TILE], &params->vectors, 0, round * ROWS, 0,
                        &shared->full, false);
        simt_fetch_tile(shared->floats, &params->floats,
                        (round * ROWS) + (flaw == MISALIGNED_CORNER), 0, 0, &shared->full, false);
        if (round == 0)
            simt_fetch_tile(shared->columns, &params->vectors, 0, 0, 0, &shared->full, false);
    }
}

static void store_sums(const product_params *params, const float *sums, u32 round,
                       u32 first_column) {
    const u32 lane = simt_thread() % SIMT_LANES;
    const u32 row = (round * ROWS) + (simt_thread() / SIMT_LANES * 16) + (lane / 4);
    for (u32 n = 0; n < COLUMNS / 8; n++)
        for (u32 i = 0; i < 2; i++)
            for (u32 j = 0; j < 2; j++)
                params->out->products[row + (8 * i)][first_column + (8 * n) + (lane % 4 * 2) + j] =
                    sums[(4 * n) + (2 * i) + j];
}

static void release(product_shared *shared) {
    if (simt_thread() % SIMT_LANES == 0) simt_mailbox_arrive(&shared->empty);
}

static void consume(const product_params *params, product_shared *shared, u32 round) {
    const flaw_kind flaw = params->flaw;
    const u32 thread = simt_thread();
    float first[COLUMNS], second[COLUMNS];
    if (flaw == NO_TILE_WAIT && round == 0) params->out->floats[0] = shared->floats[0];
    simt_mailbox_wait(&shared->full, round);
    if (thread < ROWS && (flaw != NO_TILE_WAIT || thread + round > 0))
        params->out->floats[(round * ROWS) + thread] = shared->floats[thread];
    if (thread == 0) memcpy(params->out->swizzled, shared->columns, sizeof shared->columns);

    const bool strays =
        (flaw == WARPS_DISAGREE && thread >= 96) || (flaw == LANES_DISAGREE && thread == 7);
    simt_group_multiply(first, flaw == ODD_COLUMNS ? 40 : COLUMNS, shared->rows,
                        shared->columns[strays ? 8 : flaw == MISALIGNED_OPERAND]);
    if (flaw == SUMS_REUSED) simt_group_multiply(first, COLUMNS, shared->rows, shared->columns[0]);
    if (flaw == NO_AWAIT) return;
    if (flaw == SUMS_WRITTEN) first[3] = 0;
    simt_group_await(first, flaw == SHORT_AWAIT ? 8 : COLUMNS);
    store_sums(params, first, round, 0);

    simt_group_multiply(second, COLUMNS, shared->rows, shared->columns[COLUMNS]);
    if (flaw == EARLY_RELEASE) release(shared);
    if (flaw == EARLY_SUMS) store_sums(params, second, round, COLUMNS);
    simt_group_await(second, COLUMNS);
    if (flaw != EARLY_RELEASE && (flaw != ONE_WARP_RELEASES || thread == 0)) release(shared);
    if (flaw != EARLY_SUMS) store_sums(params, second, round, COLUMNS);
}

/* Multiplies each vector with the first 64, and copies the floats. */
TKG_KERNEL(products, product_params, THREADS, 1) {
    product_shared *shared = simt_shared();
    const flaw_kind flaw = params.flaw;
    const u32 thread = simt_thread();
    if (thread == 0) {
        simt_mailbox_init_for(&shared->full, flaw != NO_ARRIVALS);
        simt_mailbox_init_for(&shared->empty,
                              flaw == ONE_WARP_RELEASES ? 1 : 4 + (flaw == MISSING_ARRIVAL));
    }
    simt_sync_block();
    if (thread >= SIMT_GROUP_THREADS) {
        float sums[COLUMNS];
        if (flaw == SHORT_GROUP) simt_group_multiply(sums, COLUMNS, shared->rows, shared->columns);
        if (thread == SIMT_GROUP_THREADS) produce(&params, shared);
        return;
    }
    if (flaw == WARP_ABSENT && thread >= 96) return;
    simt_await_producers();
    for (u32 round = 0; round < (flaw == NO_AWAIT ? 1 : ROUNDS); round++)
        consume(&params, shared, round);
}

/* Small integers, and one NaN. */
static const u8 codes[] = {0x00, 0x38, 0x40, 0x44, 0xB8, 0xC0, 0xC8, 0xFF};
static const float values[] = {0, 1, 2, 3, -1, -2, -4, NAN};

static u32 choice(u32 vector, u32 element) {
    if (vector >= VECTORS) return 0;
    if (vector == 9 && element == 77) return 7;
    return (((vector * DEPTH) + element) * 2654435761U >> 16) % 7;
}

static u32 right_product(u32 row, u32 column) {
    float sum = 0;
    for (u32 element = 0; element < DEPTH; element++)
        sum += values[choice(row, element)] * values[choice(column, element)];
    return isnan(sum) ? 0x7FFFFFFF : simt_bits(sum);
}

static bool is_right(const results *out) {
    for (u32 row = 0; row < ROUNDS * ROWS; row++) {
        if (row < VECTORS ? out->floats[row] != (float)row + 1 : !isnan(out->floats[row]))
            return false;
        for (u32 column = 0; column < 2 * COLUMNS; column++)
            if (simt_bits(out->products[row][column]) != right_product(row, column)) return false;
    }
    for (u32 row = 0; row < ROWS; row++)
        for (u32 at = 0; at < DEPTH; at++)
            if (out->swizzled[row][(((at / 16) ^ (row % 8)) * 16) + (at % 16)] !=
                codes[choice(row, at)])
                return false;
    return true;
}

static product_params make_params(flaw_kind flaw) {
    u8(*vectors)[DEPTH] = emu_allocate(VECTORS * sizeof *vectors);
    float *floats = emu_allocate(VECTORS * sizeof *floats);
    for (u32 vector = 0; vector < VECTORS; vector++) {
        floats[vector] = (float)vector + 1;
        for (u32 element = 0; element < DEPTH; element++)
            vectors[vector][element] = codes[choice(vector, element)];
    }
    const emu_tile_map maps[] = {{EMU_TILE_MAP_TAG,
                                  vectors[0],
                                  {DEPTH, VECTORS + (flaw == MAP_PAST_END), 1},
                                  {DEPTH, 0},
                                  {DEPTH, ROWS, 1},
                                  1,
                                  true,
                                  false},
                                 {EMU_TILE_MAP_TAG,
                                  (const u8 *)floats,
                                  {VECTORS, 1, 1},
                                  {0, 0},
                                  {ROWS, 1, 1},
                                  sizeof(float),
                                  false,
                                  true}};
    product_params params = {.flaw = flaw, .out = emu_allocate(sizeof(results))};
    if (flaw != BLANK_MAP) memcpy(&params.vectors, &maps[0], sizeof *maps);
    memcpy(&params.floats, &maps[1], sizeof *maps);
    return params;
}

static int run_products(const void *argument) {
    static results first;
    const product_params params = make_params(*(const flaw_kind *)argument);
    bool steady = true;
    for (u64 seed = 1; seed <= SEEDS; seed++) {
        memset(params.out, 0, sizeof first);
        emu_seed(seed);
        emu_run(&(emu_launch){.kernel = emu_find_kernel("products", __CUDA_ARCH__),
                              .argument = &params,
                              .grid_x = 1,
                              .grid_y = 1,
                              .threads = THREADS,
                              .shared_bytes = sizeof(product_shared),
                              .cluster = 1,
                              .pdl = true});
        if (seed == 1) first = *params.out;
        steady &= memcmp((const void *)&first, (const void *)params.out, sizeof first) == 0;
    }
    return steady && is_right(&first) ? 0 : WRONG_RESULT;
}

Test(matrix, a_right_kernel_passes_in_every_order) {
    const child_result result = run_in_child(run_products, &(flaw_kind){NO_FLAW});
    cr_assert_eq(result.status, 0, "%s", result.text);
}

Test(matrix, early_reads_give_wrong_results) {
    const flaw_kind flaws[] = {NO_TILE_WAIT, EARLY_SUMS};
    for (size_t i = 0; i < sizeof flaws / sizeof *flaws; i++) {
        const child_result result = run_in_child(run_products, &flaws[i]);
        cr_expect_eq(result.status, WRONG_RESULT, "flaw %d: %s", flaws[i], result.text);
    }
}

static void expect_fault(child_result result, const char *message) {
    cr_expect(result.status == EMU_FAULT_STATUS && strstr(result.text, message) &&
                  strstr(result.text, "test_matrix.c:"),
              "wanted '%s', got status %d: %s", message, result.status, result.text);
}

Test(matrix, faults_are_named) {
    const struct {
        flaw_kind flaw;
        const char *message;
    } faults[] = {
        {EARLY_FETCH, "a fetch before simt_await_producers"},
        {BLANK_MAP, "did not encode"},
        {MISALIGNED_TILE, "misaligned shared address 128"},
        {MISALIGNED_CORNER, "misaligned tile"},
        {MAP_PAST_END, "(0, 64, 0) leaves its allocation"},
        {NO_ARRIVALS, "for 0 arrivals"},
        {EXTRA_ARRIVAL, "more than 1 arrivals"},
        {MISSING_ARRIVAL, "deadlock"},
        {EARLY_RELEASE, "changed before this warp awaited it"},
        {ONE_WARP_RELEASES, "changed before this warp awaited it"},
        {MISALIGNED_OPERAND, "misaligned shared address 8320"},
        {ODD_COLUMNS, "a product of 40 columns"},
        {LANES_DISAGREE, "a group disagrees"},
        {WARPS_DISAGREE, "a group disagrees"},
        {WARP_ABSENT, "deadlock"},
        {SHORT_GROUP, "fewer than four warps"},
        {SUMS_WRITTEN, "written in flight"},
        {SUMS_REUSED, "still in flight"},
        {SHORT_AWAIT, "a wait for 8 columns"},
        {NO_AWAIT, "exits with a product in flight"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        expect_fault(run_in_child(run_products, &faults[i].flaw), faults[i].message);
}

/* ---- A thread's own copies. */

typedef struct copy_params {
    const u32 *from;
    bool is_real, awaits, awaits_producers;
    u32 *out; /* the first word before the wait, and the last after it */
} copy_params;

TKG_KERNEL(copies, copy_params, 1, 1) {
    u32 *shared = simt_shared();
    if (params.awaits_producers) simt_await_producers();
    simt_copy_quad(shared, params.from, params.is_real);
    params.out[0] = shared[0];
    if (params.awaits) simt_await_copies();
    params.out[1] = shared[3];
}

static int run_copies(const void *argument) {
    const copy_params *params = argument;
    for (u64 seed = 1; seed <= SEEDS; seed++) {
        emu_seed(seed);
        emu_run(&(emu_launch){.kernel = emu_find_kernel("copies", __CUDA_ARCH__),
                              .argument = params,
                              .grid_x = 1,
                              .grid_y = 1,
                              .threads = 1,
                              .shared_bytes = 16,
                              .cluster = 1,
                              .pdl = true});
    }
    return 0;
}

Test(matrix, a_threads_copies_land_when_awaited) {
    static const u32 words[6] = {1, 2, 3, 4, 5, 6};
    u32 *in = memcpy(emu_allocate(sizeof words), words, sizeof words);
    u32 out[2];
    run_copies(&(copy_params){in, true, true, true, out});
    cr_expect(out[0] != 1 && out[1] == 4);
    run_copies(&(copy_params){in, false, true, true, out});
    cr_expect(out[0] != 0 && out[1] == 0);

    const struct {
        copy_params params;
        const char *message;
    } faults[] = {
        {{in + 1, true, true, true, out}, "misaligned copy"},
        {{in + 4, true, true, true, out}, "leaves its allocation"},
        {{in, true, false, true, out}, "exits with a copy in flight"},
        {{in, true, true, false, out}, "a copy before simt_await_producers"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        expect_fault(run_in_child(run_copies, &faults[i].params), faults[i].message);
}

Test(matrix, arithmetic_follows_the_gpu) {
    cr_expect_eq(simt_bits(simt_add(INFINITY, -INFINITY)), 0x7FFFFFFF);
    cr_expect_eq(simt_bits(simt_multiply(simt_float(0xFFC00001), 2)), 0x7FFFFFFF);
    cr_expect_eq(simt_widen_e4m3(0x12347E81), 0x5F009800, "448 and -2^-9");
    cr_expect_eq(simt_widen_e4m3(0xFF80), 0x7FFF8000, "NaN and -0");
    cr_expect_eq(simt_scale_halves(0xBC000001, 8), 0xDC000100);
}
