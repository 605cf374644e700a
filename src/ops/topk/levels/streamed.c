#include "ops/topk/levels/streamed.h"

#include "templates/ops/topk/layout.h"
#include "templates/ops/topk/pitch.h"

enum {
    DEFAULT_MARGIN = 60,
    DEFAULT_SOLO_MAX = 6144,
    LEAST_RESIDENT_MAX = 256, /* a sample needs a few whole runs */
    MOST_STAGES = 3,
    LEAST_SPARE_SURVIVORS = 64, /* a certain cut still lets a lane's ties through */
    LEAST_KEPT_CAPACITY = 256,
    TEAM_SPREAD = 3,          /* blocks that a team's survivors are at best assumed to lie in */
    BUNCH = 6,                /* a model's winners mostly lie in the last sixth of a row */
    SPARSEST_RATE_NEEDED = 8, /* a sieve that must sample more than 1 in 8 is no sieve */
    LEAST_PAGES = 512 + TKG_PAGE_OVERHANG,
    MOST_PAGES = 4096 + TKG_PAGE_OVERHANG,
};

/* False if shared memory is too small. */
static bool lay_out(const tkg_route *route, int32_t k, int32_t kernel_k, const tkg_limits *limits,
                    tkg_geometry *geometry) {
    *geometry = tkg_selection_geometry(route, kernel_k);
    const uint32_t warps = (uint32_t)route->threads / 32;
    geometry->ring_offset = tkg_whole_grains(geometry->shared_bytes);
    geometry->kept_offset = geometry->ring_offset + warps * (uint32_t)route->stages * TKG_TILE * 4;
    /* The ring is idle by then and holds any k that fits; a sort goes on over the survivors. */
    geometry->entries_offset = geometry->ring_offset;

    /* The survivors get what is left, up to what the registers can take over. */
    int32_t budget = limits->shared_per_sm / route->occupancy - limits->shared_reserved;
    if (budget > limits->shared_per_block) budget = limits->shared_per_block;
    int32_t capacity =
        (budget - (int32_t)geometry->kept_offset) / TKG_SHARED_GRAIN * TKG_SHARED_GRAIN / 8;
    if (capacity - LEAST_PAGES / 2 >= k + k / 2) capacity -= LEAST_PAGES / 2;
    if (capacity > tkg_block_capacity(route)) capacity = tkg_block_capacity(route);
    if (capacity < k + LEAST_SPARE_SURVIVORS || capacity < LEAST_KEPT_CAPACITY) return false;
    geometry->kept_capacity = (uint32_t)capacity;
    geometry->shared_bytes = geometry->kept_offset + 8 * geometry->kept_capacity;
    const int32_t pages =
        (budget - (int32_t)geometry->shared_bytes) / TKG_SHARED_GRAIN * TKG_SHARED_GRAIN / 4;
    tkg_add_pages(geometry, pages < MOST_PAGES ? pages : MOST_PAGES);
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

/* The least share of a row to sample so that its survivors seldom pass `capacity`.
 * A sample of 1 in g scores aims at k + z sqrt(k g) + 3 g survivors, and overshoots by about
 * 0.75 z sqrt(aim g). Taking that aim as the mean of k and the capacity leaves a quadratic in
 * sqrt(g). The constants only trade time: any rate gives the same result. */
static float sample_rate(const tkg_route *route, int32_t k, uint32_t capacity) {
    const float sparsest = 512;
    const float densest = 4;
    const float z = (float)route->own[TKG_MARGIN] / 10;
    const float root_k = square_root((float)k / 1024) * 32;
    const float root_aim = square_root((float)(k + (int32_t)capacity) / 2048) * 32;
    const float linear = z * (root_k + 0.75F * root_aim);
    const float spare = (float)capacity - (float)k;
    const float root_gap = linear * (square_root(1 + 16 * spare / (linear * linear)) - 1) / 8;
    const float gap = root_gap * root_gap;
    if (!(gap > densest)) return 1 / densest;
    return 1 / (gap < sparsest ? gap : sparsest);
}

/* The same for a row's first sample. It allows for survivors that bunch in few of the blocks, as
 * far as that costs each block under a tenth of its slice. */
static float team_sample_rate(const tkg_route *route, int32_t k, const tkg_geometry *geometry) {
    const uint32_t blocks = (uint32_t)tkg_route_blocks(route);
    const uint32_t room = geometry->kept_capacity;
    const float bunched = sample_rate(route, k, blocks > BUNCH ? blocks * room / BUNCH : room);
    const float spread = sample_rate(route, k, blocks < TEAM_SPREAD ? room : TEAM_SPREAD * room);
    const float affordable = 0.1F / (float)blocks;
    if (bunched < affordable) return bunched;
    return spread > affordable ? spread : affordable;
}

void tkg_streamed_defaults(tkg_route *route) {
    route->stages = 1;
    route->occupancy = 1;
    route->own[TKG_MARGIN] = DEFAULT_MARGIN;
    *route = tkg_with_blocks(*route, route->blocks);
}

tkg_route tkg_with_blocks(tkg_route route, int32_t blocks) {
    const int32_t held_alone = tkg_block_capacity(&route);
    const int32_t solo_max = held_alone < DEFAULT_SOLO_MAX ? held_alone : DEFAULT_SOLO_MAX;
    route.blocks = blocks;
    route.own[TKG_RESIDENT_MAX] = tkg_route_capacity(&route);
    route.own[TKG_SOLO_MAX] = blocks > 1 ? solo_max : 0;
    return route;
}

bool tkg_streamed_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                       const tkg_limits *limits) {
    tkg_geometry geometry;
    return route->stages > 0 && route->occupancy > 0 &&
           lay_out(route, shape->k, kernel->k, limits, &geometry);
}

int32_t tkg_streamed_blocks_per_sm(const tkg_route *route, const tkg_kernel *kernel,
                                   const tkg_shape *shape, const tkg_limits *limits) {
    (void)shape, (void)limits;
    return route->occupancy < kernel->occupancy ? route->occupancy : kernel->occupancy;
}

tkg_params tkg_streamed_launch(const tkg_routed_call *call, tkg_launch *launch) {
    const tkg_route *route = call->route;
    const int32_t k = ((const topkgen_args *)call->args)->k;
    tkg_geometry geometry;
    lay_out(route, k, call->kernel->k, call->limits, &geometry);
    tkg_params params = tkg_start_launch(call, &geometry, launch);
    params.solo_max = (uint32_t)route->own[TKG_SOLO_MAX];
    params.rank_step = UINT32_MAX / (uint32_t)tkg_route_blocks(route);
    params.resident_max =
        (uint32_t)(route->own[TKG_RESIDENT_MAX] > LEAST_RESIDENT_MAX ? route->own[TKG_RESIDENT_MAX]
                                                                     : LEAST_RESIDENT_MAX);
    params.ring_offset = geometry.ring_offset;
    params.ring_slots = (uint32_t)route->stages * (params.dtype == TKG_SCORES_F32 ? 1 : 2);
    params.evict_first = (uint32_t)route->evict_first;
    params.kept_offset = geometry.kept_offset;
    params.kept_capacity = geometry.kept_capacity;
    params.margin = (float)route->own[TKG_MARGIN] / 10;
    /* In a launch of many waves, a row that needs a second sample holds up no other. */
    const int64_t at_once =
        (int64_t)call->limits->clusters[tkg_route_blocks(route)] * route->occupancy;
    params.most_variance = call->shape->rows > 3 * at_once ? 1 : 4;
    params.is_usual &= params.starts_on_lines;
    params.solo_sample_rate = sample_rate(route, k, geometry.kept_capacity);
    /* Scores that misled one sample may come in runs. Four times the sample, with twice the margin,
     * aims at as many survivors and allows for that. */
    const float growth = params.solo_sample_rate <= 0.125F ? 2.0F : 1.0F;
    params.retry_sample_rate = params.solo_sample_rate * growth * growth;
    params.retry_margin = params.margin * growth;
    if (route->blocks > 1) params.team_sample_rate = team_sample_rate(route, k, &geometry);
    return params;
}

static bool has_room(const tkg_route *route, int32_t k, int32_t kernel_k,
                     const tkg_limits *limits) {
    tkg_geometry geometry;
    return lay_out(route, k, kernel_k, limits, &geometry) &&
           sample_rate(route, k, geometry.kept_capacity) * SPARSEST_RATE_NEEDED <= 1;
}

bool tkg_streamed_suits_k(const tkg_route *route, const tkg_shape *shape,
                          const tkg_limits *limits) {
    return has_room(route, shape->k, tkg_route_kernel(route, shape, limits)->k, limits);
}

static int64_t call_bytes(const tkg_shape *shape) {
    return shape->rows * shape->width * (int64_t)tkg_score_bytes(shape->dtype);
}

bool tkg_outgrows_l2(int32_t percent, const tkg_question *call) {
    return percent != TKG_NO_BOUND &&
           call_bytes(&call->shape) > call->limits->l2_bytes * percent / 100;
}

void tkg_offer_with_and_without_eviction(tkg_route route, tkg_offers *offers) {
    if (!tkg_offer(offers, &route)) return;
    /* Scores that cannot stay in L2 anyway should not push the samples out of it. */
    route.evict_first = 1;
    if (call_bytes(offers->shape) > offers->limits->l2_bytes) tkg_offer(offers, &route);
}

/* Gives the route the deepest ring that leaves the survivors enough room, if there is one. */
static bool deepen_ring(tkg_route *route, int32_t k, int32_t kernel_k, const tkg_limits *limits) {
    for (route->stages = MOST_STAGES; route->stages >= 1; route->stages--)
        if (has_room(route, k, kernel_k, limits)) return true;
    return false;
}

void tkg_offer_rings(const tkg_kernel *kernel, tkg_offers *offers,
                     void (*offer)(tkg_route route, tkg_offers *offers)) {
    const tkg_shape *shape = offers->shape;
    /* With a plan, most rows are shorter than the width, and these kernels skip what they lack. */
    if (shape->width <= shape->k || (tkg_is_narrow(shape) && !shape->planned)) return;
    tkg_route route = tkg_route_for_kernel(kernel, 1);
    route.occupancy = kernel->occupancy;
    for (int32_t offered = 0; route.occupancy >= 1 && offered < 2; route.occupancy--) {
        if (!deepen_ring(&route, shape->k, kernel->k, offers->limits)) continue;
        offer(route, offers);
        offered++;
    }
}

#define RING_SHAPES(X) X(512, 1) X(384, 1) X(384, 2) X(256, 1) X(256, 2) X(256, 3)

#define NAME(threads, occupancy) #threads "x" #occupancy,
const char *const tkg_ring_shapes[] = {RING_SHAPES(NAME) NULL};
#undef NAME

bool tkg_ring_route(const tkg_level *level, int32_t ring_shape, const tkg_question *call,
                    tkg_route *route) {
#define KERNEL(count, blocks)                                                                      \
    {.threads = (count), .vectors = 4, .occupancy = (blocks), .pdl = true},
    static const tkg_kernel kernels[] = {RING_SHAPES(KERNEL)};
#undef KERNEL
    tkg_kernel kernel = kernels[ring_shape];
    kernel.level = level;
    *route = tkg_route_for_kernel(&kernel, 1);
    for (route->occupancy = kernel.occupancy; route->occupancy >= 1; route->occupancy--)
        if (deepen_ring(route, call->shape.k, call->kernel_k, call->limits)) return true;
    return false;
}

tkg_costs tkg_streamed_costs(const tkg_route *route, int32_t pieces, const tkg_shape *shape,
                             const tkg_limits *limits) {
    const double sampled_score = 2.2;
    const double piece = (double)shape->width / pieces;
    tkg_geometry geometry;
    lay_out(route, shape->k, tkg_route_kernel(route, shape, limits)->k, limits, &geometry);
    const double sampling = sampled_score * piece * team_sample_rate(route, shape->k, &geometry);
    tkg_costs costs = {.clusters = (double)shape->rows * pieces,
                       .start = 40000,
                       .block_work = piece / tkg_route_blocks(route) + sampling,
                       .sharing = route->occupancy,
                       .streams = true};
    tkg_add_full_costs(route, shape, &costs);
    return costs;
}
