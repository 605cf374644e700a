/* The asynchronous products of a warp group. Its warps start one in any order, and a warp's wait
 * ends once all four have. Each reads the tiles until its own wait ends, so one warp cannot give
 * them up for the others. */
#include <string.h>

#include "machine.h"

enum {
    GROUP_WARPS = 4,
    GROUP_ROWS = GROUP_WARPS * EMU_WARP_ROWS,
    MOST_UNAWAITED = 4,
    /* A warp may be this many products ahead of another. */
    KEPT = 2 * MOST_UNAWAITED
};

static const uint32_t poison = 0x7FDEAD00; /* a NaN that no arithmetic gives */

typedef struct product {
    const char *site;
    const void *rows, *columns;
    uint32_t count;
    emu_operands warps[GROUP_WARPS];
    uint8_t rows_then[GROUP_ROWS * EMU_DEPTH], columns_then[EMU_MOST_COLUMNS * EMU_DEPTH];
    float sums[GROUP_ROWS][EMU_MOST_COLUMNS];
} product;

static uint32_t place_in_group(void) {
    return emu.warp->first_thread / SIMT_LANES % GROUP_WARPS;
}

static emu_warp *own_group(void) {
    return emu.warp - place_in_group();
}

static product *product_numbered(uint32_t number) {
    static product *kept[EMU_MAX_WARPS];
    product **own = &kept[own_group()->index];
    if (!*own) *own = emu_map(KEPT * sizeof **own);
    return &(*own)[number % KEPT];
}

static uint32_t warps_that_started(uint32_t number) {
    uint32_t count = 0;
    for (uint32_t at = 0; at < GROUP_WARPS; at++)
        count += own_group()[at].products_started > number;
    return count;
}

static void check_tiles_unchanged(const product *item, const char *site) {
    if (memcmp(item->rows, item->rows_then, sizeof item->rows_then) != 0 ||
        memcmp(item->columns, item->columns_then, (size_t)item->count * EMU_DEPTH) != 0)
        emu_fault(site, "a tile of the product at %s changed before this warp awaited it",
                  item->site);
}

static void check_not_in_flight(const float *sums, const char *site) {
    for (uint32_t at = emu.warp->products_awaited; at < emu.warp->products_started; at++)
        if (product_numbered(at)->warps[place_in_group()].sums[0] == sums)
            emu_fault(site, "these sums are still in flight, from %s", product_numbered(at)->site);
}

static void compute(product *item, const emu_operands *operands, const char *site) {
    const uint32_t count = operands->count;
    if (count != 32 && count != 64 && count != 128 && count != 256)
        emu_fault(site, "a product of %u columns", count);
    item->site = site;
    item->rows = operands->rows[0];
    item->columns = operands->columns[0];
    item->count = count;
    emu_shared_offset(item->rows, sizeof item->rows_then, EMU_SWIZZLE_ALIGNMENT, site);
    emu_shared_offset(item->columns, count * EMU_DEPTH, EMU_SWIZZLE_ALIGNMENT, site);
    memcpy(item->rows_then, item->rows, sizeof item->rows_then);
    memcpy(item->columns_then, item->columns, (size_t)count * EMU_DEPTH);
    emu_multiply_tiles(item->rows, GROUP_ROWS, item->columns, count, item->sums);
}

static void start(const emu_operands *operands, const char *site) {
    emu_warp *warp = emu.warp;
    if (own_group()->first_thread + (GROUP_WARPS * SIMT_LANES) > emu.launch.threads)
        emu_fault(site, "a product in a group of fewer than four warps");
    if (warp->products_started - warp->products_awaited == MOST_UNAWAITED)
        emu_fault(site, "more products in flight than the emulator holds");
    check_not_in_flight(operands->sums[0], site);

    product *item = product_numbered(warp->products_started);
    if (warps_that_started(warp->products_started) == 0) compute(item, operands, site);
    for (uint32_t lane = 0; lane < SIMT_LANES; lane++)
        if (!emu_same_site(item->site, site) || item->count != operands->count ||
            item->rows != operands->rows[lane] || item->columns != operands->columns[lane])
            emu_fault(site, "a group disagrees on its product: others started one at %s",
                      item->site);
    check_tiles_unchanged(item, site);

    item->warps[place_in_group()] = *operands;
    for (uint32_t lane = 0; lane < SIMT_LANES; lane++)
        for (uint32_t at = 0; at < item->count / 2; at++)
            memcpy(&operands->sums[lane][at], &poison, sizeof poison);
    warp->products_started++;
    for (uint32_t at = 0; at < GROUP_WARPS; at++)
        emu_wake(&own_group()[at], EMU_WAIT_GROUP, SIMT_ALL_LANES);
}

void emu_group_multiply(float *sums, uint32_t count, const void *rows, const void *columns,
                        const char *site) {
    const emu_operands *operands = emu_join_product(sums, count, rows, columns, site);
    if (operands) start(operands, site);
    emu_leave_product(site);
}

static void finish_oldest(const emu_operands *awaited, const char *site) {
    const uint32_t number = emu.warp->products_awaited;
    emu_yield(true);
    while (warps_that_started(number) < GROUP_WARPS) {
        emu_mark_waiting(EMU_WAIT_GROUP, site);
        emu_yield(false);
    }
    product *item = product_numbered(number);
    const emu_operands *own = &item->warps[place_in_group()];
    check_tiles_unchanged(item, site);
    if (own->sums[0] == awaited->sums[0] && own->count != awaited->count)
        emu_fault(site, "a wait for %u columns of a product of %u", awaited->count, own->count);
    for (uint32_t lane = 0; lane < SIMT_LANES; lane++)
        for (uint32_t at = 0; at < item->count / 2; at++)
            if (memcmp((const void *)&own->sums[lane][at], &poison, sizeof poison) != 0)
                emu_fault(site, "the sums of the product at %s were written in flight", item->site);
    emu_deal_sums(own, &item->sums[(size_t)EMU_WARP_ROWS * place_in_group()]);
    emu.warp->products_awaited++;
}

void emu_group_await(float *sums, uint32_t count, const char *site) {
    const emu_operands *operands = emu_join_product(sums, count, NULL, NULL, site);
    while (operands && emu.warp->products_awaited < emu.warp->products_started)
        finish_oldest(operands, site);
    emu_leave_product(site);
}

void emu_groups_thread_exits(void) {
    const emu_warp *warp = emu.warp;
    if (warp->products_awaited < warp->products_started)
        emu_fault(product_numbered(warp->products_awaited)->site,
                  "a thread exits with a product in flight");
}
