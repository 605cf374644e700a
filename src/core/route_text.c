#include "core/route_text.h"

#include <stdio.h>
#include <string.h>

#include "core/error.h"
#include "core/scan.h"

static const struct {
    const char *name;
    size_t offset;
    int32_t least, most;
} fields[] = {
#define FIELD(name, least, most) {#name, offsetof(tkg_route, name), least, most},
    TKG_ROUTE_FIELDS(FIELD)
#undef FIELD
};

enum { FIELD_COUNT = sizeof fields / sizeof *fields };

static int32_t field_value(const tkg_route *route, int field) {
    return *(const int32_t *)((const char *)route + fields[field].offset);
}

const char *tkg_route_text(const tkg_route *route, char text[TKG_ROUTE_TEXT_SIZE]) {
    int length = snprintf(text, TKG_ROUTE_TEXT_SIZE, "%s", tkg_level_name(route->level));
    for (int field = 0; field < FIELD_COUNT && length < TKG_ROUTE_TEXT_SIZE; field++)
        if (field_value(route, field) != 0)
            length += snprintf(text + length, (size_t)(TKG_ROUTE_TEXT_SIZE - length), " %s=%d",
                               fields[field].name, field_value(route, field));
    return text;
}

topkgen_status tkg_scan_route(tkg_scan *scan, tkg_route *route) {
    int level = 0;
    while (level < TKG_LEVEL_COUNT &&
           (level == TKG_LEVEL_PLAN || !tkg_scan_take(scan, tkg_level_names[level])))
        level++;
    if (level == TKG_LEVEL_COUNT) return tkg_scan_unexpected(scan, "a level, such as 'sieve'");
    *route = (tkg_route){.level = (tkg_level)level};

    bool seen[FIELD_COUNT] = {false};
    while (!tkg_scan_done(scan)) {
        int field = 0;
        while (field < FIELD_COUNT && !tkg_scan_take(scan, fields[field].name))
            field++;
        if (field == FIELD_COUNT)
            return tkg_scan_unexpected(scan, "a route's field, such as 'threads'");
        if (seen[field])
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is given twice", fields[field].name);
        seen[field] = true;
        TKG_TRY(tkg_scan_expect(scan, "="));
        TKG_TRY(tkg_scan_number(scan, fields[field].name, fields[field].least, fields[field].most,
                                (int32_t *)((char *)route + fields[field].offset)));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_route_parse(const char *text, tkg_route *route) {
    tkg_scan scan = {text, text + strlen(text)};
    return tkg_scan_route(&scan, route);
}

bool tkg_route_equal(const tkg_route *a, const tkg_route *b) {
    for (int field = 0; field < FIELD_COUNT; field++)
        if (field_value(a, field) != field_value(b, field)) return false;
    return a->level == b->level;
}
