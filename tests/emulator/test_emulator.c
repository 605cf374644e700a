/* The emulator's own tests: right kernels pass in every order, and each kind of fault is caught. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "simt/simt.h"
#include "support/child.h"
#include "tools/common/scores.h"

enum { THREADS = 128, BLOCKS = 2, WORDS = 256, SEEDS = 24, WRONG_RESULT = 3 };

typedef enum flaw {
    NO_FLAW,
    NO_BLOCK_BARRIER,
    NO_WARP_BARRIER,
    NO_CLUSTER_BARRIER,
    NO_FETCH_WAIT,
    NO_SEND_WAIT,
    NARROW_SEND_WAIT,
    EARLY_READ,
    DIVERGENT_COLLECTIVE,
    DIVERGENT_BARRIER,
    LANE_EXITS,
    PEER_EXITS,
    WRONG_BYTE_COUNT,
    MISALIGNED_FETCH,
    FETCH_PAST_END,
    FETCH_LEFT_IN_FLIGHT,
    SHARED_PAST_END,
    GLOBAL_PAST_END,
    UNSET_SHARED
} flaw;

typedef struct ring_params {
    flaw flaw;
    const u32 *in; /* in[i] = i */
    u32 *out;
} ring_params;

typedef struct ring_shared {
    _Alignas(16) u32 fetched[WORDS];
    u32 by_block[THREADS], by_warp[THREADS];
    u64 from_peer[THREADS];
    simt_mailbox fetch_box, peer_box;
    u32 count;
} ring_shared;

static void set_up(const ring_params *params, ring_shared *shared) {
    if (simt_thread() == 0) {
        simt_mailbox_init(&shared->fetch_box);
        simt_mailbox_init(&shared->peer_box);
        if (params->flaw != UNSET_SHARED) shared->count = 0;
    }
    simt_sync_block();
    if (params->flaw != NO_CLUSTER_BARRIER) {
        simt_cluster_arrive();
        simt_cluster_wait();
    }
    if (params->flaw == EARLY_READ) shared->by_block[simt_thread()] = params->in[0];
    simt_await_producers();
}

static u32 fetch_own_number(const ring_params *params, ring_shared *shared) {
    const u32 skip = params->flaw == MISALIGNED_FETCH ? 1 : 4 * (params->flaw == FETCH_PAST_END);
    if (simt_thread() < SIMT_LANES)
        simt_fetch(shared->fetched, params->in + skip, sizeof shared->fetched, &shared->fetch_box,
                   false);
    if (params->flaw == NO_FETCH_WAIT) simt_sync_block();
    if (params->flaw != NO_FETCH_WAIT) simt_mailbox_wait(&shared->fetch_box, 0);
    const u32 number = shared->fetched[simt_thread()];
    simt_mailbox_wait(&shared->fetch_box, 0);
    return number;
}

static u32 swap_with_peer(const ring_params *params, ring_shared *shared, u32 value) {
    const u32 bytes = sizeof shared->from_peer + (params->flaw == WRONG_BYTE_COUNT ? 8 : 0);
    if (simt_thread() == 0) simt_mailbox_expect(&shared->peer_box, bytes);
    simt_send_u64(simt_block_y() ^ 1, &shared->from_peer[simt_thread()], value, &shared->peer_box);
    if (params->flaw == NARROW_SEND_WAIT) simt_mailbox_wait(&shared->peer_box, 0);
    if (params->flaw != NO_SEND_WAIT) simt_await_sends(&shared->peer_box, 0);
    value = (u32)shared->from_peer[simt_thread()];
    simt_await_sends(&shared->peer_box, 0);
    return value;
}

/* Hands each thread's number to the peer block, another warp and another lane, and counts threads.
 */
TKG_KERNEL(ring, ring_params, THREADS, 1) {
    ring_shared *shared = simt_shared();
    const u32 thread = simt_thread();
    set_up(&params, shared);
    if (params.flaw == PEER_EXITS) {
        if (simt_block_y() == 1) return;
        simt_cluster_arrive();
        simt_cluster_wait();
    }
    u32 value = swap_with_peer(&params, shared, fetch_own_number(&params, shared));

    shared->by_block[thread] = value;
    simt_shared_add(&shared->count, 1);
    if (params.flaw == DIVERGENT_BARRIER && thread >= 64)
        simt_sync_block(); /* NOLINT(bugprone-branch-clone): the flaw is that there are two */
    else if (params.flaw != NO_BLOCK_BARRIER)
        simt_sync_block();
    shared->by_warp[thread] = shared->by_block[thread ^ 64];
    if (params.flaw != NO_WARP_BARRIER) simt_sync_warp();
    value = shared->by_warp[thread ^ 1];

    if (params.flaw == LANE_EXITS && thread == 5) return;
    if (params.flaw == DIVERGENT_COLLECTIVE && thread % 2) value = simt_sum(value);
    value = simt_shuffle_xor(value, 2);
    if (params.flaw == SHARED_PAST_END) ((u32 *)(shared + 1))[0] = value;
    if (params.flaw == GLOBAL_PAST_END) value += params.in[WORDS];
    params.out[(simt_block_y() * THREADS) + thread] = value + shared->count;
    simt_sync_block();
    if (params.flaw == FETCH_LEFT_IN_FLIGHT && thread < SIMT_LANES)
        simt_fetch(shared->fetched, params.in, 16, &shared->fetch_box, false);
}

static int run_ring(const void *argument) {
    u32 *in = emu_allocate(WORDS * sizeof *in);
    u32 *out = emu_allocate(sizeof *out * BLOCKS * THREADS);
    for (u32 i = 0; i < WORDS; i++)
        in[i] = i;
    const ring_params params = {*(const flaw *)argument, in, out};
    for (u64 seed = 1; seed <= SEEDS; seed++) {
        memset(out, 0, sizeof *out * BLOCKS * THREADS);
        emu_seed(seed);
        emu_run(&(emu_launch){.kernel = emu_find_kernel("ring", __CUDA_ARCH__),
                              .argument = &params,
                              .grid_x = 1,
                              .grid_y = BLOCKS,
                              .threads = THREADS,
                              .shared_bytes = sizeof(ring_shared),
                              .cluster = BLOCKS,
                              .pdl = true});
        for (u32 i = 0; i < BLOCKS * THREADS; i++)
            if (out[i] != ((i % THREADS) ^ 64 ^ 1 ^ 2) + THREADS) return WRONG_RESULT;
    }
    return 0;
}

Test(emulator, a_right_kernel_passes_in_every_order) {
    const child_result result = run_in_child(run_ring, &(flaw){NO_FLAW});
    cr_assert_eq(result.status, 0, "%s", result.text);
}

Test(emulator, races_and_garbage_give_wrong_results) {
    const flaw flaws[] = {NO_BLOCK_BARRIER, NO_WARP_BARRIER, NO_FETCH_WAIT, NO_SEND_WAIT,
                          UNSET_SHARED};
    for (size_t i = 0; i < sizeof flaws / sizeof *flaws; i++) {
        const child_result result = run_in_child(run_ring, &flaws[i]);
        cr_expect_eq(result.status, WRONG_RESULT, "flaw %d: %s", flaws[i], result.text);
    }
}

Test(emulator, faults_are_named) {
    const struct {
        flaw flaw;
        const char *message;
    } faults[] = {
        {NO_CLUSTER_BARRIER, "is not initialised"},
        {NARROW_SEND_WAIT, "for what peers have sent"},
        {EARLY_READ, "before simt_await_producers"},
        {DIVERGENT_COLLECTIVE, "divergent collective: other lanes"},
        {DIVERGENT_BARRIER, "divergent barrier"},
        {LANE_EXITS, "lanes 00000020 have exited"},
        {PEER_EXITS, "block 1, which has exited"},
        {WRONG_BYTE_COUNT, "deadlock"},
        {MISALIGNED_FETCH, "misaligned fetch"},
        {FETCH_PAST_END, "leaves its allocation"},
        {FETCH_LEFT_IN_FLIGHT, "with a fetch to it in flight"},
        {SHARED_PAST_END, "use-after-poison"},
        {GLOBAL_PAST_END, "use-after-poison"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        const child_result result = run_in_child(run_ring, &faults[i].flaw);
        cr_expect(result.status != 0 && strstr(result.text, faults[i].message) &&
                      strstr(result.text, "in ring, block"),
                  "wanted '%s', got status %d: %s", faults[i].message, result.status, result.text);
    }
}

typedef struct collective_params {
    u32 (*results)[7];
} collective_params;

TKG_KERNEL(collectives, collective_params, 64, 1) {
    const u32 lane = simt_thread();
    if (lane >= SIMT_LANES) return;
    simt_sync_block(); /* the warp that left counts as arrived */
    u32 *results = params.results[lane];
    results[0] = simt_ballot(lane % 4 == 1);
    results[1] = simt_shuffle(lane * 10, lane + 33);
    results[2] = simt_shuffle_xor(lane, 5);
    results[3] = simt_scan(2, 8);
    results[4] = simt_sum(lane);
    results[5] = simt_min(lane + 7);
    results[6] = simt_max(lane << 27);
}

Test(emulator, collectives_give_what_a_warp_gives) {
    u32 results[SIMT_LANES][7];
    emu_run(&(emu_launch){.kernel = emu_find_kernel("collectives", __CUDA_ARCH__),
                          .argument = &(collective_params){results},
                          .grid_x = 1,
                          .grid_y = 1,
                          .threads = 64,
                          .cluster = 1});
    for (u32 lane = 0; lane < SIMT_LANES; lane++) {
        const u32 right[7] = {
            0x22222222, (lane + 1) % SIMT_LANES * 10, lane ^ 5, 2 * (lane % 8 + 1), 496, 7,
            31U << 27};
        cr_assert_arr_eq(results[lane], right, sizeof right, "lane %u", lane);
    }
}

Test(emulator, arithmetic_follows_the_gpu) {
    for (u32 bits = 0; bits <= 0xFFFF; bits++)
        if ((bits & 0x7FFF) <= 0x7C00)
            cr_assert_eq(tkg_round_f16(simt_half(bits | 0xABCD0000)), bits);
    const float signalling = simt_float(0xFF800001);
    cr_assert_eq(simt_fmax(signalling, -1), -1);
    cr_assert_eq(simt_bits(simt_fmax(-0.0F, 0.0F)), 0);
    cr_assert_eq(simt_saturate(signalling), 0);
    cr_assert_eq(simt_one_if_above(0.0F, -0.0F), 0);
    cr_assert_eq(simt_one_if_above(signalling, 0), 0);
    cr_assert_eq(simt_bytes_if_above(true, true, 0xBF803F80, 0xFF80FFC0, 0), 0xFF00FF00);
    cr_assert_eq(simt_pair_plus_zero(true, 0x3F808000, 0.0F), 0x3F800000);
    cr_assert_eq(simt_pair_plus_zero(false, 0x80008001, -0.0F), 0x80008001);
    cr_assert_eq(simt_mix_pairs(true, 0x7C017F81, 0x3F803F80, 0), 0x0000FFFF);
    cr_assert_eq(simt_divide(1e38F, 2e38F), 0);
    cr_assert_eq(simt_funnel_left(0x80000000, 1, 33), 3);
    cr_assert_eq(simt_dot_bytes(0x01FF0203, 0x04FF0506, 1), 1 + 4 + (255 * 255) + 10 + 18);
}
