/* A route as text: "sieve threads=512 blocks=2 pdl=1". Fields that are 0 are left out. */
#ifndef TKG_ROUTE_TEXT_H
#define TKG_ROUTE_TEXT_H

#include "core/route.h"

enum { TKG_ROUTE_TEXT_SIZE = 320 };

/* Returns `text`. */
const char *tkg_route_text(const tkg_route *route, char text[TKG_ROUTE_TEXT_SIZE]);

/* Reads a whole string as one route; fails with TOPKGEN_INVALID_ARGUMENT. */
topkgen_status tkg_route_parse(const char *text, tkg_route *route);

bool tkg_route_equal(const tkg_route *a, const tkg_route *b);

#endif
