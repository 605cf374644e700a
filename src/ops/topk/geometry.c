#include "ops/topk/geometry.h"

#include <string.h>

#include "templates/ops/topk/layout.h"

enum {
    SHARED_GRAIN = 128,
    LEAST_SPARE_SURVIVORS = 64, /* a certain cut still lets a lane's ties through */
    LEAST_KEPT_CAPACITY = 256,
    TEAM_SPREAD = 3, /* blocks that a team's survivors are assumed to be spread over */
    /* Room for a block's part of the page table. Pages that do not fit are read in place. */
    SMALL_PAGE = 16,
    PAGE_OVERHANG = 32,
    LEAST_SIEVE_PAGES = 512 + PAGE_OVERHANG,
    MOST_SIEVE_PAGES = 4096 + PAGE_OVERHANG,
};

/* The kernel specialised for this k if it is built, else the general one, else -1. */
static int32_t find_kernel(const tkg_route *route, int32_t k, const tkg_limits *limits) {
    int32_t general = -1;
    for (int32_t at = 0; at < limits->kernel_count; at++) {
        const tkg_kernel *kernel = &limits->kernels[at];
        if (kernel->level != route->level || kernel->threads != route->threads ||
            kernel->vectors != route->vectors || kernel->pdl != (route->pdl != 0))
            continue;
        if (kernel->k == k) return at;
        if (kernel->k == 0) general = at;
    }
    return general;
}

static uint32_t round_up(uint32_t bytes) {
    return (bytes + SHARED_GRAIN - 1) / SHARED_GRAIN * SHARED_GRAIN;
}

static void add_pages(tkg_geometry *geometry, int32_t pages) {
    geometry->pages_offset = geometry->shared_bytes;
    geometry->pages_capacity = (uint32_t)pages;
    geometry->shared_bytes += 4 * geometry->pages_capacity;
}

bool tkg_route_geometry(const tkg_route *route, int32_t k, const tkg_limits *limits,
                        tkg_geometry *geometry) {
    *geometry = (tkg_geometry){.kernel = find_kernel(route, k, limits)};
    if (geometry->kernel < 0) return false;
    if (route->level == TKG_LEVEL_TRIVIAL) return true;

    const int32_t max_k = limits->kernels[geometry->kernel].k ? k : TOPKGEN_MAX_K;
    const int32_t inboxes = route->blocks > 1 ? TKG_INBOX_BYTES : 0;
    geometry->shared_bytes = (uint32_t)(TKG_INBOX_OFFSET(route->threads, max_k) + inboxes);
    if (!tkg_level_sieves(route->level)) {
        add_pages(geometry, tkg_block_capacity(route) / SMALL_PAGE + PAGE_OVERHANG);
        return geometry->shared_bytes <= (uint32_t)limits->shared_per_block;
    }

    const uint32_t warps = (uint32_t)route->threads / 32;
    geometry->ring_offset = round_up(geometry->shared_bytes);
    geometry->kept_offset = geometry->ring_offset + warps * (uint32_t)route->stages * TKG_TILE * 4;

    /* The survivors get what is left, up to what the registers can take over. */
    int32_t budget = limits->shared_per_sm / route->occupancy - limits->shared_reserved;
    if (budget > limits->shared_per_block) budget = limits->shared_per_block;
    int32_t capacity = (budget - (int32_t)geometry->kept_offset) / SHARED_GRAIN * SHARED_GRAIN / 8;
    if (capacity - LEAST_SIEVE_PAGES / 2 >= k + k / 2) capacity -= LEAST_SIEVE_PAGES / 2;
    if (capacity > tkg_block_capacity(route)) capacity = tkg_block_capacity(route);
    if (capacity < k + LEAST_SPARE_SURVIVORS || capacity < LEAST_KEPT_CAPACITY) return false;
    geometry->kept_capacity = (uint32_t)capacity;
    geometry->shared_bytes = geometry->kept_offset + 8 * geometry->kept_capacity;
    const int32_t pages =
        (budget - (int32_t)geometry->shared_bytes) / SHARED_GRAIN * SHARED_GRAIN / 4;
    add_pages(geometry, pages < MOST_SIEVE_PAGES ? pages : MOST_SIEVE_PAGES);
    return true;
}

/* The library needs only libc, so no libm. Halving the exponent is within 7% to start from. */
static float square_root(float value) {
    uint32_t bits;
    float root;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x3F800000U) / 2;
    memcpy(&root, &bits, sizeof root);
    for (int step = 0; step < 2; step++)
        root = (root + value / root) / 2;
    return root;
}

/* A sample of 1 in g scores aims at k + z sqrt(k g) + 3 g survivors, and overshoots by about
 * 0.75 z sqrt(aim g). Taking that aim as the mean of k and the capacity leaves a quadratic in
 * sqrt(g). The constants only trade time: any rate gives the same result. */
float tkg_sample_rate(const tkg_route *route, int32_t k, uint32_t capacity) {
    const float sparsest = 512;
    const float densest = 4;
    const float z = (float)route->margin / 10;
    const float root_k = square_root((float)k / 1024) * 32;
    const float root_aim = square_root((float)(k + (int32_t)capacity) / 2048) * 32;
    const float linear = z * (root_k + 0.75F * root_aim);
    const float spare = (float)capacity - (float)k;
    const float root_gap = linear * (square_root(1 + 16 * spare / (linear * linear)) - 1) / 8;
    const float gap = root_gap * root_gap;
    if (!(gap > densest)) return 1 / densest;
    return 1 / (gap < sparsest ? gap : sparsest);
}

float tkg_team_sample_rate(const tkg_route *route, int32_t k, const tkg_geometry *geometry) {
    const uint32_t spread = route->blocks < TEAM_SPREAD ? 1 : TEAM_SPREAD;
    return tkg_sample_rate(route, k, spread * geometry->kept_capacity);
}
