/* Lets the library link while it has no kernels: no route fits. Real definitions override these. */
#include "dispatch/route.h"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK tkg_shape tkg_shape_of(const topkgen_args *a) {
    return (tkg_shape){a->rows,  (int32_t)a->width, a->k,
                       a->dtype, a->plan != NULL,   a->workspace_bytes};
}
WEAK bool tkg_route_fits(const tkg_route *r, const tkg_shape *s, const tkg_limits *l) {
    return false;
}
WEAK size_t tkg_route_workspace(const tkg_route *r, const tkg_shape *s) {
    return 0;
}
WEAK int tkg_route_launches(const tkg_route *r, const topkgen_args *a, const tkg_limits *l,
                            uint32_t *c, tkg_launch o[TKG_MAX_LAUNCHES]) {
    return 0;
}
WEAK tkg_launch tkg_plan_launch(const tkg_route *r, const topkgen_args *a, const tkg_limits *l,
                                int32_t *p) {
    return (tkg_launch){0};
}
WEAK bool tkg_untuned_route(const tkg_shape *s, const tkg_limits *l, tkg_route *r) {
    return false;
}
WEAK int tkg_candidate_routes(const tkg_shape *s, const tkg_limits *l,
                              tkg_route r[TKG_MAX_CANDIDATES]) {
    return 0;
}
WEAK tkg_route tkg_route_for_kernel(const tkg_kernel *k, int32_t b) {
    return (tkg_route){0};
}
