/* Tuning tables: which route each shape takes on one GPU. docs/tuning.md defines the text. */
#ifndef TKG_TABLE_H
#define TKG_TABLE_H

#include "core/routing.h"

/* Where a table, or a set of timings, was measured. */
typedef struct tkg_origin {
    char gpu[128];
    char arch[32];
    int32_t sms;
    char driver[32];
    char toolkit[32];
} tkg_origin;

/* The calls that one section of a table is for. */
typedef struct tkg_class {
    int32_t k;    /* or TKG_ANY_K: every k that has no section of its own */
    int32_t bits; /* of a score: 32 or 16 */
    bool planned;
} tkg_class;

/* Shapes above the floors, and up to the bounds inclusive. */
typedef struct tkg_box {
    int32_t rows_above, rows;
    int32_t width_above, width;
} tkg_box;

/* An exception to the thresholds. */
typedef struct tkg_rule {
    tkg_box box;
    tkg_route route;
} tkg_rule;

typedef struct tkg_section {
    tkg_class calls;
    tkg_thresholds thresholds;
    tkg_rule *rules; /* in ascending order of rows, then width */
    int32_t rule_count;
} tkg_section;

/* What a table says of one operator. */
typedef struct tkg_part {
    const tkg_operator *op;
    bool shared;              /* a shared GPU tries it before the operator's other part */
    int32_t epoch;            /* 0 for kernels that were never released */
    bool has_gates;           /* false where it is all rules, as in format 1 */
    tkg_thresholds common[2]; /* by tkg_class.planned: what a section starts from */
    tkg_section *sections;
    int32_t section_count;
} tkg_part;

/* What follows the operator in a part's heading. */
static inline const char *tkg_part_suffix(bool shared) {
    return shared ? " shared_gpu" : "";
}

/* A zeroed table is empty and valid. */
typedef struct tkg_table {
    tkg_origin origin;
    tkg_part *parts;
    int32_t part_count;
} tkg_table;

void tkg_table_free(tkg_table *table);

/* Each may move those that were added before it. */
topkgen_status tkg_add_part(tkg_table *table, const tkg_operator *op, bool shared, tkg_part **part);
topkgen_status tkg_add_section(tkg_part *part, tkg_class calls, tkg_section **section);
topkgen_status tkg_add_rule(tkg_section *section, tkg_box box, const tkg_route *route);

static inline bool tkg_class_equal(tkg_class a, tkg_class b) {
    return a.k == b.k && a.bits == b.bits && a.planned == b.planned;
}

static inline bool tkg_box_holds(tkg_box box, const tkg_shape *shape) {
    return shape->rows > box.rows_above && shape->rows <= box.rows &&
           shape->width > box.width_above && shape->width <= box.width;
}

/* NULL if there is none, or if what to look in is NULL. */
const tkg_part *tkg_find_part(const tkg_table *table, const tkg_operator *op, bool shared);
const tkg_section *tkg_find_section(const tkg_part *part, tkg_class calls);

/* The rules for a shape, best first, whether they fit or not; returns how many. */
int tkg_rules_for(const tkg_part *part, const tkg_shape *shape, const tkg_rule **rules);

const tkg_thresholds *tkg_thresholds_for(const tkg_part *part, const tkg_shape *shape);

/* The first route that fits: of the table's rules, of its gates, or else the untuned one. `table`
 * may be NULL, and `pdl` is a TOPKGEN_PDL_*. False if no kernel is built for this k. */
bool tkg_choose_route(const tkg_operator *op, const tkg_table *table, int32_t pdl,
                      const tkg_shape *shape, const tkg_limits *limits, tkg_route *route);

#endif
