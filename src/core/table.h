/* Tuning tables: which route each shape takes on one GPU. docs/tuning.md defines the text. */
#ifndef TKG_TABLE_H
#define TKG_TABLE_H

#include "core/routing.h"

enum { TKG_TABLE_FORMAT = 1, TKG_NO_BOUND = INT32_MAX };

/* Where a table, or a set of timings, was measured. */
typedef struct tkg_origin {
    char gpu[128];
    char arch[32];
    int32_t sms;
    char driver[32];
    char toolkit[32];
    char kernels[32]; /* the epoch, or a hash of the sources from release 0.1.0 */
} tkg_origin;

/* The calls that one section of a table is for. */
typedef struct tkg_class {
    int32_t k;    /* or TKG_ANY_K: every k that has no section of its own */
    int32_t bits; /* of a score: 32 or 16 */
    bool planned;
} tkg_class;

typedef struct tkg_rule {
    int32_t rows, width; /* up to these, inclusive */
    tkg_route route;
    int32_t band; /* how many rules, from this one on, have the same `rows` */
} tkg_rule;

typedef struct tkg_section {
    tkg_class calls;
    int32_t first, count; /* its rules */
} tkg_section;

/* A zeroed table is empty and valid. */
typedef struct tkg_table {
    tkg_origin origin;
    tkg_section *sections;
    tkg_rule *rules;
    int32_t section_count, rule_count;
} tkg_table;

/* Reads `size` bytes, which need no final zero. Fails with TOPKGEN_BAD_TABLE, in a message that
 * starts with `name` and the line's number, and then leaves the table empty. */
topkgen_status tkg_table_parse(const char *name, const char *text, size_t size, tkg_table *table);
topkgen_status tkg_table_read(const char *path, tkg_table *table);
void tkg_table_free(tkg_table *table);

/* Reads one "name = value" line of a table's head; fails with TOPKGEN_INVALID_ARGUMENT. */
topkgen_status tkg_origin_parse_line(const char *line, size_t size, tkg_origin *origin);

/* 0 for kernels that were never released. */
int32_t tkg_origin_epoch(const tkg_origin *origin);

/* Fails if a line that the head must have is missing. */
topkgen_status tkg_origin_check(const tkg_origin *origin);

/* Rules go to the last section, in ascending order of rows, then width. */
topkgen_status tkg_table_add_section(tkg_table *table, tkg_class calls);
topkgen_status tkg_table_add_rule(tkg_table *table, int32_t rows, int32_t width,
                                  const tkg_route *route);

static inline bool tkg_class_equal(tkg_class a, tkg_class b) {
    return a.k == b.k && a.bits == b.bits && a.planned == b.planned;
}

/* The section for exactly these calls, or NULL. */
const tkg_section *tkg_table_section(const tkg_table *table, tkg_class calls);

/* The rules for a shape, best first, whether they fit or not; returns how many. */
int tkg_table_rules(const tkg_table *table, const tkg_shape *shape, const tkg_rule **rules);

/* The first of the table's routes that fits, or else the untuned one. `table` may be NULL, and
 * `pdl` is a TOPKGEN_PDL_*. False if no kernel is built for this k. */
bool tkg_choose_route(const tkg_operator *op, const tkg_table *table, int32_t pdl,
                      const tkg_shape *shape, const tkg_limits *limits, tkg_route *route);

#endif
