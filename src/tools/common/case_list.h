/* A case describes a call. With a seed it becomes a problem, which has a right answer. */
#ifndef TKG_CASE_LIST_H
#define TKG_CASE_LIST_H

#include "core/route.h"

enum { TKG_MOST_KINDS = 32 };

/* An operator's own case starts with this. */
typedef struct tkg_case {
    int32_t kind;
    int32_t number; /* within its kind, from 1 */

    bool tuned_only; /* no other route is forced */
    bool few_routes; /* it is one of very many, so a few routes are drawn for it */
    bool for_table;  /* it was built against the table's route, which always runs */
    bool has_route;  /* it was built against `route`, which always runs */
    tkg_route route;
} tkg_case;

/* A zeroed list is empty. */
typedef struct tkg_case_list {
    tkg_case **items;
    int32_t count, capacity;
    int32_t kind_counts[TKG_MOST_KINDS];
    bool out_of_memory;
} tkg_case_list;

/* Numbers and appends a copy of an operator's case, which has `bytes` bytes. */
void tkg_add_case(tkg_case_list *list, int32_t kind, const void *item, size_t bytes);
void tkg_case_list_free(tkg_case_list *list);

#endif
