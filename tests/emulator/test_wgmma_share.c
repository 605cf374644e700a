/* How the `wgmma` level divides its work, which no score shows. */
#include <criterion/criterion.h>

#define TKG_WARP_GROUPS
#include "ops/indexer/wgmma_share.h"

enum { BLOCKS = 8, CAPACITY = 8, MOST_ROWS = 640 };

typedef struct walk_params {
    tkg_wgmma_launch launch;
    u32 *pages; /* that each block reads */
} walk_params;

TKG_KERNEL(walks, walk_params, TKG_WGMMA_THREADS, 1) {
    const tkg_wgmma_launch *launch = &params.launch;
    if (launch->bins > 1) measure_bins(launch, warp_id());
    if (warp_id() != TKG_KEY_WARP) return;
    tkg_walk walk = start_walk(launch);
    u32 lane = 0;
    for (tkg_task task; (task = next_task(launch, &walk, &lane)).pages > 0;)
        if (lane_id() == 0) params.pages[simt_block_x()] += task.pages;
}

static int32_t lengths[MOST_ROWS];

/* Returns how many pages were read. Every block must read its part of them, within a fifth. */
static u32 share_evenly(tkg_index_params call) {
    u32 pages[BLOCKS] = {0}, total = 0;
    call.width = 1 << 24;
    call.counts = lengths;
    call.by_next_n = tkg_divisor_of(call.next_n);
    const u32 sheet_rows = SIMT_LANES / call.next_n * call.next_n;
    const tkg_wgmma_launch launch = {.call = call,
                                     .sheet_rows = sheet_rows,
                                     .bin_rows = sheet_rows,
                                     .bins = (call.rows + sheet_rows - 1) / sheet_rows,
                                     .block_step = UINT32_MAX / BLOCKS,
                                     .capacity = CAPACITY,
                                     .group_rows = CAPACITY / 2,
                                     .query_cost = 1};
    emu_run(&(emu_launch){.kernel = emu_find_kernel("walks", __CUDA_ARCH__),
                          .argument = &(walk_params){launch, pages},
                          .grid_x = BLOCKS,
                          .grid_y = 1,
                          .threads = TKG_WGMMA_THREADS,
                          .shared_bytes = sizeof(tkg_wgmma_state),
                          .cluster = 1});
    for (u32 block = 0; block < BLOCKS; block++)
        total += pages[block];
    for (u32 block = 0; block < BLOCKS; block++)
        cr_expect(5 * BLOCKS * pages[block] >= 4 * total && 5 * BLOCKS * pages[block] <= 6 * total,
                  "block %u reads %u of %u pages", block, pages[block], total);
    return total;
}

Test(wgmma_share, a_requests_rows_read_its_keys_once_however_unequal_they_are) {
    enum { REQUESTS = 20, LONG = 3000, SHORT = 5 }; /* pages */
    static const int32_t table[1];
    for (u32 next_n = 1; next_n <= CAPACITY; next_n++) {
        /* The longest row is the middle one. */
        for (u32 row = 0; row < REQUESTS * next_n; row++)
            lengths[row] = (row / next_n == 7 ? LONG : SHORT) * TKG_PAGE_KEYS -
                           (row % next_n == next_n / 2 ? 0 : 100);
        const tkg_index_params call = {.table = table, .next_n = next_n, .rows = REQUESTS * next_n};
        cr_expect_eq(share_evenly(call), LONG + (REQUESTS - 1) * SHORT, "next_n %u", next_n);
    }
}

Test(wgmma_share, eight_rows_of_a_prefill_read_their_keys_once) {
    u32 of_every_eighth = 0;
    for (u32 row = 0; row < MOST_ROWS; row++) {
        lengths[row] = (int32_t)(row + 1) * TKG_PAGE_KEYS;
        if (row % CAPACITY == CAPACITY - 1) of_every_eighth += row + 1;
    }
    cr_expect_eq(share_evenly((tkg_index_params){.next_n = 1, .rows = MOST_ROWS}), of_every_eighth);
}
