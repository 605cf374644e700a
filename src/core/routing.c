#include "core/routing.h"

const tkg_kernel *tkg_level_kernel(const tkg_level *level, const tkg_limits *limits) {
    for (int32_t at = 0; at < limits->kernel_count; at++)
        if (limits->kernels[at].level == level) return &limits->kernels[at];
    return NULL;
}

static bool serves(const tkg_kernel *kernel, const tkg_shape *shape) {
    return kernel->serves != (shape->full ? TKG_PLAIN_CALLS : TKG_FULL_CALLS);
}

const tkg_kernel *tkg_route_kernel(const tkg_route *route, const tkg_shape *shape,
                                   const tkg_limits *limits) {
    const tkg_kernel *general = NULL;
    for (int32_t at = 0; at < limits->kernel_count; at++) {
        const tkg_kernel *kernel = &limits->kernels[at];
        if (kernel->level != route->level || kernel->threads != route->threads ||
            kernel->vectors != route->vectors || kernel->pdl != (route->pdl != 0) ||
            !serves(kernel, shape))
            continue;
        if (kernel->k == shape->k) return kernel;
        if (kernel->k == TKG_ANY_K) general = kernel;
    }
    return general;
}

static bool has_routes_for(const tkg_kernel *kernel, const tkg_operator *op, int32_t k) {
    return kernel->k == k && kernel->level->op == op && kernel->level->fits;
}

bool tkg_k_is_built(const tkg_operator *op, int32_t k, const tkg_kernel *kernels, int32_t count) {
    for (int32_t at = 0; at < count; at++)
        if (has_routes_for(&kernels[at], op, k)) return true;
    return false;
}

int32_t tkg_kernel_k(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits) {
    const bool has_own =
        !shape->full && tkg_k_is_built(op, shape->k, limits->kernels, limits->kernel_count);
    return has_own ? shape->k : TKG_ANY_K;
}

tkg_route tkg_route_for_kernel(const tkg_kernel *kernel, int32_t blocks) {
    tkg_route route = {.level = kernel->level,
                       .threads = kernel->threads,
                       .vectors = kernel->vectors,
                       .blocks = blocks,
                       .pdl = kernel->pdl};
    if (route.level->set_defaults) route.level->set_defaults(&route);
    return route;
}

static bool fields_in_range(const tkg_route *route) {
    const tkg_operator *op = route->level->op;
    for (const tkg_route_field *field = op->fields; field < op->fields + op->field_count; field++) {
        const int32_t value = tkg_route_value(route, field);
        if (value < field->least || value > field->most) return false;
    }
    return true;
}

bool tkg_route_fits(const tkg_route *route, const tkg_shape *shape, const tkg_limits *limits) {
    const tkg_level *level = route->level;
    if (!level->fits || !fields_in_range(route) || (route->pdl && !limits->pdl) ||
        limits->clusters[tkg_route_blocks(route)] == 0 ||
        tkg_route_workspace(route, shape) > shape->workspace_bytes)
        return false;
    const tkg_kernel *kernel = tkg_route_kernel(route, shape, limits);
    if (!kernel || !level->fits(route, kernel, shape, limits)) return false;
    const int32_t per_sm =
        level->blocks_per_sm ? level->blocks_per_sm(route, kernel, shape, limits) : 1;
    return route->blocks <= tkg_most_blocks(limits, per_sm);
}

bool tkg_route_may_be_chosen(const tkg_route *route, const tkg_shape *shape,
                             const tkg_limits *limits) {
    const tkg_level *level = route->level;
    return tkg_route_fits(route, shape, limits) &&
           !(level->is_outranked && level->is_outranked(limits));
}

size_t tkg_route_workspace(const tkg_route *route, const tkg_shape *shape) {
    return route->level->workspace ? route->level->workspace(route, shape) : 0;
}

int tkg_route_launches(const tkg_route *route, const void *args, const tkg_limits *limits,
                       uint32_t *counters, tkg_launch launches[TKG_MAX_LAUNCHES]) {
    const tkg_shape shape = route->level->op->shape(args);
    const tkg_kernel *kernel = tkg_route_kernel(route, &shape, limits);
    const tkg_routed_call call = {args, &shape, route, kernel, limits, counters};
    for (int at = 0; at < TKG_MAX_LAUNCHES; at++) {
        launches[at].tilings = 0; /* so that only a level with some need say so */
        launches[at].packs = limits->cluster_sms > 0;
    }
    return route->level->launches(&call, launches);
}

bool tkg_offer(tkg_offers *offers, const tkg_route *route) {
    if (offers->count == TKG_MAX_CANDIDATES ||
        !tkg_route_may_be_chosen(route, offers->shape, offers->limits))
        return false;
    offers->routes[offers->count++] = *route;
    return true;
}

void tkg_offer_plain_route(const tkg_kernel *kernel, tkg_offers *offers) {
    const tkg_route route = tkg_route_for_kernel(kernel, 1);
    tkg_offer(offers, &route);
}

bool tkg_always_fits(const tkg_route *route, const tkg_kernel *kernel, const tkg_shape *shape,
                     const tkg_limits *limits) {
    (void)route, (void)kernel, (void)shape, (void)limits;
    return true;
}

int tkg_candidate_routes(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits,
                         tkg_route routes[TKG_MAX_CANDIDATES]) {
    const tkg_kernel *kernels = limits->kernels;
    const int32_t count = limits->kernel_count;
    const int32_t k = tkg_kernel_k(op, shape, limits);
    tkg_offers offers = {.shape = shape, .limits = limits, .routes = routes};
    for (int round = 0; round < 2; round++) {
        offers.last_call = round == 1;
        for (int32_t at = 0; at < count && !(offers.last_call && offers.count > 0); at++)
            if (has_routes_for(&kernels[at], op, k) && serves(&kernels[at], shape) &&
                !kernels[at].pdl)
                kernels[at].level->candidates(&kernels[at], &offers);
    }
    return offers.count;
}

bool tkg_untuned_route(const tkg_operator *op, const tkg_shape *shape, const tkg_limits *limits,
                       tkg_route *route) {
    tkg_route candidates[TKG_MAX_CANDIDATES];
    const int count = tkg_candidate_routes(op, shape, limits, candidates);
    double least = 0;
    for (int at = 0; at < count; at++) {
        const tkg_level *level = candidates[at].level;
        const double time =
            level->rough_time ? level->rough_time(&candidates[at], shape, limits) : 0;
        if (at > 0 && time >= least) continue;
        least = time;
        *route = candidates[at];
    }
    if (count > 0) route->pdl = limits->pdl;
    return count > 0;
}
