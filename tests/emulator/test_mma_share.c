/* How the `mma` level divides its work, which no score shows. */
#include <criterion/criterion.h>

#include "ops/indexer/mma_share.h"

enum { BLOCKS = 16, MOST_ROWS = 3000 };

typedef struct tally {
    u32 costs[BLOCKS];
    u32 keys_read;
} tally;

typedef struct share_params {
    tkg_index_params call;
    tally *out;
} share_params;

TKG_KERNEL(shares, share_params, TKG_MMA_THREADS, 1) {
    tkg_share share = share_of_block(&params.call, simt_shared());
    tkg_run run;
    tkg_window keys;
    while (simt_thread() == 0 && take_steps(&params.call, &share, &run, &keys)) {
        const u32 steps = (keys.end - keys.start + TKG_MMA_STEP_KEYS - 1) / TKG_MMA_STEP_KEYS;
        params.out->costs[simt_block_x()] += QUERY_COST + (steps * cost_of_step(&run));
        params.out->keys_read += keys.end - keys.start;
    }
}

static int32_t lengths[MOST_ROWS];

/* Returns how many keys were read. Every block must have its part of the work, within a tenth. */
static u32 share_evenly(tkg_index_params call) {
    tally out = {{0}, 0};
    call.width = 1 << 24;
    emu_run(&(emu_launch){.kernel = emu_find_kernel("shares", __CUDA_ARCH__),
                          .argument = &(share_params){call, &out},
                          .grid_x = BLOCKS,
                          .grid_y = 1,
                          .threads = TKG_MMA_THREADS,
                          .shared_bytes = sizeof(tkg_ledger),
                          .cluster = 1});
    u32 least = UINT32_MAX, most = 0;
    for (u32 block = 0; block < BLOCKS; block++) {
        least = min_u32(least, out.costs[block]);
        most = max_u32(most, out.costs[block]);
    }
    cr_expect(least > 0 && most - least <= least / 10, "costs from %u to %u", least, most);
    return out.keys_read;
}

Test(mma_share, a_requests_rows_read_its_keys_once_however_unequal_requests_are) {
    enum { REQUESTS = 20, LONG = 200000, SHORT = 300 };
    static const int32_t table[1];
    for (u32 request = 0; request < REQUESTS; request++)
        lengths[request] = request == 7 ? LONG : SHORT;
    for (u32 next_n = 1; next_n <= 8; next_n++) {
        /* A chunk may start within a request. */
        const u32 first_row = next_n / 2;
        const tkg_index_params call = {.counts = lengths,
                                       .counts_requests = UINT32_MAX,
                                       .by_next_n = tkg_divisor_of(next_n),
                                       .table = table,
                                       .next_n = next_n,
                                       .first_row = first_row,
                                       .rows = (REQUESTS * next_n) - first_row};
        cr_expect_eq(share_evenly(call), LONG + ((REQUESTS - 1) * SHORT), "next_n %u", next_n);
    }
}

Test(mma_share, eight_rows_of_a_prefill_read_their_keys_once) {
    u32 of_every_eighth = 0;
    for (u32 row = 0; row < MOST_ROWS; row++) {
        lengths[row] = (int32_t)row + 1;
        if (row % 8 == 7) of_every_eighth += row + 1;
    }
    const tkg_index_params call = {.counts = lengths, .next_n = 1, .rows = MOST_ROWS};
    cr_expect_eq(share_evenly(call), of_every_eighth);
}
