/* A route as text: "LEVEL threads=512 blocks=2 pdl=1". Fields that are 0 are left out. */
#ifndef TKG_ROUTE_TEXT_H
#define TKG_ROUTE_TEXT_H

#include "core/route.h"
#include "core/scan.h"

enum { TKG_ROUTE_TEXT_SIZE = 320 };

/* Returns `text`. */
const char *tkg_route_text(const tkg_route *route, char text[TKG_ROUTE_TEXT_SIZE]);

/* Takes the name of a level that has routes, or gives NULL. */
const tkg_level *tkg_scan_level(tkg_scan *scan, const tkg_operator *op);

/* Read the rest of a line, or a whole string, as one route; fail with TOPKGEN_INVALID_ARGUMENT. */
topkgen_status tkg_scan_route(tkg_scan *scan, const tkg_operator *op, tkg_route *route);
topkgen_status tkg_route_parse(const char *text, const tkg_operator *op, tkg_route *route);

bool tkg_route_equal(const tkg_route *a, const tkg_route *b);

#endif
