#include "driver.h"

static bool has(const fake_sms *sms, int sm) {
    return sms->bits[sm / 64] >> (sm % 64) & 1;
}

static void flip(fake_sms *sms, int sm) {
    sms->bits[sm / 64] ^= 1ULL << (sm % 64);
}

/* SMs are numbered GPC by GPC. With more SMs than the GPU really has, its GPCs repeat. */
static int gpc_of(int sm) {
    int gpc = 0;
    for (const uint8_t *size = fake_device.gpcs; sm >= *size; gpc++) {
        sm -= *size;
        size = size[1] ? size + 1 : fake_device.gpcs;
    }
    return gpc;
}

/* Fills in zeroed counts, and returns the GPC with the most. */
static int count_by_gpc(const fake_sms *sms, int counts[FAKE_MOST_SMS]) {
    int fullest = 0;
    for (int sm = 0; sm < fake_device.sm_count; sm++) {
        const int gpc = gpc_of(sm);
        counts[gpc] += has(sms, sm);
        if (counts[gpc] > counts[fullest]) fullest = gpc;
    }
    return fullest;
}

static int paired_in(const fake_sms *sms, int gpc) {
    int count = 0;
    for (int sm = 0; sm < fake_device.sm_count; sm++)
        count += has(sms, sm) && has(sms, sm ^ 1) && gpc_of(sm) == gpc;
    return count;
}

fake_sms fake_all_sms(void) {
    fake_sms all = {.largest_cluster = fake_device.largest_cluster};
    for (int sm = 0; sm < fake_device.sm_count; sm++)
        flip(&all, sm);
    return all;
}

int fake_count_sms(const fake_sms *sms) {
    int count = 0;
    for (int word = 0; word < FAKE_MOST_SMS / 64; word++)
        count += __builtin_popcountll(sms->bits[word]);
    return count;
}

fake_sms fake_sms_without(fake_sms sms, const fake_sms *others) {
    for (int word = 0; word < FAKE_MOST_SMS / 64; word++)
        sms.bits[word] &= ~others->bits[word];
    return sms;
}

void fake_add_sms(fake_sms *sms, const fake_sms *more) {
    for (int word = 0; word < FAKE_MOST_SMS / 64; word++)
        sms->bits[word] |= more->bits[word];
}

fake_sms fake_spread_over(fake_sms sms, int count, int together) {
    fake_sms taken = {.largest_cluster = sms.largest_cluster};
    for (; count > 0; count -= together) {
        int counts[FAKE_MOST_SMS] = {0};
        const int gpc = count_by_gpc(&sms, counts);
        if (counts[gpc] < together) break;
        const bool splits_pair = together == 1 && paired_in(&sms, gpc) > 0;
        for (int sm = 0, wanted = together; wanted > 0; sm++) {
            if (!has(&sms, sm) || gpc_of(sm) != gpc || (splits_pair && !has(&sms, sm ^ 1)))
                continue;
            flip(&sms, sm);
            flip(&taken, sm);
            wanted--;
        }
    }
    return taken;
}

int fake_active_clusters(const fake_sms *sms, const emu_launch *launch) {
    const int blocks = launch->cluster > 1 ? (int)launch->cluster : 1;
    if (blocks > 1 && (blocks > sms->largest_cluster || !fake_setting("TKG_FAKE_CLUSTERS", 1)))
        return 0;
    const int by_threads = fake_device.threads_per_sm / (int)launch->threads;
    const int by_shared = (fake_device.shared_per_block + FAKE_RESERVED_SHARED) /
                          ((int)launch->shared_bytes + FAKE_RESERVED_SHARED);
    const int by_registers = (int)launch->kernel->min_blocks;
    int blocks_per_sm = by_threads < by_shared ? by_threads : by_shared;
    if (by_registers < blocks_per_sm) blocks_per_sm = by_registers;
    int counts[FAKE_MOST_SMS] = {0};
    count_by_gpc(sms, counts);
    int clusters = 0;
    for (int gpc = 0; gpc <= gpc_of(fake_device.sm_count - 1); gpc++) {
        int usable = counts[gpc];
        if (!launch->packs && blocks_per_sm > 1 && paired_in(sms, gpc) < usable)
            usable = paired_in(sms, gpc) + 1;
        if (launch->packs || usable >= blocks) clusters += counts[gpc] * blocks_per_sm / blocks;
    }
    return clusters;
}
