#include "core/route_text.h"

#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/operator.h"

const char *tkg_route_text(const tkg_route *route, char text[TKG_ROUTE_TEXT_SIZE]) {
    const tkg_operator *op = route->level->op;
    int length = snprintf(text, TKG_ROUTE_TEXT_SIZE, "%s", route->level->name);
    for (int i = 0; i < op->field_count && length < TKG_ROUTE_TEXT_SIZE; i++) {
        const int32_t value = tkg_route_value(route, &op->fields[i]);
        if (value != 0)
            length += snprintf(text + length, (size_t)(TKG_ROUTE_TEXT_SIZE - length), " %s=%d",
                               op->fields[i].name, value);
    }
    return text;
}

const tkg_level *tkg_scan_level(tkg_scan *scan, const tkg_operator *op) {
    for (const tkg_level *const *level = op->levels; *level; level++)
        if ((*level)->fits && tkg_scan_take(scan, (*level)->name)) return *level;
    return NULL;
}

static topkgen_status scan_fields(tkg_scan *scan, tkg_route *route) {
    const tkg_operator *op = route->level->op;
    bool seen[TKG_MAX_ROUTE_FIELDS] = {false};
    while (!tkg_scan_done(scan)) {
        int at = 0;
        while (at < op->field_count && !tkg_scan_take(scan, op->fields[at].name))
            at++;
        if (at == op->field_count)
            return tkg_scan_unexpected(scan, "a route's field, such as 'threads'");
        const tkg_route_field *field = &op->fields[at];
        if (seen[at]) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is given twice", field->name);
        seen[at] = true;
        TKG_TRY(tkg_scan_expect(scan, "="));
        TKG_TRY(tkg_scan_number(scan, field->name, field->least, field->most,
                                tkg_route_place(route, field)));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_scan_route(tkg_scan *scan, const tkg_operator *op, tkg_route *route) {
    *route = (tkg_route){.level = tkg_scan_level(scan, op)};
    if (route->level) return scan_fields(scan, route);
    char what[64];
    (void)snprintf(what, sizeof what, "a level, such as '%s'", op->levels[0]->name);
    return tkg_scan_unexpected(scan, what);
}

topkgen_status tkg_route_parse(const char *text, const tkg_operator *op, tkg_route *route) {
    tkg_scan scan = {text, text + strlen(text)};
    return tkg_scan_route(&scan, op, route);
}

bool tkg_route_equal(const tkg_route *a, const tkg_route *b) {
    _Static_assert(sizeof *a == sizeof(void *) + TKG_MAX_ROUTE_FIELDS * sizeof(int32_t),
                   "no padding");
    return memcmp(a, b, sizeof *a) == 0;
}
